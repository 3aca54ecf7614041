"""Free-knot spline fitting by count: fit the planned key poses, and move them to lower the error.

A goal, first frames and their planner go in. The plan is corrected by the fit's errors a few times,
and then single keys are shifted.
"""

from dataclasses import replace

import numpy as np

from ...model.promise import PERCENT
from ...steps import Array, Steps
from ..goal import Goal
from ..jacobian import Jacobian
from ..planner import Planner
from ..rules import CORNER
from .state import FitState, Schedule
from .tangents import align_tangents

STEADY: Schedule = ((0.6, 6), (0.8, 6))
THOROUGH: Schedule = ((0.8, 15), (0.9, 15), (0.93, 15))  # the final rounds by count
LAST = 0.7  # by count, the last worst error is about this share of the first
REPLANS = 5  # for a count
SHIFTS = (2, -2, 1, -1, 1, -1)  # frames, by which a count's key poses are tried elsewhere
CLOSE = 0.9  # of the best plan's worst error: segments above this are fitted again
AMONG_THE_WORST = 0.8  # of the worst error: the segments whose keys are shifted
ALIGNING = 0.12  # of the worst error: the largest effect that aligning a tangent may have


def by_count(goal: Goal, frames: Array, planner: Planner) -> Steps[FitState]:
    """As many key poses as the frames, with the lowest worst error that we can find."""
    # Estimates are enough to decide where the key poses go.
    fit = replace(FitState.through(goal, frames), jacobian=Jacobian.of(goal))
    yield from fit.improve(fit.everything, STEADY[:1])
    # All errors are pressed down together, but a quaternion's length has a limit of its own.
    goal = replace(
        goal, metric=goal.metric.scaled("LENGTHS", 1 / max(LAST * fit.errors.max(), 1e-4))
    )
    best = fit = replace(fit, goal=goal, jacobian=Jacobian.of(goal))
    yield from fit.improve(fit.everything, STEADY[1:])
    for _ in range(REPLANS):
        errors = fit.errors * PERCENT
        planner = planner.corrected(fit.frames, errors, errors)
        fit = fit.rekeyed(goal.motion.rows((yield from planner.counting(len(frames)))))
        yield from fit.improve(fit.errors > CLOSE * best.errors.max(), STEADY)
        best = min(best, fit, key=lambda candidate: candidate.errors.max())
    fit = best
    for shift in SHIFTS:
        fit = yield from _shifted(fit, shift, STEADY)

    fit = replace(fit, jacobian=None)
    yield from fit.improve(fit.everything, STEADY)
    if (goal.rules.flags & CORNER).any():
        yield from align_tangents(fit, fit.everything, fit.errors.max(), ALIGNING)
    for share, steps in THOROUGH:
        # Pressing only on the worst lets all other segments settle on their lowest mean error.
        pressed, enough = fit.copy(), share * fit.errors.max()
        yield from pressed.improve(fit.everything, ((0, steps),), enough, keep_aligned=True)
        fit = min(pressed, fit, key=lambda candidate: candidate.errors.max())
    return fit


def _shifted(fit: FitState, shift: int, schedule: Schedule) -> Steps[FitState]:
    """Shorten the worst segments at their start, or at their end if the shift is negative."""
    frames, loads = fit.frames, fit.errors[1:] if shift > 0 else fit.errors[:-1]
    moved = frames[1:-1] + shift
    free = ~fit.goal.required[fit.keys[1:-1]] & (moved % 1 == 0)
    free &= (moved > frames[:-2]) & (moved < frames[2:])
    free &= loads > AMONG_THE_WORST * fit.errors.max()
    keys = _apart(np.where(free, -loads, np.inf), 3)
    frames[keys] += shift
    trial = fit.rekeyed(fit.goal.motion.rows(frames))
    yield from trial.improve(np.isinf(trial.errors), schedule)
    pairs = keys[:, None] + [-1, 0]
    better = keys[trial.errors[pairs].max(1) < fit.errors[pairs].max(1)]
    return fit.spliced(trial, fit.keys[better[:, None] + [-1, 1]])


def _apart(ranks: Array, gap: int) -> Array:
    """Inner keys with finite ranks, lowest first, so far apart that each can be tried alone."""
    taken = np.zeros(len(ranks) + 2 * gap, bool)
    for index in np.argsort(ranks)[: np.isfinite(ranks).sum()]:
        taken[index + gap] = not taken[index + 1 : index + 2 * gap].any()
    return np.flatnonzero(taken) - gap + 1
