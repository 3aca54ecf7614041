"""Gives a rig a root bone: upright, on the ground, facing forward and above all its top bones.

The bone stays at rest and deforms nothing, so every action and skin plays as before.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ...core.errors import KeyposeError
from ...core.messages import Message
from ...core.options import Options
from ...core.steps import Array
from .. import results
from ..actions import keys, playing, staging, unkeyed
from ..actions.slots import bone_of, clips, key_range
from ..subjects import joints
from ..subjects.props import holds_on
from ..subjects.roots import has_root
from ..subjects.subject import Subject
from ..subjects.tails import in_body, measured_bones, rest_ends, skinned_meshes

NAME = "root"
LENGTH = 0.15  # of the body's size, as are the next two
NEAR = 0.1  # an origin this near to the ground under the body is taken to be there
FEET = 0.1  # the bones that end this near to the lowest point show which way the body faces
POSES = 30  # of the action, in which the ground is looked for


def obstacle(obj: bpy.types.Object) -> Message | None:
    """Why no root bone can be added, if there is a reason."""
    if obj.type != "ARMATURE" or not obj.data.bones:
        return Message("Select an armature")
    if any(block.library or block.override_library for block in (obj, obj.data)):
        return Message('"{}" is linked: add the root bone in its own file', obj.name)
    if obj.data.is_editmode:
        return Message("Leave Edit Mode first")
    if obj.name not in bpy.context.view_layer.objects:
        return Message('"{}" is not in the view layer', obj.name)
    return Message('"{}" has a root bone already', obj.name) if has_root(obj) else None


def add(obj: bpy.types.Object) -> str:
    """Adds the bone, and returns its name."""
    if reason := obstacle(obj):
        raise KeyposeError(reason)
    matrix, length = _placement(obj)
    name = _free_name(obj)
    for constraint, bones in _whole_chains(obj):
        constraint.chain_count = bones  # or the chain would take in the root
    with _editing(obj) as bones:
        tops = [bone for bone in bones if not bone.parent]
        root = bones.new(name)
        root.tail, root.use_deform = (0, length, 0), False
        root.matrix = matrix
        for bone in tops:
            bone.use_connect, bone.parent = False, root
    return name


def _is_needed(obj: bpy.types.Object) -> bool:
    """Whether the object, which stood still, would drag something along or leave its skin."""
    if obstacle(obj) or joints.is_carried(obj) or _moves_itself(obj):
        return False
    skins = skinned_meshes(obj)
    held = {
        other
        for other in bpy.context.scene.objects
        if any(not bone for bone, _ in holds_on(other, obj))
    }
    return held != set(skins)


def _moves_itself(obj: bpy.types.Object) -> bool:
    clip = playing.current(obj)
    curves = results.source_of(clip).curves if clip else ()
    transforms = (curve for curve in curves if curve.data_path.startswith(joints.TRANSFORMS))
    return any(np.diff(keys.positions(curve)[:, 1]).any() for curve in transforms)


@contextmanager
def added_if_needed(subject: Subject, options: Options) -> Iterator[bool]:
    """Adds the bone if the object cannot take the travel, and yields whether it did.

    An error or a cancellation takes the bone away again.
    """
    obj, extracts = subject.obj, subject.is_skeleton and options.root_motion == "EXTRACT"
    if not extracts or subject.obstacle() or not _is_needed(obj):
        yield False
        return
    chains, name = _whole_chains(obj), add(obj)
    try:
        yield True
    except BaseException:
        with _editing(obj) as bones:
            bones.remove(bones[name])
        for constraint, _ in chains:
            constraint.chain_count = 0
        raise


def _placement(obj: bpy.types.Object) -> tuple[Matrix, float]:
    """The bone's matrix and length in the armature's space. Its Y is up and its Z forward."""
    ends = rest_ends(obj)[in_body(obj)]
    size = float(np.ptp(ends, axis=(0, 1)).max()) or 1
    world = joints.parent_matrix(obj) @ obj.matrix_basis
    up = _nearest_axis(np.array(world.inverted_safe().to_3x3().col[2]))
    middle = np.median(ends[:, 0], axis=0)
    aside, height = middle - up * (middle @ up), _ground_height(obj, ends, up)
    head = sum((v for v in (aside, height * up) if np.linalg.norm(v) > NEAR * size), np.zeros(3))
    matrix = Matrix.Translation(head)
    # Without Local Location, a bone moves along its parent's axes. Those must stay the armature's.
    if all(bone.use_local_location for bone in obj.data.bones if not bone.parent):
        forward = _forward(ends, up, size)
        matrix @= Matrix([np.cross(up, forward), up, forward]).transposed().to_4x4()
    return matrix, LENGTH * size


def _nearest_axis(direction: Array) -> Array:
    axis = np.abs(direction).argmax()
    return np.asarray(np.eye(3)[axis] * np.copysign(1, direction[axis]))


def _ground_height(obj: bpy.types.Object, ends: Array, up: Array) -> float:
    """Where the lowest joint mostly is. A capture's rest pose may hang below its floor."""
    clip = playing.current(obj)
    if not (clip and clip.curves):
        return float((ends @ up).min())
    source = results.source_of(clip)
    with staging.alone({obj: source}):
        bones, _ = staging.matrices([obj], np.linspace(*key_range([source]), POSES))
    rows = np.array([obj.pose.bones.find(bone.name) for bone in measured_bones(obj)])
    heights = bones[:, rows[in_body(obj)], 3, :3] @ up
    # The lowest joint is above the sole, by as much as it is at rest.
    sole = (ends[:, 0] @ up).min() - (ends @ up).min()
    return float(np.quantile(heights.min(1), 0.25) - sole)


