"""An armature and the objects that go with it, as one subject, so that they travel together."""

from dataclasses import dataclass
from typing import Any, Self

import bpy
import numpy as np
from mathutils import Matrix

from ...core.model.motion import Number
from ...core.model.rig import Rig, Skin
from ...core.steps import Array
from ..actions import Clips
from . import joints
from .armature import Armature
from .objects import Objects
from .subject import Channel, Subject, animated


@dataclass(frozen=True)
class Ensemble(Armature):
    """The objects are further joints, after the bones."""

    followed: tuple[Objects, ...] = ()  # those that move the bones: IK targets, a vehicle
    props: tuple[Objects, ...] = ()

    @classmethod
    def find(cls, _obj: bpy.types.Object) -> None:
        """Never found: an ensemble is built with `of`, for one extraction."""

    @classmethod
    def of(cls, body: Subject, followed: list[Objects], props: list[Objects]) -> Self:
        blocks = (block for member in (body, *followed, *props) for block in member.blocks)
        return cls(body.obj, tuple(dict.fromkeys(blocks)), tuple(followed), tuple(props))

    @property
    def body(self) -> Armature:
        return Armature(self.obj, (self.obj,))

    def owners(self) -> list[Any]:
        return [*self.body.owners(), *_objects(self.followed + self.props)]

    def rig(self, clips: Clips) -> Rig:
        body, owners = self.body.rig(clips), self.owners()
        objects = _objects(self.followed + self.props)
        index = {owner: joint for joint, owner in enumerate(owners)}
        parents, offsets, plain = list(body.parents), list(body.offsets), list(body.predicted)
        for obj in objects:
            parent, offset = _parent_transform(obj)
            is_inside = index.get(parent, len(owners)) < index[obj]
            parents.append(index[parent] if is_inside else 0)
            offsets.append(np.array(offset if is_inside else self._in_own_space(obj)))
            plain.append(is_inside and joints.is_plain(obj) and (obj in clips or not animated(obj)))

        points = [member.points(obj, body.size) for obj, member in objects.items()]
        carriers = np.arange(len(body), len(owners)).repeat(list(map(len, points)))
        skin = Skin(
            np.append(body.skin.joints, carriers),
            np.concatenate([body.skin.places, *points]),
            np.append(body.skin.shares, np.ones(len(carriers))),
        )
        followed = _objects(self.followed)
        return joints.rig(
            owners,
            np.array(parents),
            np.array(offsets),
            plain,
            body.size,
            tails=np.pad(body.tails, ((0, len(objects)), (0, 0))),
            measured=np.pad(body.measured, (0, len(objects))),
            connected=np.pad(body.connected, (0, len(objects))),
            skin=skin,
            cameras=tuple(index[obj] for obj in objects if obj.type == "CAMERA"),
            followed=tuple(index[obj] for obj in followed),
            props=tuple(index[obj] for obj in objects if obj not in followed),
        )

    def number_owner(self, block: bpy.types.ID, path: str) -> Any:
        return self._member_with(block).number_owner(block, path)

    def number(self, channel: Channel, values: Array) -> Number:
        return self._member_with(channel.block).number(channel, values)

    def _member_with(self, block: bpy.types.ID) -> Subject:
        members = (self.body, *self.followed, *self.props)
        return next(member for member in members if block in member.blocks)

    def _in_own_space(self, obj: bpy.types.Object) -> Matrix:
        """The parent's matrix in the armature's space. It only sets the channels' units."""
        world = joints.parent_matrix(self.obj) @ self.obj.matrix_basis
        return world.inverted_safe() @ joints.parent_matrix(obj)


def _objects(members: tuple[Objects, ...]) -> dict[bpy.types.Object, Objects]:
    """An armature in a hierarchy is a subject of its own."""
    return {obj: member for member in members for obj in member.members if obj.type != "ARMATURE"}


def _parent_transform(obj: bpy.types.Object) -> tuple[Any, Matrix]:
    """The object or pose bone that it hangs from, and its rest transform in that one's space."""
    parent, offset = obj.parent, obj.matrix_parent_inverse
    if parent is None or obj.parent_type == "OBJECT":
        return parent, offset
    bone = parent.pose.bones.get(obj.parent_bone) if obj.parent_type == "BONE" else None
    if bone is None or bone.bone.use_relative_parent:
        return None, offset
    return bone, Matrix.Translation((0, bone.bone.length, 0)) @ offset
