"""An exact number of poses for layers: the main poses that say most, and then other frames."""

import heapq
from itertools import pairwise

import numpy as np

from ..math.rotations import norm
from ..steps import Array


def best(times: Array, states: Array, required: Array, main: Array, count: int) -> Array:
    """Again and again, add the frame whose (T, d) state strays most from a straight line."""
    ranks = np.where(np.isin(times, main), 0, np.where(times % 1, 2, 1))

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

    chosen = np.searchsorted(times, required).tolist()
    heap = sorted(split(a, b) for a, b in pairwise(chosen) if b - a > 1)
    while len(chosen) < count:
        *_, first, row, last = heapq.heappop(heap)
        chosen.append(row)
        for a, b in ((first, row), (row, last)):
            if b - a > 1:
                heapq.heappush(heap, split(a, b))
    return times[sorted(chosen)]
