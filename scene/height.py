"""How tall a figure stands, and whether that can be meant. All of it may run in a redraw."""

from dataclasses import replace

import bpy
import numpy as np

from ..core.body.stature import stature
from ..core.model.rig import LOCATION, Rig
from ..core.steps import Array
from .subjects import tails
from .subjects.armature import owners, read_rig

MARK = "keypose_scaled"  # on an armature: exports apply its scale, so that no node has one
SHORTEST, TALLEST = 0.1, 10  # in metres: a person in inches, or scaled by 0.01, is well outside
FEWEST_TIPS = 4  # of a figure's limbs; a chain or a crane has fewer
FEWEST_PIECES = 6  # with so many meshes on its bones, a figure is made of them: they are no props


def is_figure(obj: bpy.types.Object) -> bool:
    bones = obj.data.bones if obj.type == "ARMATURE" else ()
    return len(bones) - len({bone.parent for bone in bones} - {None}) >= FEWEST_TIPS


def is_plausible(metres: float) -> bool:
    return SHORTEST <= metres <= TALLEST


def metres_a_unit() -> float:
    units = bpy.context.scene.unit_settings
    return 1.0 if units.system == "NONE" else float(units.scale_length)


def of(obj: bpy.types.Object) -> float:
    """An armature's standing height, in metres."""
    rig, skin = read_rig(obj), _skin(obj)
    measured = zip(tails.measured_bones(obj), tails.in_body(obj), strict=True)
    body = {bone.name for bone, is_in_body in measured if is_in_body}
    in_body = np.array([False, *(bone.name in body for bone in owners(obj)[1:])])
    return stature(rig if len(skin) else _as_captured(rig), in_body, skin) * metres_a_unit()


def _as_captured(rig: Rig) -> Rig:
    """A capture that keys every joint's location has its segments' lengths there, not at rest."""
    locations = rig.still[LOCATION].T * ((rig.parents > 0) & ~rig.connected)[:, None]
    if locations.any(1).mean() < 1 / 2:
        return rig
    offsets = rig.offsets.copy()
    offsets[:, :3, 3] += (offsets[:, :3, :3] @ locations[..., None])[..., 0]
    return replace(rig, offsets=offsets)


def _skin(obj: bpy.types.Object) -> Array:
    """(N, 3): the body's vertices at rest, in the armature's space."""
    skinned = tails.skinned_meshes(obj)
    clouds = [tails.in_armature(tails.positions(mesh.data), mesh, obj) for mesh in skinned]
    held = [c for c in obj.children if c.type == "MESH" and c.parent_type == "BONE"]
    pieces = [c for c in held if c.parent_bone in obj.pose.bones and c not in skinned]
    for piece in pieces if len(pieces) >= FEWEST_PIECES else ():
        bone = obj.pose.bones[piece.parent_bone]
        to_rest = np.array(bone.bone.matrix_local @ bone.matrix.inverted_safe())
        posed = tails.in_armature(tails.positions(piece.data), piece, obj)
        clouds.append(posed @ to_rest[:3, :3].T + to_rest[:3, 3])
    return np.concatenate([np.zeros((0, 3)), *clouds])
