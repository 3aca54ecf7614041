"""Peaks and troughs that the source's curve does not have."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..math.basis import Basis
from ..math.curves import VALUE
from ..math.peaks import reversals
from ..model.sensitivity import radians_per_unit
from ..steps import Array, Steps, chunks
from .state import FitState

WIGGLE = np.radians(0.97)  # a hair under the degree from which a reversal shows
IN_THE_SOURCE = np.radians(0.51)  # and over the half degree that the source must have of it
STEEPEST = 3  # times the chord: a cubic with no steeper ends never turns back (Fritsch and Carlson)


def straightened(draft: FitState) -> Steps[FitState | None]:
    """A copy whose keys around each wiggle are fixed on the source. None if there is no wiggle."""
    goal, chosen = draft.goal, (yield from _wiggling(draft))
    if not chosen.any():
        return None

    free = chosen[:, None].repeat(3, 1)
    seam = [0, -1]  # where a slope is fixed at the ends, the two belong together
    free[seam] &= ~goal.rules.frozen(draft.keys[seam])
    draft = replace(draft.copy(), goal=replace(goal, rules=goal.rules.fixing(draft.keys, chosen)))
    np.copyto(
        draft.coefficients, _monotone(goal.rules.coefficients(draft.keys), draft.frames), where=free
    )
    touched = np.any(chosen, 1)
    for window in draft.windows(touched[:-1] | touched[1:]):
        draft.take(window, window.play(draft.coefficients[window.keys]))
        yield "Fitting curves"
    return draft


def _wiggling(draft: FitState) -> Steps[Array]:
    """(K, moving): the keys around each wiggle."""
    goal, motion = draft.goal, draft.goal.motion
    rows, turning = (
        np.flatnonzero(motion.is_sample),
        np.flatnonzero(motion.is_rotation[goal.moving]),
    )
    units = radians_per_unit(motion.rig.modes)[motion.joints[goal.moving], None]
    basis = Basis(draft.frames, motion.times[rows])
    chosen = np.zeros((len(draft.keys), len(goal.moving)), bool)
    for some in chunks(len(turning), len(rows) // 3, at_least=3):
        channels = turning[some]
        ours = units[channels] * basis.evaluate(draft.coefficients[..., channels])
        source = units[channels] * motion.values[goal.moving[channels]][:, rows]
        for row in np.flatnonzero(np.ptp(ours - source, axis=1) >= WIGGLE - IN_THE_SOURCE):
            for first, last in _added_swings(ours[row], source[row]):
                before = np.searchsorted(draft.keys, rows[first], "right") - 1
                chosen[before : np.searchsorted(draft.keys, rows[last]) + 1, channels[row]] = True
        yield "Fitting curves"
    return chosen


def _monotone(coefficients: Array, frames: Array) -> Array:
    """The knots with slopes so gentle that the curves only turn on keys."""
    chords = np.diff(coefficients[:, VALUE], axis=0) / np.diff(frames)[:, None]
    for side in (np.vstack([chords[:1], chords]), np.vstack([chords, chords[-1:]])):
        bounds = STEEPEST * side[:, None]
        coefficients[:, ::2].clip(
            np.minimum(bounds, 0), np.maximum(bounds, 0), coefficients[:, ::2]
        )
    return coefficients


def _added_swings(ours: Array, source: Array) -> list[tuple[int, int]]:
    """The rows at which each begins and ends."""
    turns = reversals(ours, WIGGLE)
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
