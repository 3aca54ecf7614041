"""An armature: its object, its bones and their custom properties."""

from dataclasses import replace
from typing import Any, Self

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.messages import Message
from ...core.model.rig import Rig
from ..actions import Clip, Clips, is_selected
from . import inputs, joints, lead
from .shape_keys import ShapeKeys
from .skin import read_skin
from .subject import Subject, animated
from .tails import measured_bones, tails_of


class Armature(Subject):
    rank = 0
    is_skeleton = True

    @classmethod
    def find(cls, obj: bpy.types.Object) -> Self | None:
        return cls(obj, (obj,)) if obj.type == "ARMATURE" and animated(obj) else None

    def owners(self) -> list[Any]:
        return owners(self.obj)

    def rig(self, clips: Clips) -> Rig:
        rig = read_rig(self.obj)
        names, asked = rig.names[1:], None
        # Unless the whole object plays in another way, Blender need only pose some of the bones.
        if not rig.predicted.all() and joints.is_plain(self.obj):
            plain = [True, *(_inherits_all(self.obj.data.bones[name]) for name in names)]
            asked = inputs.asked(self.obj, names, rig.parents, np.array(plain))
        return replace(rig, skin=read_skin(self.obj, names, clips), asked=asked)

    def size(self, _clips: Clips) -> float:
        return joints.rig_size(self.obj)

    def companions(self) -> list[Subject]:
        meshes = (obj for obj in bpy.context.scene.objects if joints.armature_of(obj) == self.obj)
        return list(filter(None, map(ShapeKeys.find, meshes)))

    def is_selected(self, owner: Any) -> bool:
        return owner != self.obj and is_selected(owner)

    def obstacle(self) -> Message | None:
        no_bones = None if self.obj.data.bones else Message("The armature has no bones")
        return super().obstacle() or no_bones


def owners(obj: bpy.types.Object) -> list[bpy.types.Object | bpy.types.PoseBone]:
    """The rig's joints: the object, then its bones in order of depth."""
    ordered, level = [obj], [bone for bone in obj.pose.bones if not bone.parent]
    children: dict[str, list[bpy.types.PoseBone]] = {}
    for bone in obj.pose.bones:
        if bone.parent:
            children.setdefault(bone.parent.name, []).append(bone)
    while level:
        ordered += level
        level = [child for bone in level for child in children.get(bone.name, ())]
    return ordered


def clip_of(obj: bpy.types.Object) -> Clip:
    """The clip that plays, for work that needs bones."""
    subject = lead(obj)
    if not subject.is_skeleton:
        raise KeyposeError("Select an armature")
    return subject.clips()[obj]


def read_rig(obj: bpy.types.Object) -> Rig:
    """The skeleton without its skin, which cannot be read in a redraw."""
    joint_owners = owners(obj)
    bones = [joint.bone for joint in joint_owners[1:]]
    index = {bone.name: number for number, bone in enumerate(bones, 1)}
    parents = np.array([-1] + [index[bone.parent.name] if bone.parent else 0 for bone in bones])
    rest = np.array([np.eye(4), *(bone.matrix_local for bone in bones)])
    offsets = np.linalg.solve(rest[parents], rest)
    offsets[0] = joints.parent_matrix(obj)
    measured = {bone.name for bone in measured_bones(obj)}
    plain = [joints.is_plain(obj) and not joints.is_carried(obj), *map(_inherits_all, bones)]
    return joints.rig(
        joint_owners,
        parents,
        offsets,
        plain,
        joints.rig_size(obj),
        tails=np.concatenate([np.zeros((1, 3)), tails_of(obj, bones)]),
        measured=np.array([False] + [bone.name in measured for bone in bones]),
        connected=np.array([False] + [bone.use_connect for bone in bones]),
    )


def _inherits_all(bone: bpy.types.Bone) -> bool:
    """Whether its Relations settings are the defaults, which our kinematics assumes."""
    inherits = bone.use_inherit_rotation and bone.inherit_scale == "FULL"
    return bool((inherits or not bone.parent) and bone.use_local_location)
