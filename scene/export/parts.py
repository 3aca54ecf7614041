"""The objects that go into a file with an animated one."""

from collections.abc import Iterator

import bpy

from ..actions import playing
from ..store import characters
from ..subjects import inputs
from ..subjects.armature import Armature
from ..subjects.joints import armature_of
from ..subjects.objects import SOLID
from ..subjects.props import holds_on
from ..subjects.sockets import sockets


def parts(obj: bpy.types.Object) -> set[bpy.types.Object]:
    """An armature with the meshes that it deforms and all that it carries, or else a hierarchy."""
    if obj.type != "ARMATURE":
        armature = armature_of(obj)
        if is_skinned(obj) and armature:
            return parts(armature)
        below = (child for child in obj.children_recursive if armature_of(child) == armature)
        return {obj, *(child for child in below if child.type != "ARMATURE")}
    members = {obj}
    for other in (other for scene in obj.users_scene for other in scene.objects):
        deformers = [modifier.object for modifier in other.modifiers if modifier.type == "ARMATURE"]
        carriers = [ancestor for ancestor in ancestors(other) if ancestor.type == "ARMATURE"]
        if other.type != "ARMATURE" and obj in (deformers or carriers[:1]):
            members.add(other)
    for prop in _unparented_props(obj):
        members |= parts(prop)
    return members - {bone.custom_shape for bone in obj.pose.bones}


def _unparented_props(armature: bpy.types.Object) -> list[bpy.types.Object]:
    """Visible objects that a constraint ties to the armature, or that were looped with it."""
    objects = [other for scene in armature.users_scene for other in scene.objects]
    rigs = sorted((other for other in objects if other.pose), key=lambda rig: rig.name)
    body = Armature(armature, (armature,))
    loose = {subject.obj for subject in characters.on_same_course(body)}
    # A prop that passes between rigs has only one node, so it goes with the first rig by name.
    for other in (other for other in objects if other.constraints):
        if next((rig for rig in rigs if any(holds_on(other, rig))), None) == armature:
            loose.add(other)
    loose -= inputs.upstream(armature)
    return [
        prop
        for prop in loose
        if not (prop.pose or armature_of(prop)) and any(part.type in SOLID for part in parts(prop))
    ]


def holding_bone(prop: bpy.types.Object, armature: bpy.types.Object) -> str:
    """The name of the bone that holds the prop, by parenting or a constraint. Empty if none."""
    return next((bone for bone, _ in holds_on(prop, armature)), "")


def props(armature: bpy.types.Object) -> list[bpy.types.Object]:
    """The carried objects that also move on their own, parents first."""
    loose = (part for part in parts(armature) - {armature} if not is_skinned(part))
    moving = {part for part in loose if is_animated(part) or part.constraints}
    moving -= sockets(moving)
    return sorted(moving, key=lambda part: (len(list(ancestors(part))), part.name))


def ancestors(obj: bpy.types.Object) -> Iterator[bpy.types.Object]:
    while obj := obj.parent:
        yield obj


def is_animated(block: bpy.types.ID | None) -> bool:
    data = block and block.animation_data
    return bool(data and (data.drivers or playing.holders(block)))


def is_skinned(part: bpy.types.Object) -> bool:
    return part.type == "MESH" and any(modifier.type == "ARMATURE" for modifier in part.modifiers)
