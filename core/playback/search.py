"""Plan key poses, fit them, then move, add and drop them until the request is met."""

import numpy as np

from ..curves import VALUE
from ..steps import Array, Steps
from .aligning import align
from .fit import Fit
from .planner import Planner
from .referee import Referee
from .target import Target
from .window import P

QUICK = ((0.6, 5),)
STEADY = ((0.6, 5), (0.8, 5))
THOROUGH = ((0.6, 20), (0.8, 20), (0.85, 20), (0.9, 20), (0.93, 20))


def by_tolerance(
    target: Target,
    planner: Planner,
    exact: Array,
    smooth: bool,
    error: float,
    referee: Referee | None,
) -> Steps[Fit]:
    frames, _ = yield from planner.within(error * P("T0", 0.8))
    fit = Fit.through(target, np.searchsorted(target.motion.times, frames), exact, smooth)
    yield from fit.improve(fit.segments, STEADY, 1, afresh=True)
    settled = np.zeros(len(exact), bool)  # by the row on which a segment starts
    while True:
        fit = yield from _repaired(fit, settled)
        fresh = np.flatnonzero(~settled[fit.keys[:-1]])
        if not smooth:
            yield from align(fit, fresh, 1)
        yield from _look_between(fit, fresh)
        settled[fit.keys[:-1]] = True
        if referee and not _mendable(fit).any():
            yield from referee.tighten(fit)
        if not _mendable(fit).any():
            return fit


def by_count(
    target: Target, planner: Planner, exact: Array, smooth: bool, count: int
) -> Steps[Fit]:
    frames, _ = yield from planner.counting(count)
    fit = Fit.through(target, np.searchsorted(target.motion.times, frames), exact, smooth)
    yield from fit.improve(fit.segments, THOROUGH, afresh=True)
    if not smooth:
        yield from align(fit, fit.segments, fit.errors.max())
    return fit


def _mendable(fit: Fit) -> Array:
    """The segments over the limit, but for those that already are the source itself."""
    exact, is_sample = fit.exact[fit.keys], fit.target.motion.is_sample
    neighbours = np.diff(np.cumsum(is_sample)[fit.keys]) == 1
    neighbours &= is_sample[fit.keys[:-1]] & is_sample[fit.keys[1:]]
    bare = neighbours | (np.diff(fit.keys) == 1)
    return np.asarray((fit.errors > 1) & ~(bare & exact[:-1] & exact[1:]))


def _repaired(fit: Fit, settled: Array) -> Steps[Fit]:
    """Add key poses until every segment is within the limit."""
    while len(over := np.flatnonzero(_mendable(fit))):
        settled[fit.keys[np.clip([over - 1, over, over + 1], 0, len(fit.errors) - 1)]] = False
        yield from fit.improve(over, STEADY, 1)
        over = np.flatnonzero(_mendable(fit))
        if not len(over):
            break
        fit = _split(fit, over)
        yield from fit.improve(np.flatnonzero(np.isinf(fit.errors)), STEADY, 1, afresh=True)
    return fit


def _split(fit: Fit, segments: Array) -> Fit:
    """Give each segment one more key pose or, if it has no room for one, exact poses."""
    motion, added, pinned = fit.target.motion, [], []
    for start, end in zip(fit.keys[segments], fit.keys[segments + 1], strict=True):
        inner = np.arange(start + 1, end)
        whole, samples = inner[motion.times[inner] % 1 == 0], inner[motion.is_sample[inner]]
        room = whole if len(whole) else samples
        if not len(room) and not fit.exact[[start, end]].all():
            pinned += [start, end]
        else:
            room = room if len(room) else inner
            added.append(room[len(room) // 2])
    fit = fit.rekeyed(np.union1d(fit.keys, added).astype(int))
    if pinned:
        fit.exact[pinned] = True
        keys = np.searchsorted(fit.keys, pinned)
        fit.knots[keys, VALUE] = motion.values[:, pinned][fit.target.moving].T
        fit.errors[np.clip([keys - 1, keys], 0, len(fit.errors) - 1)] = np.inf
    return fit


def _look_between(fit: Fit, segments: Array) -> Steps[None]:
    """Check the rows that were not fitted, and watch those that come close to the limit."""
    for window in fit.windows(segments, everywhere=True):
        errors = window.row_errors(window.play(fit.knots[window.keys]))
        fit.errors[window.segments] = np.maximum.reduceat(errors, window.starts)
        fit.watched[window.rows[errors > 0.9]] = True
        yield "Checking between samples"
