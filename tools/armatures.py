"""Armatures from tables of bones, for the demo and the tests. Runs inside Blender."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import bpy

Bones = dict[str, tuple[Any, Any, Any]]


def armature(bones: Bones, name: str = "Rig", mode: str = "QUATERNION") -> bpy.types.Object:
    """A new, active armature from {name: (parent, head, tail)}, parents first."""
    obj = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    bpy.context.scene.collection.objects.link(obj)
    activate(obj)
    bpy.ops.object.mode_set(mode="EDIT")
    for bone_name, (parent, head, tail) in bones.items():
        bone = obj.data.edit_bones.new(bone_name)
        bone.head, bone.tail, bone.parent = head, tail, parent and obj.data.edit_bones[parent]
    bpy.ops.object.mode_set(mode="OBJECT")
    for bone in obj.pose.bones:
        bone.rotation_mode = mode
    return obj


def activate(obj: bpy.types.Object) -> None:
    for other in bpy.context.selected_objects:
        other.select_set(False)
    obj.select_set(True)
    bpy.context.view_layer.objects.active = obj


def limb(parent: str | None, names: Sequence[str], *points: Any) -> Bones:
    """Bones that follow each other along the points."""
    joints = zip(names, [parent, *names], points, points[1:])
    return {name: (above, head, tail) for name, above, head, tail in joints}
