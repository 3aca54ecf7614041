"""Spurious extrema: peaks and troughs that a fitted curve has and its source has not.

The keys around each go back onto the source, with Fritsch and Carlson's monotone slopes.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..math.basis import Basis
from ..math.curves import VALUE
from ..math.peaks import reversals
from ..model.sensitivity import radians_per_unit
from ..steps import Array, Steps, chunks
from .state import FitState

SPURIOUS = np.radians(0.97)  # a reversal shows from 1°, and this allows for rounding
IN_THE_SOURCE = np.radians(0.51)  # a swing is the source's own from 0.5°
STEEPEST = 3  # times the chord: a cubic with no steeper ends never turns back (Fritsch and Carlson)


def monotone(fit: FitState) -> Steps[FitState | None]:
    """A copy with the keys around spurious extrema fixed on the source, if there are any."""
    goal, chosen = fit.goal, (yield from _around_spurious_extrema(fit))
    if not chosen.any():
        return None

    free = chosen[:, None].repeat(3, 1)
    seam = [0, -1]  # where a slope is fixed at the ends, the two belong together
    free[seam] &= ~goal.rules.frozen(fit.keys[seam])
    fit = replace(fit.copy(), goal=replace(goal, rules=goal.rules.fixing(fit.keys, chosen)))
    np.copyto(
        fit.coefficients, _limited_slopes(goal.rules.coefficients(fit.keys), fit.frames), where=free
    )
    touched = np.any(chosen, 1)
    for window in fit.windows(touched[:-1] | touched[1:]):
        fit.take(window, window.play(fit.coefficients[window.keys]))
        yield "Fitting curves"
    return fit


def _around_spurious_extrema(fit: FitState) -> Steps[Array]:
    """(K, moving): the keys around each of them."""
    goal, motion = fit.goal, fit.goal.motion
    rows, turning = (
        np.flatnonzero(motion.is_sample),
        np.flatnonzero(motion.is_rotation[goal.moving]),
    )
    units = radians_per_unit(motion.rig.modes)[motion.joints[goal.moving], None]
    basis = Basis(fit.frames, motion.times[rows])
    chosen = np.zeros((len(fit.keys), len(goal.moving)), bool)
    for some in chunks(len(turning), len(rows) // 3, at_least=3):
        channels = turning[some]
        ours = units[channels] * basis.evaluate(fit.coefficients[..., channels])
        source = units[channels] * motion.values[goal.moving[channels]][:, rows]
        for row in np.flatnonzero(np.ptp(ours - source, axis=1) >= SPURIOUS - IN_THE_SOURCE):
            for first, last in _added_swings(ours[row], source[row]):
                before = np.searchsorted(fit.keys, rows[first], "right") - 1
                chosen[before : np.searchsorted(fit.keys, rows[last]) + 1, channels[row]] = True
        yield "Fitting curves"
    return chosen


def _limited_slopes(coefficients: Array, frames: Array) -> Array:
    """The coefficients with slopes so gentle that the curves only turn on keys."""
    chords = np.diff(coefficients[:, VALUE], axis=0) / np.diff(frames)[:, None]
    for side in (np.vstack([chords[:1], chords]), np.vstack([chords, chords[-1:]])):
        bounds = STEEPEST * side[:, None]
        coefficients[:, ::2].clip(
            np.minimum(bounds, 0), np.maximum(bounds, 0), coefficients[:, ::2]
        )
    return coefficients


def _added_swings(ours: Array, source: Array) -> list[tuple[int, int]]:
    """The rows at which each begins and ends."""
    turns = reversals(ours, SPURIOUS)
    if not turns or len(turns) <= len(reversals(source, IN_THE_SOURCE)):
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
