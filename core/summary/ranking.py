"""Which main poses say most, and so which of them a tolerance or a count keeps.

The poses are ranked by backward elimination, as Visvalingam and Whyatt simplify a line: the pose
that is worth least between its neighbours goes first. Every tolerance and count stops that one
sequence somewhere, so fewer poses are always among more.
"""

import heapq
import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..body.events import Event
from ..math.rotations import norm
from ..model.motion import Motion
from ..steps import Array
from .main_poses import CURVED, motion_size, whole_frames

# The most that it is worth to show an event, and the prominence in rig sizes that earns it all.
SALIENCE = {
    "TOUCH_DOWN": (5.7, 0.6),
    "TAKE_OFF": (3.0, 0.6),
    "PASSING": (4.9, 0.15),
    "CROUCH": (6.0, 0.15),
    "JUMP_TOP": (8.0, 0.2),
    "EXTREME": (4.6, 0.35),
}
STRIDING = 4.0, 1.0  # for an extreme that is part of a step, which the contact tells already
NEAR_STEP = 0.2  # seconds from that limb's contact
SALIENCE_OTHERS = {"LIFT_OFF": 0.3, "HOLD_START": 2.0, "HOLD_END": 2.0}
PRICE = 0.63  # the least worth of a main pose at a tolerance of 1 %
PRICE_POWER = 0.42  # of the tolerance


def price(tolerance: float) -> float:
    """The least worth of a main pose, for a tolerance in percent."""
    return float(PRICE * tolerance**PRICE_POWER)


def ranked(
    motion: Motion,
    states: Array,
    events: Sequence[Event],
    frames: Array,
    required: Array,
    least_worth: float = 0,
) -> Array:
    """Those of the frames that are worth so much and are not required, the best first.

    A pose is worth the events that it shows, plus what its state strays from the line between its
    neighbours. That is multiplied by the seconds that it governs, so crowded poses go first.
    """
    unit = CURVED * motion_size(states) or 1
    points = states[motion.rows(frames)] / unit
    seconds = (frames / motion.fps).tolist()
    salience = _salience(events, frames, motion.fps).tolist()
    before, after = list(range(-1, len(frames) - 1)), list(range(1, len(frames) + 1))

    def worth(pose: int) -> float:
        first, last = before[pose], after[pose]
        lead, span = seconds[pose] - seconds[first], seconds[last] - seconds[first]
        offset = points[pose] - points[first] - lead / span * (points[last] - points[first])
        return float((salience[pose] + math.sqrt(offset @ offset)) * lead * (1 - lead / span))

    optional = 1 + np.flatnonzero(~np.isin(frames[1:-1], required))
    worths = {pose: worth(pose) for pose in optional.tolist()}
    heap = sorted((value, pose) for pose, value in worths.items())
    kept: list[int] = []
    while heap:
        value, pose = heapq.heappop(heap)
        if worths.get(pose) != value:
            continue  # a neighbour has gone since
        del worths[pose]
        if kept or value >= least_worth:
            kept.append(pose)
        first, last = before[pose], after[pose]
        after[first], before[last] = last, first
        for neighbour in worths.keys() & (first, last):
            worths[neighbour] = worth(neighbour)
            heapq.heappush(heap, (worths[neighbour], neighbour))
    return frames[kept[::-1]]


def _salience(events: Sequence[Event], frames: Array, fps: float) -> Array:
    """For each frame, the root sum of squares of what its events are worth."""
    reach = round(NEAR_STEP * fps)
    stepping = {
        (event.joint, round(event.frame) + offset)
        for event in events
        if event.kind in {"TOUCH_DOWN", "TAKE_OFF", "LIFT_OFF"}
        for offset in range(-reach, reach + 1)
    }
    worths = [_worth(event, (event.joint, round(event.frame)) in stepping) for event in events]
    firsts, _, lasts = whole_frames(events)
    starts, stops = np.searchsorted(frames, [firsts, lasts + 0.5]).tolist()
    salience = np.zeros(len(frames))
    for start, stop, worth in zip(starts, stops, worths, strict=True):
        salience[start:stop] += worth**2
    return np.sqrt(salience)


def _worth(event: Event, is_stepping: bool) -> float:
    if event.kind not in SALIENCE:
        return SALIENCE_OTHERS[event.kind]
    most, full = STRIDING if is_stepping and event.kind == "EXTREME" else SALIENCE[event.kind]
    return most * min(event.prominence / full, 1)


def filled(times: Array, states: Array, frames: Array, count: int) -> Array:
    """Add the time whose (T, d) state strays most from a straight line, until there are enough."""
    ranks = (times % 1 > 0).astype(int)  # whole frames come first

    def split(first: int, last: int) -> tuple[int, float, int, int, int, int]:
        rows = np.arange(first + 1, last)
        rank = ranks[rows].min()
        rows = rows[ranks[rows] == rank]
        shares = (times[rows, None] - times[first]) / (times[last] - times[first])
        strays = norm(states[rows] - states[first] - shares * (states[last] - states[first]), 1)
        # Or a motion that repeats would give all its poses to one end.
        central = strays * np.sqrt(shares * (1 - shares))[:, 0]
        row = rows[central.argmax()] if strays.any() else rows[len(rows) // 2]
        return rank, -strays.max() * (last - first), first - last, first, row, last

    chosen = np.searchsorted(times, frames).tolist()
    heap = sorted(split(a, b) for a, b in pairwise(chosen) if b - a > 1)
    while len(chosen) < count:
        *_, first, row, last = heapq.heappop(heap)
        chosen.append(row)
        for a, b in ((first, row), (row, last)):
            if b - a > 1:
                heapq.heappush(heap, split(a, b))
    return times[sorted(chosen)]
