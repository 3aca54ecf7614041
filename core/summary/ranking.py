"""Which main poses say most, and so which of them a tolerance or a count keeps.

The poses are ranked by backward elimination, as Visvalingam and Whyatt simplify a line: the pose
that is worth least between its neighbours goes first. Every tolerance and count stops that one
sequence somewhere, so fewer poses are always among more.
"""

import heapq
import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from ..body.events import Event
from ..math.rotations import norm
from ..model.motion import Motion
from ..steps import LOOP_STEP, Array, Steps, collected
from .main_poses import CURVED, motion_size, whole_frames

STAGE = "Choosing the main poses"

# The most that it is worth to show an event, and the prominence in rig sizes that earns it all.
SALIENCE = {
    "TOUCH_DOWN": (5.7, 0.6),
    "TAKE_OFF": (3.0, 0.6),
    "PASSING": (4.9, 0.15),
    "CROUCH": (6.0, 0.15),
    "JUMP_TOP": (8.0, 0.2),
    "EXTREME": (4.6, 0.35),
}
MINOR = 4.0, 1.0  # the same for the extreme of a step, and for the passing pose of a kick
NEAR_STEP = 0.2  # in seconds: one limb's events so near together belong to one step or kick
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
    is_loop: bool = False,
) -> Steps[Array]:
    """Those of the frames that are worth so much and are not required, the best first.

    A pose is worth the events that it shows, plus what its state strays from the line between its
    neighbours. That is multiplied by the seconds that it governs, so crowded poses go first.
    A loop's seam may lie anywhere, so it crowds no pose that shows an event.
    """
    unit = CURVED * motion_size(states) or 1
    points = states[motion.rows(frames)] / unit
    seconds = (frames / motion.fps).tolist()
    salience = (yield from _salience(events, frames, motion.fps)).tolist()
    before, after = list(range(-1, len(frames) - 1)), list(range(1, len(frames) + 1))

    def worth(pose: int) -> float:
        first, last = before[pose], after[pose]
        lead, span = seconds[pose] - seconds[first], seconds[last] - seconds[first]
        offset = points[pose] - points[first] - lead / span * (points[last] - points[first])
        if is_loop and salience[pose]:
            lap, end = seconds[-1] - seconds[0], len(frames) - 1
            since = seconds[first] if first else seconds[before[end]] - lap
            until = seconds[last] if last < end else seconds[after[0]] + lap
            lead, span = seconds[pose] - since, until - since
        return float((salience[pose] + math.sqrt(offset @ offset)) * lead * (1 - lead / span))

    optional = 1 + np.flatnonzero(~np.isin(frames[1:-1], required))
    worths = dict(
        (yield from collected(((pose, worth(pose)) for pose in optional.tolist()), STAGE))
    )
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
        for neighbour in worths.keys() & (first, last, after[0], before[-1]):
            worths[neighbour] = worth(neighbour)
            heapq.heappush(heap, (worths[neighbour], neighbour))
        if len(worths) % LOOP_STEP == 0:
            yield STAGE
    return frames[kept[::-1]]


def _salience(events: Sequence[Event], frames: Array, fps: float) -> Steps[Array]:
    """For each frame, the root sum of squares of what its events are worth."""
    worths = yield from _worths(events, fps)
    firsts, _, lasts = whole_frames(events)
    starts, stops = np.searchsorted(frames, [firsts, lasts + 0.5]).tolist()
    salience = np.zeros(len(frames))
    for start, stop, worth in zip(starts, stops, worths, strict=True):
        salience[start:stop] += worth**2
    return np.sqrt(salience)


def _worths(events: Sequence[Event], fps: float) -> Steps[list[float]]:
    """A step is told by its contact and its passing pose, and a kick by its extreme."""
    reach = round(NEAR_STEP * fps)

    def place(event: Event) -> tuple[int, int]:
        return event.joint, round(event.frame)

    def around(centres: Iterable[Event]) -> set[tuple[int, int]]:
        offsets = range(-reach, reach + 1)
        return {
            (joint, frame + offset) for joint, frame in map(place, centres) for offset in offsets
        }

    stepping = around(e for e in events if e.kind in {"TOUCH_DOWN", "TAKE_OFF", "LIFT_OFF"})
    yield STAGE
    kicking = around(e for e in events if e.kind == "EXTREME" and place(e) not in stepping)
    told_otherwise = {"EXTREME": stepping, "PASSING": kicking}

    def worth(event: Event) -> float:
        if event.kind not in SALIENCE:
            return SALIENCE_OTHERS[event.kind]
        is_minor = place(event) in told_otherwise.get(event.kind, ())
        most, full = MINOR if is_minor else SALIENCE[event.kind]
        return most * min(event.prominence / full, 1)

    return (yield from collected(map(worth, events), STAGE))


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
