"""A rig that follows a capture through constraints, and the keys that can take their place."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...core.math.rotations import is_euler
from ...core.model.rig import NUMBER, ROTATION
from ...core.steps import Array, Steps, chunks
from ..actions import playing, replaced_values, staging
from ..subjects import inputs, joints
from . import captures, leftovers
from .characters import BakedValues

BAKING = "Baking the constraints"


class Tie(NamedTuple):
    """A constraint through which a rig follows something that is animated."""

    owner: Any  # the object or a pose bone
    constraint: bpy.types.Constraint
    leaders: set[bpy.types.ID]  # the animated blocks that it follows, directly or not

    @property
    def captures(self) -> set[bpy.types.Object]:
        return {leader for leader in self.leaders if getattr(leader, "pose", None)}


def ties(obj: bpy.types.Object) -> list[Tie]:
    leaders_of = cache(partial(_leaders, obj))
    owners = (obj, *obj.pose.bones)
    enabled = ((owner, link) for owner in owners for link in owner.constraints if link.enabled)
    candidates = (Tie(owner, link, leaders_of(_targets(link) - {obj})) for owner, link in enabled)
    return [tie for tie in candidates if tie.leaders]


def in_the_way(obj: bpy.types.Object, capture: bpy.types.Object) -> list[bpy.types.Constraint]:
    """The constraints that would override a retarget. The object may still ride on another rig."""
    return [
        tie.constraint
        for tie in ties(obj)
        if capture in tie.captures or (tie.captures and tie.owner != obj)
    ]


def baked(obj: bpy.types.Object, times: Array) -> Steps[BakedValues]:
    """Visual keying: the values that play the same once the rig's `ties` are disabled."""
    owners = list(
        dict.fromkeys(bone for tie in ties(obj) for bone in _moved_by(tie.owner, tie.constraint))
    )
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


def _targets(constraint: bpy.types.Constraint) -> frozenset[bpy.types.Object]:
    links = (constraint, *getattr(constraint, "targets", ()))
    targets = (getattr(link, pointer, None) for link in links for pointer in inputs.POINTERS)
    return frozenset(filter(None, targets))


def _leaders(obj: bpy.types.Object, targets: frozenset[bpy.types.Object]) -> set[bpy.types.ID]:
    followed = inputs.upstream(*targets) | targets
    animated = set(filter(_is_animated, followed - {obj}))
    # What rides on the rig is a part of it. But a capture may have helpers that look back at it.
    has_capture = any(target.pose for target in targets & animated)
    return animated if has_capture or obj not in followed else set()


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
    return sorted(
        channel for channel in channels if replaced_values.value_of(obj, *channel) is not None
    )
