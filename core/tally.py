"""The error figures of a report, gathered a few samples at a time."""

from typing import Any

import numpy as np

from .steps import Array

STRIP_BINS = 2000


class Tally:
    def __init__(self) -> None:
        self._parts: list[Array] = []

    def add(self, gaps: Array) -> None:
        """Take the next samples' (M, 4, n) distances, in rig sizes."""
        by_bone = gaps.max(1)
        self._parts.append(np.array([by_bone.max(0), gaps.mean((0, 1)), by_bone.argmax(0)]))

    def figures(self, times: Array, bones: list[str]) -> dict[str, Any]:
        """The fields of `Report` that describe the error."""
        worst, mean, bone = np.concatenate(self._parts, 1)
        peak, bins = worst.argmax(), np.arange(0, len(times), -(-len(times) // STRIP_BINS))
        return {
            "samples": len(times),
            "worst_error": 100 * float(worst[peak]),
            "mean_error": 100 * float(mean.mean()),
            "worst_bone": bones[int(bone[peak])],
            "worst_frame": as_frames(times[[peak]])[0],
            "error_frames": as_frames(times[bins]),
            "errors": (100 * np.maximum.reduceat(worst, bins)).round(5).tolist(),
        }


def as_frames(times: Array) -> list[float]:
    """Whole frames as integers, as people write them."""
    return [int(time) if time.is_integer() else time for time in times.tolist()]
