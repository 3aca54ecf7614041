"""Bounds the error of skinned meshes and props, with one bounding box for each bone.

In linear blend skinning, a vertex is a weighted mean of the places where its bones would each put
it, and each of those is a weighted mean of a box's corners. So no vertex strays further than the
worst corner. An armature goes in, and the corners come out as a `Skin`.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import bpy
import numpy as np

from ...core.model.rig import Skin
from ...core.steps import Array
from .. import fixed_model
from ..actions import Clips
from . import props, weights
from .shape_keys import CHARACTER_SHARE, ShapeKeys
from .tails import skinned_meshes, skinning

FAINT = 0.05  # a weight below this may lie far from its bone, and must not stretch the box
FAINT_COST = 0.02  # of the tolerance: what all of a vertex's faint weights may add
CURVED_SHARE = 0.85  # of the tolerance, since dual quaternions and bendy bones are no plain means
HANDLE_REACH = 0.5  # of a bendy bone's length: how far from a handle its turn has effect
CORNERS = np.array(list(product((False, True), repeat=3)))


class Spheres(NamedTuple):
    """Spheres that move with a bone, or with the armature itself if `bone` is ""."""

    bone: str
    places: Array  # (3, N), in the bone's space
    radii: Array  # (N,)
    share: float  # of the tolerance


def read_skin(obj: bpy.types.Object, bones: list[str], clips: Clips) -> Skin:
    """`bones` are the names of the joints after the first."""
    meshes = skinned_meshes(obj)
    boxes = list(fixed_model.once("skin", [obj, *meshes], lambda: _skinned_boxes(obj, meshes)))
    carried: dict[str, list[Spheres]] = {}
    for prop, bone, points in props.carried(obj, clips, meshes):
        share = 1 - CHARACTER_SHARE * bool(ShapeKeys.find(prop))
        carried.setdefault(bone, []).append(Spheres(bone, points.T, np.zeros(len(points)), share))
    boxes += map(_box, carried.values())
    if not boxes:
        return Skin()
    joints = {name: joint for joint, name in enumerate(["", *bones])}
    counts = [len(box.radii) for box in boxes]
    return Skin(
        np.repeat([joints[box.bone] for box in boxes], counts),
        np.concatenate([box.places.T for box in boxes]),
        np.repeat([box.share for box in boxes], counts),
    )


def _skinned_boxes(obj: bpy.types.Object, meshes: list[bpy.types.Object]) -> list[Spheres]:
    skinned: dict[str, list[Spheres]] = {}
    for mesh, mesh_weights in zip(meshes, weights.read(meshes, obj), strict=True):
        for spheres in _skinned_spheres(mesh, obj, mesh_weights):
            skinned.setdefault(spheres.bone, []).append(spheres)
    boxes = [_box(bone_spheres) for bone_spheres in skinned.values()]
    return boxes + [spheres for box in boxes for spheres in _on_handles(obj, box)]


def _skinned_spheres(
    mesh: bpy.types.Object, obj: bpy.types.Object, skin: weights.Weights
) -> Iterator[Spheres]:
    """For each bone, its vertices, with how far shape keys can move them as the radii.

    A vertex with a faint weight is moved towards the bone's head, which is measured too. At 1 / (1
    + x) of its distance, it strays at most 2 x tolerances more than the moved point does.
    """
    totals, faint = np.zeros((2, len(skin.places)), np.float32)
    for vertices, bone_weights in skin.bones.values():
        totals[vertices] += bone_weights
    for vertices, bone_weights in skin.bones.values():
        faint[vertices] += bone_weights < FAINT * totals[vertices]
    modifiers = skinning(mesh, obj)
    passes = sum(not (m.use_multi_modifier or m.vertex_group) for m in modifiers)
    is_curved = any(m.use_deform_preserve_volume for m in modifiers)
    shapes = CHARACTER_SHARE * bool(ShapeKeys.find(mesh))
    for name, (vertices, bone_weights) in skin.bones.items():
        bone, reach, counts = obj.data.bones[name], skin.reach[vertices], faint[vertices]
        normalised = bone_weights / totals[vertices]
        shrink = np.where(
            normalised < FAINT, normalised / (normalised + FAINT_COST / 2 / counts.clip(1)), 1
        )
        matrix = np.array(bone.matrix_local.inverted_safe(), np.float32)
        places = matrix[:3, :3] @ skin.places.take(vertices, 0).T + matrix[:3, 3:]
        # Each pass adds its error, and a later one acts on vertices that have left their box.
        share = (1 - FAINT_COST * counts.any() - shapes * reach.any()) / max(passes, 1) ** 2
        share *= CURVED_SHARE if is_curved or bone.bbone_segments > 1 else 1
        yield Spheres(name, places * shrink, reach * shrink, share)
    if mesh.parent == obj and (loose := totals == 0).any():
        yield Spheres("", skin.places[loose].T, skin.reach[loose], 1 - shapes)


def _box(groups: list[Spheres]) -> Spheres:
    """The corners of the smaller bounding box: along the bone's axes, or the principal axes."""
    places = np.concatenate([spheres.places for spheres in groups], 1)
    radii = np.concatenate([spheres.radii for spheres in groups])
    centred = places - places.mean(1, keepdims=True)
    boxes = []
    for axes in (np.eye(3, dtype=places.dtype), np.linalg.eigh(centred @ centred.T)[1]):
        along = axes.T @ places
        low, high = (along - radii).min(1), (along + radii).max(1)
        boxes.append((np.linalg.norm(high - low), np.where(CORNERS, high, low) @ axes.T))
    corners = np.unique(min(boxes, key=lambda box: box[0])[1], axis=0)
    return Spheres(groups[0].bone, corners.T, np.zeros(len(corners)), min(x.share for x in groups))


def _on_handles(obj: bpy.types.Object, box: Spheres) -> Iterator[Spheres]:
    """A bendy bone's skin also turns with the bones at its two ends."""
    bone = obj.data.bones.get(box.bone)
    if not bone or bone.bbone_segments == 1:
        return
    before = [bone.parent] if bone.use_connect else []
    after = [child for child in bone.children if child.use_connect]
    for kind, custom, neighbours, along in (
        (bone.bbone_handle_type_start, bone.bbone_custom_handle_start, before, 0),
        (bone.bbone_handle_type_end, bone.bbone_custom_handle_end, after, bone.length),
    ):
        rest = np.array(bone.matrix_local)
        arms = rest[:3, :3] @ ((box.places.T - (0, along, 0)) * (1, HANDLE_REACH, 1)).T
        for handle in filter(None, neighbours if kind == "AUTO" else [custom]):
            pivot = rest @ (0, along, 0, 1) if kind == "AUTO" else handle.head_local
            matrix = np.array(handle.matrix_local.inverted_safe())
            places = matrix[:3, :3] @ (arms + np.array(pivot)[:3, None]) + matrix[:3, 3:]
            yield box._replace(bone=handle.name, places=places)
