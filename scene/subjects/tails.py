"""Where the bones end. FBX and glTF store no tails, so their importers make some up."""

import bpy
import numpy as np

from ...core.math.rotations import TINY, norm
from ...core.steps import Array
from .roots import root_bones

TOO_LONG = 4  # times the way to the next joint
ASTRAY = np.cos(np.radians(45))  # from that way
FEWEST_LINKS = 3  # fewer do not tell how the skeleton was made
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
    """(M,): the tips of the limbs, if all are short and lie along one axis, as no body's do.

    A BVH must give each limb an end site, and writers that know none put in any.
    """
    parents, body = {bone.parent for bone in obj.data.bones}, in_body(obj)
    is_tip = body & np.array([bone not in parents for bone in measured_bones(obj)], bool)
    ways = ends[is_tip, 1] - ends[is_tip, 0]
    if len(ways) < FEWEST_LINKS:
        return np.zeros_like(is_tip)
    are_parallel = np.abs(_unit(ways) @ _unit(ways)[0]).min() > 1 - 1e-6
    are_short = norm(ways, 1).max() < STUB * np.ptp(ends[body, 0], axis=0).max()
    return np.asarray(is_tip & are_parallel & are_short)


def skinning(mesh: bpy.types.Object, obj: bpy.types.Object) -> list[bpy.types.Modifier]:
    """The modifiers through which the armature deforms the mesh."""
    own = (each for each in mesh.modifiers if each.type == "ARMATURE" and each.object == obj)
    return [each for each in own if each.show_viewport or each.show_render]


def skinned_meshes(obj: bpy.types.Object) -> list[bpy.types.Object]:
    meshes = (each for each in bpy.context.scene.objects if each.type == "MESH")
    return [mesh for mesh in meshes if skinning(mesh, obj) or _deformed_by_parent(mesh, obj)]


def in_armature(points: Array, mesh: bpy.types.Object, obj: bpy.types.Object) -> Array:
    """(N, 3): from the mesh's space to the armature's."""
    matrix = np.array(obj.matrix_world.inverted_safe() @ mesh.matrix_world, np.float32)
    return np.asarray(points @ matrix[:3, :3].T + matrix[:3, 3])


def positions(mesh: bpy.types.Mesh) -> Array:
    found = np.empty((len(mesh.vertices), 3), np.float32)
    if len(found):
        mesh.attributes["position"].data.foreach_get("vector", found.ravel())
    return found


def rest_ends(obj: bpy.types.Object) -> Array:
    """(M, 2, 3): the measured bones' heads and tails in the armature. It may run in a redraw."""
    bones = measured_bones(obj)
    ends = np.array([(bone.head_local, bone.tail_local) for bone in bones]).reshape(-1, 2, 3)
    index = {bone: number for number, bone in enumerate(bones)}
    parents = np.array([index.get(bone.parent, -1) for bone in bones], int)
    heads, own = ends[:, 0], ends[:, 1] - ends[:, 0]
    links = (heads - heads[parents]) * (parents >= 0)[:, None]
    apart = np.flatnonzero(norm(links, 1) > 1e-4 * np.abs(heads).max(initial=0))
    only = apart[np.bincount(parents[apart], minlength=len(bones))[parents[apart]] == 1]
    if len(only) < FEWEST_LINKS:
        return ends

    stretch = np.median(norm(own[parents[only]], 1) / norm(links[only], 1))
    astray = np.median((_unit(own[parents[only]]) * _unit(links[only])).sum(1)) < ASTRAY
    span = np.ptp(heads[in_body(obj)], axis=0).max()
    made_up = (norm(own, 1) > TOO_LONG / 2 * span) | astray | (stretch > TOO_LONG)
    if not made_up.any():
        return ends

    ways = links / 2 if astray else own / stretch
    ways = np.where(norm(ways, 1)[:, None] > span / 2, links / 2, ways)
    ways = _to_the_skin(obj, heads, ways, span / 2)
    for child in apart[norm(links[apart], 1).argsort()]:  # the furthest child comes last
        ways[parents[child]] = links[child]
    ends[made_up, 1] = (heads + ways)[made_up]
    return ends


def tails_of(obj: bpy.types.Object, bones: list[bpy.types.Bone]) -> Array:
    """(len(bones), 3), each in its bone's own space."""
    ends = dict(zip(measured_bones(obj), rest_ends(obj)[:, 1].tolist(), strict=True))
    found = np.array([(0, bone.length, 0) for bone in bones], float).reshape(-1, 3)
    for row, bone in enumerate(bones):
        if bone in ends and ends[bone] != list(bone.tail_local):
            found[row] = np.linalg.solve(bone.matrix_local, [*ends[bone], 1])[:3]
    return found


def _to_the_skin(obj: bpy.types.Object, heads: Array, ways: Array, longest: float) -> Array:
    """Each way from a head, as far as the vertices that lie nearest to that head."""
    some = []
    for mesh in skinned_meshes(obj):
        points = positions(mesh.data)
        some.append(in_armature(points[:: len(points) // VERTICES + 1], mesh, obj))
    if not some:
        return ways
    points, reach = np.concatenate(some), np.zeros(len(heads))
    nearest = ((heads**2).sum(1) - 2 * points @ heads.T).argmin(1)
    np.maximum.at(reach, nearest, ((points - heads[nearest]) * _unit(ways)[nearest]).sum(1))
    return np.asarray(_unit(ways) * reach.clip(max=longest)[:, None])


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / (norm(vectors, 1)[:, None] + TINY))


def _deformed_by_parent(mesh: bpy.types.Object, obj: bpy.types.Object) -> bool:
    return bool(mesh.parent == obj and mesh.parent_type == "ARMATURE")
