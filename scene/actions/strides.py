"""Keeps a loop's stride when its first or last key is edited, by moving the other one too.

Blender's cycle-aware keying skips curves that repeat with an offset. Without this, hips that were
lowered on the first pose would climb with every lap.
"""

import json
from collections.abc import Iterable
from operator import sub

import bpy

from . import arcs, edit_fields, pending
from .slots import clips


def note(action: bpy.types.Action) -> None:
    """Remember the first and the last key of each curve that travels."""
    edit_fields.put(action, "ends", json.dumps(list(map(_ends, _travelling(action)))))


def forget(action: bpy.types.Action) -> None:
    edit_fields.put(action, "ends", "")


@bpy.app.handlers.persistent
def follow_edits(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    _follow_all([update.id.original for update in depsgraph.updates], scene)


@bpy.app.handlers.persistent
def follow_pending(scene: bpy.types.Scene, _depsgraph: None) -> None:
    if pending.has_edits(scene, "ACTION"):
        _follow_all(bpy.data.actions, scene)


def _follow_all(blocks: Iterable[bpy.types.ID], scene: bpy.types.Scene) -> None:
    for block in blocks:
        if (
            isinstance(block, bpy.types.Action)
            and not block.library
            and edit_fields.get(block, "ends")
        ):
            _follow(block, scene.tool_settings.use_keyframe_cycle_aware)


def _follow(action: bpy.types.Action, both_ends: bool) -> None:
    curves, before = _travelling(action), json.loads(edit_fields.get(action, "ends"))
    now = list(map(_ends, curves))
    if now == before:
        return
    if both_ends and len(now) == len(before):
        for curve, old, new in zip(curves, before, now, strict=True):
            start_shift, start_rise, end_shift, end_rise = map(sub, new, old)
            if not (start_shift or end_shift) and bool(start_rise) != bool(end_rise):
                key = curve.keyframe_points[-1 if start_rise else 0]
                for point in (key.co, key.handle_left, key.handle_right):
                    point.y += start_rise + end_rise
                action.update_tag()
    for curve in filter(arcs.of, curves):
        arcs.follow_keys(curve)
        action.update_tag()
    note(action)


def _travelling(action: bpy.types.Action) -> list[bpy.types.FCurve]:
    return [
        curve
        for clip in clips(action, None)
        for curve in clip.curves
        if len(curve.keyframe_points) > 1
        and (
            arcs.of(curve)
            or any(m.type == "CYCLES" and m.mode_after == "REPEAT_OFFSET" for m in curve.modifiers)
        )
    ]


def _ends(curve: bpy.types.FCurve) -> list[float]:
    return [*curve.keyframe_points[0].co, *curve.keyframe_points[-1].co]
