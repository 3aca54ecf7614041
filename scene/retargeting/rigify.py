"""A generated Rigify rig as a character: its metarig's bones are the skeleton."""

from dataclasses import dataclass, replace
from typing import Self

import bpy
import numpy as np

from ...core.body.humanoid import Humanoid
from ...core.filters.retarget.soles import toe_of
from ...core.model.motion import Motion
from ...core.model.rig import Rig
from ...core.steps import Steps
from ..subjects import joints
from . import rigify_bones
from .characters import BakedValues, Character, at_rest
from .outline import with_outline
from .rigify_bones import DEFORMING, Bone, Head, RigifyLimb, Spine, ancestors, parent_of, twin
from .rigify_controls import Controls


@dataclass(frozen=True)
class Rigify(Character):
    spine: Spine
    head: Head | None
    limbs: tuple[RigifyLimb, ...]

    @classmethod
    def find(cls, obj: bpy.types.Object) -> Self | None:
        if "rig_id" not in obj.data:
            return None
        spine, limbs = rigify_bones.spine(obj), tuple(rigify_bones.limbs(obj))
        return cls(obj, spine, rigify_bones.head(obj), limbs) if spine and limbs else None

    def skeleton(self) -> Rig:
        originals = self._body()
        numbers = {bone: number for number, bone in enumerate(originals, 1)}
        parents = np.array([-1, *(numbers.get(parent_of(bone), 0) for bone in originals)])
        rest = np.array([np.eye(4), *(bone.bone.matrix_local for bone in originals)])
        offsets = np.linalg.solve(rest[parents], rest)
        offsets[0] = joints.parent_matrix(self.obj)
        # The object's own values come from a rig of it alone, since the originals' parents differ.
        alone = joints.rig([self.obj], parents[:1], offsets[:1], [True], joints.rig_size(self.obj))
        is_bone = parents >= 0
        skeleton = at_rest(
            replace(
                alone,
                names=[self.obj.name, *(bone.name for bone in originals)],
                parents=parents,
                offsets=offsets,
                tails=np.outer([0, *(bone.bone.length for bone in originals)], [0, 1, 0]),
                modes=[*alone.modes, *["QUATERNION"] * len(originals)],
                measured=is_bone,
                connected=np.zeros_like(is_bone),
                literal=np.zeros_like(is_bone),
            )
        )
        stand_ins = {bone.name.replace("ORG-", "DEF-", 1): bone.name for bone in originals}
        return with_outline(skeleton, self.obj, stand_ins)

    def curves(self, motion: Motion, roles: Humanoid, ik: str) -> Steps[BakedValues]:
        yield from ()
        with_ik = {"ALL": roles.legs + roles.arms, "LEGS": roles.legs, "NONE": ()}[ik]
        uppers = {motion.rig.names[limb.upper] for limb in with_ik}
        ik_limbs = [limb for limb in self.limbs if limb.originals[0].name in uppers]
        controls = Controls(self.obj, motion)
        bones = [self.obj, *(self.obj.pose.bones[name] for name in motion.rig.names[1:])]
        for leg in roles.legs if with_ik else ():
            toe = toe_of(leg)
            length = bones[leg.upper].bone.length + bones[leg.lower].bone.length
            controls.steady_foot(bones[leg.end], toe and bones[toe], length)
        controls.solve(self.spine, self.head, self.limbs, ik_limbs)
        return controls.curves

    def _body(self) -> list[Bone]:
        """The originals from the pelvis to the head, fingers and toes, in order of depth.

        The face, heels, breasts and tails are left out. They only follow.
        """
        ends = {limb.originals[-1] for limb in self.limbs}
        tips = [*ends, self.head.original] if self.head else [*ends]
        deforming = [bone for bone in rigify_bones.originals(self.obj) if twin(bone, DEFORMING)]
        # A head of another rig type may be any bone.
        tips += [bone for bone in deforming if not self.head or ends.intersection(ancestors(bone))]
        depths = {
            bone: len(list(ancestors(bone))) for tip in tips for bone in (tip, *ancestors(tip))
        }
        return sorted(depths, key=lambda bone: (depths[bone], bone.name))
