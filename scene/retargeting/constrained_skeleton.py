"""The bones that shape a control rig's body, as a plain skeleton.

Such bones often hang from controls, or from nothing, and only their constraints keep them together.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeAlias

import bpy
import numpy as np

from ...core.model.rig import Rig
from ..subjects.armature import read_rig
from ..subjects.tails import measured_bones
from .characters import at_rest

Bone: TypeAlias = bpy.types.PoseBone

PLACING = {"COPY_TRANSFORMS", "COPY_LOCATION", "CHILD_OF", "ARMATURE"}
COPYING = {"COPY_TRANSFORMS", "COPY_ROTATION"}
TOUCHING = 0.02  # of a bone's length


def skeleton_of(obj: bpy.types.Object) -> Rig:
    rig, parents = at_rest(read_rig(obj)), _parents(obj)
    bones = sorted(parents, key=lambda bone: len(list(_ancestors(bone, parents))))
    numbers = {bone: number for number, bone in enumerate([None, *bones])}
    joints = np.array([0, *(rig.names.index(bone.name, 1) for bone in bones)])
    new_parents = np.array([-1, *(numbers[parents[bone]] for bone in bones)])
    rest = np.array([np.eye(4), *(bone.bone.matrix_local for bone in bones)])
    offsets = np.linalg.solve(rest[new_parents], rest)
    offsets[0] = rig.offsets[0]
    unconnected = np.zeros(len(joints), bool)  # the controls decide what can move
    return replace(rig.subset(joints), parents=new_parents, offsets=offsets, connected=unconnected)


def is_automatic(bone: Bone) -> bool:
    """Whether constraints do more to it than make it copy a bone in its place."""
    copied = [bone, *_sources(bone)]
    return sum(len(link.constraints) for link in copied) >= len(copied)


def _body(obj: bpy.types.Object) -> list[Bone]:
    """The deforming bones, without the controls that were left deforming."""
    bones = [obj.pose.bones[bone.name] for bone in measured_bones(obj)]
    controls = set()
    for bone in bones:
        controls |= {source for source in _targets(bone, COPYING) if _lies_on(source, bone)}
    for bone in obj.pose.bones:
        for link in (link for link in bone.constraints if link.type == "IK"):
            if link.pole_target == obj:
                controls.add(obj.pose.bones.get(link.pole_subtarget))
            # A foot can be its own leg's target, if no other bone starts at the ankle.
            tip = bone.bone.tail_local if link.use_tail else bone.bone.head_local
            at_tip = {other.name for other in bones if _touches(tip, other)}
            if link.target == obj and at_tip != {link.subtarget}:
                controls.add(obj.pose.bones.get(link.subtarget))
    return [bone for bone in bones if bone not in controls]


def _parents(obj: bpy.types.Object) -> dict[Bone, Bone | None]:
    """The body's bones and those above it, each with the bone that it moves with."""
    body = _body(obj)
    stands_for = {bone: bone for bone in body}
    for bone in body:
        for source in _sources(bone):
            stands_for.setdefault(source, bone)
        if bone.parent and _lies_on(bone.parent, bone):
            stands_for.setdefault(bone.parent, bone)
    parents: dict[Bone, Bone | None] = {}
    for bone in body:
        for parent in _likely_parents(bone, body, stands_for):
            if bone not in (parent, *_ancestors(parent, parents)):
                parents[bone] = parent
                break
    for bone in body:
        for link in (bone, *bone.parent_recursive):
            if link in parents:
                break
            is_circle = link in _ancestors(link.parent, parents)
            parents[link] = None if is_circle else link.parent
    return parents


def _likely_parents(bone: Bone, body: list[Bone], stands_for: dict[Bone, Bone]) -> Iterator[Bone]:
    parent = bone.parent
    if parent in body and (parent.parent in body or not bone.constraints):
        yield parent
    ending_here = [other for other in body if _touches(other.bone.tail_local, bone)]
    yield from sorted(ending_here, key=lambda other: (other != parent, -other.bone.length))
    # Up from the bone that it copies, through parents and through what takes their place.
    waiting, seen = [bone], {bone}
    while waiting:
        current = waiting.pop()
        if stands_for.get(current, bone) != bone:
            yield stands_for[current]
        above = [current.parent, *_targets(current, PLACING), *_sources(current)]
        waiting += [other for other in above if other and other not in seen]
        seen.update(waiting)


def _ancestors(bone: Bone, parents: dict[Bone, Bone | None]) -> Iterator[Bone]:
    while bone := parents.get(bone):
        yield bone


def _sources(bone: Bone) -> list[Bone]:
    """The bones in its place that it copies, directly or not."""
    sources = [bone]
    for copier in sources:
        copied = _targets(copier, COPYING | PLACING)
        sources += [other for other in copied if other not in sources and _lies_on(other, bone)]
    return sources[1:]


def _targets(bone: Bone, kinds: set[str]) -> Iterator[Bone]:
    """The bones of its own armature that such constraints read."""
    for constraint in (link for link in bone.constraints if link.type in kinds):
        for link in getattr(constraint, "targets", [constraint]):
            if link.target == bone.id_data and link.subtarget in link.target.pose.bones:
                yield link.target.pose.bones[link.subtarget]


def _lies_on(other: Bone, bone: Bone) -> bool:
    is_parallel = other.bone.matrix_local.col[1].dot(bone.bone.matrix_local.col[1]) > 1 - TOUCHING
    is_kin = other in bone.parent_recursive and other.bone.use_deform
    return _touches(other.bone.head_local, bone) and is_parallel and not is_kin


def _touches(point: "bpy.types.Vector", bone: Bone) -> bool:
    return bool((point - bone.bone.head_local).length < TOUCHING * bone.bone.length)
