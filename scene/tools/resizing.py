"""What follows when a warp moves a clip's ends: the keys beyond it, and the ranges that play it."""

import math
from typing import Any

import bpy
import numpy as np

from ...core.math.time_map import TimeMap
from ...core.steps import Array
from ..actions import Clip, cycling, held_by, keys, playing, stack
from ..store import layers
from .groups import NEAR, Group
from .target import EditedResult

POINTS = ("co", "handle_left", "handle_right")


def carry_keys(target: EditedResult, groups: list[Group], time_warp: TimeMap) -> None:
    """Move the keys that the groups do not hold. The caller then writes the groups' own."""
    held = {
        curve: slice(start, start + len(group.frames))
        for group in groups
        for curve, start in zip(group.curves, group.starts, strict=True)
    }
    for curve in (*target.free.values(), *target.others):
        _carry(target, curve, time_warp, held.get(curve, slice(0)))


def carry_detail(target: EditedResult, time_warp: TimeMap) -> None:
    """Move the detail's keys along with those of the poses."""
    moving = {*target.free.values(), *target.others}
    for block, detail in layers.details(target.clips).items():
        poses = target.clips[block]
        paths = {curve.data_path for curve in poses.curves if curve in moving}
        staying = {(c.data_path, c.array_index) for c in poses.curves if c not in moving}
        target.undo.callback(_span_detail, block, detail)
        for curve in detail.curves:
            if curve.data_path in paths and (curve.data_path, curve.array_index) not in staying:
                _carry(target, curve, time_warp, slice(0))
        _span_detail(block, detail)


def resize(target: EditedResult, time_warp: TimeMap) -> None:
    """Let the action's own range and its strips show the poses that they showed before."""
    for block, clip in target.clips.items():
        is_loop = bool(cycling.period(clip))
        for track in block.animation_data.nla_tracks:
            for strip in track.strips:
                if held_by(strip) == clip:
                    _resize_strip(target, track, strip, time_warp, is_loop or strip.repeat != 1)
    for action in {clip.action for clip in target.clips.values() if clip.action.use_frame_range}:
        _set(target, action, "frame_range", time_warp.to_result(np.array(action.frame_range)))


def resize_scene(target: EditedResult, before: Array, after: Array) -> None:
    """Keep the clip's ends, given in the scene's frames, within the ranges that showed them.

    A range only grows, unless it played exactly one lap of a loop.
    """
    scene, is_loop = bpy.context.scene, bool(cycling.period(target.clip))
    for prefix in ("frame", "frame_preview")[: 1 + scene.use_preview_range]:
        for name, sign, old, new in zip(("start", "end"), (-1, 1), before, after, strict=True):
            limit = sign * getattr(scene, f"{prefix}_{name}")
            spare, growth = limit - sign * old, sign * (new - old)
            # A loop's range usually stops a frame short, since the last pose repeats the first.
            if is_loop and abs(spare) < 1 + NEAR:
                _set(target, scene, f"{prefix}_{name}", sign * round(limit + growth))
            elif -1 < spare < growth:
                _set(target, scene, f"{prefix}_{name}", sign * math.ceil(sign * new - NEAR))


def is_cut_short(target: EditedResult) -> bool:
    """Whether the strip played an end of the clip when the tool began, and does not any more."""
    strip = playing.strip_of(next(iter(target.clips)))
    if strip is None or target.selected_only:
        return False
    first, last = target.clip.action.curve_frame_range
    starts_late = first + NEAR < strip.action_frame_start < target.start + NEAR
    return bool(starts_late or target.end - NEAR < strip.action_frame_end < last - NEAR)


def _resize_strip(
    target: EditedResult,
    track: bpy.types.NlaTrack,
    strip: bpy.types.NlaStrip,
    time_warp: TimeMap,
    repeats: bool,
) -> None:
    """It grows only into free frames, since Blender would push the user's other strips away."""
    start, end = strip.action_frame_start, strip.action_frame_end
    first, last = time_warp.to_result(np.array([start, end])).tolist()
    if not repeats:  # the source may come back into this strip, and must not be cut off
        first, last = min(first, start), max(last, end)
    frame_start = strip.frame_start + strip.scale * (first - start)
    frame_end = frame_start + strip.scale * strip.repeat * (last - first)
    others = (other for other in track.strips if other != strip)
    if any(o.frame_start < frame_end - NEAR and o.frame_end > frame_start + NEAR for o in others):
        return
    changes = [("frame_start_ui", frame_start), ("action_frame_start", first)]
    for name, value in (*changes[:: 1 if first < start else -1], ("action_frame_end", last)):
        if abs(getattr(strip, name) - value) > NEAR:
            _set(target, strip, name, value)


def _set(target: EditedResult, owner: Any, name: str, value: Any) -> None:
    target.undo.callback(setattr, owner, name, np.array(getattr(owner, name)).tolist())
    setattr(owner, name, value)


def _carry(target: EditedResult, curve: bpy.types.FCurve, time_warp: TimeMap, held: slice) -> None:
    old = {field: keys.get(curve, field) for field in POINTS}
    frames = old["co"][:, 0]
    shifts = np.outer(time_warp.to_result(frames) - frames, (1, 0))
    shifts[held] = 0
    target.undo.callback(_place, curve, old)
    _place(curve, {field: (points + shifts).astype(np.float32) for field, points in old.items()})


def _place(curve: bpy.types.FCurve, points: dict[str, Array]) -> None:
    for field, values in points.items():
        curve.keyframe_points.foreach_set(field, values.ravel())


def _span_detail(block: bpy.types.ID, detail: Clip) -> None:
    for _, strip in stack.under(block.animation_data) if not playing.strip_of(block) else ():
        stack.span(strip, detail)
