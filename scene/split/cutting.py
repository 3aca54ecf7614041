"""Copying a span of a clip into a new action, which plays exactly as the clip does there."""

from collections.abc import Sequence

import bpy
import numpy as np

from ...core.model.motion import SAME_FRAME
from ...core.steps import Array, Steps
from ..actions import Clip, copying, keys, splicing
from ..store import records

Keys = dict[bpy.types.FCurve, Array]


def keys_within(clip: Clip, bounds: Sequence[tuple[float, float]]) -> Steps[list[Keys]]:
    """For each (first, last) span of frames: every curve's keys in it, with one at either end."""
    ends, keys_by_span = np.unique(bounds), [Keys() for _ in bounds]
    frames = np.union1d(ends, np.arange(np.ceil(ends[0]), ends[-1]))
    for curve in clip.curves:
        if curve.modifiers:  # baked, since a modifier would play differently on part of the keys
            all_keys = keys.straight(np.column_stack([frames, keys.sample(curve, frames)]))
        elif keys.points(curve):
            all_keys = splicing.with_keys_at(curve, ends, frames)
        else:
            continue
        rows = np.searchsorted(all_keys["co"][:, 0], np.add(bounds, (-SAME_FRAME, SAME_FRAME)))
        for span_keys, (first, stop) in zip(keys_by_span, rows, strict=True):
            span_keys[curve] = all_keys[first:stop]
        yield "Cutting the take"
    return keys_by_span


def cut(clip: Clip, span_keys: Keys, start: float, end: float, delay: float) -> Clip:
    """A new action with these keys and their pose markers, all later by `delay`."""
    moved = {curve: shifted(curve_keys, (delay, 0)) for curve, curve_keys in span_keys.items()}
    for curve_keys in moved.values():
        # Blender would turn automatic handles that have lost a neighbour.
        for field in ("handle_left_type", "handle_right_type"):
            curve_keys[field][[0, -1]] = keys.FREE
    copy = copying.rekeyed(clip, moved)
    action = copy.action
    records.forget(action)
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
    """Move the clip's keys and pose markers later by `delay` frames, in place."""
    for curve in clip.curves:
        shift(curve, (delay, 0))
    for marker in clip.action.pose_markers:
        marker.frame += round(delay)


def shift(curve: bpy.types.FCurve, offset: tuple[float, float]) -> None:
    """Move the curve's keys in time and value, in place."""
    moved = shifted(keys.read(curve), offset)
    curve.keyframe_points.clear()
    keys.write(curve, moved)


def shifted(curve_keys: Array, offset: tuple[float, float]) -> Array:
    """A copy of the keys, moved in time and value."""
    curve_keys = curve_keys.copy()
    for field in ("co", "handle_left", "handle_right"):
        curve_keys[field] += offset
    return curve_keys
