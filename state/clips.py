"""What the panel shows of an object. Importing this does not load numpy."""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING, Any

import bpy

from ..core.errors import KeyposeError
from ..scene.actions import Clip, playing

if TYPE_CHECKING:
    from ..scene.subjects.subject import Subject


def obstacle(obj: bpy.types.Object | None) -> str | None:
    """Why nothing can be extracted from the object, if there is a reason."""
    if not bpy.data.actions and not bpy.data.libraries:  # so a new file starts without numpy
        return playing.no_action(obj)
    try:
        subject_of(obj)
    except KeyposeError as error:
        return error.message
    return None


def focus(context: bpy.types.Context) -> bpy.types.Object:
    """The active object, or else a selected one if only that can be reduced."""
    candidates = chain([context.object], context.view_layer.objects.selected)
    return next((obj for obj in candidates if not obstacle(obj)), context.object)


def subject_of(obj: bpy.types.Object | None) -> Subject:
    from ..scene import subjects

    return subjects.lead(obj)


def character_of(obj: bpy.types.Object) -> bpy.types.Object:
    """The animated armature that carries, follows or was looped with the object, or else itself."""
    from ..scene.store.characters import on_same_course
    from ..scene.subjects.inputs import linked_rigs
    from ..scene.subjects.joints import armature_of

    if obj.type == "ARMATURE" or not bpy.data.armatures:
        return obj
    if not obstacle(carrier := armature_of(obj)):
        return carrier
    looped = () if obstacle(obj) else on_same_course(subject_of(obj))
    if looped_rig := next((subject.obj for subject in looped if subject.is_skeleton), None):
        return looped_rig
    if obj.type == "CAMERA":  # one that tracks a character is no part of it
        return obj
    return next((rig for rig in linked_rigs([obj], [obj]) if not obstacle(rig)), obj)


def block_of(obj: bpy.types.Object) -> bpy.types.ID:
    """The block whose clip stands for the object's subject."""
    return next(iter(subject_of(obj).clips()))


def clip_of(obj: bpy.types.Object) -> Clip:
    return next(iter(subject_of(obj).clips().values()))


def source_of(obj: bpy.types.Object) -> Clip:
    from ..scene import results

    return results.source_of(clip_of(obj))


def blocks_of(obj: bpy.types.Object) -> tuple[bpy.types.ID, ...]:
    """All whose edits change what the subject's source looks like."""
    from ..scene import results

    subject = subject_of(obj)
    objects = subject.objects()
    sources = (results.source_of(clip).action for clip in subject.clips().values())
    return (
        *objects,
        *(member.data for member in objects if member.data),
        *subject.blocks,
        *sources,
    )


def action_frames(obj: bpy.types.Object, frames: Any) -> Any:
    return playing.action_frames(block_of(obj), frames)


def scene_frames(obj: bpy.types.Object, frames: Any) -> Any:
    return playing.scene_frames(block_of(obj), frames)
