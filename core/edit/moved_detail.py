"""The detail that goes with poses whose keys have been moved in time.

The earlier detail is played through the keys' time map. Blender does not stretch the handles of a
key that is dragged, so the detail also makes up for that: the sum plays as it did, only retimed.
Changes to the keys' values play no part here, so they stay on top.
"""

from dataclasses import dataclass

import numpy as np

from ..math import bezier
from ..model.motion import SAME_FRAME
from ..steps import Array
from . import key_moves
from .detail import Mix
from .key_moves import FRAME, STAMP

# The other columns of a pose curve's stamped keys. Handles are offsets from their key.
VALUE, LEFT_X, LEFT_Y, RIGHT_X, RIGHT_Y, IS_CURVED = range(2, 8)
WIDTH = 8
TIMING = [FRAME, STAMP, LEFT_X, RIGHT_X, IS_CURVED]  # the columns that a `Resampling` depends on
SAME_SHARE = 1e-3  # of a span: handles that differ by less were stretched with it


@dataclass(frozen=True)
class Samples:
    """A detail curve."""

    frames: Array
    values: Array
    is_constant: Array

    def at(self, times: Array) -> Array:
        values = np.interp(times, self.frames, self.values)
        if self.is_constant.any():
            rows = self.rows(times)
            values = np.where(self.is_constant[rows], self.values[rows], values)
        return values

    def rows(self, times: Array) -> Array:
        return (self.frames.searchsorted(times + SAME_FRAME) - 1).clip(0)


class Resampling:
    """Where new detail has its keys, and what they show. Curves that are timed alike share one."""

    def __init__(self, before: Array, now: Array, detail_frames: Array) -> None:
        """`before` and `now` are a pose curve's tables of keys, with a row for each key."""
        moves = self._moves = key_moves.between(before, now)
        rows, is_jump, is_hold = moves.rows, moves.is_jump, moves.is_hold
        # A span is bent if it was stretched and its handles were not. Its curve is then no
        # longer the earlier one retimed, and the detail must make up the difference.
        was_curved_span = (rows[:-1] >= 0) & (np.diff(rows) > 0) & ~is_jump
        was_curved_span &= before[rows[:-1], IS_CURVED] > 0
        old_shares = _handle_shares(before[rows[:-1]], before[rows[1:]])
        new_shares = _handle_shares(now[:-1], now[1:])
        is_stretched = np.abs(np.diff(moves.frames) - np.diff(moves.earlier)) > SAME_FRAME
        is_bent = (
            was_curved_span & is_stretched & (np.abs(old_shares - new_shares) > SAME_SHARE).any(0)
        )
        is_bent &= now[:-1, IS_CURVED] > 0

        # Bent spans get a key on every frame. In plain spans the earlier keys move along.
        spans = np.column_stack([moves.frames[:-1], moves.frames[1:]])[is_bent]
        whole_frames = [np.arange(np.floor(a + SAME_FRAME) + 1, b - SAME_FRAME) for a, b in spans]
        moved = moves.moved(detail_frames, ~(is_bent | is_jump | is_hold))
        self.times = np.unique(
            np.concatenate([moves.frames, moved, *whole_frames]).astype(np.float32)
        )
        times = self.times.astype(float)
        self._shown = moves.to_earlier(times)

        # For each time in a bent span: its Bezier parameter with the old and the new handles.
        span = moves.spans_at(times)
        is_inside = (times > moves.frames[0]) & (times < moves.frames[-1])
        self._bent = np.flatnonzero(is_inside & np.append(is_bent, False)[span])
        span = self._spans = span[self._bent]
        share = (times[self._bent] - moves.frames[span]) / np.diff(moves.frames)[span]
        self._old_u, self._new_u = (
            bezier.parameter_at(np.array([0 * out, out, 1 - into, 1 + 0 * out]), share)
            for out, into in (old_shares[:, span], new_shares[:, span])
        )

    def detail(
        self, mix: Mix, earlier: list[Samples], poses: list[tuple[Array, Array]] | None
    ) -> list[Samples]:
        """One property's new detail. `poses` are each component's keys, before and now."""
        values = np.array([curve.at(self._shown) for curve in earlier])
        if poses and len(self._bent):
            wanted, played = np.stack([self._posed(*tables) for tables in poses], 1)
            if (wanted != played).any():
                # The detail that, on the poses as they play now, gives the sum that was wanted.
                values[:, self._bent] = mix.detail(played, mix.sum(wanted, values[:, self._bent]))
        return [
            Samples(self.times, row, self._steps(curve))
            for curve, row in zip(earlier, values, strict=True)
        ]

    def _steps(self, curve: Samples) -> Array:
        if not curve.is_constant.any():
            return np.zeros(len(self.times), bool)
        return np.asarray(curve.is_constant[curve.rows(self._shown)])

    def _posed(self, before: Array, now: Array) -> Array:
        """(2, T): what the unedited poses should play in the bent spans, and what they do play."""
        rows, spans = self._moves.rows, self._spans
        start, end = before[rows[spans]], before[rows[spans + 1]]
        first, last = start[:, VALUE], end[:, VALUE]

        def played(shortening: Array, u: Array) -> Array:
            out, into = shortening * [start[:, RIGHT_Y], end[:, LEFT_Y]]
            return bezier.evaluate(np.array([first, first + out, last + into, last], float), u)

        wanted = played(_shortening(start, end), self._old_u)
        return np.array([wanted, played(_shortening(now[spans], now[spans + 1]), self._new_u)])


def _reaches(start: Array, end: Array) -> Array:
    """(2, n): how far the two handles of each span reach, as shares of it."""
    lengths = np.maximum(end[:, FRAME] - start[:, FRAME], SAME_FRAME).astype(float)
    return np.asarray(np.abs([start[:, RIGHT_X], end[:, LEFT_X]]) / lengths)


def _shortening(start: Array, end: Array) -> Array:
    """Blender shortens a handle that reaches past the other key."""
    return np.asarray(1 / np.maximum(_reaches(start, end), 1))


def _handle_shares(start: Array, end: Array) -> Array:
    """(2, n): the `_reaches` as Blender plays them, after shortening."""
    return np.asarray(np.minimum(_reaches(start, end), 1))
