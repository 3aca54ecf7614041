"""Where to put key poses before any curve is fitted."""

import heapq
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..motion import Motion
from ..steps import Array, Steps
from ..survey import Survey
from .ladder import Ladder
from .window import P

POINTS = int(P("POINTS", 40))


def carriers(motion: Motion) -> Array:
    """(J,): the bones that we can predict, and that are measured or get new keys."""
    rig = motion.rig
    found = rig.measured.copy()
    found[motion.joints[motion.free]] = True
    found[0] = False
    return np.asarray(found & rig.predicted)


def extremities(motion: Motion) -> Array:
    """The joints whose tails stand for the body."""
    return np.flatnonzero(carriers(motion))


@dataclass(frozen=True)
class Planner:
    """Plans are key frames, with an estimate of each segment's error in rig sizes."""

    frames: Array  # the nodes: whole frames and fixed ones
    spare: Array  # the samples between them
    ladder: Ladder

    @classmethod
    def build(cls, motion: Motion, survey: Survey, states: Array, fixed: Array) -> Steps["Planner"]:
        times = motion.times
        samples = times[motion.is_sample]
        stride = 2 ** int(
            np.clip(np.round(-np.log2(np.median(np.diff(samples, append=samples[-1] + 1)))), 0, 4)
        )
        states = np.pad(states, ((len(times) - len(states), 0), (0, -states.shape[1] % 3)))
        states = P("W", 0.5) * states.T.reshape(-1, 3, len(times)).astype(np.float32)
        frames, ladders = [fixed[:1]], []
        for start, end in pairwise(fixed):
            inner = np.arange(np.floor(start) + 1, end)
            even = np.linspace(np.floor(start), np.ceil(end), (len(inner) + 1) * stride + 1)
            paths = np.concatenate([_at(survey.paths, samples, even), _at(states, times, even)])
            ladders.append((yield from Ladder.build(paths, stride)))
            frames += [inner, [end]]
        nodes = np.concatenate(frames)
        return cls(nodes, np.setdiff1d(times, nodes), Ladder.joined(ladders))

    def within(self, error: float, gains: Array | None = None) -> Steps[tuple[Array, Array]]:
        [(nodes, errors)] = yield from self.ladder.cuts(np.array([error]), gains)
        return self.frames[nodes], errors

    def counting(self, count: int, gains: Array | None = None) -> Steps[tuple[Array, Array]]:
        limits = np.geomspace(30, 1e-6, 12)
        for _ in range(3):
            cuts = yield from self.ladder.cuts(limits, gains)
            fitting = max(sum(len(nodes) <= count for nodes, _ in cuts) - 1, 0)
            nodes, errors = cuts[fitting]
            if len(nodes) == count or fitting == len(limits) - 1:
                break
            limits = np.geomspace(limits[fitting], limits[fitting + 1], 8)
        return self._topped_up(nodes, errors, count)

    def trade_off(self, travel: float) -> Steps[tuple[Array, Array]]:
        """Counts, and the errors that they reach."""
        cuts = yield from self.ladder.cuts(max(travel, 1e-6) * np.geomspace(0.3, 0.002, 20))
        counts, first = np.unique([len(nodes) for nodes, _ in cuts], return_index=True)
        return counts, np.minimum.accumulate([cuts[i][1].max(initial=0) for i in first])

    def _topped_up(self, nodes: Array, errors: Array, count: int) -> tuple[Array, Array]:
        """Halve the worst segments until the count is reached."""
        heap = [
            (b - a < 2, -e, a - b, a) for (a, b), e in zip(pairwise(nodes), errors, strict=True)
        ]
        heapq.heapify(heap)
        while len(heap) + 1 < min(count, len(self.frames)):
            _, error, length, start = heapq.heappop(heap)
            for a, b in pairwise([start, start - length // 2, start - length]):
                heapq.heappush(heap, (b - a < 2, error / 3, a - b, a))
        heap.sort(key=lambda segment: segment[3])
        frames = self.frames[[*(segment[3] for segment in heap), -1]]
        if len(frames) >= count:
            return frames, -np.array([segment[1] for segment in heap])
        extra = np.linspace(0, len(self.spare) - 1, count - len(frames)).round().astype(int)
        return np.union1d(frames, self.spare[extra]), np.zeros(count - 1)


def _at(paths: Array, times: Array, wanted: Array) -> Array:
    """The paths at other times, in straight lines."""
    position = np.interp(wanted, times, np.arange(len(times)))
    before = position.astype(int)
    found = paths[..., before]
    if (position != before).any():
        found += (position - before) * (paths[..., np.minimum(before + 1, len(times) - 1)] - found)
    return found
