"""Frames as pixel columns, so that a redraw costs the same for any length of clip."""

from dataclasses import dataclass

import numpy as np

from ..core.steps import Array


@dataclass(frozen=True)
class Columns:
    """`width` pixel columns from frame `left` to frame `right`, which may run backwards."""

    left: float
    right: float
    width: int

    @property
    def _step(self) -> float:
        return (self.right - self.left) / self.width

    @property
    def _centres(self) -> Array:
        return self.left + (np.arange(self.width) + 0.5) * self._step

    def near(self, frames: Array, pixels: float) -> Array:
        """How many of the sorted frames lie within so many pixels of each column's centre."""
        reach = pixels * abs(self._step)
        first, stop = np.searchsorted(frames, [self._centres - reach, self._centres + reach])
        return stop - first

    def between(self, first: float, last: float, margin: float = 0) -> Array:
        """The columns from one frame to another, and `margin` pixels further."""
        reach = margin * abs(self._step)
        return (self._centres >= first - reach) & (self._centres <= last + reach)

    def spacing(self, frames: Array) -> float:
        """The mean distance in pixels between the sorted frames in view."""
        first, stop = np.searchsorted(frames, sorted((self.left, self.right)))
        if stop - first < 2:
            return self.width
        return float((frames[stop - 1] - frames[first]) / (stop - first - 1) / abs(self._step))

    def peaks(self, frames: Array, values: Array) -> Array:
        """A curve's height in each column, without losing a peak that is narrower than that."""
        heights = np.interp(self._centres, frames, values, left=0, right=0)
        columns = np.floor((frames - self.left) / self._step).astype(int)
        seen = (columns >= 0) & (columns < self.width)
        np.maximum.at(heights, columns[seen], values[seen])
        return heights


def runs(mask: Array) -> tuple[Array, Array]:
    """Where each run of true columns starts and stops."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]
