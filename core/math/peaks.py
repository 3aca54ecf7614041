"""Peaks and troughs by prominence. scipy.signal has this too, but takes half a second to import."""

from collections.abc import Iterator

import numpy as np

from ..steps import Array


def reversals(values: Array, prominence: float) -> list[int]:
    """The rows of the peaks and troughs that stand out by at least this much, in turn."""
    steps = np.diff(values)
    moves = np.flatnonzero(steps)
    turns = np.flatnonzero((steps[moves[1:]] > 0) != (steps[moves[:-1]] > 0))
    middles = (moves[turns] + 1 + moves[turns + 1]) // 2  # of flat tops
    rows = [0, *middles.tolist(), len(values) - 1]
    heights = values[rows].tolist()
    found, highest, lowest, heading = [], 0, 0, 0
    for now, height in enumerate(heights):
        highest = now if height > heights[highest] else highest
        lowest = now if height < heights[lowest] else lowest
        if heading >= 0 and heights[highest] - height >= prominence:
            found += [rows[highest]] if heading else []
            heading, lowest = -1, now
        elif heading <= 0 and height - heights[lowest] >= prominence:
            found += [rows[lowest]] if heading else []
            heading, highest = 1, now
    return found


def summits(values: Array, prominence: float, depth: float) -> Iterator[tuple[int, int, int]]:
    """For each peak: the first row within a share of its prominence, its own row, and the last."""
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
        yield int(below[after - 1]) + 1, row, int(below[after]) - 1


def runs(mask: Array) -> Array:
    """(n, 2): the first row of each run of true values, and the row after its last."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _next_higher(heights: list[float], peak: int, step: int) -> int:
    """Among peaks and troughs in turn; or else the end."""
    end = 0 if step < 0 else len(heights) - 1
    return next((each for each in range(peak, end, step) if heights[each] > heights[peak]), end)
