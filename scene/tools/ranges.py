"""Reads and rewrites a range of a curve's keys, in a time that depends only on that range."""

from bisect import bisect_left, bisect_right
from typing import Any

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.model.motion import SAME_FRAME, Motion
from ...core.model.rig import NUMBER, Rig
from ...core.steps import Array
from .. import results
from ..actions import Clips, arcs, keys, stack
from ..subjects.subject import Channels, Subject

FIELDS = keys.KEY.names or ()
NAMES = {
    name: {item.value: item.identifier for item in prop.enum_items}
    for name, prop in bpy.types.Keyframe.bl_rna.properties.items()
    if prop.type == "ENUM"
}
CODES = {field: {name: code for code, name in names.items()} for field, names in NAMES.items()}


def editable(subject: Subject) -> Clips:
    """The results that the subject plays. A source is refused, since it is never changed."""
    clips = subject.clips()
    editable_clips = {block: clip for block, clip in clips.items() if results.is_result(clip)}
    if not editable_clips:
        name = next(iter(clips.values())).action.name
        raise KeyposeError(
            '"{}" is a source, which is never changed. Extract keyframes first', name
        )
    for clip in editable_clips.values():
        results.check(clip)
        results.check_local(clip, stack.detail_of(clip))
    return editable_clips


def is_free(curve: bpy.types.FCurve) -> bool:
    """Whether a tool may change its keys."""
    if keys.is_locked(curve) or not curve.keyframe_points:
        return False
    return arcs.only_repeats(curve)


def frames_of(start: float, end: float) -> Array:
    """Both ends, and the whole frames between them."""
    return np.union1d(np.arange(np.ceil(start), end), [start, end])


def with_keys(frames: Array, keyed: Array) -> Array:
    """The frames, and the keys between them of a capture that is faster than the scene."""
    return np.union1d(frames, keyed[~keys.is_on(frames, keyed)])


def sample(curves: list[bpy.types.FCurve], times: Array) -> Array:
    """(C, T): what the curves play."""
    listed = times.tolist()
    values = [list(map(curve.evaluate, listed)) for curve in curves]
    return np.array(values, np.float32).reshape(len(curves), len(listed))


def motion_of(
    subject: Subject, rig: Rig, channels: Channels, times: Array, values: Array
) -> Motion:
    """The channels' (C, T) values as a motion, whose `ids` are the keys of `channels`."""
    listed, render = list(channels.values()), bpy.context.scene.render
    joints, components = np.array([(channel.joint, channel.component) for channel in listed]).T
    plain = np.flatnonzero(components == NUMBER).tolist()
    numbers = subject.numbers([listed[i] for i in plain], values[plain], rig.size) if plain else []
    return Motion(
        rig,
        times,
        np.ones(len(times), bool),
        joints,
        components,
        values,
        np.array([is_free(channel.curve) for channel in listed]),
        ids=tuple(channels),
        numbers=dict(zip(plain, numbers, strict=True)),
        fps=render.fps / render.fps_base,
    )


def span(curve: bpy.types.FCurve, start: float, end: float, margin: int = 0) -> slice:
    """The curve's keys from one frame to another, and up to `margin` more on each side."""
    points = curve.keyframe_points
    first = bisect_left(points, start - SAME_FRAME, key=_frame)
    last = bisect_right(points, end + SAME_FRAME, first, key=_frame)
    return slice(max(first - margin, 0), min(last + margin, len(points)))


def keys_in(curve: bpy.types.FCurve, indices: slice) -> Array:
    """As `keys.read`, for some of the keys."""
    left, right, kinds, types, easings = (CODES[name] for name in FIELDS[3:8])
    rows = [
        (
            key.co[:],
            key.handle_left[:],
            key.handle_right[:],
            left[key.handle_left_type],
            right[key.handle_right_type],
            kinds[key.interpolation],
            types[key.type],
            easings[key.easing],
            key.back,
            key.amplitude,
            key.period,
        )
        for key in curve.keyframe_points[indices]
    ]
    return np.array(rows, keys.KEY)


def rewrite(curve: bpy.types.FCurve, first: int, old: Array, new: Array) -> None:
    """Turn the `old` keys, which start at an index, into the new ones.

    Keys may be added only between two old ones, or beyond an end of the curve.
    """
    points = curve.keyframe_points
    if len(new) != len(old):
        was, now = old["co"][:, 0], new["co"][:, 0]
        for index in np.flatnonzero(~np.isin(was, now))[::-1].tolist():
            points.remove(points[first + index], fast=True)
        for frame in np.setdiff1d(now, was).tolist():
            key = points.insert(frame, 0, options={"FAST"})
            key.select_control_point = key.select_left_handle = key.select_right_handle = False
        old = keys_in(curve, slice(first, first + len(new)))
    targets = points[first : first + len(new)]
    for field in FIELDS:
        changed = (old[field] != new[field]).reshape(len(new), -1).any(1)
        for index, value in zip(changed.nonzero()[0], new[field][changed].tolist(), strict=True):
            setattr(targets[index], field, NAMES[field][value] if field in NAMES else value)


def _frame(key: Any) -> float:
    return float(key.co[0])
