"""Free-knot spline fitting: fit the planned keys, then add, drop and move them.

A goal and first frames go in. By tolerance, keys are inserted where a limit fails and then removed
where they prove needless. By count, they are moved to lower the worst error.
"""

from dataclasses import replace

import numpy as np

from ..math.curves import Curves
from ..model.promise import PERCENT
from ..steps import Array, Steps
from . import refine
from .extrema import monotone
from .goal import Goal
from .jacobian import Jacobian
from .planner import Planner
from .rules import CORNER
from .state import CLOSE, FitState, Schedule, carried_errors
from .tangents import align_tangents
from .verify import Verifier

QUICK: Schedule = ((0.4, 5),)
PRESSING: Schedule = ((0.7, 6),)  # for segments that only just fail
STEADY: Schedule = ((0.6, 6), (0.8, 6))
THOROUGH: Schedule = ((0.8, 15), (0.9, 15), (0.93, 15))  # the final rounds by count

LAST = 0.7  # by count, the last worst error is about this share of the first
REPLANS = 5  # for a count
SHIFTS = (2, -2, 1, -1, 1, -1)  # frames, by which a count's key poses are tried elsewhere
MONOTONE_ROUNDS = 3  # removing one spurious extremum can make another
NEAR_MISS = 1.3  # pressing harder can mend an error up to this
UNSURE = 0.85  # the share of the limit that may be used before it is verified
# The largest effect that aligning a tangent may have, as a share of the limit.
# By count, whatever it adds to the mean error is a loss.
ALIGN_BY_TOLERANCE, ALIGN_BY_COUNT = 0.7, 0.12


def by_tolerance(
    goal: Goal, frames: Array, is_planned: bool, verifier: Verifier | None
) -> Steps[FitState]:
    """As few keys as we can find with every error within its limit.

    Frames that were not planned are only added to, which is quicker and does for a small part.
    """
    fit = FitState.through(goal, frames)
    if goal.kinematics.rigid_lengths is not None:
        fit = replace(fit, jacobian=Jacobian(goal))
    if is_planned:
        fit = yield from _planned(fit, verifier)
    else:
        yield from fit.improve(fit.everything, ())
        fit = yield from _repaired(fit, ())
    fit = yield from _without_spurious_extrema(fit)

    breakable = np.any(goal.rules.has(CORNER, fit.keys), 1)
    limit = UNSURE if verifier else 1
    yield from align_tangents(fit, breakable[:-1] | breakable[1:], limit, ALIGN_BY_TOLERANCE)

    fit, changed = replace(fit, jacobian=None), fit.everything
    while changed.any():
        yield from _look_between(fit, changed)
        if verifier:
            yield from verifier.judge(fit, final=True)
        keys, errors = fit.keys, fit.errors.copy()
        fit = yield from _repaired(fit, QUICK)
        changed = carried_errors(keys, errors, fit.keys) != fit.errors
    return fit


def within_limits(fit: FitState) -> Steps[FitState]:
    """Add keys until every error is within its limit, and drop those that prove needless."""
    yield from fit.improve(fit.everything, ())
    return (yield from refine.thinned((yield from _repaired(fit, ())), (), np.inf))


def _planned(fit: FitState, verifier: Verifier | None) -> Steps[FitState]:
    """Fit the planned keys, mend what fails, and drop what is needless."""
    goal = fit.goal
    yield from fit.improve(refine.widened(fit.errors > 1), QUICK, 1)
    if verifier:
        yield from verifier.judge(fit)
    fit = yield from _repaired(fit, QUICK)
    if not verifier:
        fit = yield from refine.thinned(fit, QUICK)
    if len(own := _own_frames(goal)) < len(fit.keys):
        keyed = replace(FitState.through(goal, own), jacobian=fit.jacobian)
        keyed.bias[:] = fit.bias
        yield from keyed.improve(keyed.everything, STEADY, 1)
        keyed = yield from refine.thinned((yield from _repaired(keyed, QUICK)), QUICK)
        fit = min(keyed, fit, key=lambda each: len(each.keys))
    return fit


