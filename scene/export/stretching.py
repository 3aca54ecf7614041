"""Which bones a rig can scale unevenly, whatever a clip does with it."""

from typing import Any

import bpy
import numpy as np

from ...core.steps import Array

STRETCHING = {"STRETCH_TO", "SPLINE_IK", "MAINTAIN_VOLUME"}
COPYING = {"COPY_TRANSFORMS", "COPY_SCALE", "CHILD_OF", "ARMATURE"}
EVEN_INHERITANCE = {"NONE", "NONE_LEGACY", "AVERAGE"}


def unstretched_parents(owners: list[Any], parents: Array) -> Array:
    """Each node's nearest ancestor that cannot stretch, and so shear it. Parents come first."""
    stretching = _stretching([o for o in owners if isinstance(o, bpy.types.PoseBone)])
    parents = np.array(parents)
    for node in range(1, len(parents)):
        if owners[parents[node]] in stretching:
            parents[node] = parents[parents[node]]
    return parents


def _stretching(bones: list[bpy.types.PoseBone]) -> set[bpy.types.PoseBone]:
    all_bones = bones[0].id_data.pose.bones if bones else ()
    sources = {bone: _scale_sources(bone) for bone in all_bones}
    stretching = {b for b in all_bones if any(c.type in STRETCHING for c in b.constraints)}
    while more := {bone for bone in sources if sources[bone] & stretching} - stretching:
        stretching |= more
    return stretching


def _scale_sources(bone: bpy.types.PoseBone) -> set[bpy.types.PoseBone]:
    """The bones whose uneven scale it takes on."""
    copying = (constraint for constraint in bone.constraints if constraint.type in COPYING)
    targets = (target for c in copying for target in getattr(c, "targets", [c]))
    copied = {bone.id_data.pose.bones.get(t.subtarget) for t in targets if t.target == bone.id_data}
    inherits = bone.bone.inherit_scale not in EVEN_INHERITANCE
    return (copied | {bone.parent if inherits else None}) - {None}
