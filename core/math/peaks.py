"""Peak picking by prominence, and runs in a mask.

Takes (T,) values, and gives their rows. scipy.signal can do this, but takes half a second to
import.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..steps import Array


def reversals(values: Array, prominence: float) -> list[int]:
    """The rows of the alternating peaks and troughs that have at least this prominence."""
    return reversals_of_each(values[None], np.array([prominence]))[0]


def reversals_of_each(curves: Array, prominences: Array) -> list[list[int]]:
    """`reversals` for (C, T) curves at once, which is much quicker than one by one."""
    differences = np.diff(curves)
    channels, moves = np.nonzero(differences)
    rises = differences[channels, moves] > 0
    turns = np.flatnonzero((rises[1:] != rises[:-1]) & (channels[1:] == channels[:-1]))
    is_candidate = np.zeros(curves.shape, bool)
    is_candidate[channels[turns], (moves[turns] + 1 + moves[turns + 1]) // 2] = (
        True  # flat tops too
    )
    is_candidate[:, [0, -1]] = True
    rows, heights = np.nonzero(is_candidate)[1].tolist(), curves[is_candidate].tolist()
    bounds = pairwise([0, *np.cumsum(is_candidate.sum(1)).tolist()])
    return [
        _prominent(rows[first:stop], heights[first:stop], prominence)
        for (first, stop), prominence in zip(bounds, prominences.tolist(), strict=True)
    ]


def _prominent(rows: list[int], heights: list[float], prominence: float) -> list[int]:
    """Those of the turning rows that the curve leaves by at least the prominence on both sides."""
    extrema, highest, lowest, direction = [], 0, 0, 0
    for index, height in enumerate(heights):
        highest = index if height > heights[highest] else highest
        lowest = index if height < heights[lowest] else lowest
        if direction >= 0 and heights[highest] - height >= prominence:
            extrema += [rows[highest]] if direction else []
            direction, lowest = -1, index
        elif direction <= 0 and height - heights[lowest] >= prominence:
            extrema += [rows[lowest]] if direction else []
            direction, highest = 1, index
    return extrema


def summits(values: Array, prominence: float, depth: float) -> Iterator[tuple[int, int, int]]:
    """The rows that `peaks` gives."""
    return (rows for rows, _ in peaks(values, prominence, depth))


def peaks(
    values: Array, prominence: float, depth: float
) -> Iterator[tuple[tuple[int, int, int], float]]:
    """For each peak: the first row of its top, its own row and the top's last, and its prominence.

    The top reaches down from the peak by `depth`, a share of the peak's prominence.
    """
    rows = [0, *reversals(values, prominence), len(values) - 1]
    heights = values[rows].tolist()
    for index, row in enumerate(rows[1:-1], 1):
        if heights[index] < heights[index + 1]:
            continue  # a trough
        first = rows[_next_higher(heights, index, -2)]
        last = rows[_next_higher(heights, index, 2)]
        base = max(values[first : row + 1].min(), values[row : last + 1].min())
        below = first + np.flatnonzero(
            values[first : last + 1] < values[row] - depth * (values[row] - base)
        )
        after = np.searchsorted(below, row)
        yield (int(below[after - 1]) + 1, row, int(below[after]) - 1), float(values[row] - base)


def runs(mask: Array) -> Array:
    """(n, 2): the first row of each run of true values, and the row after its last."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _next_higher(heights: list[float], peak: int, step: int) -> int:
    """Among alternating peaks and troughs, the next higher peak in one direction, or the end."""
    end = 0 if step < 0 else len(heights) - 1
    return next((index for index in range(peak, end, step) if heights[index] > heights[peak]), end)
