"""Where key poses should go: the cheapest chain of candidate segments, by dynamic programming."""

import heapq
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..steps import Array, Steps, chunks
from .ladder import misfits
from .paths import Paths

POWER = 8  # summed at this power, the largest errors decide
# The body's misfit is the estimate, but only within these multiples of the curves' own misfit:
# the fit makes up for part of a swinging curve, and a steady spin is exact however the body whirls.
CURVE_BOUNDS = 0.3, 1.5
TRUST = 0.5  # how much of a segment's bias its neighbours are taken to share


@dataclass(frozen=True)
class Planner:
    """Candidate segments in order of their ends and then their starts, with errors in rig sizes."""

    frames: Array  # the nodes: whole frames, and those that must be key poses
    spare: Array  # the samples between them
    starts: Array
    ends: Array
    errors: Array

    @classmethod
    def build(
        cls, times: Array, body: Paths, curves: Paths, fixed: Array, order: int
    ) -> Steps["Planner"]:
        """For paths on the samples. No candidate spans a fixed frame."""
        spacing = np.median(np.diff(times, append=times[-1] + 1))
        stride = 2 ** int(np.clip(np.round(-np.log2(spacing)), 0, 4))
        frames, shift = [fixed[:1]], 0
        parts = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
        for start, end in pairwise(fixed):
            inner = np.arange(np.floor(start) + 1, end)
            even = np.linspace(np.floor(start), np.ceil(end), (len(inner) + 1) * stride + 1)
            starts, ends, own = yield from misfits(curves.at(times, even), order)
            _, _, errors = yield from misfits(body.at(times, even), order)
            errors = np.clip(errors, CURVE_BOUNDS[0] * own, CURVE_BOUNDS[1] * own)
            whole = (starts % stride == 0) & (ends % stride == 0)
            starts, ends = starts[whole] // stride + shift, ends[whole] // stride + shift
            parts.append((starts, ends, errors[whole]))
            frames += [inner, np.array([end])]
            shift += len(inner) + 1
        starts, ends, errors = (np.concatenate(column) for column in zip(*parts, strict=True))
        nodes = np.concatenate(frames)
        _, first = np.unique(_names(starts, ends), return_index=True)
        return cls(
            nodes,
            np.setdiff1d(times, nodes),
            starts[first].astype(np.int32),
            ends[first].astype(np.int32),
            errors[first].astype(np.float32),
        )

    def within(self, error: float) -> Steps[Array]:
        """Few key frames with about this error."""
        [chain] = yield from self._chains(np.array([error]))
        return self.frames[np.append(0, self.ends[chain])]

    def counting(self, count: int) -> Steps[Array]:
        """This many key frames, with the least error."""
        limits = np.geomspace(30, 1e-6, 12)
        for _ in range(3):
            chains = yield from self._chains(limits)
            best = max(sum(len(chain) < count for chain in chains) - 1, 0)
            if len(chains[best]) == count - 1 or best == len(limits) - 1:
                break
            limits = np.geomspace(limits[best], limits[best + 1], 8)
        return self._topped_up(chains[best], count)

    def trade_off(self, largest: float) -> Steps[tuple[Array, Array]]:
        """Counts, and the errors that they reach, from about the largest error down."""
        chains = yield from self._chains(largest * np.geomspace(1, 1 / 150, 20))
        counts, first = np.unique([len(chain) + 1 for chain in chains], return_index=True)
        errors = [self.errors[chains[i]].max(initial=0) for i in first]
        return counts, np.minimum.accumulate(errors)

    def corrected(self, frames: Array, errors: Array, ratings: Array) -> "Planner":
        """After a fit: its segments get the ratings, and its errors correct those nearby."""
        nodes = np.minimum(np.searchsorted(self.frames, frames), len(self.frames) - 1)
        names, wanted = _names(self.starts, self.ends), _names(nodes[:-1], nodes[1:])
        tried = np.minimum(np.searchsorted(names, wanted), len(names) - 1)
        known, floor = names[tried] == wanted, 0.3 * np.median(errors) + 1e-9
        biases = TRUST * known * np.log((errors + floor) / (self.errors[tried] + floor))
        sums = np.concatenate([[0], np.cumsum(biases.repeat(np.diff(nodes)))])
        shared = (sums[self.ends] - sums[self.starts]) / (self.ends - self.starts)
        estimates = self.errors * np.exp(shared)
        estimates[tried[known]] = ratings[known]
        return replace(self, errors=estimates)

    def _chains(self, limits: Array) -> Steps[list[Array]]:
        """For each limit, the chain with the least sum of 1 + (error / limit) ** POWER."""
        nodes, every = len(self.frames), np.arange(len(limits))
        bounds = np.searchsorted(self.ends, np.arange(nodes + 1))
        totals, choices = np.zeros((len(limits), nodes)), np.zeros((len(limits), nodes), np.int32)
        for part in chunks(nodes, 16):
            first = bounds[part.start]
            costs = (
                1
                + self.errors[first : bounds[part.stop]].astype(float) ** POWER
                / limits[:, None] ** POWER
            )
            starts, edges = (
                self.starts[first : bounds[part.stop]].astype(int),
                bounds[part.start : part.stop + 1] - first,
            )
            for node, (low, high) in enumerate(pairwise(edges.tolist()), part.start):
                if node:
                    options = totals.take(starts[low:high], 1) + costs[:, low:high]
                    choices[:, node] = best = options.argmin(1)
                    totals[:, node] = options[every, best]
            yield "Segmenting"
        chains = []
        for choice in choices:
            chain, node = [], nodes - 1
            while node:
                chain.append(bounds[node] + choice[node])
                node = self.starts[chain[-1]]
            chains.append(np.array(chain[::-1], int))
        return chains

    def _topped_up(self, chain: Array, count: int) -> Array:
        """The chain's frames, with the worst segments halved until the count is reached."""
        segments = zip(self.starts[chain], self.ends[chain], self.errors[chain], strict=True)
        heap = [(end - start < 2, -error, start - end, start) for start, end, error in segments]
        heapq.heapify(heap)
        while len(heap) + 1 < min(count, len(self.frames)):
            _, error, length, start = heapq.heappop(heap)
            for a, b in pairwise([start, start - length // 2, start - length]):
                heapq.heappush(heap, (b - a < 2, error / 3, a - b, a))
        frames = self.frames[[*sorted(segment[3] for segment in heap), -1]]
        extra = np.linspace(0, len(self.spare) - 1, count - len(frames)).round().astype(int)
        return np.union1d(frames, self.spare[extra])


def _names(starts: Array, ends: Array) -> Array:
    """A number for each segment, in the planner's order. A plain int may have only 32 bits."""
    return (ends.astype(np.int64) << 32) + starts
