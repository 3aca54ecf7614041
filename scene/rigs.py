"""An armature as a `Rig`, and which of its bones our own kinematics can predict."""

import bpy
import numpy as np

from ..core.errors import KeyposeError
from ..core.model.rig import Rig
from ..core.model.rotations import AXIS_ANGLE, QUATERNION
from ..core.steps import Array
from . import playing

ROTATION_PROPERTY = {QUATERNION: "rotation_quaternion", AXIS_ANGLE: "rotation_axis_angle"}
TRANSFORMS = ("location", "rotation_", "scale")


def owners(obj: bpy.types.Object) -> list[bpy.types.Object | bpy.types.PoseBone]:
    """The rig's joints: the object, then its bones in order of depth."""
    found, level = [obj], [bone for bone in obj.pose.bones if not bone.parent]
    children: dict[str, list[bpy.types.PoseBone]] = {}
    for bone in obj.pose.bones:
        if bone.parent:
            children.setdefault(bone.parent.name, []).append(bone)
    while level:
        found += level
        level = [child for bone in level for child in children.get(bone.name, ())]
    return found


def properties(owner: bpy.types.Object | bpy.types.PoseBone) -> tuple[tuple[str, int], ...]:
    """The transform properties in use, each with its first component."""
    rotation = ROTATION_PROPERTY.get(owner.rotation_mode, "rotation_euler")
    return ("location", 0), (rotation, 3), ("scale", 7)


def measured_bones(obj: bpy.types.Object) -> list[bpy.types.Bone]:
    return [bone for bone in obj.data.bones if bone.use_deform] or list(obj.data.bones)


def rig_size(obj: bpy.types.Object) -> float:
    """The rig size, in world units."""
    ends = [end for bone in measured_bones(obj) for end in (bone.head_local, bone.tail_local)]
    scale = np.array(_parent_matrix(obj).to_scale()) * _own_scale(obj)
    return float((np.ptp(np.array(ends), axis=0) * np.abs(scale)).max())


def _own_scale(obj: bpy.types.Object) -> Array:
    """Where it is animated, the smaller end value that isn't zero, whatever the current frame."""
    scale, clip = np.array(obj.scale), playing.current(obj)
    for axis in range(3) if clip and clip.curves else ():
        curve = clip and clip.curves.find("scale", index=axis)
        if curve and not curve.mute and not curve.is_empty:
            ends = [abs(curve.evaluate(frame)) for frame in curve.range()]
            scale[axis] = min(filter(None, ends), default=scale[axis])
    return np.asarray(scale * obj.delta_scale)


def _parent_matrix(obj: bpy.types.Object) -> "bpy.types.Matrix":
    """From the objects' own values where they suffice, as `matrix_world` can be out of date."""
    parent = obj.parent
    if parent is None:
        return obj.matrix_basis.Identity(4)
    world = parent.matrix_world if _moves(parent) else _parent_matrix(parent) @ parent.matrix_basis
    return world @ obj.matrix_parent_inverse


def read_rig(obj: bpy.types.Object) -> Rig:
    joints = owners(obj)
    bones = [joint.bone for joint in joints[1:]]
    index = {bone.name: number for number, bone in enumerate(bones, 1)}
    parents = np.array([-1] + [index[bone.parent.name] if bone.parent else 0 for bone in bones])
    rest = np.array([np.eye(4), *(bone.matrix_local for bone in bones)])
    offsets = np.linalg.solve(rest[parents], rest)
    offsets[0] = _parent_matrix(obj)
    still = np.zeros((10, len(joints)), np.float32)
    for number, joint in enumerate(joints):
        for name, first in properties(joint):
            values = getattr(joint, name)[:]
            still[first : first + len(values), number] = values
    size = rig_size(obj)
    if not 0 < size < np.inf:
        raise KeyposeError(f'"{obj.name}" has no size: its scale is zero or not finite')
    measured = {bone.name for bone in measured_bones(obj)}
    read_by_drivers = _read_by_drivers(obj)
    return Rig(
        names=[joint.name for joint in joints],
        parents=parents,
        offsets=offsets,
        tails=np.array([(0, 0, 0), *((0, bone.length, 0) for bone in bones)], float),
        modes=[joint.rotation_mode for joint in joints],
        still=still,
        measured=np.array([False] + [bone.name in measured for bone in bones]),
        predicted=_predicted(obj, joints, parents),
        connected=np.array([False] + [bone.use_connect for bone in bones]),
        literal=np.array([joint in read_by_drivers for joint in joints]),
        size=size,
    )


