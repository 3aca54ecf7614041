"""Spurious extrema: peaks and troughs that a fitted curve has and its source has not.

The keys around each go back onto the source, with Fritsch and Carlson's monotone slopes.
"""

from itertools import pairwise

import numpy as np

from ...math.peaks import reversals_of_each
from ...model.sensitivity import radians_per_unit
from ...steps import Array
from ..rules import FIXED_SLOPE, FIXED_VALUE
from .keys import Keys

SPURIOUS = np.radians(0.97)  # a reversal shows from 1°, and this allows for rounding
IN_THE_SOURCE = np.radians(0.51)  # a swing is the source's own from 0.5°
ROUNDS = 8  # fixing one spurious extremum can make another
STEEPEST = 3  # times the chord: a cubic with no steeper ends never turns back (Fritsch and Carlson)


class SpuriousExtrema:
    """Finds them on the rotation curves of some keys."""

    def __init__(self, keys: Keys) -> None:
        goal, motion = keys.goal, keys.goal.motion
        self._keys, self._samples = keys, np.flatnonzero(motion.is_sample)
        self._channels = np.flatnonzero(motion.is_rotation[goal.moving])
        joints = motion.joints[goal.moving[self._channels]]
        self._units = radians_per_unit(motion.rig.modes)[joints, None]
        self._source = self._units * goal.rules.values(self._samples)[self._channels]
        turns = reversals_of_each(self._source, np.full(len(joints), IN_THE_SOURCE))
        self._source_turns = [len(rows) for rows in turns]
        self._rounds_left = ROUNDS

    def fix(self, values: Array) -> bool:
        """Fix the keys around those in the (moving, N) values. Returns whether there were any."""
        if not self._rounds_left:
            return False
        keys, samples, flags = self._keys, self._samples, self._keys.flags.copy()
        fitted = self._units * values[self._channels].take(samples, 1)
        all_turns = reversals_of_each(fitted, np.full(len(fitted), SPURIOUS))
        for index, (channel, turns) in enumerate(
            zip(self._channels.tolist(), all_turns, strict=True)
        ):
            # A curve that has clearly fewer turns than its source looks calmer, wherever they lie.
            if not turns or len(turns) + 2 <= self._source_turns[index]:
                continue
            for first, last in _added_swings(fitted[index], self._source[index], turns):
                rows = np.flatnonzero(keys.keyed[keys.parts[channel]])
                before = np.searchsorted(rows, samples[first], "right") - 1
                after = np.searchsorted(rows, samples[last])
                _make_monotone(keys, channel, rows, slice(before, after + 1))
        had_any = bool((keys.flags != flags).any())
        self._rounds_left -= had_any
        return had_any


def _make_monotone(keys: Keys, channel: int, rows: Array, chosen: slice) -> None:
    """Put some of a channel's keys on the source, with slopes too gentle to turn between them."""
    rules = keys.goal.rules
    values, slopes = rules.values(rows)[channel], rules.slopes(rows)[:, channel]
    bounds = STEEPEST * np.diff(values) / np.diff(keys.times[rows])
    for side in (np.append(bounds[0], bounds), np.append(bounds, bounds[-1])):
        slopes = slopes.clip(np.minimum(side, 0), np.maximum(side, 0))
    coefficients = np.column_stack([slopes, values, slopes])
    # A slope that is fixed at an end belongs to a seam, or to the next stretch too.
    ends = keys.coefficients[channel, rows[[0, -1]]]
    is_fixed = keys.flags[channel, rows[[0, -1]], None] & FIXED_SLOPE > 0
    coefficients[[0, -1]] = np.where(is_fixed, ends, coefficients[[0, -1]])
    keys.coefficients[channel, rows[chosen]] = coefficients[chosen]
    keys.flags[channel, rows[chosen]] |= FIXED_SLOPE | FIXED_VALUE


def _added_swings(ours: Array, source: Array, turns: list[int]) -> list[tuple[int, int]]:
    """The first and last row of each swing between our turns that the source does not make."""
    # The first and last swing start where the curve is furthest from its turn.
    start = int(np.abs(ours[: turns[0]] - ours[turns[0]]).argmax())
    end = turns[-1] + int(np.abs(ours[turns[-1] :] - ours[turns[-1]]).argmax())
    swings = []
    for first, last in pairwise([start, *turns, end]):
        sign = 1 if ours[last] > ours[first] else -1
        if sign * (source[last] - source[first]) < IN_THE_SOURCE:
            along = sign * source[first : last + 1]
            if (along - np.minimum.accumulate(along)).max() < IN_THE_SOURCE:
                swings.append((first, last))
    return swings
