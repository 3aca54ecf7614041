"""The objects that go into a file with an animated one."""

from collections.abc import Iterator

import bpy

from .. import playing
from ..subjects.joints import armature_of
from ..subjects.sockets import sockets


def parts(obj: bpy.types.Object) -> set[bpy.types.Object]:
    """An armature with the meshes that it deforms and all that it carries, or else a hierarchy."""
    if obj.type != "ARMATURE":
        armature = armature_of(obj)
        if is_skinned(obj) and armature:
            return parts(armature)
        below = (each for each in obj.children_recursive if armature_of(each) == armature)
        return {obj, *(each for each in below if each.type != "ARMATURE")}
    found = {obj}
    for other in (other for scene in obj.users_scene for other in scene.objects):
        deformers = [each.object for each in other.modifiers if each.type == "ARMATURE"]
        carriers = [above for above in ancestors(other) if above.type == "ARMATURE"]
        if other.type != "ARMATURE" and obj in (deformers or carriers[:1]):
            found.add(other)
    return found - {bone.custom_shape for bone in obj.pose.bones}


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
    return part.type == "MESH" and any(each.type == "ARMATURE" for each in part.modifiers)
