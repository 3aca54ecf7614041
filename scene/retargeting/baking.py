"""A rig that follows a capture through constraints, and the keys that can take their place."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np

from ...core.math.rotations import is_euler
from ...core.model.rig import NUMBER, ROTATION
from ...core.steps import Array, Steps, chunks
from ..actions import playing, staging
from ..subjects import inputs, joints
from . import captures, leftovers
from .characters import Curves

BAKING = "Baking the constraints"


def following(obj: bpy.types.Object) -> list[tuple[Any, bpy.types.Constraint]]:
    """The constraints that tie the rig to something animated, each with its object or bone."""
    return [
        (owner, constraint)
        for owner in (obj, *obj.pose.bones)
        for constraint in owner.constraints
        if constraint.enabled and any(map(_is_animated, _leaders(obj, constraint)))
    ]


def tied_to(obj: bpy.types.Object, capture: bpy.types.Object) -> list[bpy.types.Constraint]:
    """The constraints through which the rig follows this capture."""
    return [link for _, link in following(obj) if capture in _leaders(obj, link)]


def followed_captures(obj: bpy.types.Object) -> list[bpy.types.Object]:
    """The animated armatures that the rig follows, by name."""
    leaders = {leader for _, link in following(obj) for leader in _leaders(obj, link)}
    rigs = (leader for leader in leaders if getattr(leader, "pose", None) and _is_animated(leader))
    return sorted(rigs, key=lambda rig: rig.name)


def baked(obj: bpy.types.Object, times: Array) -> Steps[Curves]:
    """Visual keying: the values that play the same once the `following` constraints are off."""
    owners = list(dict.fromkeys(bone for pair in following(obj) for bone in _moved_by(*pair)))
    keyed = _keyed_channels(obj)
    local = np.empty((len(owners), len(times), 4, 4))
    played = np.empty((len(keyed), len(times)))
    for chunk in chunks(len(times), 8 * len(obj.pose.bones), at_least=8):
        with staging.stage([obj]) as scene:
            for column in range(chunk.start, chunk.stop):
                evaluated = obj.evaluated_get(staging.go_to(scene, float(times[column])))
                local[:, column] = [_visual_transform(evaluated, owner) for owner in owners]
                played[:, column] = [np.ravel(evaluated.path_resolve(path))[i] for path, i in keyed]
        yield BAKING
    transforms = local[:, :, :3].transpose(0, 3, 2, 1)
    captures.check_finite(transforms, [owner.name for owner in owners], times)
    curves = dict(zip(keyed, played, strict=True))
    for owner, transform in zip(owners, transforms, strict=True):
        values = captures.components(owner.rotation_mode, transform)
        for component in range(NUMBER):
            if component != ROTATION.stop - 1 or not is_euler(owner.rotation_mode):
                curves[joints.path_of(owner, component)] = values[component]
    return curves


def _leaders(obj: bpy.types.Object, constraint: bpy.types.Constraint) -> set[bpy.types.ID]:
    """The constraint's other objects and all that they follow, unless they ride on the rig."""
    links = (constraint, *getattr(constraint, "targets", ()))
    targets = {getattr(link, pointer, None) for link in links for pointer in inputs.POINTERS}
    targets -= {None, obj}
    upstream = inputs.upstream(*targets)
    return set() if obj in upstream and not _is_capture(targets) else (targets | upstream) - {obj}


def _is_capture(targets: set[bpy.types.Object]) -> bool:
    """Some tools give the capture helper bones, which look back at the rig."""
    return any(target.type == "ARMATURE" and _is_animated(target) for target in targets)


def _is_animated(block: bpy.types.ID) -> bool:
    return bool(getattr(block, "animation_data", None) and playing.holders(block))


def _moved_by(owner: Any, constraint: bpy.types.Constraint) -> Iterator[Any]:
    yield owner
    if constraint.type in {"IK", "SPLINE_IK"}:
        length = constraint.chain_count - getattr(constraint, "use_tail", True)
        yield from owner.parent_recursive[: length if constraint.chain_count else None]


def _visual_transform(evaluated: bpy.types.Object, owner: Any) -> Any:
    if isinstance(owner, bpy.types.Object):
        return evaluated.convert_space(
            matrix=evaluated.matrix_world, from_space="WORLD", to_space="LOCAL"
        )
    bone = evaluated.pose.bones[owner.name]
    return evaluated.convert_space(
        pose_bone=bone, matrix=bone.matrix, from_space="POSE", to_space="LOCAL"
    )


def _keyed_channels(obj: bpy.types.Object) -> list[tuple[str, int]]:
    """What the rig's own clips animate beside the constraints."""
    clips = leftovers.playing_clips(obj)
    channels = {(curve.data_path, curve.array_index) for clip in clips for curve in clip.curves}
    return sorted(channel for channel in channels if leftovers.value_of(obj, *channel) is not None)
