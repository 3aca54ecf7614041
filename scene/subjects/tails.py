"""Estimates where the bones end. FBX and glTF store no tails, so their importers invent some.

An invented tail would distort the rig's size and the errors. It is replaced by the joint of the
bone's furthest child, or at the end of a limb by how far the skin reaches.
"""

import bpy
import numpy as np

from ...core.math.rotations import TINY, norm
from ...core.steps import Array
from .roots import root_bones

TOO_LONG = 4  # an invented bone is this many times longer than the distance to its child
ASTRAY = np.cos(np.radians(45))  # or it points this far away from its child
FEWEST_LINKS = 3  # fewer parent-child pairs do not show whether tails were invented
STUB = 0.1  # of the box around the joints: the longest placeholder for a tail
VERTICES = 1000  # of each mesh, enough to find how far the skin reaches


def measured_bones(obj: bpy.types.Object) -> list[bpy.types.Bone]:
    return [bone for bone in obj.data.bones if bone.use_deform] or list(obj.data.bones)


def in_body(obj: bpy.types.Object) -> Array:
    """(M,): the measured bones but for the root bones, unless there are no others."""
    roots = root_bones(obj)
    is_root = np.array([bone in roots for bone in measured_bones(obj)], bool)
    return ~is_root | is_root.all()


def is_end_marker(bone: bpy.types.Bone) -> bool:
    """FBX files mark where a limb ends with one more joint, so nothing is there beyond its head."""
    return bool(bone.name.lower().endswith("_end") and bone.parent and not bone.children)


def placeholders(obj: bpy.types.Object, ends: Array) -> Array:
    """(M,) mask of the limb tips with dummy tails, which are all short and parallel.

    A BVH must give each limb an end site, so writers that know none write an arbitrary one.
    """
    parents, body = {bone.parent for bone in obj.data.bones}, in_body(obj)
    is_tip = body & np.array([bone not in parents for bone in measured_bones(obj)], bool)
    vectors = ends[is_tip, 1] - ends[is_tip, 0]
    if len(vectors) < FEWEST_LINKS:
        return np.zeros_like(is_tip)
    are_parallel = np.abs(_unit(vectors) @ _unit(vectors)[0]).min() > 1 - 1e-6
    are_short = norm(vectors, 1).max() < STUB * np.ptp(ends[body, 0], axis=0).max()
    return np.asarray(is_tip & are_parallel & are_short)


def skinning(mesh: bpy.types.Object, obj: bpy.types.Object) -> list[bpy.types.Modifier]:
    """The modifiers through which the armature deforms the mesh."""
    modifiers = (m for m in mesh.modifiers if m.type == "ARMATURE" and m.object == obj)
    return [m for m in modifiers if m.show_viewport or m.show_render]


def skinned_meshes(obj: bpy.types.Object) -> list[bpy.types.Object]:
    meshes = (mesh for mesh in bpy.context.scene.objects if mesh.type == "MESH")
    return [mesh for mesh in meshes if skinning(mesh, obj) or _deformed_by_parent(mesh, obj)]


def in_armature(points: Array, mesh: bpy.types.Object, obj: bpy.types.Object) -> Array:
    """(N, 3): from the mesh's space to the armature's."""
    matrix = np.array(obj.matrix_world.inverted_safe() @ mesh.matrix_world, np.float32)
    return np.asarray(points @ matrix[:3, :3].T + matrix[:3, 3])


def positions(mesh: bpy.types.Mesh) -> Array:
    points = np.empty((len(mesh.vertices), 3), np.float32)
    if len(points):
        mesh.attributes["position"].data.foreach_get("vector", points.ravel())
    return points


def rest_ends(obj: bpy.types.Object) -> Array:
    """(M, 2, 3): the measured bones' heads and tails in the armature. It may run in a redraw."""
    bones = measured_bones(obj)
    ends = np.array([(bone.head_local, bone.tail_local) for bone in bones]).reshape(-1, 2, 3)
    index = {bone: number for number, bone in enumerate(bones)}
    parents = np.array([index.get(bone.parent, -1) for bone in bones], int)
    heads, vectors = ends[:, 0], ends[:, 1] - ends[:, 0]
    links = (heads - heads[parents]) * (parents >= 0)[:, None]
    apart = np.flatnonzero(norm(links, 1) > 1e-4 * np.abs(heads).max(initial=0))
    only_children = apart[np.bincount(parents[apart], minlength=len(bones))[parents[apart]] == 1]
    if len(only_children) < FEWEST_LINKS:
        return ends

    stretch = np.median(norm(vectors[parents[only_children]], 1) / norm(links[only_children], 1))
    astray = (
        np.median((_unit(vectors[parents[only_children]]) * _unit(links[only_children])).sum(1))
        < ASTRAY
    )
    span = np.ptp(heads[in_body(obj)], axis=0).max()
    made_up = (norm(vectors, 1) > TOO_LONG / 2 * span) | astray | (stretch > TOO_LONG)
    if not made_up.any():
        return ends

    tails = links / 2 if astray else vectors / stretch
    tails = np.where(norm(tails, 1)[:, None] > span / 2, links / 2, tails)
    tails = _to_the_skin(obj, heads, tails, span / 2)
    for child in apart[norm(links[apart], 1).argsort()]:  # the furthest child comes last
        tails[parents[child]] = links[child]
    ends[made_up, 1] = (heads + tails)[made_up]
    return ends


def tails_of(obj: bpy.types.Object, bones: list[bpy.types.Bone]) -> Array:
    """(len(bones), 3), each in its bone's own space."""
    ends = dict(zip(measured_bones(obj), rest_ends(obj)[:, 1].tolist(), strict=True))
    tails = np.array([(0, bone.length, 0) for bone in bones], float).reshape(-1, 3)
    for row, bone in enumerate(bones):
        if bone in ends and ends[bone] != list(bone.tail_local):
            tails[row] = np.linalg.solve(bone.matrix_local, [*ends[bone], 1])[:3]
    return tails


def _to_the_skin(obj: bpy.types.Object, heads: Array, tails: Array, longest: float) -> Array:
    """Scale each tail vector to reach as far as the vertices that are nearest to its head."""
    samples = []
    for mesh in skinned_meshes(obj):
        points = positions(mesh.data)
        samples.append(in_armature(points[:: len(points) // VERTICES + 1], mesh, obj))
    if not samples:
        return tails
    points, reach = np.concatenate(samples), np.zeros(len(heads))
    nearest = ((heads**2).sum(1) - 2 * points @ heads.T).argmin(1)
    np.maximum.at(reach, nearest, ((points - heads[nearest]) * _unit(tails)[nearest]).sum(1))
    return np.asarray(_unit(tails) * reach.clip(max=longest)[:, None])


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / (norm(vectors, 1)[:, None] + TINY))


def _deformed_by_parent(mesh: bpy.types.Object, obj: bpy.types.Object) -> bool:
    return bool(mesh.parent == obj and mesh.parent_type == "ARMATURE")
