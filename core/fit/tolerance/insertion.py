"""Knot insertion: new keys for the parts that cause each failure.

A part first takes a frame that other parts have keyed already, or gets a removed key back. A small
error then gets one more fit. Only then is a new frame added.
"""

from typing import NamedTuple

import numpy as np

from ...math.peaks import runs
from ...steps import Array
from ..problem import Problem, Trial
from ..rules import CORNER, MILD, PEAK
from .keys import Keys

FAILING = 0.95  # of a limit: the errors from here on say which parts are to blame
WORTH_A_RETRY = 1.3  # in limits: one more fit often mends a smaller error
CUT_ROWS = 64  # that are looked at to place a new frame
TOO_FEW_ROWS = 8  # to tell one place from another


class Blame(NamedTuple):
    """Shares of the largest blame for a failure."""

    suspect: float  # a part with so much takes a shared frame before any is added
    guilty: float  # the parts that get a key together


def insert_keys(keys: Keys, problem: Problem, trial: Trial, shares: Blame, over: float = 1) -> None:
    """One step for each segment with an error above `over`, the worst first."""
    errors, rows, frames = trial.row_errors, problem.rows, keys.frames
    blames, had = _blames(keys, problem, trial), keys.keyed.copy()
    peaks = [
        first + int(errors[first:stop].argmax()) for first, stop in runs(errors > over).tolist()
    ]
    mended = np.zeros(len(keys.times), bool)
    for row in rows[sorted(peaks, key=lambda peak: -errors[peak])].tolist():
        if mended[row]:
            continue
        start, end = _segment_at(frames, row)
        mended[start : end + 1] = True
        blame = np.sqrt(blames[:, slice(*np.searchsorted(rows, [start, end + 1]))].sum(1))
        blame = blame / blame.max() if blame.any() else np.ones(len(blame))
        lacking = (blame >= shares.suspect) & ~(had[:, start] & had[:, end])
        beside = _frames_beside(frames, start, end)
        removed = keys.removed[:, beside] & ~keys.keyed[:, beside]
        if lacking.any():
            parts = np.flatnonzero(lacking & (blame >= shares.guilty * blame[lacking].max()))
            near, far = (start, end) if row - start <= end - row else (end, start)
            keys.keyed[parts, np.where(had[parts, near], far, near)] = True
        elif removed[blame >= shares.suspect].any():
            guilty = blame >= shares.guilty * blame[removed.any(1)].max()
            keys.keyed[:, beside] |= removed & guilty[:, None]
        elif errors[rows.searchsorted(row)] < WORTH_A_RETRY and not keys.retried[row]:
            keys.retried[start : end + 1] = True
        elif len(room := _room(keys, start, end)):
            guilty = blame >= shares.guilty
            keys.keyed[guilty, _best_cut(keys, guilty[keys.parts], start, end, room)] = True
        else:
            _without_room(
                keys, np.flatnonzero((blame >= shares.suspect)[keys.parts]), row, start, end
            )
    keys.key_whole_poses()
    keys.restore_enclosed_slopes()


def _frames_beside(frames: Array, start: int, end: int) -> Array:
    """A segment's two frames, and the next on either side."""
    return frames[
        max(int(np.searchsorted(frames, start)) - 1, 0) : np.searchsorted(frames, end) + 2
    ]


def _blames(keys: Keys, problem: Problem, trial: Trial) -> Array:
    """(P, n): the square of how far each part's drift moves what fails."""
    failing = problem.by_measure(np.maximum(trial.errors - FAILING, 0) * problem.weights**2)
    return np.asarray(
        keys.members @ (problem.residual_map.diagonal(trial.cache, failing) * trial.drift**2)
    )


def _segment_at(frames: Array, row: int) -> tuple[int, int]:
    """The keyed rows around a row. On one of them, it is the longer segment beside it."""
    index = int(np.searchsorted(frames, row))
    before, after = frames[max(index - 1, 0)], frames[min(index + 1, len(frames) - 1)]
    if frames[index] == row and after - row > row - before:
        return row, int(after)
    return int(before), int(frames[index])


def _room(keys: Keys, start: int, end: int) -> Array:
    """The whole frames between two rows, or else the samples."""
    inner = np.arange(start + 1, end)
    whole = inner[keys.times[inner] % 1 == 0]
    return whole if len(whole) else inner[keys.goal.motion.is_sample[inner]]


def _without_room(keys: Keys, channels: Array, row: int, start: int, end: int) -> None:
    """Between keys that are neighbours: corners, then exact values, and at last exact key poses."""
    goal, ends = keys.goal, (channels[:, None], np.array([start, end]))
    if start < row < end:
        is_inner = np.array([start > 0, end < len(keys.times) - 1])
        smooth = (keys.flags[ends] & CORNER == 0) & is_inner & goal.rules.may_break
        if smooth.any():
            keys.flags[ends] = np.where(
                smooth, keys.flags[ends] & ~np.uint8(MILD | PEAK) | CORNER, keys.flags[ends]
            )
            return
    if any([keys.make_exact(channels, start), keys.make_exact(channels, end)]):
        return
    for sample in set(goal.samples_around(np.array(row))):
        keys.required[sample] = True
        keys.make_exact(np.arange(len(keys.parts)), int(sample))


def _best_cut(keys: Keys, chosen: Array, start: int, end: int, room: Array) -> int:
    """The row of the room at which a cubic on either side fits the chosen channels best."""
    if end - start < TOO_FEW_ROWS:
        return int(room[len(room) // 2])
    rows = np.union1d(room[:: len(room) // CUT_ROWS + 1], [start, end])
    times = keys.times[rows]
    values = keys.goal.rules.values(rows)[chosen].T * keys.goal.sensitivities[chosen].astype(float)
    misfits = _growing_misfits(times, values) + _growing_misfits(times[::-1], values[::-1])[::-1]
    # Where cubics fit on either side anyway, the middle is best.
    off_centre = (2 * (times - times[0]) / np.ptp(times) - 1) ** 2
    return int(rows[1:-1][((misfits + 1e-3) * (1 + off_centre))[1:-1].argmin()])


def _growing_misfits(times: Array, values: Array) -> Array:
    """The squared residual of the best cubics through the first one, two, ... of (T, C) values."""
    powers, rises = np.vander((times - times[0]) / np.ptp(times), 4), values - values[0]
    grams = np.cumsum(powers[:, :, None] * powers[:, None], 0)
    grams += (1e-10 * grams + 1e-30) * np.eye(4)
    moments = np.cumsum(powers[:, :, None] * rises[:, None], 0)
    explained = (np.linalg.inv(grams) * (moments @ moments.transpose(0, 2, 1))).sum((1, 2))
    return np.asarray(np.cumsum((rises**2).sum(1)) - explained)
