"""Objects and bones as the joints of a `Rig`, and which of them our kinematics can predict."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.math.rotations import AXIS_ANGLE, QUATERNION
from ...core.model.rig import Rig
from ...core.steps import Array
from ..actions import playing, stack
from .tails import in_body, is_end_marker, measured_bones, placeholders, rest_ends

ROTATION_PROPERTY = {QUATERNION: "rotation_quaternion", AXIS_ANGLE: "rotation_axis_angle"}
TRANSFORMS = ("location", "rotation_", "scale")


def properties(owner: bpy.types.Object | bpy.types.PoseBone) -> tuple[tuple[str, int], ...]:
    """The transform properties in use, each with its first component."""
    rotation = ROTATION_PROPERTY.get(owner.rotation_mode, "rotation_euler")
    return ("location", 0), (rotation, 3), ("scale", 7)


def rig_size(obj: bpy.types.Object) -> float:
    """The longest side of the box around the body at rest, in world units."""
    ends = rest_ends(obj)
    markers = placeholders(obj, ends) | [is_end_marker(bone) for bone in measured_bones(obj)]
    ends[markers, 1] = ends[markers, 0]
    return float((np.ptp(ends[in_body(obj)], axis=(0, 1)) * scale(obj)).max())


def path_of(owner: bpy.types.Object | bpy.types.PoseBone, component: int) -> tuple[str, int]:
    """The data path and the index of a transform's component."""
    name, first = [prop for prop in properties(owner) if prop[1] <= component][-1]
    return owner.path_from_id(name), int(component - first)


def scale(obj: bpy.types.Object) -> Array:
    """(3,): how long the object's axes are in the world."""
    return np.asarray(np.abs(np.array(parent_matrix(obj).to_scale()) * _own_scale(obj)))


def armature_of(obj: bpy.types.Object) -> bpy.types.Object | None:
    """The armature that deforms or carries the object."""
    deforming = (m.object for m in obj.modifiers if m.type == "ARMATURE" and m.object)
    above = obj.parent
    while above and above.type != "ARMATURE":
        above = above.parent
    return next(deforming, above)


def _own_scale(obj: bpy.types.Object) -> Array:
    """Where it is animated, the smaller end value that isn't zero, whatever the current frame."""
    scale, clip = np.array(obj.scale), playing.current(obj)
    for axis in range(3) if clip and clip.curves else ():
        curve = clip and clip.curves.find("scale", index=axis)
        if curve and not curve.mute and not curve.is_empty:
            ends = [abs(curve.evaluate(frame)) for frame in curve.range()]
            scale[axis] = min(filter(None, ends), default=scale[axis])
    return np.asarray(scale * obj.delta_scale)


def parent_matrix(obj: bpy.types.Object) -> "bpy.types.Matrix":
    """The parent's world matrix. `matrix_world` may be out of date, so it is a last resort."""
    parent = obj.parent
    if parent is None:
        return obj.matrix_basis.Identity(4)
    world = parent.matrix_world if _moves(parent) else parent_matrix(parent) @ parent.matrix_basis
    return world @ obj.matrix_parent_inverse


def rig(
    joints: list[Any], parents: Array, offsets: Array, plain: list[bool], size: float, **fields: Any
) -> Rig:
    """Build a `Rig`. Constraints and drivers aside, `plain` joints follow forward kinematics."""
    if not 0 < size < np.inf:
        raise KeyposeError('"{}" has no size: its scale is zero or not finite', joints[0].name)
    still = np.zeros((10, len(joints)), np.float32)
    for number, joint in enumerate(joints):
        for name, first in properties(joint):
            values = getattr(joint, name)[:]
            still[first : first + len(values), number] = values
    read_by_drivers = _read_by_drivers({joint.id_data for joint in joints})
    defaults: dict[str, Any] = {
        "tails": np.zeros((len(joints), 3)),
        "measured": np.zeros(len(joints), bool),
        "connected": np.zeros(len(joints), bool),
        "predicted": _predicted(joints, parents, np.array(plain)),
    }
    return Rig(
        names=[joint.name for joint in joints],
        parents=parents,
        offsets=offsets,
        modes=[joint.rotation_mode for joint in joints],
        still=still,
        literal=np.array([joint in read_by_drivers for joint in joints]),
        size=size,
        **defaults | fields,
    )


def _predicted(joints: list[Any], parents: Array, predicted: Array) -> Array:
    driven = {
        owner_of(obj, curve.data_path)
        for obj in {joint.id_data for joint in joints}
        if obj.animation_data
        for curve in obj.animation_data.drivers
        if curve.data_path.rpartition(".")[2].startswith((*TRANSFORMS, "delta_"))
    }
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


def is_plain(obj: bpy.types.Object) -> bool:
    """Whether the object's curves play as they are: no NLA blending and no delta transforms."""
    data = obj.animation_data
    blended = (
        data
        and not playing.strip_of(obj)
        and (
            playing.playing_strips(data)
            or data.action_influence != 1
            or stack.blend_type(data) != "REPLACE"
        )
    )
    clip = playing.current(obj)
    deltas = (
        any(obj.delta_location)
        or any(obj.delta_rotation_euler)
        or any(obj.delta_rotation_quaternion[1:])
        or obj.delta_scale[:] != (1, 1, 1)
        or (clip and any(changes_the_rig(curve.data_path) for curve in clip.curves))
    )
    return not (blended or deltas)


def is_carried(obj: bpy.types.Object) -> bool:
    """Whether it hangs from a bone, a vertex or a parent that moves."""
    return bool(obj.parent and (obj.parent_type != "OBJECT" or _moves(obj.parent)))


def changes_the_rig(path: str) -> bool:
    return path.startswith("delta_") or path.endswith("rotation_mode")


def _moves(obj: bpy.types.Object) -> bool:
    data = obj.animation_data
    animated = data and (data.action or data.drivers or playing.playing_strips(data))
    return bool(animated or is_carried(obj) or obj.constraints or obj.rigid_body)


def owner_of(obj: bpy.types.ID, path: str) -> Any:
    """The object, bone or shape key that has the property."""
    prefix = path.rpartition(".")[0]
    try:
        return obj.path_resolve(prefix) if prefix else obj
    except ValueError:
        return None


def driver_inputs() -> Iterator[tuple[str, bpy.types.DriverTarget]]:
    """The type and target of each variable in the drivers that can change a shape."""
    for block in (*bpy.data.objects, *bpy.data.shape_keys, *bpy.data.armatures):
        for curve in block.animation_data.drivers if block.animation_data else ():
            yield from ((variable.type, variable.targets[0]) for variable in curve.driver.variables)


def _read_by_drivers(objects: set[bpy.types.Object]) -> set[Any]:
    """The joints whose rotation values reach a driver, which would notice a whole turn."""
    owners = set()
    for kind, target in driver_inputs():
        if (obj := target.id) not in objects:
            continue
        if kind == "SINGLE_PROP" and "rotation_" in target.data_path:
            owners.add(owner_of(obj, target.data_path))
        elif kind == "TRANSFORMS" and target.transform_type.startswith("ROT"):
            owners.add(obj.pose.bones.get(target.bone_target, obj) if obj.pose else obj)
    return owners
