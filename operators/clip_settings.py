"""The settings that belong to one clip, and the scene's properties that show the active one's."""

from typing import Any

import bpy

from ..core.options import OPTIONS, names_in
from ..scene.actions import Clip, stored_clip
from ..state import status
from ..state.clips import character_of, focus, obstacle, source_of
from .properties import as_property

# In the scene's frames.
RANGE: dict[str, Any] = {"use_range": False, "frame_start": 1.0, "frame_end": 250.0}
DEFAULTS = {name: OPTIONS[name].default for name in names_in("CLEAN_UP") + names_in("LOOP")} | RANGE


class KeyposeClipSettings(bpy.types.PropertyGroup):
    """The settings of one source clip. The scene stores them, so the source stays unchanged."""

    action: bpy.props.PointerProperty(type=bpy.types.Action, options={"HIDDEN"})
    slot: bpy.props.IntProperty(options={"HIDDEN"})


class ActiveClipProperties:
    """Gives the scene's settings those of the active clip."""


def entry_for(entries: Any, source: Clip) -> Any:
    """The item of a collection that belongs to a source, if there is one."""
    matching = (e for e in entries if e.action and stored_clip(e.action, e.slot) == source)
    return next(matching, None)


def read(settings: Any, source: Clip) -> dict[str, Any]:
    if entry := entry_for(settings.clips, source):
        return {name: getattr(entry, name) for name in DEFAULTS}
    return DEFAULTS | _from_split(settings, source)


def write(settings: Any, source: Clip, changes: dict[str, Any]) -> None:
    values = read(settings, source) | changes
    for index, entry in reversed(list(enumerate(settings.clips))):
        if not entry.action:
            settings.clips.remove(index)
    entry = entry_for(settings.clips, source) or settings.clips.add()
    entry.action, entry.slot = source.action, source.slot
    for name, value in values.items():
        setattr(entry, name, value)
    status.redraw("WINDOW", "UI")


def clip_for(obj: bpy.types.Object) -> Clip:
    """The source whose settings hold for the object. A prop has its character's."""
    return source_of(character_of(obj))


def _from_split(settings: Any, source: Clip) -> dict[str, Any]:
    """The settings that the split used for a clip that was cut from a take.

    They are derived, not stored: a reference from the scene would keep the cut alive after a new
    split.
    """
    from ..scene.store import cuts, pairing
    from ..state.made_with import made_with

    take = cuts.take_of(source)
    result = take and pairing.counterpart(source)
    return made_with(result, read(settings, take)) if take and result else {}


def _declared(name: str, **access: Any) -> Any:
    if name == "use_range":
        description = "Extract from these frames only, and keep the rest as it is"
        return bpy.props.BoolProperty(
            name="Frame Range", description=description, options=set(), **access
        )
    frame: dict[str, Any] = {"default": RANGE[name], "precision": 0} if name in RANGE else {}
    return as_property(name, clamped=True, **frame, **access)


def _of_active_clip(name: str) -> Any:
    # Blender passes a choice by its position.
    choices = OPTIONS[name].identifiers if name in OPTIONS else []

    def get(settings: Any) -> Any:
        obj = focus(bpy.context)
        values = DEFAULTS if obstacle(obj) else read(settings, clip_for(obj))
        return choices.index(values[name]) if choices else values[name]

    def set_(settings: Any, value: Any) -> None:
        if not obstacle(obj := focus(bpy.context)):
            write(settings, clip_for(obj), {name: choices[value] if choices else value})

    return _declared(name, get=get, set=set_)


KeyposeClipSettings.__annotations__ |= {name: _declared(name) for name in DEFAULTS}
ActiveClipProperties.__annotations__ = {name: _of_active_clip(name) for name in DEFAULTS}
