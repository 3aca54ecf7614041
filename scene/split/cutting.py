"""Copies of a clip's spans, which play as the clip does there."""

from collections.abc import Sequence

import bpy
import numpy as np

from ...core.model.motion import SAME_FRAME
from ...core.steps import Array, Steps
from ..actions import Clip, copying, keys, splicing
from ..store import records

Keys = dict[bpy.types.FCurve, Array]


def keys_within(clip: Clip, bounds: Sequence[tuple[float, float]]) -> Steps[list[Keys]]:
    """For each first and last frame: the curves' keys, with one at either end."""
    ends, found = np.unique(bounds), [Keys() for _ in bounds]
    frames = np.union1d(ends, np.arange(np.ceil(ends[0]), ends[-1]))
    for curve in clip.curves:
        if curve.modifiers:  # which would play differently on fewer keys
            whole = keys.straight(np.column_stack([frames, keys.sample(curve, frames)]))
        elif keys.points(curve):
            whole = splicing.with_keys_at(curve, ends, frames)
        else:
            continue
        rows = np.searchsorted(whole["co"][:, 0], np.add(bounds, (-SAME_FRAME, SAME_FRAME)))
        for own, (first, stop) in zip(found, rows, strict=True):
            own[curve] = whole[first:stop]
        yield "Cutting the take"
    return found


def cut(clip: Clip, own: Keys, start: float, end: float, delay: float) -> Clip:
    """A new action with these keys and their pose markers, all later by `delay`."""
    moved = {curve: shifted(found, (delay, 0)) for curve, found in own.items()}
    for found in moved.values():
        # Blender would turn automatic handles that have lost a neighbour.
        found["handle_left_type"][[0, -1]] = found["handle_right_type"][[0, -1]] = keys.FREE
    copy = copying.rekeyed(clip, moved)
    action = copy.action
    action.pop(records.PROPERTY, None)
    action.use_frame_range = action.use_cyclic = False
    for curve in copy.curves:
        for modifier in list(curve.modifiers):
            curve.modifiers.remove(modifier)
    for marker in list(action.pose_markers):
        if start <= marker.frame <= end:
            marker.frame += round(delay)
        else:
            action.pose_markers.remove(marker)
    return copy


def postpone(clip: Clip, delay: float) -> None:
    for curve in clip.curves:
        shift(curve, (delay, 0))
    for marker in clip.action.pose_markers:
        marker.frame += round(delay)


def shift(curve: bpy.types.FCurve, offset: tuple[float, float]) -> None:
    found = shifted(keys.read(curve), offset)
    curve.keyframe_points.clear()
    keys.write(curve, found)


def shifted(found: Array, offset: tuple[float, float]) -> Array:
    """A copy of the keys, moved in time and value."""
    found = found.copy()
    for field in ("co", "handle_left", "handle_right"):
        found[field] += offset
    return found
