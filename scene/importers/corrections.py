"""Corrects the curves that an importer has just made, so that they play as the file describes."""

from collections import defaultdict
from collections.abc import Iterable

import bpy
import numpy as np

from ...core.steps import Array
from ...formats.reading.frames import is_near, rounded, with_whole_frames
from ..actions import keys
from ..actions.slots import bone_of

FIRST_FRAME = 1  # on which the BVH and FBX importers put time zero
STILL = 1e-3  # of a bone's length


def stretch(curves: Iterable[bpy.types.FCurve], factor: float) -> None:
    """Bring linear keys to another frame rate."""
    for curve in curves:
        coordinates = keys.positions(curve)
        frames = FIRST_FRAME + rounded((coordinates[:, 0].astype(float) - FIRST_FRAME) * factor)
        if (coordinates[:, 0] != frames).any():
            coordinates[:, 0] = frames
            curve.keyframe_points.foreach_set("co", coordinates.ravel())
            curve.keyframe_points.handles_recalc()


def fold_handles(curves: Iterable[bpy.types.FCurve]) -> None:
    """Turn Bezier control points that were imported as keys into keys with handles."""
    for curve in curves:
        points = curve.keyframe_points
        if len(points) < 4 or points[0].interpolation != "BEZIER":
            continue
        points_xy = keys.positions(curve)
        bezier = keys.straight(points_xy[::3])
        co, left, right = bezier["co"], bezier["handle_left"], bezier["handle_right"]
        left[1:], right[:-1] = points_xy[2::3], points_xy[1::3]
        left[0], right[-1] = 2 * co[0] - right[0], 2 * co[-1] - left[-1]
        into, out = ((side - co)[:, 1] / (side - co)[:, 0] for side in (left, right))
        is_smooth = np.isclose(into, out, rtol=1e-4, atol=1e-7)
        bezier["handle_left_type"][is_smooth] = bezier["handle_right_type"][is_smooth] = (
            keys.ALIGNED
        )
        bezier["interpolation"] = keys.BEZIER
        _replace(curve, bezier)


def restore_holds(curves: Iterable[bpy.types.FCurve], landings: Array) -> None:
    """Where a curve is flat and then jumps on one of the `landings`, make it one constant key."""
    for curve in curves if len(landings) else ():
        coordinates = keys.positions(curve)
        is_flat = np.diff(coordinates[:, 1]) == 0
        is_jump = ~is_flat & np.append(False, is_flat[:-1]) & is_near(landings, coordinates[1:, 0])
        if is_jump.any():
            new_keys, is_held = keys.straight(coordinates), is_flat | is_jump
            new_keys["interpolation"][:-1][is_held] = keys.CONSTANT
            _replace(curve, np.delete(new_keys, 1 + np.flatnonzero(is_flat[:-1] & is_held[1:])))


def widen_sliders(blocks: Iterable[bpy.types.Key], curves: Iterable[bpy.types.FCurve]) -> None:
    """Widen the shape keys' sliders to their curves' values, which Blender would clamp."""
    shapes = defaultdict(list)
    for shape in (shape for block in blocks for shape in block.key_blocks):
        shapes[shape.path_from_id("value")].append(shape)
    for curve in curves:
        if curve.data_path in shapes and curve.keyframe_points:
            values = keys.sample(curve, with_whole_frames(keys.positions(curve)[:, 0]))
            for shape in shapes[curve.data_path]:
                shape.slider_min = min(shape.slider_min, values.min())
                shape.slider_max = max(shape.slider_max, values.max())


def disconnect(obj: bpy.types.Object, curves: Iterable[bpy.types.FCurve]) -> None:
    """Disconnect the bones with location keys, which Blender ignores on a connected bone."""
    connected = {bone.name: bone.length for bone in obj.data.bones if bone.use_connect}
    moving = {
        name
        for curve in curves
        if curve.data_path.endswith(".location")
        and (name := bone_of(curve.data_path)) in connected
        and abs(keys.positions(curve)[:, 1]).max(initial=0) > STILL * connected[name]
    }
    if moving and obj.visible_get():
        bpy.context.view_layer.objects.active = obj
        bpy.ops.object.mode_set(mode="EDIT")
        for name in moving:
            obj.data.edit_bones[name].use_connect = False
        bpy.ops.object.mode_set(mode="OBJECT")


def _replace(curve: bpy.types.FCurve, new_keys: Array) -> None:
    curve.keyframe_points.clear()
    keys.write(curve, new_keys)
