"""Key times from a file, in frames: rounding them, filling them in and looking them up."""

import numpy as np

from ...core.errors import KeyposeError
from ...core.model.motion import MAX_FRAMES
from ...core.steps import Array

MERGED = 0.015  # Blender merges keys that are about this many frames apart


def rounded(frames: Array) -> Array:
    """Snap nearly whole frames. Files round their times, which could make a step a frame late."""
    whole = np.round(frames)
    return np.where(abs(frames - whole) < 0.002 + 2e-7 * abs(frames), whole, frames)


def with_whole_frames(frames: Array) -> Array:
    """The sorted frames, and every whole frame between them that Blender would keep apart."""
    if not frames[-1] - frames[0] < MAX_FRAMES:
        raise KeyposeError("The action has more samples than the limit of {}", f"{MAX_FRAMES:,}")
    whole = np.arange(np.ceil(frames[0]), frames[-1])
    return np.union1d(frames, whole[~is_near(frames, whole)])


def is_near(frames: Array, others: Array) -> Array:
    """Which of the others Blender would merge with one of the sorted frames."""
    return abs(frames[np.searchsorted(frames, others + MERGED) - 1] - others) <= MERGED


def segments(keys: Array, frames: Array) -> tuple[Array, Array]:
    """For each frame, the segment between two keys that it is in, and how far along, 0 to 1."""
    index = (np.searchsorted(keys, frames, "right") - 1).clip(0, len(keys) - 2)
    return index, ((frames - keys[index]) / np.diff(keys)[index]).clip(0, 1)
