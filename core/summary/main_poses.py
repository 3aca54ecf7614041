"""The poses that carry the action, by the paper's dynamic programme over the LDS states.

Each pose has a price of 1. A segment costs what its states stray from a straight line, plus the
events that it passes by. So events close together share a pose, and a motion without events still
gets its turning points. `ranking` then says which of these poses a tolerance keeps.
"""

from collections.abc import Sequence

import numpy as np

from ..body.events import Event
from ..math.peaks import reversals
from ..math.rotations import norm
from ..math.shortest_path import ShortestPaths
from ..model.motion import Motion
from ..steps import Array, Steps, chunks

# What it costs to miss an event, in poses. An animator leaves a lift-off to a breakdown sooner.
MISSED = {"LIFT_OFF": 0.9}
MISSED_OTHERS = 1.6
OFF_CENTRE = 0.15  # the cost of a pose at the very edge of an event
CURVED = 0.18  # of the whole motion: states that stray so far from a line are worth a pose
LARGEST_MOTION = 2.0  # in rig sizes; travel beyond that makes no curve matter less
TURN, TURNING_STATES = 0.1, 4  # of the whole motion: the first states' turns are candidates
CANDIDATES = 5  # frames in each event, beside its own
KEYED_SHARE = 0.5  # of the moving curves: an animator who keys so many has set a pose
MOST_KEYED = 0.75  # of the frames: a spline with keys on more was not made by hand
STILL = 1e-5  # a curve whose values differ by less does not move
SPAN = 48  # the most candidates that a segment passes


def main_poses(motion: Motion, states: Array, events: Sequence[Event], pins: Array) -> Steps[Array]:
    """The main poses' frames, for (T, d) states on the motion's times. Ends count as pins."""
    if len(keyed := _keyed_poses(motion)):
        return np.union1d(keyed[(keyed > pins[0]) & (keyed < pins[-1])], pins)
    size = motion_size(states)
    frames = _candidates(motion, states, events, pins, size)
    if len(frames) == len(pins) or not size:
        return pins
    passed = _Passed(events)
    straying = _Straying(motion.times, states / (CURVED * size))
    barriers = np.searchsorted(frames, pins)
    paths = ShortestPaths(len(frames))
    costs = np.empty((len(frames), SPAN))  # of the segments from each candidate, by their length
    lengths = np.arange(1, SPAN + 1)
    for chunk in chunks(len(frames) - 1, SPAN):
        starts = np.arange(chunk.start, chunk.stop)
        ends = starts[:, None] + lengths
        allowed = ends <= barriers[np.searchsorted(barriers, starts, "right"), None]
        ends = frames[np.minimum(ends, len(frames) - 1)]
        cost = 1 + straying(frames[starts], ends) + passed(frames[starts], ends)
        costs[chunk] = np.where(allowed, cost, np.inf)
        # Every segment that ends on the candidate after one of these starts now has its cost.
        reached = starts[:, None] + 1
        origins = np.maximum(reached - lengths[::-1], 0)
        paths.extend(origins, costs[origins, reached - origins - 1, None])
        yield "Choosing the main poses"
    return frames[paths.path()]


def motion_size(states: Array) -> float:
    return min(float(norm(np.ptp(states, axis=0))), LARGEST_MOTION)


def shown_by(events: Sequence[Event], frames: Array) -> list[list[Event]]:
    """For each of the frames, the events that it is the nearest to, if it shows them."""
    shown: list[list[Event]] = [[] for _ in frames]
    firsts, exact, lasts = whole_frames(events)
    nearest = np.searchsorted((frames[1:] + frames[:-1]) / 2, exact)
    first, stop = np.searchsorted(frames, [firsts, lasts + 0.5])
    rows = np.minimum(np.maximum(nearest, first), stop - 1)
    for number in np.flatnonzero(first < stop).tolist():
        shown[rows[number]].append(events[number])
    return shown


def whole_frames(events: Sequence[Event]) -> Array:
    """(3, n): the first whole frame that shows each event, its own frame, and the last."""
    firsts, exact, lasts = np.reshape([(e.first, e.frame, e.last) for e in events], (-1, 3)).T
    nearest = np.round(exact)
    return np.array(
        [np.minimum(np.ceil(firsts), nearest), exact, np.maximum(np.floor(lasts), nearest)]
    )


def _candidates(
    motion: Motion, states: Array, events: Sequence[Event], pins: Array, size: float
) -> Array:
    """Where a source has few keys, those are the candidates."""
    keyed = motion.key_times
    if keyed is not None and _are_few(keyed, motion):
        frames = [keyed]
    else:
        turns = [reversals(state, TURN * size) for state in states.T[:TURNING_STATES]]
        frames = [motion.times[np.array(rows, int)] for rows in turns]
        firsts, middles, lasts = whole_frames(events)
        frames += [middles, np.linspace(firsts, lasts, CANDIDATES).ravel()]
    whole = np.round(np.concatenate(frames))
    return np.union1d(whole[(whole > pins[0]) & (whole < pins[-1])], pins)


def _keyed_poses(motion: Motion) -> Array:
    """The animator's own poses between the ends: the frames that key most of the moving curves."""
    if motion.spline_keys is None:
        return np.empty(0)
    moving = motion.free & (np.ptp(motion.values, axis=1) > STILL)
    keys = motion.spline_keys[moving]
    if keys.any(0).mean() > MOST_KEYED:
        return np.empty(0)
    frames = motion.times[keys.sum(0) >= KEYED_SHARE * len(keys)]
    return np.round(frames[1:-1]) if _are_few(frames, motion) else np.empty(0)


def _are_few(frames: Array, motion: Motion) -> bool:
    return 2 * len(frames) < len(motion.times) and bool(np.median(np.diff(frames)) > 2)


class _Passed:
    """The cost of the events that end in each segment, as its first pose shows them."""

    def __init__(self, events: Sequence[Event]) -> None:
        missed = [MISSED.get(event.kind, MISSED_OTHERS) for event in events]
        table = np.vstack([whole_frames(events), missed])
        self._table = table[:, table[2].argsort(kind="stable")]

    def __call__(self, starts: Array, ends: Array) -> Array:
        near = slice(*np.searchsorted(self._table[2], [starts[0], ends.max()]))
        firsts, frames, lasts, missed = self._table[:, near]
        offsets = starts[:, None] - frames
        reach = np.where(offsets < 0, frames - firsts, lasts - frames).clip(0) + 0.5
        costs = np.where(starts[:, None] >= firsts, OFF_CENTRE * (offsets / reach) ** 2, missed)
        sums = np.pad(np.cumsum(costs * (starts[:, None] <= lasts), 1), ((0, 0), (1, 0)))
        return np.take_along_axis(sums, np.searchsorted(lasts, ends), 1)


class _Straying:
    """The mean squared distance of the states from the straight line between a segment's ends."""

    SHARES = np.linspace(0, 1, 7)[1:-1]  # where it is looked at

    def __init__(self, times: Array, states: Array) -> None:
        self._times, self._states = times, states.astype(np.float32)

    def __call__(self, starts: Array, ends: Array) -> Array:
        first, last = (
            np.searchsorted(self._times, starts)[:, None],
            np.searchsorted(self._times, ends),
        )
        origin = self._states[first]
        chords, total = self._states[last] - origin, np.zeros(ends.shape)
        for share in self.SHARES:
            steps = np.round(share * (last - first)).astype(int)
            along = (steps / np.maximum(last - first, 1)).astype(np.float32)
            total += norm(self._states[first + steps] - origin - along[..., None] * chords, 2) ** 2
        return total / len(self.SHARES)
