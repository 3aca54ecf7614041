"""Gives a character its own switches and pose back when a retargeted clip is taken off it.

Blender leaves a property at the value that its curve last gave it. An action without a key on an
IK/FK switch would so play differently after the clip. Importing this does not load numpy.
"""

import json
from collections.abc import Mapping
from typing import Any

import bpy

from ..actions import Clip, held_by, playing
from ..actions.unkeyed import CUSTOM

# On a retargeted source, whose results inherit it: the values that its curves replace.
PROPERTY = "_keypose_replaced_values"
VERSION = 1

Values = dict[tuple[str, int], Any]  # by data path and index

_to_restore: dict[int, str] = {}  # by the session_uid of each armature that plays such a clip


def value_of(obj: bpy.types.Object, path: str, index: int) -> Any:
    """The number that a curve would animate, or None if there is none."""
    try:
        value = obj.path_resolve(path)
        value = value[index] if hasattr(value, "__len__") and not isinstance(value, str) else value
    except (ValueError, IndexError):
        return None
    return value if isinstance(value, int | float) else None


def put(obj: bpy.types.Object, values: Mapping[tuple[str, int], Any]) -> None:
    for (path, index), value in values.items():
        if value_of(obj, path, index) in {None, value}:
            continue
        if hasattr(vector := obj.path_resolve(path), "__len__"):
            vector[index] = value
        elif custom := CUSTOM.fullmatch(path):
            owner = obj.path_resolve(custom[1]) if custom[1] else obj
            owner[bpy.utils.unescape_identifier(custom[2])] = value
        else:
            prefix, _, name = path.rpartition(".")
            setattr(obj.path_resolve(prefix) if prefix else obj, name, value)
        obj.update_tag()


def remember(clip: Clip, values: Values) -> None:
    entries = [[*channel, value] for channel, value in values.items() if value is not None]
    clip.action[PROPERTY] = json.dumps({"version": VERSION, "values": entries})


def replaced_by(clip: Clip | None) -> Values:
    return _parsed(clip.action.get(PROPERTY, "")) if clip else {}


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
            put(obj, {at: value for at, value in _parsed(earlier).items() if at not in animated})


def _stored(obj: bpy.types.Object) -> str:
    actions = (clip.action for clip in playing_clips(obj))
    return next((str(action[PROPERTY]) for action in actions if PROPERTY in action), "")


def _parsed(text: str) -> Values:
    stored = json.loads(text or "{}")
    entries = stored["values"] if stored.get("version") == VERSION else ()
    return {(path, index): value for path, index, value in entries}
