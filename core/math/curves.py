"""Hermite curves on shared key times: Bezier keys with handles at a third of their segment."""

from dataclasses import dataclass

import numpy as np

from ..steps import Array

LEFT, VALUE, RIGHT = 0, 1, 2


@dataclass(frozen=True)
class Curves:
    times: Array  # (K,)
    knots: Array  # (K, 3, C): the left slope, the value and the right slope
    constant: Array | None = None  # (K, C): the key holds its value until the next

    @classmethod
    def through(cls, times: Array, values: Array) -> "Curves":
        """Straight lines through (C, K) values."""
        knots = np.zeros((len(times), 3, len(values)))
        knots[:, VALUE] = values.T
        chords = np.diff(knots[:, VALUE], axis=0) / np.diff(times)[:, None]
        knots[1:, LEFT] = knots[:-1, RIGHT] = chords
        knots[0, LEFT], knots[-1, RIGHT] = knots[0, RIGHT], knots[-1, LEFT]
        return cls(times, knots)

    @property
    def aligned(self) -> Array:
        """(K, C): where both slopes are the same."""
        return np.asarray(self.knots[:, LEFT] == self.knots[:, RIGHT])

    def at(self, times: Array) -> Array:
        """(C, T) values at ascending times."""
        from .basis import Basis

        if len(self.times) == 1 or not self.knots.size:
            return self.knots[0, VALUE, :, None].repeat(len(times), 1)
        near = self.around(times)
        values = Basis(near.times, times).evaluate(near.knots)
        if near.constant is not None:
            keys = np.maximum(np.searchsorted(near.times, times, "right") - 1, 0)
            held = near.constant[keys] | (times < near.times[0])[:, None]
            values = np.where(held.T, near.knots[keys, VALUE].T, values)
        return values

    def columns(self, own: Array) -> "Curves":
        """Those of some channels."""
        constant = None if self.constant is None else self.constant[:, own]
        return Curves(self.times, self.knots[..., own], constant if np.any(constant) else None)

    def around(self, times: Array) -> "Curves":
        """Only the keys that shape the curves at these ascending times."""
        first, last = segments_at(self.times, times[[0, -1]]) if len(self.times) > 1 else (0, 0)
        some = slice(first, last + 2)
        constant = None if self.constant is None else self.constant[some]
        return Curves(self.times[some], self.knots[some], constant)


@dataclass(frozen=True)
class Part:
    """Some of a motion's channels, which share their key frames."""

    channels: Array  # (C,), rows of the motion
    curves: Curves


def segments_at(key_times: Array, times: Array) -> Array:
    return np.clip(np.searchsorted(key_times, times, "right") - 1, 0, len(key_times) - 2)


def align(knots: Array, aligned: Array) -> None:
    """In place, give the aligned tangents their mean slope."""
    mean = (knots[:, LEFT] + knots[:, RIGHT]) / 2
    np.copyto(knots[:, ::2], mean[:, None], where=aligned[:, None])
