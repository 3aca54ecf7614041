"""The parts of a generated Rigify rig, found by how its bones are wired.

Users name the metarig's bones as they like, so only Rigify's own prefixes are relied on. An
original (`ORG-`) is the generated copy of a metarig's bone.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import bpy

Bone: TypeAlias = bpy.types.PoseBone

ORIGINAL, DEFORMING, MECHANISM = "ORG-", "DEF-", "MCH-"


@dataclass(frozen=True)
class Spine:
    originals: list[Bone]  # from the pelvis up
    pivot: int  # the first of them above the pivot
    torso: Bone
    hips: Bone
    chest: Bone


@dataclass(frozen=True)
class Head:
    original: Bone
    control: Bone
    neck: Bone | None  # one control turns all the neck's bones


@dataclass(frozen=True)
class RigifyLimb:
    originals: tuple[Bone, Bone, Bone]  # upper, lower and end
    switches: Bone
    solver: "bpy.types.KinematicConstraint"  # the one with the pole
    solved: Bone  # the lower bone that has it
    target: Bone
    pole: Bone


def is_control(bone: Bone) -> bool:
    return not bone.name.startswith((ORIGINAL, DEFORMING, MECHANISM))


def is_tweak(bone: Bone) -> bool:
    return "tweak" in bone.name


def originals(obj: bpy.types.Object) -> list[Bone]:
    return [bone for bone in obj.pose.bones if bone.name.startswith(ORIGINAL)]


def twin(bone: Bone, prefix: str) -> Bone | None:
    """The original of a deforming bone, or the other way round."""
    if not bone.name.startswith((ORIGINAL, DEFORMING)):
        return None
    return bone.id_data.pose.bones.get(prefix + bone.name[len(prefix) :])


def parent_of(original: Bone) -> Bone | None:
    """Its parent in the metarig. Rigify hangs some originals from controls instead."""
    deforming = twin(original, DEFORMING)
    candidates = [original.parent, deforming and deforming.parent, *original.parent_recursive]
    return next(filter(None, (twin(bone, ORIGINAL) for bone in candidates if bone)), None)


def ancestors(original: Bone) -> Iterator[Bone]:
    while original := parent_of(original):
        yield original


def control_of(original: Bone, on_ik_limb: bool = False) -> Bone | None:
    """The control that turns this bone about its head, if any. A toe may have one for each mode."""
    copied = [*_copied(original)] or [original.parent]
    bone = copied[-1 if on_ik_limb else 0]
    while bone and (bone.name.startswith(MECHANISM) or is_tweak(bone)):
        bone = next(_copied(bone), bone.parent)
    if bone is None or not is_control(bone):
        return None
    is_at_joint = (bone.bone.head_local - original.bone.head_local).length < original.length / 100
    return bone if is_at_joint else None


def spine(obj: bpy.types.Object) -> Spine | None:
    """Its bones hang from mechanisms that each copy a share of the hips' or the chest's turn."""
    benders = {}
    for original in originals(obj):
        if original.parent and is_tweak(original.parent):
            for bone in _within_part(original):
                if bender := next(_copied(bone, "LOCAL"), None):
                    benders[original] = bender
                    break
    for top in sorted(benders, key=lambda bone: -len(list(ancestors(bone)))):
        chain = [bone for bone in (top, *ancestors(top)) if bone in benders][::-1]
        hips, chest = benders[chain[0]], benders[top]
        if hips != chest and hips.parent == chest.parent:
            pivot = sum(benders[bone] == hips for bone in chain)
            return Spine(chain, pivot, _switched(hips) or hips.parent, hips, chest)
    return None


def head(obj: bpy.types.Object) -> Head | None:
    for original in originals(obj):
        control = next(_copied(original), None)
        if control and control.parent and control.parent.name.startswith("MCH-ROT-head"):
            neck = control.parent.parent
            has_neck = neck and neck.parent and neck.parent.name.startswith("MCH-ROT-neck")
            return Head(original, control, neck if has_neck else None)
    return None


def limbs(obj: bpy.types.Object) -> Iterator[RigifyLimb]:
    """A limb's originals copy an FK control, and then a bone of the IK chain."""
    bones = obj.pose.bones
    for end in originals(obj):
        lower = end.parent
        solved = [*_copied(lower)][1:] if lower and lower.parent else []
        for solver in solved[0].constraints if solved else ():
            if solver.type != "IK" or solver.pole_subtarget not in bones:
                continue
            if solver.subtarget not in [bone.name for bone in _copied(end)]:
                continue
            switches = _switches(lower)
            target = _switched(bones[solver.subtarget])
            if switches and target:
                chain = lower.parent, lower, end
                yield RigifyLimb(
                    chain, switches, solver, solved[0], target, bones[solver.pole_subtarget]
                )


def parent_choices(control: Bone) -> list[str]:
    """The bones that a parent switch offers, by the switch's value. 0 is none."""
    constraints = control.parent.constraints if control.parent else ()
    links = (link for constraint in constraints for link in getattr(constraint, "targets", ()))
    return ["", *(link.subtarget for link in links)]


def _copied(bone: Bone, space: str = "WORLD") -> Iterator[Bone]:
    """The bones of its own rig whose transform or place it copies."""
    for constraint in bone.constraints:
        copies = constraint.type in {"COPY_TRANSFORMS", "COPY_LOCATION"}
        is_inside = copies and constraint.target == bone.id_data and constraint.subtarget
        if is_inside and constraint.owner_space == space:
            yield bone.id_data.pose.bones[constraint.subtarget]


def _within_part(original: Bone) -> Iterator[Bone]:
    """The controls and mechanisms that it hangs from, up to another original."""
    bone = original.parent
    while bone and not bone.name.startswith(ORIGINAL):
        if bone.name.startswith("MCH-ROT-"):  # a neck or a tail starts here
            return
        yield bone
        bone = bone.parent


def _switched(bone: Bone) -> Bone | None:
    """The control above it that has a parent switch."""
    return next((above for above in bone.parent_recursive if parent_choices(above)[1:]), None)


def _switches(original: Bone) -> Bone | None:
    """The bone whose `IK_FK` drives this one's constraint."""
    obj = original.id_data
    for curve in obj.animation_data.drivers if obj.animation_data else ():
        if curve.data_path.startswith(original.path_from_id("constraints")):
            for variable in curve.driver.variables:
                path = variable.targets[0].data_path
                if path.endswith('["IK_FK"]'):
                    return obj.path_resolve(path.removesuffix('["IK_FK"]'))
    return None
