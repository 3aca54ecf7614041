"""What retargeting asks of a character. This base class serves a plain skeleton."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import bpy
import numpy as np

from ...core.body.humanoid import Humanoid, with_roles
from ...core.errors import KeyposeError
from ...core.model.motion import Motion
from ...core.model.rest import identity_values
from ...core.model.rig import Rig
from ...core.steps import Array, Steps
from ..importers import avatars
from ..subjects import joints
from ..subjects.armature import read_rig
from .outline import with_outline

# By data path and index: a value for each of the motion's times, or one for all of them.
BakedValues = dict[tuple[str, int], Array]


@dataclass(frozen=True)
class Character:
    """An armature that is to move like a capture. No method may leave a change in the file."""

    obj: bpy.types.Object

    @classmethod
    def find(cls, obj: bpy.types.Object) -> Self | None:
        """The character, if the armature is of this kind."""
        return cls(obj)

    def skeleton(self) -> Rig:
        """The bones that shape the body, at rest, as a plain forward-kinematic skeleton."""
        return with_outline(at_rest(read_rig(self.obj)), self.obj)

    def roles(self, skeleton: Rig) -> Humanoid | None:
        """What its bones are, if the rig or its VRM file tells. Otherwise its shape does."""
        if stated := avatars.roles_of(self.obj):
            with suppress(KeyposeError):  # bones may have been renamed since
                return with_roles(skeleton, stated)
        return None

    def curves(self, motion: Motion, roles: Humanoid, ik: str) -> Steps[BakedValues]:
        """The values of the controls and switches that make the skeleton play the motion.

        `ik` says which limbs of a control rig use IK: `LEGS`, `ALL` or `NONE`. Bones that get no
        curves are at rest.
        """
        yield from ()
        owners = [self.obj, *(self.obj.pose.bones[name] for name in motion.rig.names[1:])]
        channels = zip(motion.joints, motion.components, motion.values, strict=True)
        return {
            joints.path_of(owners[joint], component): values
            for joint, component, values in channels
        }

    def curves_by_object(
        self, motion: Motion, roles: Humanoid, ik: str
    ) -> Steps[dict[bpy.types.Object, BakedValues]]:
        """The armature's `curves`, and those of the objects that serve it as controls."""
        return {self.obj: (yield from self.curves(motion, roles, ik))}


def at_rest(rig: Rig) -> Rig:
    """Without the pose that the bones happen to be in. The object stays where it is."""
    still = np.column_stack([rig.still[:, 0], *map(identity_values, rig.modes[1:])])
    return replace(rig, still=still, predicted=np.ones(len(rig), bool), asked=None)
