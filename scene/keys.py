"""The keys of one F-Curve as a numpy record array, read and written in bulk."""

import bpy
import numpy as np

from ..core.steps import Array

SHAPE_FIELDS = (
    "co",
    "handle_left",
    "handle_right",
    "handle_left_type",
    "handle_right_type",
    "interpolation",
    "type",
)
KEY = np.dtype(
    [(name, np.float32, 2) for name in SHAPE_FIELDS[:3]]
    + [(name, np.int32) for name in (*SHAPE_FIELDS[3:], "easing")]
    + [(name, np.float32) for name in ("back", "amplitude", "period")]
)
SAME_FRAME = 0.005  # importers leave keys this far from the frame that they mean


def _codes(field: str, *names: str) -> list[int]:
    return [bpy.types.Keyframe.bl_rna.properties[field].enum_items[name].value for name in names]


CONSTANT, LINEAR, BEZIER = _codes("interpolation", "CONSTANT", "LINEAR", "BEZIER")
FREE, ALIGNED, VECTOR = _codes("handle_left_type", "FREE", "ALIGNED", "VECTOR")
KEYFRAME, GENERATED = _codes("type", "KEYFRAME", "GENERATED")


def get(curve: bpy.types.FCurve, field: str) -> Array:
    values = np.empty(len(curve.keyframe_points), KEY[field])
    curve.keyframe_points.foreach_get(field, values.ravel())
    return values


def read(curve: bpy.types.FCurve) -> Array:
    keys = np.empty(len(curve.keyframe_points), KEY)
    for field in KEY.names or ():
        keys[field] = get(curve, field)
    return keys


def write(curve: bpy.types.FCurve, keys: Array) -> None:
    """Replace all keys, and leave them deselected, since selection hides a key's type."""
    points = curve.keyframe_points
    points.clear()
    points.add(len(keys))
    eased = (keys["interpolation"] > BEZIER).any()
    for field in (KEY.names or ()) if eased else SHAPE_FIELDS:
        points.foreach_set(field, keys[field].ravel())
    for field in ("select_control_point", "select_left_handle", "select_right_handle"):
        points.foreach_set(field, np.zeros(len(keys), bool))


def hermite(times: Array, knots: Array, aligned: Array) -> Array:
    """(C, K) Bezier keys with handles at a third of their segment, for (K, 3, C) knots."""
    keys = np.zeros(aligned.T.shape, KEY)
    spans = np.diff(times) if len(times) > 1 else np.ones(1)
    left, value, right = knots.transpose(1, 2, 0)
    keys["co"][..., 0], keys["co"][..., 1] = times, value
    for field, slope, reach in (
        ("handle_left", left, -np.append(spans[0], spans)[: len(times)]),
        ("handle_right", right, np.append(spans, spans[-1])[: len(times)]),
    ):
        # At high frame numbers float32 moves the handle, which must stay on its tangent.
        frames = (times + reach / 3).astype(np.float32)
        keys[field][..., 0], keys[field][..., 1] = frames, value + slope * (frames - times)
        keys[field + "_type"] = np.where(aligned.T, ALIGNED, FREE)
    keys["interpolation"] = BEZIER
    return keys


def sample(curve: bpy.types.FCurve, points: Array, times: Array) -> Array:
    """What the curve plays at the times. `points` are its keys' frames and values."""
    if curve.modifiers or not len(points):
        return np.array([curve.evaluate(time) for time in times.tolist()])
    frames = points[:, 0]
    if len(frames) == len(times) and (frames == times).all():
        return points[:, 1]
    values = np.interp(times, frames, points[:, 1])
    before = np.searchsorted(frames, times + SAME_FRAME) - 1
    on_key = np.abs(frames[before] - times) <= SAME_FRAME
    inside = (before >= 0) & (before < len(frames) - 1)
    kinds = get(curve, "interpolation")[before]
    held = on_key | (inside & (kinds == CONSTANT))
    values[held] = points[before[held], 1]
    curved = ~held & np.where(inside, kinds != LINEAR, curve.extrapolation != "CONSTANT")
    values[curved] = [curve.evaluate(time) for time in times[curved].tolist()]
    return values
