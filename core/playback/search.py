"""Plan key poses, fit them, then move, add and drop them until the request is met."""

import numpy as np

from ..steps import Array, Steps
from . import edits
from .aligning import align
from .fit import Effort, Fit
from .planner import Planner
from .referee import Referee
from .target import Target

GLANCE: Effort = ((0.65, 2),)
QUICK: Effort = ((0.65, 6),)
PRESSING: Effort = ((0.8, 6),)
STEADY: Effort = ((0.6, 6), (0.8, 6))
THOROUGH: Effort = ((0.8, 15), (0.9, 15), (0.93, 15))

PLANS = (1.2, 1.2, 1.0, 0.8)  # each plan for a tolerance is more careful than the last
REPLANS = 5  # for a count
SHIFTS = (2, -2, 1, -1, 1, -1)
NEAR_MISS = 1.3
UNSURE = 0.85  # the share of the limit that we dare use up before Blender has checked
# The largest effect that aligning a tangent may have, as a share of the limit.
# By count nothing is spare: whatever it adds to the mean error is a loss.
SPARE_BY_TOLERANCE, SPARE_BY_COUNT = 0.5, 0.12


def by_tolerance(
    target: Target, planner: Planner, smooth: bool, referee: Referee | None
) -> Steps[Fit]:
    """As few key poses as we can find with every error within its allowance."""
    fit = Fit.through(target, (yield from planner.within(PLANS[0] * target.allowance)), smooth)
    yield from fit.improve(fit.errors > 1, GLANCE)
    for share in PLANS[1:]:
        if referee:
            yield from referee.judge(fit)
        errors = fit.errors * target.allowance
        # A segment that is known to hold beats a hope, and one that fails should not come back.
        planner = planner.corrected(fit.frames, errors, errors * np.where(fit.errors > 1, 1.3, 0.5))
        fit = fit.rekeyed(target.rows((yield from planner.within(share * target.allowance))))
        yield from fit.improve(fit.errors > 1, QUICK, 1)
    if referee:
        yield from referee.judge(fit)
    fit = yield from _repaired(fit)
    if not referee:
        fit = yield from edits.thinned(fit, QUICK)
    if len(own := _own_frames(target)) < len(fit.keys):
        keyed = Fit.through(target, own, smooth)
        yield from keyed.improve(keyed.errors > 1, STEADY, 1)
        keyed = yield from _repaired(keyed)
        fit = min((yield from edits.thinned(keyed, QUICK)), fit, key=lambda each: len(each.keys))

    changed = np.ones(len(fit.errors), bool)
    while changed.any():
        if not smooth:
            yield from align(fit, changed, UNSURE if referee else 1, SPARE_BY_TOLERANCE)
        yield from _look_between(fit, changed)
        if referee:
            yield from referee.judge(fit, final=True)
        before, fit = fit, (yield from _repaired(fit.rekeyed(fit.keys)))
        changed = before.rekeyed(fit.keys).errors != fit.errors
    return fit


def by_count(target: Target, planner: Planner, smooth: bool, count: int) -> Steps[Fit]:
    """That many key poses, with the lowest worst error that we can find."""
    best = fit = Fit.through(target, (yield from planner.counting(count)), smooth)
    yield from fit.improve(fit.errors > 0, STEADY)
    for _ in range(REPLANS):
        errors = fit.errors * target.allowance
        planner = planner.corrected(fit.frames, errors, errors)
        fit = fit.rekeyed(target.rows((yield from planner.counting(count))))
        yield from fit.improve(fit.errors > 0.9 * best.errors.max(), STEADY)
        best = min(best, fit, key=lambda each: each.errors.max())
    fit = best
    for shift in SHIFTS:
        fit = yield from edits.shifted(fit, shift, STEADY)

    everything = np.ones(len(fit.errors), bool)
    yield from fit.improve(everything, STEADY)
    if not smooth:
        yield from align(fit, everything, fit.errors.max(), SPARE_BY_COUNT)
    for share, steps in THOROUGH:
        # Pressing only on the worst lets all other segments settle on their lowest mean error.
        before, goal = fit, share * fit.errors.max()
        fit = fit.rekeyed(fit.keys)
        yield from fit.improve(everything, ((0, steps),), goal, keep_aligned=True)
        fit = min(fit, before, key=lambda each: each.errors.max())
    return fit


def _own_frames(target: Target) -> Array:
    """The source's own key frames, which are hard to beat where it was keyed by hand."""
    times, key_times = target.motion.times, target.motion.key_times
    keyed = np.isin(times, times if key_times is None else np.round(key_times))
    return np.asarray(times[keyed | target.fixed])


def _repaired(fit: Fit) -> Steps[Fit]:
    """Add key poses until every segment is within the limit."""
    while (over := edits.mendable(fit)).any():
        hopeful = over & ((fit.errors < NEAR_MISS) | np.isinf(fit.errors))
        yield from fit.improve(_widened(hopeful), PRESSING, 1)
        fit = edits.split(fit, edits.mendable(fit))
        yield from fit.improve(_widened(np.isinf(fit.errors)), QUICK, 1)
    return fit


def _widened(chosen: Array) -> Array:
    """With their neighbours, or the error might sit on a key pose that cannot move."""
    return np.convolve(chosen, [1, 1, 1])[1:-1] > 0


def _look_between(fit: Fit, chosen: Array) -> Steps[None]:
    """Check the rows that were not fitted, and watch those that come close to the limit."""
    for window in fit.windows(chosen, everywhere=True):
        errors = window.row_errors(window.play(fit.knots[window.keys]))
        fit.errors[window.segments] = np.maximum.reduceat(errors, window.starts)
        fit.watched[window.rows[errors > 0.9]] = True
        yield "Checking between samples"
