"""Spurious extrema: peaks and troughs that a fitted curve has and its source has not.

The keys around each go back onto the source, with Fritsch and Carlson's monotone slopes.
"""

from itertools import pairwise

import numpy as np

from ...math.peaks import reversals
from ...model.sensitivity import radians_per_unit
from ...steps import Array
from ..rules import FIXED_SLOPE, FIXED_VALUE
from .keys import Keys

SPURIOUS = np.radians(0.97)  # a reversal shows from 1°, and this allows for rounding
IN_THE_SOURCE = np.radians(0.51)  # a swing is the source's own from 0.5°
STEEPEST = 3  # times the chord: a cubic with no steeper ends never turns back (Fritsch and Carlson)


def fix_spurious_extrema(keys: Keys) -> bool:
    """Fix the keys around each on the source. Returns whether there were any."""
    goal, motion = keys.goal, keys.goal.motion
    samples = np.flatnonzero(motion.is_sample)
    units = radians_per_unit(motion.rig.modes)[motion.joints[goal.moving], None]
    splines = keys.splines(samples)
    fitted = units * splines.evaluate(keys.coefficients[splines.channels, splines.key_rows])
    source, flags = units * goal.rules.values(samples), keys.flags.copy()
    strays = np.ptp(fitted - source, axis=1) >= SPURIOUS - IN_THE_SOURCE
    for channel in np.flatnonzero(strays & motion.is_rotation[goal.moving]).tolist():
        rows = np.flatnonzero(keys.keyed[keys.parts[channel]])
        for first, last in _added_swings(fitted[channel], source[channel]):
            before = np.searchsorted(rows, samples[first], "right") - 1
            _make_monotone(
                keys, channel, rows, slice(before, np.searchsorted(rows, samples[last]) + 1)
            )
    return bool((keys.flags != flags).any())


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


def _added_swings(ours: Array, source: Array) -> list[tuple[int, int]]:
    """The rows at which each begins and ends."""
    turns = reversals(ours, SPURIOUS)
    # A curve that has clearly fewer turns than its source looks calmer, wherever they lie.
    if not turns or len(turns) + 2 <= len(reversals(source, IN_THE_SOURCE)):
        return []
    # The first and last swing start where the curve is furthest from its turn.
    start, end = (
        np.abs(ours[: turns[0]] - ours[turns[0]]),
        np.abs(ours[turns[-1] :] - ours[turns[-1]]),
    )
    swings = []
    for first, last in pairwise([int(start.argmax()), *turns, turns[-1] + int(end.argmax())]):
        along = source[first : last + 1] * np.sign(ours[last] - ours[first])
        if (along - np.minimum.accumulate(along)).max() < IN_THE_SOURCE:
            swings.append((first, last))
    return swings
