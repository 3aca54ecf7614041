"""Adding, dropping and moving key poses, judged by the errors of real fits."""

import numpy as np

from ..math.curves import VALUE
from ..steps import Array, Steps
from .goal import Goal
from .state import FitState, Schedule

SLACK_BELOW = 0.8  # among segments that use less of the limit than this, a key pose may be needless
BEYOND_REPAIR = 2.2  # from the channels' own fit, the fit in world space gains less than this
AMONG_THE_WORST = 0.8  # of the worst error
CUT_ROWS = 128  # that are looked at to place a cut
TOO_FEW_ROWS = 8  # to tell one cut from another


def mendable(fit: FitState) -> Array:
    """The segments over the limit, but for those that already are the source itself."""
    keys, exact = fit.keys, fit.exact[fit.keys]
    no_room = fit.goal.are_neighbours(keys[:-1], keys[1:]) | (np.diff(keys) == 1)
    settled = no_room & exact[:-1] & exact[1:] & np.isfinite(fit.errors)
    return np.asarray((fit.errors > 1) & ~settled)


def widened(chosen: Array) -> Array:
    """With their neighbours, or the error might sit on a key that cannot move or turn."""
    return np.convolve(chosen, [1, 1, 1])[1:-1] > 0


def split(fit: FitState, chosen: Array) -> FitState:
    """Give each chosen segment one more key pose or, if it has no room for one, exact poses."""
    goal, added, exact = fit.goal, [], []
    for start, end in zip(fit.keys[:-1][chosen], fit.keys[1:][chosen], strict=True):
        inner = np.arange(start + 1, end)
        whole, samples = _whole_frames(goal, start, end), inner[goal.motion.is_sample[inner]]
        room = whole if len(whole) else samples
        if not len(room) and not fit.exact[[start, end]].all():
            exact += [start, end]
        elif len(inner):
            added.append(_best_cut(goal, start, end, room if len(room) else inner))
    fit = fit.rekeyed(np.union1d(fit.keys, added).astype(int))
    keys = np.searchsorted(fit.keys, exact)
    fit.exact[exact] = True
    fit.coefficients[keys, VALUE] = goal.rules.values(np.array(exact, int)).T
    fit.errors[np.clip([keys - 1, keys], 0, len(fit.errors) - 1)] = np.inf
    return fit


def thinned(fit: FitState, schedule: Schedule, slack_below: float = SLACK_BELOW) -> Steps[FitState]:
    """Drop the key poses that the limit can do without."""
    tried = fit.goal.required | fit.exact
    while True:
        loads = (fit.errors[:-1] + fit.errors[1:]) / 2
        candidates = (loads < slack_below) & ~tried[fit.keys[1:-1]]
        keys = _apart(np.where(candidates, loads, np.inf), 5)
        if not len(keys):
            return fit
        tried[fit.keys[keys]] = True
        trial = fit.rekeyed(np.delete(fit.keys, keys))
        # An aligned tangent shapes the next segment too, so that is part of the trial.
        spans = fit.keys.take(keys[:, None] + [-2, 2], mode="clip")
        yield from trial.improve(trial.within(spans), ())
        worst = trial.worst_within(spans)
        yield from trial.improve(
            trial.within(spans[(worst > 1) & (worst < BEYOND_REPAIR)]), schedule, 1
        )
        fit = fit.spliced(trial, spans[trial.worst_within(spans) <= 1])


def shifted(fit: FitState, shift: int, schedule: Schedule) -> Steps[FitState]:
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


def _whole_frames(goal: Goal, start: int, end: int) -> Array:
    return start + 1 + np.flatnonzero(goal.motion.times[start + 1 : end] % 1 == 0)


def _best_cut(goal: Goal, start: int, end: int, room: Array) -> int:
    """The row of the room at which a cubic on either side fits the channels best."""
    if end - start < TOO_FEW_ROWS:
        return int(room[len(room) // 2])
    rows = np.union1d(
        np.linspace(start, end, CUT_ROWS).astype(int), room[:: len(room) // CUT_ROWS + 1]
    )
    times = goal.motion.times[rows]
    values = goal.motion.values[:, rows][goal.moving].T * goal.sensitivities.astype(float)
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
