"""A temporary clip with a linear key on each of the given frames."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import bpy
import numpy as np

from ...core.steps import Array
from . import keys
from .slots import SLOTTED, Clip


@contextmanager
def sampled_clip(
    id_type: str, curves: Mapping[tuple[str, int], Array], times: Array
) -> Iterator[Clip]:
    """`curves` has the values at the ascending times, by data path and index."""
    action = bpy.data.actions.new("Keypose")
    try:
        clip = Clip(action)
        if SLOTTED:
            slot = action.slots.new(id_type, "Keypose")
            action.layers.new("Layer").strips.new(type="KEYFRAME").channelbags.new(slot)
            clip = Clip(action, slot.handle)
        positions = np.column_stack([times, times]).astype(np.float32)
        linear, collection = np.full(len(times), keys.LINEAR, np.int32), clip.curves
        for (path, index), values in curves.items():
            points, positions[:, 1] = collection.new(path, index=index).keyframe_points, values
            points.add(len(times))
            points.foreach_set("co", positions.ravel())
            points.foreach_set("interpolation", linear)
        yield clip
    finally:
        bpy.data.actions.remove(action)
