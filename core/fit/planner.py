"""Where keys should go: the shortest path through the candidate segments.

Each segment costs one key plus a high power of its estimated error. Key frames come out.
"""

import heapq
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..math.shortest_path import ShortestPaths
from ..steps import Array, Steps, chunks
from .costs import LONGEST, Costs

POWER = 8  # summed at this power, the largest errors decide
TRUST = 0.5  # how much of a segment's bias its neighbours are taken to share
SMALL = 0.3  # of the median error: below that, the ratio of two errors says little
HALVED = 3  # how many times less error a segment has once it is cut in two
WIDEST, ZOOMS = np.geomspace(30, 1e-6, 12), 3  # the search for the limit that gives a count
CHARTED = np.geomspace(1, 1 / 150, 20)  # the limits of a chart, as shares of its largest


@dataclass(frozen=True)
class Planner:
    """Candidate segments in order of their ends and then their starts, with errors in rig sizes."""

    frames: Array  # the nodes: whole frames, and those that must be key poses
    subframes: Array  # the samples between them
    starts: Array
    ends: Array
    errors: Array

    @classmethod
    def through(cls, costs: Costs, required: Array, samples: Array) -> "Planner":
        """No candidate spans a required frame. One that just passes it is cut back to it."""
        frames = np.union1d(np.arange(np.ceil(required[0]), required[-1]), required)
        lengths = costs.ends - costs.starts
        after = np.searchsorted(required, costs.starts + lengths / 2).clip(1, len(required) - 1)
        starts = np.maximum(costs.starts, required[after - 1])
        ends = np.minimum(costs.ends, required[after])
        cut = np.maximum(starts - costs.starts, costs.ends - ends)
        kept = (starts < ends) & (cut < np.maximum(lengths / (LONGEST // 2), 1))
        errors = (costs.errors * ((ends - starts) / np.maximum(lengths, 1)) ** 2)[kept]
        starts, ends = np.searchsorted(frames, starts[kept]), np.searchsorted(frames, ends[kept])

        # Of candidates with the same ends the least cut one counts. Neighbours are always linked.
        steps = np.arange(1, len(frames))
        starts, ends = np.append(starts, steps - 1), np.append(ends, steps)
        errors = np.append(errors, np.zeros(len(steps), np.float32))
        order = np.append(cut[kept] > 0, np.full(len(steps), 2)).argsort(kind="stable")
        chosen = order[np.unique(_names(starts, ends, len(frames))[order], return_index=True)[1]]
        return cls(
            frames,
            np.setdiff1d(samples, frames),
            starts[chosen].astype(np.int32),
            ends[chosen].astype(np.int32),
            errors[chosen].astype(np.float32),
        )

    def visiting(self, spans: Array) -> "Planner":
        """Without the candidates that jump over one of some (n, 2) spans between nodes."""
        earliest = np.zeros(len(self.frames) + 1, int)
        firsts, lasts = np.searchsorted(self.frames, spans).T
        np.maximum.at(earliest, lasts + 1, firsts)
        kept = self.starts >= np.maximum.accumulate(earliest)[self.ends]
        starts, ends, errors = self.starts[kept], self.ends[kept], self.errors[kept]
        return replace(self, starts=starts, ends=ends, errors=errors)

    def within(self, error: float) -> Steps[Array]:
        """Few key frames with about this error."""
        [chain] = yield from self._chains(np.array([error]))
        return self.frames[np.append(0, self.ends[chain])]

    def counting(self, count: int) -> Steps[Array]:
        """This many key frames, with the least error."""
        limits = WIDEST
        for _ in range(ZOOMS):
            chains = yield from self._chains(limits)
            best = max(sum(len(chain) < count for chain in chains) - 1, 0)
            if len(chains[best]) == count - 1 or best == len(limits) - 1:
                break
            limits = np.geomspace(limits[best], limits[best + 1], 8)
        return self._topped_up(chains[best], count)

    def trade_off(self, largest: float) -> Steps[tuple[Array, Array]]:
        """Counts, and the errors that they reach, from about the largest error down."""
        chains = yield from self._chains(largest * CHARTED)
        counts, first = np.unique([len(chain) + 1 for chain in chains], return_index=True)
        errors = [self.errors[chains[i]].max(initial=0) for i in first]
        return counts, np.minimum.accumulate(errors)

    def corrected(self, frames: Array, errors: Array, ratings: Array) -> "Planner":
        """After a fit: its segments get the ratings, and its errors correct those nearby."""
        nodes = np.minimum(np.searchsorted(self.frames, frames), len(self.frames) - 1)
        names = _names(self.starts, self.ends, len(self.frames))
        wanted = _names(nodes[:-1], nodes[1:], len(self.frames))
        tried = np.minimum(np.searchsorted(names, wanted), len(names) - 1)
        known, floor = names[tried] == wanted, SMALL * np.median(errors) + 1e-9
        biases = TRUST * known * np.log((errors + floor) / (self.errors[tried] + floor))
        sums = np.concatenate([[0], np.cumsum(biases.repeat(np.diff(nodes)))])
        shared = (sums[self.ends] - sums[self.starts]) / (self.ends - self.starts)
        estimates = self.errors * np.exp(shared)
        estimates[tried[known]] = ratings[known]
        return replace(self, errors=estimates)

    def _chains(self, limits: Array) -> Steps[list[Array]]:
        """For each limit, the chain with the least sum of 1 + (error / limit) ** POWER."""
        nodes = len(self.frames)
        paths = ShortestPaths(nodes, len(limits))
        bounds = np.searchsorted(self.ends, np.arange(1, nodes + 1))
        for chunk in chunks(nodes - 1, LONGEST):
            arriving = slice(bounds[chunk.start], bounds[chunk.stop])
            costs = 1 + self.errors[arriving, None].astype(float) ** POWER / limits**POWER
            starts = self.starts[arriving].astype(np.intp)
            cuts = bounds[chunk.start : chunk.stop + 1] - arriving.start
            by_node = [slice(*pair) for pair in pairwise(cuts.tolist())]
            paths.extend((starts[edges] for edges in by_node), (costs[edges] for edges in by_node))
            yield "Segmenting"
        names = _names(self.starts, self.ends, nodes)
        return [
            np.searchsorted(names, _names(path[:-1], path[1:], nodes))
            for path in map(paths.path, range(len(limits)))
        ]

    def _topped_up(self, chain: Array, count: int) -> Array:
        """The chain's frames, with the worst segments halved until the count is reached."""
        segments = zip(self.starts[chain], self.ends[chain], self.errors[chain], strict=True)
        heap = [(end - start < 2, -error, start - end, start) for start, end, error in segments]
        heapq.heapify(heap)
        while len(heap) + 1 < min(count, len(self.frames)):
            _, error, length, start = heapq.heappop(heap)
            for a, b in pairwise([start, start - length // 2, start - length]):
                heapq.heappush(heap, (b - a < 2, error / HALVED, a - b, a))
        frames = self.frames[[*sorted(segment[3] for segment in heap), -1]]
        extra = np.linspace(0, len(self.subframes) - 1, count - len(frames)).round().astype(int)
        return np.union1d(frames, self.subframes[extra])


def _names(starts: Array, ends: Array, nodes: int) -> Array:
    """One number for each candidate. numpy 1 on Windows has 32-bit ints, which these outgrow."""
    return np.asarray(ends.astype(np.int64) * nodes + starts)
