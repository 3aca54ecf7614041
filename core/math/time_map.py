"""Where retiming has moved each frame."""

from dataclasses import dataclass, field

import numpy as np

from ..steps import Array


@dataclass(frozen=True)
class TimeMap:
    """A piecewise linear map of frames, and a plain shift beyond its points. Empty is identity."""

    source: Array = field(default_factory=lambda: np.zeros(0))  # ascending
    result: Array = field(default_factory=lambda: np.zeros(0))  # ascending

    def __bool__(self) -> bool:
        return bool((self.source != self.result).any())

    def to_result(self, frames: Array | float) -> Array:
        return _mapped(frames, self.source, self.result)

    def to_source(self, frames: Array | float) -> Array:
        return _mapped(frames, self.result, self.source)

    def then(self, later: "TimeMap") -> "TimeMap":
        """This retiming, followed by another."""
        source = np.union1d(self.source, self.to_source(later.source))
        source = source[np.diff(source, prepend=-np.inf) > 1e-6]
        return TimeMap(source, later.to_result(self.to_result(source)))


def _mapped(frames: Array | float, before: Array, after: Array) -> Array:
    frames = np.asarray(frames, float)
    if not len(before):
        return frames
    return np.asarray(frames + np.interp(frames, before, after - before))
