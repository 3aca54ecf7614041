"""Gives a character its own switches and pose back when a retargeted clip is taken off it.

Blender leaves a property at the value that its curve last gave it. An action without a key on an
IK/FK switch would so play differently after the clip. Importing this does not load numpy.
"""

from typing import Any

import bpy

from ..actions import Clip, held_by, playing
from ..actions.replaced_values import PROPERTY, parsed, put

_to_restore: dict[int, str] = {}  # by the session_uid of each armature that plays such a clip


def playing_clips(obj: bpy.types.Object) -> list[Clip]:
    data = obj.animation_data
    return list(filter(None, map(held_by, (data, *playing.playing_strips(data))))) if data else []


def note(obj: bpy.types.Object) -> None:
    """Note what the armature plays now, and restore nothing."""
    _to_restore[obj.session_uid] = _stored(obj)


@bpy.app.handlers.persistent
def note_all(*_: Any) -> None:
    _to_restore.clear()
    for obj in bpy.data.objects:
        if obj.pose:
            note(obj)


@bpy.app.handlers.persistent
def follow_actions(scene: bpy.types.Scene, _depsgraph: Any) -> None:
    # A render changes frames from a thread of its own, and a stage is not the user's scene.
    if bpy.app.is_job_running("RENDER") or scene != bpy.context.scene:
        return
    for obj in scene.objects:
        if obj.pose and (earlier := _to_restore.get(obj.session_uid, "")) != _stored(obj):
            note(obj)
            curves = (curve for clip in playing_clips(obj) for curve in clip.curves)
            animated = {(curve.data_path, curve.array_index) for curve in curves}
            put(obj, {at: value for at, value in parsed(earlier).items() if at not in animated})


def _stored(obj: bpy.types.Object) -> str:
    actions = (clip.action for clip in playing_clips(obj))
    return next((str(action[PROPERTY]) for action in actions if PROPERTY in action), "")
