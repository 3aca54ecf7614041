"""Where an armature's clip sits: in the active action or in an NLA strip."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy

from . import unkeyed
from .actions import Clip, clips, hand_to, held_by


def obstacle(obj: bpy.types.Object | None) -> str | None:
    """Why nothing can be extracted from the object, if there is a reason."""
    if obj and (reason := missing(obj) or missing(obj.data)):
        return reason
    if obj is None or obj.type != "ARMATURE":
        return "Select an armature"
    if obj.library:
        return "The armature is linked: make a library override first"
    if obj.mode == "EDIT":
        return "Leave Edit Mode first"
    return _clip_obstacle(obj) if obj.data.bones else "The armature has no bones"


def _clip_obstacle(obj: bpy.types.Object) -> str | None:
    clip = current(obj)
    if clip is None:
        if obj.animation_data and _strips(obj.animation_data):
            return "Select one NLA strip, or assign an action"
        return "The armature has no action"
    if clip.curves:
        return None
    if len(slots := clips(clip.action)) > 1 and clip not in slots:
        return "The action has several slots: assign one"
    return missing(clip.action) or "The action has no curves for this armature"


def missing(block: bpy.types.ID | None) -> str | None:
    """What to say of linked data that Blender could not find."""
    library = block.library if block and block.is_missing else None
    if block and library:
        return f'"{block.name}" is missing, with its library "{library.filepath}"'
    return None


def current(obj: bpy.types.Object) -> Clip | None:
    """The active action's clip, or else that of the one strip that is meant."""
    if obj.animation_data is None:
        return None
    clip = held_by(strip_of(obj) or obj.animation_data)
    if clip and not clip.slot and len(fitting := clips(clip.action)) == 1:
        return fitting[0]  # no slot is assigned, and only this one can be meant
    return clip


def strip_of(obj: bpy.types.Object) -> bpy.types.NlaStrip | None:
    """The strip that holds the current clip; None if that is the active action."""
    data = obj.animation_data
    if data.action and not data.use_tweak_mode:
        return None
    strips = _strips(data)
    if data.use_tweak_mode:
        strips = [strip for strip in strips if strip.action == data.action]
    choices = (
        strips,
        [strip for strip in strips if strip.active],
        [strip for strip in strips if strip.select],
        playing_strips(data),
    )
    return next((choice[0] for choice in choices if len(choice) == 1), None)


def _strips(data: bpy.types.AnimData) -> list[bpy.types.NlaStrip]:
    return [strip for track in data.nla_tracks for strip in track.strips if strip.action]


def playing_strips(data: bpy.types.AnimData) -> list[bpy.types.NlaStrip]:
    tracks = [track for track in data.nla_tracks if data.use_nla and not track.mute]
    return [strip for track in tracks for strip in track.strips if not strip.mute]


def assign(obj: bpy.types.Object, clip: Clip) -> None:
    """Put a clip where the current one is, which stays in the file."""
    data = obj.animation_data or obj.animation_data_create()
    if previous := current(obj):
        previous.keep()
    if obj.override_library:
        obj.override_library.is_system_override = False  # or the change is lost on reload
    strip = strip_of(obj)
    with _untweaked(obj):
        hand_to(strip or data, clip)


def scene_frames(obj: bpy.types.Object, frames: Any) -> Any:
    """Action time to scene time, for a number or an array."""
    scale, offset = _strip_time(obj)
    return frames * scale + offset


def action_frames(obj: bpy.types.Object, frames: Any) -> Any:
    scale, offset = _strip_time(obj)
    return (frames - offset) / scale


def _strip_time(obj: bpy.types.Object) -> tuple[float, float]:
    strip = obj.animation_data and strip_of(obj)
    if not strip:
        return 1, 0
    if strip.use_reverse:
        return -strip.scale, strip.frame_end + strip.scale * strip.action_frame_start
    return strip.scale, strip.frame_start - strip.scale * strip.action_frame_start


@contextmanager
def changed(owner: Any, **values: Any) -> Iterator[None]:
    """Set properties for the time being."""
    with ExitStack() as undo:
        for name, value in values.items():
            if getattr(owner, name) != value:
                undo.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)
        yield


@contextmanager
def _untweaked(obj: bpy.types.Object) -> Iterator[None]:
    """Blender locks the action in tweak mode."""
    with ExitStack() as undo:
        if obj.animation_data.use_tweak_mode:
            for strip in _strips(obj.animation_data):  # leaving would resize those that sync
                undo.enter_context(changed(strip, use_sync_length=False))
            undo.enter_context(changed(obj.animation_data, use_tweak_mode=False))
        yield


@contextmanager
def active(obj: bpy.types.Object, clip: Clip) -> Iterator[None]:
    """Make the clip the active action for the time being."""
    data = obj.animation_data or obj.animation_data_create()
    with unkeyed.all_kept((obj, clip)), _untweaked(obj), ExitStack() as undo:
        if clip.renames:
            clip = clip.copy()
            undo.callback(bpy.data.actions.remove, clip.action)
        undo.callback(hand_to, data, held_by(data))
        hand_to(data, clip)
        yield


@contextmanager
def solo(obj: bpy.types.Object, clip: Clip) -> Iterator[None]:
    """Play only this clip, in its own time, for the time being."""
    plain = {"use_nla": False, "action_influence": 1.0, "action_blend_type": "REPLACE"}
    with active(obj, clip), changed(obj.animation_data, **plain):
        yield
