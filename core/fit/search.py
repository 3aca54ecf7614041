"""Fit the planned key poses, then move, add and drop them until the request is met."""

from dataclasses import replace

import numpy as np

from ..math.curves import Curves
from ..model.promise import PERCENT
from ..steps import Array, Steps
from . import refine
from .extrema import straightened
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
THOROUGH: Schedule = ((0.8, 15), (0.9, 15), (0.93, 15))  # the last word on a count

LAST = 0.7  # by count, the last worst error is about this share of the first
REPLANS = 5  # for a count
SHIFTS = (2, -2, 1, -1, 1, -1)  # frames, by which a count's key poses are tried elsewhere
UNWIGGLINGS = 3  # mending one wiggle can make another
NEAR_MISS = 1.3  # pressing harder can mend an error up to this
UNSURE = 0.85  # the share of the limit that we dare use up before it is verified
# The largest effect that aligning a tangent may have, as a share of the limit.
# By count, whatever it adds to the mean error is a loss.
ALIGN_BY_TOLERANCE, ALIGN_BY_COUNT = 0.7, 0.12


def by_tolerance(
    goal: Goal, frames: Array, is_planned: bool, verifier: Verifier | None
) -> Steps[FitState]:
    """As few keys as we can find with every error within its limit.

    Frames that were not planned are only added to, which is quicker and does for a small part.
    """
    draft = FitState.through(goal, frames)
    if goal.kinematics.rigid_lengths is not None:
        draft = replace(draft, rough=Jacobian(goal))
    if is_planned:
        draft = yield from _planned(draft, verifier)
    else:
        yield from draft.improve(draft.everything, ())
        draft = yield from _repaired(draft, ())
    draft = yield from _unwiggled(draft)

    breakable = np.any(goal.rules.has(CORNER, draft.keys), 1)
    limit = UNSURE if verifier else 1
    yield from align_tangents(draft, breakable[:-1] | breakable[1:], limit, ALIGN_BY_TOLERANCE)

    draft, changed = replace(draft, rough=None), draft.everything
    while changed.any():
        yield from _look_between(draft, changed)
        if verifier:
            yield from verifier.judge(draft, final=True)
        keys, errors = draft.keys, draft.errors.copy()
        draft = yield from _repaired(draft, QUICK)
        changed = carried_errors(keys, errors, draft.keys) != draft.errors
    return draft


def within_limits(draft: FitState) -> Steps[FitState]:
    """Add keys until every error is within its limit, and drop those that prove needless."""
    yield from draft.improve(draft.everything, ())
    return (yield from refine.thinned((yield from _repaired(draft, ())), (), np.inf))


def _planned(draft: FitState, verifier: Verifier | None) -> Steps[FitState]:
    """Fit the planned keys, mend what fails, and drop what is needless."""
    goal = draft.goal
    yield from draft.improve(refine.widened(draft.errors > 1), QUICK, 1)
    if verifier:
        yield from verifier.judge(draft)
    draft = yield from _repaired(draft, QUICK)
    if not verifier:
        draft = yield from refine.thinned(draft, QUICK)
    if len(own := _own_frames(goal)) < len(draft.keys):
        keyed = replace(FitState.through(goal, own), rough=draft.rough)
        keyed.bias[:] = draft.bias
        yield from keyed.improve(keyed.everything, STEADY, 1)
        keyed = yield from refine.thinned((yield from _repaired(keyed, QUICK)), QUICK)
        draft = min(keyed, draft, key=lambda each: len(each.keys))
    return draft


def _unwiggled(draft: FitState) -> Steps[FitState]:
    for _ in range(UNWIGGLINGS):
        if not (straight := (yield from straightened(draft))):
            break
        yield from straight.improve(refine.widened(straight.errors > 1), PRESSING, 1)
        draft = yield from _repaired(straight, QUICK)
    return draft


def thinned_out(goal: Goal, curves: Curves) -> Steps[FitState]:
    """Curves that keep every limit, without the keys that they can do without."""
    draft = FitState.through(goal, curves.times)
    draft.coefficients[:], draft.watched[:] = curves.coefficients, True
    yield from _look_between(draft, draft.everything)
    thin = yield from refine.thinned(draft, QUICK, np.inf)
    for _ in range(UNWIGGLINGS):
        if thin is draft or not (straight := (yield from straightened(thin))):
            break
        yield from straight.improve(refine.widened(straight.errors > 1), STEADY, 1)
        thin = straight if straight.errors.max() <= 1 else draft
    yield from align_tangents(thin, thin.everything, 1, ALIGN_BY_TOLERANCE)
    return thin


def by_count(goal: Goal, frames: Array, planner: Planner) -> Steps[FitState]:
    """As many key poses as the frames, with the lowest worst error that we can find."""
    draft = FitState.through(goal, frames)
    yield from draft.improve(draft.everything, STEADY[:1])
    # All errors are pressed down together, but a quaternion's length has a limit of its own.
    goal = replace(
        goal, metric=goal.metric.scaled("LENGTHS", 1 / max(LAST * draft.errors.max(), 1e-4))
    )
    best = draft = replace(draft, goal=goal)
    yield from draft.improve(draft.everything, STEADY[1:])
    for _ in range(REPLANS):
        errors = draft.errors * PERCENT
        planner = planner.corrected(draft.frames, errors, errors)
        draft = draft.rekeyed(goal.motion.rows((yield from planner.counting(len(frames)))))
        yield from draft.improve(draft.errors > CLOSE * best.errors.max(), STEADY)
        best = min(best, draft, key=lambda each: each.errors.max())
    draft = best
    for shift in SHIFTS:
        draft = yield from refine.shifted(draft, shift, STEADY)

    yield from draft.improve(draft.everything, STEADY)
    if (goal.rules.flags & CORNER).any():
        yield from align_tangents(draft, draft.everything, draft.errors.max(), ALIGN_BY_COUNT)
    for share, steps in THOROUGH:
        # Pressing only on the worst lets all other segments settle on their lowest mean error.
        pressed, enough = draft.copy(), share * draft.errors.max()
        yield from pressed.improve(draft.everything, ((0, steps),), enough, keep_aligned=True)
        draft = min(pressed, draft, key=lambda each: each.errors.max())
    return draft


def _own_frames(goal: Goal) -> Array:
    """The source's own key frames, which are hard to beat where it was keyed by hand."""
    times, key_times = goal.motion.times, goal.motion.key_times
    keyed = np.isin(times, times if key_times is None else np.round(key_times))
    return np.asarray(times[keyed | goal.required])


def _repaired(draft: FitState, effort: Schedule) -> Steps[FitState]:
    """Add key poses until every segment is within the limit."""
    while (over := refine.mendable(draft)).any():
        hopeful = over & ((draft.errors < NEAR_MISS) | np.isinf(draft.errors))
        yield from draft.improve(refine.widened(hopeful), PRESSING, 1)
        draft = refine.split(draft, refine.mendable(draft))
        yield from draft.improve(refine.widened(np.isinf(draft.errors)), effort, 1)
    return draft


def _look_between(draft: FitState, chosen: Array) -> Steps[None]:
    """Check the rows that were not fitted, and watch those that come close to the limit."""
    for window in draft.windows(chosen, everywhere=True):
        errors = window.row_errors(window.play(draft.coefficients[window.keys]))
        draft.errors[window.segments] = np.maximum.reduceat(errors, window.starts)
        draft.watched[window.rows[errors > CLOSE]] = True
        yield "Checking between samples"