def _forward(ends: Array, up: Array, size: float) -> Array:
    """The level axis along which the feet point, or else Blender's usual front, -Y."""
    heights = ends[:, 1] @ up
    feet = ends[heights < heights.min() + FEET * size]
    toes = (feet[:, 1] - feet[:, 0]).sum(0)
    toes -= up * (toes @ up)
    if np.linalg.norm(toes) > FEET * size / 2:
        return _nearest_axis(toes)
    return np.array(Vector((0, 0, 1)).rotation_difference(up) @ Vector((0, -1, 0))).round()


def _free_name(obj: bpy.types.Object) -> str:
    """One that no bone has, and that the rig's own actions have no stray curves for."""
    held = (clip for holder in playing.holders(obj) for clip in clips(holder.action))
    taken = {bone_of(curve.data_path) for clip in held for curve in clip.curves}
    taken |= set(obj.data.bones.keys())
    names = (NAME, *(f"{NAME}.{number:03}" for number in range(1, len(taken) + 1)))
    return next(name for name in names if name not in taken)


def _whole_chains(obj: bpy.types.Object) -> list[tuple[bpy.types.Constraint, int]]:
    """The IK constraints that reach up to a top bone, each with its number of bones."""
    users = (user for user in bpy.data.objects if user.data == obj.data and user.pose)
    return [
        (constraint, len(bone.parent_recursive) + constraint.use_tail)
        for user in users
        for bone in user.pose.bones
        for constraint in bone.constraints
        if constraint.type == "IK" and not constraint.chain_count
    ]


@contextmanager
def _editing(obj: bpy.types.Object) -> Iterator[bpy.types.ArmatureEditBones]:
    """Edit Mode on this object alone. The mode, the selection and unkeyed poses come back."""
    objects = bpy.context.view_layer.objects
    with unkeyed.all_kept(), ExitStack() as undo:
        if objects.active and objects.active.mode != "OBJECT":
            undo.callback(bpy.ops.object.mode_set, mode=objects.active.mode)
            bpy.ops.object.mode_set(mode="OBJECT")
        for other in [other for other in objects.selected if other != obj]:
            undo.callback(other.select_set, True)
            other.select_set(False)
        undo.enter_context(playing.changed(objects, active=obj))
        undo.enter_context(playing.changed(obj, hide_viewport=False))
        undo.enter_context(bpy.context.temp_override(active_object=obj, object=obj))
        bpy.ops.object.mode_set(mode="EDIT")
        undo.callback(bpy.ops.object.mode_set, mode="OBJECT")
        yield obj.data.edit_bones
