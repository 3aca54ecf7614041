"""Plays poses of a control rig on a copy of it, and of the objects that its bones follow."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import bpy
import numpy as np

from ...core.model.motion import Motion
from ...core.model.rest import identity_values
from ...core.model.rig import LOCATION, ROTATION, SCALE, Rig
from ...core.steps import Array
from ..actions import hand_to, staging
from ..actions.sampled import sampled_clip
from ..playback.proxy_rig import ProxyRig
from ..subjects import inputs, joints
from ..subjects.armature import owners, read_rig
from .characters import at_rest

PROPERTIES = {
    "location": LOCATION,
    "rotation_euler": slice(ROTATION.start, ROTATION.stop - 1),
    "rotation_quaternion": ROTATION,
    "rotation_axis_angle": ROTATION,
    "scale": SCALE,
}


class ControlPlayer:
    """Its joints are the armature's, and then the followed objects. Poses are in armature space."""

    def __init__(self, obj: bpy.types.Object) -> None:
        self.obj, self._followed = obj, followed_objects(obj)
        self.owners = [*owners(obj), *self._followed]
        self.rig = _with_objects(in_own_space(at_rest(read_rig(obj)), obj), self._followed)
        self._time = float(bpy.context.scene.frame_current)
        self._proxy = ProxyRig(obj, (), self._time)

    def rest(self) -> Motion:
        """One pose, without channels."""
        none, values = np.zeros(0, int), np.zeros((0, 1), np.float32)
        return Motion(
            self.rig, np.array([self._time]), np.ones(1, bool), none, none, values, none > 0
        )

    def properties(self, motion: Motion) -> Array:
        """(11, J, T): the values of the transform properties, as Blender takes them."""
        pose = motion.pose(motion.values).astype(np.float32)
        for joint, owner in enumerate(self.owners):
            # Without Local Location, a bone moves along its parent's axes.
            if isinstance(owner, bpy.types.PoseBone) and not owner.bone.use_local_location:
                pose[LOCATION, joint] = self.rig.offsets[joint, :3, :3] @ pose[LOCATION, joint]
        return pose

    def __call__(self, motion: Motion, switches: Mapping[str, float]) -> Array:
        """(J, 4, 3, T). `switches` are values of custom properties, by data path."""
        count = len(self.owners) - len(self._followed)
        pose = self.properties(motion).T
        with self._copies(switches) as (scene, rig, *objects):
            numbers = {name: joint for joint, name in enumerate(self.rig.names[1:count], 1)}
            order = [numbers[bone.name] for bone in rig.pose.bones]

            def set_pose(row: int) -> None:
                for name, components in PROPERTIES.items():
                    rig.pose.bones.foreach_set(name, pose[row, order, components].ravel())
                for obj, values in zip(objects, pose[row, count:], strict=True):
                    for name, _ in joints.properties(obj):
                        setattr(obj, name, values[PROPERTIES[name]])
                rig.update_tag(refresh={"OBJECT"})

            bones, placements = staging.matrices_on(scene, [rig, *objects], motion.times, set_pose)
        world = np.empty((len(pose), len(self.rig), 4, 4), np.float32)
        world[:, order] = bones
        world[:, [0, *range(count, len(self.rig))]] = placements @ np.linalg.inv(placements[:, :1])
        return np.ascontiguousarray(world[..., :3].transpose(1, 2, 3, 0) / self.rig.size)

    @contextmanager
    def _copies(self, switches: Mapping[str, float]) -> Iterator[list[bpy.types.ID]]:
        """The stage, the armature's copy, and those of the objects."""
        curves = {(path, 0): np.array([value]) for path, value in switches.items()}
        with ExitStack() as undo:
            rig, scene = undo.enter_context(self._proxy.staged(set(switches)))
            clip = undo.enter_context(sampled_clip("OBJECT", curves, np.zeros(1)))
            hand_to(rig.animation_data, clip)
            copies = {self.obj: rig}
            for obj in self._followed:
                copy = copies[obj] = obj.copy()
                undo.callback(bpy.data.objects.remove, copy)
                copy.animation_data_clear()
                copy.hide_viewport = False
                scene.collection.objects.link(copy)
            for copy in copies.values():
                _point_at(copy, copies)
            # A control that a limit holds back would be pushed further in every round.
            for link in (link for bone in rig.pose.bones for link in bone.constraints):
                if is_limit(link):
                    link.enabled = False
            yield [scene, *copies.values()]


def is_limit(constraint: bpy.types.Constraint) -> bool:
    return bool(constraint.type.startswith("LIMIT_") or constraint.type == "FLOOR")


def followed_objects(obj: bpy.types.Object) -> list[bpy.types.Object]:
    """The objects that serve as IK targets and poles."""
    solvers = (link for bone in obj.pose.bones for link in bone.constraints if link.type == "IK")
    targets = (end for link in solvers if link.enabled for end in (link.target, link.pole_target))
    return [end for end in dict.fromkeys(targets) if end and end.type != "ARMATURE"]


def in_own_space(rig: Rig, obj: bpy.types.Object) -> Rig:
    """As if the object stood at the origin, unturned and unscaled."""
    still, offsets = rig.still.copy(), rig.offsets.copy()
    still[:, 0], offsets[0] = identity_values(rig.modes[0]), np.eye(4)
    size = joints.rig_size(obj) / float(joints.scale(obj).max())
    return replace(rig, still=still, offsets=offsets, size=size)


def _with_objects(rig: Rig, objects: list[bpy.types.Object]) -> Rig:
    """Only their values and rotation modes matter, since Blender places them."""
    still = np.zeros((SCALE.stop, len(objects)), np.float32)
    for column, obj in enumerate(objects):
        for name, _ in joints.properties(obj):
            still[PROPERTIES[name], column] = getattr(obj, name)
    extra = np.append(np.arange(len(rig)), np.zeros(len(objects), int))
    return replace(
        rig,
        names=[*rig.names, *(obj.name for obj in objects)],
        modes=[*rig.modes, *(obj.rotation_mode for obj in objects)],
        parents=np.append(rig.parents, np.zeros(len(objects), int)),
        still=np.hstack([rig.still, still]),
        **{
            name: getattr(rig, name)[extra]
            for name in ("offsets", "tails", "measured", "predicted", "connected", "literal")
        },
    )


def _point_at(obj: bpy.types.Object, copies: dict[bpy.types.Object, bpy.types.Object]) -> None:
    """Make a copy follow the other copies instead of their originals."""
    if obj.parent in copies:
        inverse, kind, bone = obj.matrix_parent_inverse.copy(), obj.parent_type, obj.parent_bone
        obj.parent, obj.parent_type, obj.parent_bone = copies[obj.parent], kind, bone
        obj.matrix_parent_inverse = inverse  # last, since each of those clears it
    for owner in (obj, *(obj.pose.bones if obj.pose else ())):
        for constraint in owner.constraints:
            for pointer in inputs.POINTERS:
                if (target := getattr(constraint, pointer, None)) in copies:
                    setattr(constraint, pointer, copies[target])