def _without_spurious_extrema(fit: FitState) -> Steps[FitState]:
    for _ in range(MONOTONE_ROUNDS):
        if not (straight := (yield from monotone(fit))):
            break
        yield from straight.improve(refine.widened(straight.errors > 1), PRESSING, 1)
        fit = yield from _repaired(straight, QUICK)
    return fit


def thinned_out(goal: Goal, curves: Curves) -> Steps[FitState]:
    """Curves that keep every limit, without the keys that they can do without."""
    fit = FitState.through(goal, curves.times)
    fit.coefficients[:], fit.watched[:] = curves.coefficients, True
    yield from _look_between(fit, fit.everything)
    thin = yield from refine.thinned(fit, QUICK, np.inf)
    for _ in range(MONOTONE_ROUNDS):
        if thin is fit or not (straight := (yield from monotone(thin))):
            break
        yield from straight.improve(refine.widened(straight.errors > 1), STEADY, 1)
        thin = straight if straight.errors.max() <= 1 else fit
    yield from align_tangents(thin, thin.everything, 1, ALIGN_BY_TOLERANCE)
    return thin


def by_count(goal: Goal, frames: Array, planner: Planner) -> Steps[FitState]:
    """As many key poses as the frames, with the lowest worst error that we can find."""
    fit = FitState.through(goal, frames)
    yield from fit.improve(fit.everything, STEADY[:1])
    # All errors are pressed down together, but a quaternion's length has a limit of its own.
    goal = replace(
        goal, metric=goal.metric.scaled("LENGTHS", 1 / max(LAST * fit.errors.max(), 1e-4))
    )
    best = fit = replace(fit, goal=goal)
    yield from fit.improve(fit.everything, STEADY[1:])
    for _ in range(REPLANS):
        errors = fit.errors * PERCENT
        planner = planner.corrected(fit.frames, errors, errors)
        fit = fit.rekeyed(goal.motion.rows((yield from planner.counting(len(frames)))))
        yield from fit.improve(fit.errors > CLOSE * best.errors.max(), STEADY)
        best = min(best, fit, key=lambda each: each.errors.max())
    fit = best
    for shift in SHIFTS:
        fit = yield from refine.shifted(fit, shift, STEADY)

    yield from fit.improve(fit.everything, STEADY)
    if (goal.rules.flags & CORNER).any():
        yield from align_tangents(fit, fit.everything, fit.errors.max(), ALIGN_BY_COUNT)
    for share, steps in THOROUGH:
        # Pressing only on the worst lets all other segments settle on their lowest mean error.
        pressed, enough = fit.copy(), share * fit.errors.max()
        yield from pressed.improve(fit.everything, ((0, steps),), enough, keep_aligned=True)
        fit = min(pressed, fit, key=lambda each: each.errors.max())
    return fit


def _own_frames(goal: Goal) -> Array:
    """The source's own key frames, which are hard to beat where it was keyed by hand."""
    times, key_times = goal.motion.times, goal.motion.key_times
    keyed = np.isin(times, times if key_times is None else np.round(key_times))
    return np.asarray(times[keyed | goal.required])


def _repaired(fit: FitState, schedule: Schedule) -> Steps[FitState]:
    """Add key poses until every segment is within the limit."""
    while (over := refine.mendable(fit)).any():
        near_misses = over & ((fit.errors < NEAR_MISS) | np.isinf(fit.errors))
        yield from fit.improve(refine.widened(near_misses), PRESSING, 1)
        fit = refine.split(fit, refine.mendable(fit))
        yield from fit.improve(refine.widened(np.isinf(fit.errors)), schedule, 1)
    return fit


def _look_between(fit: FitState, chosen: Array) -> Steps[None]:
    """Check the rows that were not fitted, and watch those that come close to the limit."""
    for window in fit.windows(chosen, everywhere=True):
        errors = window.row_errors(window.play(fit.coefficients[window.keys]))
        fit.errors[window.segments] = np.maximum.reduceat(errors, window.starts)
        fit.watched[window.rows[errors > CLOSE]] = True
        yield "Checking between samples"
