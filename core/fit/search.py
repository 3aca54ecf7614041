"""Fit the planned key poses, then move, add and drop them until the request is met."""

import numpy as np

from ..choose.planner import Planner
from ..model.promise import PERCENT
from ..steps import Array, Steps
from . import refine
from .draft import CLOSE, Draft, Effort
from .goal import Goal
from .tangents import align_tangents
from .verify import Verifier

GLANCE: Effort = ((0.65, 2),)  # enough to correct the estimates
QUICK: Effort = ((0.65, 6),)
PRESSING: Effort = ((0.8, 6),)  # for segments that only just fail
STEADY: Effort = ((0.6, 6), (0.8, 6))
THOROUGH: Effort = ((0.8, 15), (0.9, 15), (0.93, 15))  # the last word on a count

PLANS = (1.2, 1.0, 0.8)  # each new plan for a tolerance is more careful than the last
FAILED, HELD = 1.3, 0.5  # a segment that fails should not come back; one that holds beats a hope
REPLANS = 5  # for a count
SHIFTS = (2, -2, 1, -1, 1, -1)  # frames, by which a count's key poses are tried elsewhere
NEAR_MISS = 1.3  # pressing harder can mend an error up to this
UNSURE = 0.85  # the share of the limit that we dare use up before it is verified
# The largest effect that aligning a tangent may have, as a share of the limit.
# By count, whatever it adds to the mean error is a loss.
ALIGN_BY_TOLERANCE, ALIGN_BY_COUNT = 0.5, 0.12


def by_tolerance(
    goal: Goal, frames: Array, planner: Planner, distance: float, verifier: Verifier | None
) -> Steps[Draft]:
    """As few key poses as we can find with every error within its limit."""
    draft, limit = Draft.through(goal, frames), distance * PERCENT
    yield from draft.improve(draft.everything, GLANCE)
    for share in PLANS:
        if verifier:
            yield from verifier.judge(draft)
        errors = draft.errors * limit
        ratings = errors * np.where(draft.errors > 1, FAILED, HELD)
        planner = planner.corrected(draft.frames, errors, ratings)
        draft = draft.rekeyed(goal.motion.rows((yield from planner.within(share * limit))))
        yield from draft.improve(draft.errors > 1, QUICK, 1)
    if verifier:
        yield from verifier.judge(draft)
    draft = yield from _repaired(draft)
    if not verifier:
        draft = yield from refine.thinned(draft, QUICK)
    if len(own := _own_frames(goal)) < len(draft.keys):
        keyed = Draft.through(goal, own)
        keyed.bias[:] = draft.bias
        yield from keyed.improve(keyed.everything, STEADY, 1)
        keyed = yield from refine.thinned((yield from _repaired(keyed)), QUICK)
        draft = min(keyed, draft, key=lambda each: len(each.keys))

    changed = draft.everything
    while changed.any():
        if not goal.smooth:
            yield from align_tangents(draft, changed, UNSURE if verifier else 1, ALIGN_BY_TOLERANCE)
        yield from _look_between(draft, changed)
        if verifier:
            yield from verifier.judge(draft, final=True)
        before, draft = draft, (yield from _repaired(draft.copy()))
        changed = before.rekeyed(draft.keys).errors != draft.errors
    return draft


def by_count(goal: Goal, frames: Array, planner: Planner) -> Steps[Draft]:
    """As many key poses as the frames, with the lowest worst error that we can find."""
    best = draft = Draft.through(goal, frames)
    yield from draft.improve(draft.everything, STEADY)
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
    if not goal.smooth:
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


def _repaired(draft: Draft) -> Steps[Draft]:
    """Add key poses until every segment is within the limit."""
    while (over := refine.mendable(draft)).any():
        hopeful = over & ((draft.errors < NEAR_MISS) | np.isinf(draft.errors))
        yield from draft.improve(_widened(hopeful), PRESSING, 1)
        draft = refine.split(draft, refine.mendable(draft))
        yield from draft.improve(_widened(np.isinf(draft.errors)), QUICK, 1)
    return draft


def _widened(chosen: Array) -> Array:
    """With their neighbours, or the error might sit on a key pose that cannot move."""
    return np.convolve(chosen, [1, 1, 1])[1:-1] > 0


def _look_between(draft: Draft, chosen: Array) -> Steps[None]:
    """Check the rows that were not fitted, and watch those that come close to the limit."""
    for window in draft.windows(chosen, everywhere=True):
        errors = window.row_errors(window.play(draft.knots[window.keys]))
        draft.errors[window.segments] = np.maximum.reduceat(errors, window.starts)
        draft.watched[window.rows[errors > CLOSE]] = True
        yield "Checking between samples"
