"""Adding, dropping and moving key poses, judged by the errors of real fits."""

import numpy as np

from ..curves import VALUE
from ..steps import Array, Steps
from .fit import Effort, Fit

ROOMY = 0.6  # between two segments under this share of the limit, a key pose may be spare


def mendable(fit: Fit) -> Array:
    """The segments over the limit, but for those that already are the source itself."""
    exact, is_sample = fit.exact[fit.keys], fit.target.motion.is_sample
    neighbours = np.diff(np.cumsum(is_sample)[fit.keys]) == 1
    neighbours &= is_sample[fit.keys[:-1]] & is_sample[fit.keys[1:]]
    settled = (neighbours | (np.diff(fit.keys) == 1)) & exact[:-1] & exact[1:]
    return np.asarray((fit.errors > 1) & ~(settled & np.isfinite(fit.errors)))


def split(fit: Fit, chosen: Array) -> Fit:
    """Give each chosen segment one more key pose or, if it has no room for one, exact poses."""
    motion, added, pinned = fit.target.motion, [], []
    for start, end in zip(fit.keys[:-1][chosen], fit.keys[1:][chosen], strict=True):
        inner = np.arange(start + 1, end)
        whole, samples = inner[motion.times[inner] % 1 == 0], inner[motion.is_sample[inner]]
        room = whole if len(whole) else samples
        if not len(room) and not fit.exact[[start, end]].all():
            pinned += [start, end]
        elif len(inner):
            room = room if len(room) else inner
            added.append(room[len(room) // 2])
    fit = fit.rekeyed(np.union1d(fit.keys, added).astype(int))
    keys = np.searchsorted(fit.keys, pinned)
    fit.exact[pinned] = True
    fit.knots[keys, VALUE] = motion.values[:, pinned][fit.target.moving].T
    fit.errors[np.clip([keys - 1, keys], 0, len(fit.errors) - 1)] = np.inf
    return fit


def thinned(fit: Fit, effort: Effort) -> Steps[Fit]:
    """Drop the key poses that the limit can do without."""
    needed = fit.target.fixed | fit.exact
    while True:
        loads = np.maximum(fit.errors[:-1], fit.errors[1:])
        keys = _apart(np.where((loads < ROOMY) & ~needed[fit.keys[1:-1]], loads, np.inf))
        if not len(keys):
            return fit
        needed[fit.keys[keys]] = True
        trial = fit.rekeyed(np.delete(fit.keys, keys))
        merged = np.isinf(trial.errors)
        yield from trial.improve(merged, (), 1)
        yield from trial.improve(merged & (trial.errors > 1) & (trial.errors < 1.6), effort, 1)
        spare = keys[trial.errors[merged] <= 1]
        fit = fit.blended(trial, fit.keys[spare[:, None] + [-1, 1]])


def shifted(fit: Fit, shift: int, effort: Effort) -> Steps[Fit]:
    """Shorten the worst segments at their start, or at their end if the shift is negative."""
    frames, loads = fit.frames, fit.errors[1:] if shift > 0 else fit.errors[:-1]
    moved = frames[1:-1] + shift
    free = ~fit.target.fixed[fit.keys[1:-1]] & (moved % 1 == 0)
    free &= (moved > frames[:-2]) & (moved < frames[2:]) & (loads > 0.8 * fit.errors.max())
    keys = _apart(np.where(free, -loads, np.inf))
    frames[keys] += shift
    trial = fit.rekeyed(fit.target.rows(frames))
    yield from trial.improve(np.isinf(trial.errors), effort)
    pairs = keys[:, None] + [-1, 0]
    better = keys[trial.errors[pairs].max(1) < fit.errors[pairs].max(1)]
    return fit.blended(trial, fit.keys[better[:, None] + [-1, 1]])


def _apart(ranks: Array) -> Array:
    """Inner keys with finite ranks, lowest first, so far apart that each can be tried alone."""
    taken = np.zeros(len(ranks) + 4, bool)
    for index in np.argsort(ranks)[: np.isfinite(ranks).sum()]:
        taken[index + 2] = not taken[index : index + 5].any()
    return np.flatnonzero(taken) - 1
