"""Objects and empties. A hierarchy is one subject, from its topmost animated object down."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import bpy
import numpy as np

from ...core.model.rig import Rig, Skin
from ...core.steps import Array
from ..actions import Clip, Clips, keys
from . import inputs, joints
from .sockets import sockets
from .subject import Subject, animated

SOLID = {"MESH", "CURVE", "SURFACE", "FONT", "META", "LATTICE", "CURVES", "POINTCLOUD", "VOLUME"}
AXIS = 0.25  # of the size: points this far along an empty's axes reveal a turn of a few degrees
JITTER = 1e-5  # of its distance from the origin: a shorter path is rounding noise


@dataclass(frozen=True)
class Objects(Subject):
    members: tuple[bpy.types.Object, ...] = ()  # in order of depth, still ones included

    rank = 2

    @classmethod
    def find(cls, obj: bpy.types.Object) -> Self | None:
        if obj.type == "ARMATURE" or not animated(*cls.blocks_of(obj)) or sockets([obj]):
            return None
        top = above = obj
        while _hangs_from_object(above):
            above = above.parent
            top = above if animated(above) else top
        children: dict[bpy.types.Object, list[bpy.types.Object]] = {}
        for child in filter(_hangs_from_object, top.children_recursive):
            children.setdefault(child.parent, []).append(child)
        members = [top]
        for member in members:
            members += children.get(member, ())
        member_blocks = (cls.blocks_of(member) for member in members if member.type != "ARMATURE")
        return cls(
            top, animated(*(block for blocks in member_blocks for block in blocks)), tuple(members)
        )

    @staticmethod
    def blocks_of(obj: bpy.types.Object) -> tuple[bpy.types.ID, ...]:
        return (obj,)

    def owners(self) -> list[Any]:
        return list(self.members)

    def clips(self) -> Clips:
        """A clip that moves something comes first, since the first stands for the subject."""
        clips = super().clips()
        for block, clip in clips.items():
            if self._is_moved(block, clip):
                return {block: clip} | clips
        return clips

    def _is_moved(self, block: bpy.types.ID, clip: Clip) -> bool:
        paths = (curve.data_path for curve in clip.curves if not (curve.mute or curve.lock))
        return any(p.startswith(joints.TRANSFORMS) or self.number_owner(block, p) for p in paths)

    def size(self, clips: Clips) -> float:
        return self.body_size() or self.own_size(clips)

    def body_size(self) -> float | None:
        """The size of the smallest rig that it moves or that moves it, if there is one."""
        rigs = inputs.linked_rigs(self.members, self.blocks)
        return min((joints.rig_size(rig) for rig in rigs if rig.data.bones), default=None)

    def own_size(self, clips: Clips) -> float:
        """The largest solid object; without one, the longest path, or else how it is drawn."""
        solids = [(np.ptp(corners(obj), axis=0) * joints.scale(obj)).max() for obj in self.members]
        drawn = self.obj.empty_display_size * joints.scale(self.obj).max()
        return float(max(solids) or self.extent(clips) or drawn)

    def extent(self, clips: Clips) -> float:
        """The longest side of the box around any member's own path."""
        paths = [path(obj, clips) for obj in self.members]
        sides = [(np.ptp(points, axis=0).max(), np.abs(points).max()) for points in paths]
        return float(max(side * (side > JITTER * far) for side, far in sides))

    def rig(self, clips: Clips) -> Rig:
        members, size = self.members, self.size(clips)
        parents = np.array([-1, *(members.index(obj.parent) for obj in members[1:])])
        offsets = [joints.parent_matrix(self.obj), *(m.matrix_parent_inverse for m in members[1:])]
        # An armature has its own key poses, so here it counts as a rigid child.
        plain = [
            obj.type == "ARMATURE" or (joints.is_plain(obj) and (obj in clips or not animated(obj)))
            for obj in members
        ]
        plain[0] = plain[0] and not joints.is_carried(self.obj)
        points = [self.points(obj, size) for obj in members]
        owners = np.arange(len(members)).repeat(list(map(len, points)))
        skin = Skin(owners, np.concatenate(points), np.ones(len(owners)))
        return joints.rig(self.owners(), parents, np.array(offsets), plain, size, skin=skin)

    def points(self, obj: bpy.types.Object, size: float) -> Array:
        """(N, 3) in the object's space. No vertex strays further than a corner of its box."""
        if len(box := np.unique(corners(obj), axis=0)) > 1:
            return box
        scale = joints.scale(obj)
        axes = np.diag(AXIS * size / np.where(scale > 0, scale, 1))
        return np.concatenate([axes, -axes])


def corners(obj: bpy.types.Object) -> Array:
    """(8, 3) of the box around what one sees of the object; all zero if that is nothing."""
    if obj.type == "EMPTY" and obj.instance_type == "COLLECTION" and obj.instance_collection:
        return _instanced_corners(obj.instance_collection)
    return np.array(obj.bound_box) if obj.type in {*SOLID, "ARMATURE"} else np.zeros((8, 3))


def _instanced_corners(collection: bpy.types.Collection) -> Array:
    boxes = []
    for obj in collection.all_objects:
        if (box := corners(obj)).any():
            matrix = np.array(_placement(obj))
            boxes.append(box @ matrix[:3, :3].T + matrix[:3, 3] - collection.instance_offset)
    points = np.concatenate(boxes or [np.zeros((1, 3))])
    return np.array(list(product(*zip(points.min(0), points.max(0), strict=True))))


def _placement(obj: bpy.types.Object) -> Any:
    """Blender may not keep `matrix_world` up to date for an object that is in no scene."""
    above = _placement(obj.parent) @ obj.matrix_parent_inverse if obj.parent else None
    return above @ obj.matrix_basis if above else obj.matrix_basis


def path(obj: bpy.types.Object, clips: Clips) -> Array:
    """(N, 3): where the object's own location keys put it in the world."""
    curves = [clips[obj].curves.find("location", index=i) for i in range(3)] if obj in clips else []
    keyed = {axis: c for axis, c in enumerate(curves) if c and not c.mute and keys.points(c)}
    key_positions = {axis: keys.positions(curve) for axis, curve in keyed.items()}
    frames = max((xy[:, 0] for xy in key_positions.values()), key=len, default=np.zeros(1))
    places = np.tile([*obj.location, 1.0], (len(frames), 1))
    for axis, positions in key_positions.items():
        places[:, axis] = np.interp(frames, *positions.T)
    return np.nan_to_num(places @ np.array(joints.parent_matrix(obj))[:3].T)


def _hangs_from_object(obj: bpy.types.Object) -> bool:
    return bool(obj.parent and obj.parent.type != "ARMATURE" and obj.parent_type == "OBJECT")
