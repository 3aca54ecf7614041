"""Which capture goes onto which character, as the panel offers it. It does not load numpy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import bpy

from ..scene.actions import playing


class Cast(NamedTuple):
    capture: bpy.types.Object | None
    character: bpy.types.Object | None


@dataclass
class Picked:
    """What the user picked, by session_uid: a pointer would keep a deleted object in the file."""

    capture: int = 0
    character: int = 0
    active: int = 0  # the armature that was active then


chosen = Picked()


def armatures(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    return [obj for obj in scene.objects if obj.type == "ARMATURE"]


def active_rig(context: bpy.types.Context) -> bpy.types.Object | None:
    """The active armature, or the one that deforms or carries the active object."""
    obj = context.object
    if obj is None or obj.type == "ARMATURE" or not bpy.data.armatures:
        return obj if obj and obj.type == "ARMATURE" else None
    from ..scene.subjects.joints import armature_of

    return armature_of(obj)


def choose(context: bpy.types.Context, pair: Cast) -> None:
    chosen.capture, chosen.character = map(_uid, pair)
    chosen.active = _uid(active_rig(context))


def cast(context: bpy.types.Context) -> Cast:
    """The user's choice. An armature that was made active since then takes the role that suits it.

    An open role goes to the only armature that suits it, or to the only selected one that does.
    """
    rigs, active = armatures(context.scene), active_rig(context)
    by_uid = {rig.session_uid: rig for rig in rigs}
    capture, character = by_uid.get(chosen.capture), by_uid.get(chosen.character)
    moving = [rig for rig in rigs if _can_lead(rig)]
    skinned = _skinned(context.scene)
    # Captures come with a skin too, but not beside bare ones.
    captures = [rig for rig in moving if rig not in skinned] or moving
    is_new = active not in {None, capture, character}
    if is_new and (_uid(active) != chosen.active or not (capture or character)):
        capture, character = (active, character) if active in captures else (capture, active)
        choose(context, Cast(capture, character))
    capture = capture or _only([rig for rig in captures if rig != character])
    others = [rig for rig in rigs if rig != capture]
    idle = [rig for rig in others if rig not in captures] or others
    # Rigify leaves its metarig in the scene, beside the rig that it generates.
    finished = [rig for rig in idle if rig in skinned or "rig_id" in rig.data]
    return Cast(capture, character or _only(finished or idle))


def is_character(rig: bpy.types.Object, scene: bpy.types.Scene) -> bool:
    """Whether it has a skin or Rigify's controls, or no motion of its own."""
    return not _can_lead(rig) or "rig_id" in rig.data or rig in _skinned(scene)


def _uid(obj: bpy.types.Object | None) -> int:
    return obj.session_uid if obj else 0


def _only(rigs: list[bpy.types.Object]) -> bpy.types.Object | None:
    rigs = rigs if len(rigs) == 1 else [rig for rig in rigs if rig.select_get()]
    return rigs[0] if len(rigs) == 1 else None


def _can_lead(rig: bpy.types.Object) -> bool:
    """Whether it has a motion that was not retargeted onto it."""
    if not playing.holders(rig):
        return False
    from ..scene.retargeting import sources

    return not sources.origin_of(playing.current(rig))


def _skinned(scene: bpy.types.Scene) -> set[bpy.types.Object]:
    meshes = [obj for obj in scene.objects if obj.type == "MESH"]
    modifiers = (modifier for mesh in meshes for modifier in mesh.modifiers)
    deforming = {modifier.object for modifier in modifiers if modifier.type == "ARMATURE"}
    return deforming | {mesh.parent for mesh in meshes}
