"""A temporary clip with a linear key on each of the given frames."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import bpy
import numpy as np

from ...core.steps import Array
from . import keys
from .slots import Clip, new_clip


@contextmanager
def sampled_clip(
    id_type: str, curves: Mapping[tuple[str, int], Array], times: Array
) -> Iterator[Clip]:
    """`curves` has the values at the ascending times, by data path and index."""
    clip = new_clip("Keypose", id_type, "Keypose")
    try:
        positions = np.column_stack([times, times]).astype(np.float32)
        linear, collection = np.full(len(times), keys.LINEAR, np.int32), clip.curves
        for (path, index), values in curves.items():
            points, positions[:, 1] = collection.new(path, index=index).keyframe_points, values
            points.add(len(times))
            points.foreach_set("co", positions.ravel())
            points.foreach_set("interpolation", linear)
        yield clip
    finally:
        bpy.data.actions.remove(clip.action)
