"""The keys of one F-Curve as a numpy record array, read and written in bulk."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import bpy
import numpy as np

from ...core.math.curves import Curves
from ...core.model.motion import SAME_FRAME
from ...core.steps import Array, batches

WRITING = "Writing the keys"  # the stage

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
FEW, FEW_PER_KEY = 24, 0.05  # so few times are quicker to play one by one than all keys in bulk


def _codes(field: str, *names: str) -> list[int]:
    return [bpy.types.Keyframe.bl_rna.properties[field].enum_items[name].value for name in names]


CONSTANT, LINEAR, BEZIER, ELASTIC = _codes(
    "interpolation", "CONSTANT", "LINEAR", "BEZIER", "ELASTIC"
)
FREE, ALIGNED, VECTOR = _codes("handle_left_type", "FREE", "ALIGNED", "VECTOR")
KEYFRAME, EXTREME, BREAKDOWN, GENERATED = _codes(
    "type", "KEYFRAME", "EXTREME", "BREAKDOWN", "GENERATED"
)


def get(curve: bpy.types.FCurve, field: str) -> Array:
    keyframes = curve.keyframe_points
    values = np.empty(len(keyframes), KEY[field])
    keyframes.foreach_get(field, values.ravel())
    return values


def gathered(curves: Sequence[bpy.types.FCurve], field: str) -> Array:
    """A field of all the curves' keys, one curve after another. numpy then needs no loop."""
    points_by_curve = [curve.keyframe_points for curve in curves]
    values, start = np.empty(sum(map(len, points_by_curve)), KEY[field]), 0
    for keyframes in points_by_curve:
        stop = start + len(keyframes)
        keyframes.foreach_get(field, values[start:stop].ravel())
        start = stop
    return values


def extents(curves: Sequence[bpy.types.FCurve]) -> list[slice]:
    """Where each curve's keys lie in what is `gathered`."""
    bounds = accumulate((len(curve.keyframe_points) for curve in curves), initial=0)
    return [slice(*pair) for pair in pairwise(bounds)]


def in_batches(curves: Iterable[bpy.types.FCurve]) -> Iterator[list[bpy.types.FCurve]]:
    """As many curves at a time as a step has room for."""
    return batches(curves, lambda curve: len(points(curve)))


def points(curve: bpy.types.FCurve) -> Any:
    """The curve's keys, or the bare samples that it was baked to."""
    return curve.keyframe_points or curve.sampled_points


def positions(curve: bpy.types.FCurve) -> Array:
    """(n, 2): the frames and values of its `points`."""
    keyframes = points(curve)
    coordinates = np.empty((len(keyframes), 2), np.float32)
    keyframes.foreach_get("co", coordinates.ravel())
    return coordinates


def is_on(frames: Array, times: Array) -> Array:
    """Which of the times lie on one of the sorted frames."""
    return np.abs(frames[np.searchsorted(frames, times + SAME_FRAME) - 1] - times) <= SAME_FRAME


def is_locked(curve: bpy.types.FCurve) -> bool:
    """Whether the curve must not be rekeyed. That includes muted groups, which Blender may play."""
    return bool(curve.lock or (curve.group and (curve.group.lock or curve.group.mute)))


def read(curve: bpy.types.FCurve) -> Array:
    if curve.sampled_points:
        return straight(positions(curve))
    keys = np.empty(len(curve.keyframe_points), KEY)
    for field in KEY.names or ():
        keys[field] = get(curve, field)
    return keys


def straight(coordinates: Array) -> Array:
    """Linear keys at (n, 2) frames and values."""
    keys, reach = np.zeros(len(coordinates), KEY), np.array([1 / 3, 0])
    keys["co"], keys["handle_left"], keys["handle_right"] = (
        coordinates,
        coordinates - reach,
        coordinates + reach,
    )
    keys["handle_left_type"] = keys["handle_right_type"] = FREE
    keys["interpolation"], keys["type"] = LINEAR, KEYFRAME
    return keys


def write(curve: bpy.types.FCurve, keys: Array) -> None:
    """Give a new curve its keys, and leave them deselected, since selection hides a key's type."""
    target = curve.keyframe_points
    target.add(len(keys))
    has_more = (keys["interpolation"] > BEZIER).any() or keys["period"].any()  # easings, stamps
    for field in (KEY.names or ()) if has_more else SHAPE_FIELDS:
        target.foreach_set(field, keys[field].ravel())
    for field in ("select_control_point", "select_left_handle", "select_right_handle"):
        target.foreach_set(field, np.zeros(len(keys), bool))


def hermite(curves: Curves) -> Array:
    """(C, K) Bezier keys with handles at a third of their segment."""
    times, coefficients, aligned = curves.times, curves.coefficients, curves.aligned
    keys = np.zeros(aligned.T.shape, KEY)
    spans = np.diff(times) if len(times) > 1 else np.ones(1)
    left, value, right = coefficients.transpose(1, 2, 0)
    keys["co"][..., 0], keys["co"][..., 1] = times, value
    for field, slope, span in (
        ("handle_left", left, -np.append(spans[0], spans)[: len(times)]),
        ("handle_right", right, np.append(spans, spans[-1])[: len(times)]),
    ):
        # At high frame numbers float32 moves the handle, which must stay on its tangent.
        frames = (times + span / 3).astype(np.float32)
        keys[field][..., 0], keys[field][..., 1] = frames, value + slope * (frames - times)
        keys[field + "_type"] = np.where(aligned.T, ALIGNED, FREE)
    keys["interpolation"] = (
        BEZIER if curves.constant is None else np.where(curves.constant.T, CONSTANT, BEZIER)
    )
    return keys


def holds(curve: bpy.types.FCurve, frames: Array) -> Array:
    """(n, 2): the start and end frame of each hold, a segment with constant interpolation.

    If most keys are constant and one frame apart, they are a capture's samples and not holds.
    """
    if not curve.keyframe_points:
        return np.zeros((0, 2))
    constant = get(curve, "interpolation")[:-1] == CONSTANT
    if not constant.any():
        return np.zeros((0, 2))
    long = np.diff(frames) > 2 - SAME_FRAME
    is_hold = constant & (long | (2 * (constant & ~long).sum() <= len(long)))
    return np.column_stack([frames[:-1], frames[1:]])[is_hold].astype(float)


def sample(curve: bpy.types.FCurve, times: Array, known: Array | None = None) -> Array:
    """What the curve plays at the times. `known` are its `positions`, if they have been read."""
    are_few = known is None and len(times) < FEW + FEW_PER_KEY * len(curve.keyframe_points)
    if are_few or curve.modifiers or not curve.keyframe_points:
        return np.array([curve.evaluate(time) for time in times.tolist()])
    frames, keyed = (positions(curve) if known is None else known).T
    if len(frames) == len(times) and (frames == times).all():
        return keyed
    values = np.interp(times, frames, keyed)
    before = np.searchsorted(frames, times + SAME_FRAME) - 1
    inside = (before >= 0) & (before < len(frames) - 1)
    kinds = get(curve, "interpolation")[before]
    held = is_on(frames, times) | (inside & (kinds == CONSTANT))
    values[held] = keyed[before[held]]
    curved = ~held & np.where(inside, kinds != LINEAR, curve.extrapolation != "CONSTANT")
    values[curved] = [curve.evaluate(time) for time in times[curved].tolist()]
    return values
