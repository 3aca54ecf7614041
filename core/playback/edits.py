"""Adding, dropping and moving key poses, judged by the errors of real fits."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..curves import VALUE
from ..steps import Array, Steps
from .fit import Effort, Fit
from .target import Target

ROOMY = 0.6  # among segments that use less of the limit than this, a key pose may be spare
HOPELESS = 1.6  # from the channels' own fit, the fit in world space gains less than this
CUT_ROWS = 128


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
        whole, samples = _whole_frames(fit.target, start, end), inner[motion.is_sample[inner]]
        room = whole if len(whole) else samples
        if not len(room) and not fit.exact[[start, end]].all():
            pinned += [start, end]
        elif len(inner):
            room = room if len(room) else inner
            added.append(_best_cut(fit.target, start, end, room))
    fit = fit.rekeyed(np.union1d(fit.keys, added).astype(int))
    keys = np.searchsorted(fit.keys, pinned)
    fit.exact[pinned] = True
    fit.knots[keys, VALUE] = motion.values[:, pinned][fit.target.moving].T
    fit.errors[np.clip([keys - 1, keys], 0, len(fit.errors) - 1)] = np.inf
    return fit


def thinned(fit: Fit, effort: Effort) -> Steps[Fit]:
    """Drop the key poses that the limit can do without: single ones, then two for a new one."""
    for width in (1, 2):
        tried = fit.target.fixed.copy()
        while len(fit.errors) > width:
            loads = sliding_window_view(fit.errors, width + 1).mean(1)
            inner = fit.keys[1:-1]
            bound = sliding_window_view((fit.target.fixed | fit.exact)[inner], width).any(1)
            hopeful = (loads < ROOMY) & ~bound & ~tried[inner[: len(loads)]]
            keys = _apart(np.where(hopeful, loads, np.inf), width + 2)
            if not len(keys):
                break
            tried[fit.keys[keys]] = True
            spans = fit.keys[keys[:, None] + [-1, width]]
            rows = np.delete(fit.keys, keys[:, None] + np.arange(width))
            rooms = [(span, _whole_frames(fit.target, *span)) for span in spans if width == 2]
            cuts = [
                _best_cut(fit.target, span[0], span[1], room) for span, room in rooms if len(room)
            ]
            trial = fit.rekeyed(np.union1d(rows, cuts).astype(int))
            new = np.isinf(trial.errors)
            yield from trial.improve(new, ())
            yield from trial.improve(
                new & (trial.errors > 1) & (trial.errors < HOPELESS), effort, 1
            )
            failures = np.append(0, np.cumsum(trial.errors > 1))[np.searchsorted(trial.keys, spans)]
            fit = fit.blended(trial, spans[failures[:, 0] == failures[:, 1]])
    return fit


def shifted(fit: Fit, shift: int, effort: Effort) -> Steps[Fit]:
    """Shorten the worst segments at their start, or at their end if the shift is negative."""
    frames, loads = fit.frames, fit.errors[1:] if shift > 0 else fit.errors[:-1]
    moved = frames[1:-1] + shift
    free = ~fit.target.fixed[fit.keys[1:-1]] & (moved % 1 == 0)
    free &= (moved > frames[:-2]) & (moved < frames[2:]) & (loads > 0.8 * fit.errors.max())
    keys = _apart(np.where(free, -loads, np.inf), 3)
    frames[keys] += shift
    trial = fit.rekeyed(fit.target.rows(frames))
    yield from trial.improve(np.isinf(trial.errors), effort)
    pairs = keys[:, None] + [-1, 0]
    better = keys[trial.errors[pairs].max(1) < fit.errors[pairs].max(1)]
    return fit.blended(trial, fit.keys[better[:, None] + [-1, 1]])


def _apart(ranks: Array, gap: int) -> Array:
    """Inner keys with finite ranks, lowest first, so far apart that each can be tried alone."""
    taken = np.zeros(len(ranks) + 2 * gap, bool)
    for index in np.argsort(ranks)[: np.isfinite(ranks).sum()]:
        taken[index + gap] = not taken[index + 1 : index + 2 * gap].any()
    return np.flatnonzero(taken) - gap + 1


def _whole_frames(target: Target, start: int, end: int) -> Array:
    return start + 1 + np.flatnonzero(target.motion.times[start + 1 : end] % 1 == 0)


def _best_cut(target: Target, start: int, end: int, room: Array) -> int:
    """The row of the room at which a cubic on either side fits the channels best."""
    if end - start < 8:
        return int(room[len(room) // 2])
    rows = np.union1d(
        np.linspace(start, end, CUT_ROWS).astype(int), room[:: len(room) // CUT_ROWS + 1]
    )
    times = target.motion.times[rows]
    values = target.motion.values[:, rows][target.moving].T * target.levers.astype(float)
    misfits = _growing_misfits(times, values) + _growing_misfits(times[::-1], values[::-1])[::-1]
    offered = np.isin(rows, room)
    return int(rows[offered][misfits[offered].argmin()])


def _growing_misfits(times: Array, values: Array) -> Array:
    """The squared residual of the best cubics through the first one, two, ... of (T, C) values."""
    powers, rises = np.vander((times - times[0]) / np.ptp(times), 4), values - values[0]
    grams = np.cumsum(powers[:, :, None] * powers[:, None], 0)
    grams += (1e-10 * grams + 1e-30) * np.eye(4)
    moments = np.cumsum(powers[:, :, None] * rises[:, None], 0)
    explained = (np.linalg.inv(grams) * (moments @ moments.transpose(0, 2, 1))).sum((1, 2))
    return np.asarray(np.cumsum((rises**2).sum(1)) - explained)