def _predicted(obj: bpy.types.Object, joints: list[bpy.types.PoseBone], parents: Array) -> Array:
    driven = {
        owner_of(obj, curve.data_path)
        for curve in obj.animation_data.drivers
        if curve.data_path.rpartition(".")[2].startswith(TRANSFORMS)
    }
    predicted = np.array([_is_plain_object(obj)] + [_is_plain_bone(bone) for bone in joints[1:]])
    for number, joint in enumerate(joints):
        predicted[number] &= joint not in driven
        for constraint in joint.constraints:
            predicted[number] = False
            if constraint.type in {"IK", "SPLINE_IK"}:
                chain = joint.parent_recursive[: constraint.chain_count or None]
                predicted[[joints.index(bone) for bone in chain]] = False
    for number in range(1, len(joints)):
        predicted[number] &= predicted[parents[number]]
    return predicted


def _is_plain_bone(pose_bone: bpy.types.PoseBone) -> bool:
    bone = pose_bone.bone
    inherits = bone.use_inherit_rotation and bone.inherit_scale == "FULL"
    return bool((inherits or not bone.parent) and bone.use_local_location)


def _is_plain_object(obj: bpy.types.Object) -> bool:
    data = obj.animation_data
    blended = not playing.strip_of(obj) and (
        playing.playing_strips(data)
        or data.action_influence != 1
        or data.action_blend_type != "REPLACE"
    )
    clip = playing.current(obj)
    deltas = (
        any(obj.delta_location)
        or any(obj.delta_rotation_euler)
        or any(obj.delta_rotation_quaternion[1:])
        or obj.delta_scale[:] != (1, 1, 1)
        or (clip and any(_changes_the_rig(curve.data_path) for curve in clip.curves))
    )
    carried = obj.parent and (obj.parent_type != "OBJECT" or _moves(obj.parent))
    return not (blended or deltas or carried)


def _changes_the_rig(path: str) -> bool:
    return path.startswith("delta_") or path.endswith("rotation_mode")


def _moves(obj: bpy.types.Object) -> bool:
    data = obj.animation_data
    animated = data and (data.action or data.drivers or playing.playing_strips(data))
    carried = obj.parent and (obj.parent_type != "OBJECT" or _moves(obj.parent))
    return bool(animated or carried or obj.constraints or obj.rigid_body)


def owner_of(obj: bpy.types.Object, path: str) -> bpy.types.Object | bpy.types.PoseBone | None:
    """The object or bone that has the property."""
    prefix = path.rpartition(".")[0]
    try:
        return obj.path_resolve(prefix) if prefix else obj
    except ValueError:
        return None


def _read_by_drivers(obj: bpy.types.Object) -> set[bpy.types.Object | bpy.types.PoseBone | None]:
    """The joints whose rotation values reach a driver, which would notice a whole turn."""
    shapes = (*bpy.data.objects, *bpy.data.shape_keys, obj.data)
    drivers = [c.driver for s in shapes if s.animation_data for c in s.animation_data.drivers]
    found = set()
    for variable in (variable for driver in drivers for variable in driver.variables):
        target = variable.targets[0]
        if target.id != obj:
            continue
        if variable.type == "SINGLE_PROP" and "rotation_" in target.data_path:
            found.add(owner_of(obj, target.data_path))
        elif variable.type == "TRANSFORMS" and target.transform_type.startswith("ROT"):
            found.add(obj.pose.bones.get(target.bone_target, obj))
    return found
