"""Reads a skinned mesh as its Armature modifier sees it: rest positions and bone weights."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise

import bpy
import numpy as np

from ...core.math.rotations import TINY, norm
from ...core.steps import Array
from ..actions import keys
from ..actions.playing import current
from ..actions.staging import stage
from .tails import in_armature, positions, skinning

REACH = "keypose_shape_reach"
# After the armature, these move the surface outwards. Others average or repeat its vertices.
THICKENING = {"SOLIDIFY", "DISPLACE", "WIREFRAME", "SKIN"}
SIMULATED = {"CLOTH", "SOFT_BODY", "COLLISION", "PARTICLE_SYSTEM", "DYNAMIC_PAINT", "FLUID"}


@dataclass(frozen=True)
class Weights:
    places: Array  # (V, 3), in the armature's space
    reach: Array  # (V,), how far shape keys can move each from there
    bones: dict[str, tuple[Array, Array]]  # each one's vertices and their weights, of any sum


def read(meshes: list[bpy.types.Object], obj: bpy.types.Object) -> list[Weights]:
    """The weights of each mesh on the armature `obj`. They are read from temporary copies."""
    if not meshes:
        return []
    with ExitStack() as undo:
        nodes = undo.enter_context(_groups_to_attributes())
        copies = [undo.enter_context(_unposed(mesh, obj, nodes)) for mesh in meshes]
        layer = undo.enter_context(stage(copies)).view_layers[0]
        layer.update()
        return [
            _weights(copy.evaluated_get(layer.depsgraph).data, mesh, obj)
            for copy, mesh in zip(copies, meshes, strict=True)
        ]


@contextmanager
def _groups_to_attributes() -> Iterator[bpy.types.NodeTree]:
    """A node tree that turns vertex groups into attributes, which can be read in bulk."""
    tree = bpy.data.node_groups.new("Keypose", "GeometryNodeTree")
    try:
        for side in ("INPUT", "OUTPUT"):
            tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
        kinds = "GeometryNodeMeshToPoints", "GeometryNodePointsToVertices"
        nodes = [tree.nodes.new(kind) for kind in ("NodeGroupInput", *kinds, "NodeGroupOutput")]
        for before, after in pairwise(nodes):
            tree.links.new(before.outputs[0], after.inputs[0])
        yield tree
    finally:
        bpy.data.node_groups.remove(tree)


@contextmanager
def _unposed(
    mesh: bpy.types.Object, obj: bpy.types.Object, nodes: bpy.types.NodeTree
) -> Iterator[bpy.types.Object]:
    """A temporary copy of the mesh at rest, with its vertex groups as attributes."""
    copy, data = mesh.copy(), mesh.data.copy()
    try:
        copy.data = data
        copy.animation_data_clear()
        if copy.parent_type == "ARMATURE":
            copy.parent_type = "OBJECT"
        first, is_after = skinning(copy, obj)[:1], False
        for modifier in copy.modifiers[:]:
            is_after |= modifier in first
            if modifier.type in SIMULATED or (is_after and modifier.type not in THICKENING):
                copy.modifiers.remove(modifier)
        if data.shape_keys and data.vertices:
            copy.show_only_shape_key, copy.active_shape_key_index = True, 0
            reach = data.attributes.new(REACH, "FLOAT", "POINT")
            reach.data.foreach_set("value", _shape_reach(mesh.data.shape_keys))
        copy.modifiers.new("Keypose", "NODES").node_group = nodes
        yield copy
    finally:
        bpy.data.objects.remove(copy)
        bpy.data.meshes.remove(data)


def _shape_reach(block: bpy.types.Key) -> Array:
    """(V,): an upper bound on how far the shape keys move each vertex."""

    def places(key: bpy.types.ShapeKey) -> Array:
        points = np.empty((len(key.points), 3), np.float32)
        key.points.foreach_get("co", points.ravel())
        return points

    basis, clip, data = places(block.reference_key), current(block), block.animation_data
    reach = np.zeros(len(basis), np.float32)
    for key in block.key_blocks[1:]:
        if not block.use_relative:
            reach = np.maximum(reach, norm(places(key) - basis, 1))
            continue
        path, values = key.path_from_id("value"), np.array([key.value])
        curve = clip.curves.find(path) if clip and clip.curves else None
        if data and (data.drivers.find(path) or data.nla_tracks):
            values = np.array([key.slider_min, key.slider_max])
        elif curve and not curve.is_empty:
            values = keys.positions(curve)[:, 1].clip(key.slider_min, key.slider_max)
        if values.any() and not key.mute:
            start = basis if key.relative_key == block.reference_key else places(key.relative_key)
            reach += np.abs(values).max() * norm(places(key) - start, 1)
    return reach


def _weights(data: bpy.types.Mesh, mesh: bpy.types.Object, obj: bpy.types.Object) -> Weights:
    places = in_armature(positions(data), mesh, obj)

    def values(name: str) -> Array:
        floats, attribute = np.zeros(len(places), np.float32), data.attributes.get(name)
        if attribute and attribute.data_type == "FLOAT":
            attribute.data.foreach_get("value", floats)
        return floats

    modifiers, bones = skinning(mesh, obj), {}
    deforming = [bone for bone in obj.data.bones if bone.use_deform]
    grouped = np.zeros(len(places), bool)
    if not modifiers or any(m.use_vertex_groups for m in modifiers):
        for bone in deforming:
            weights = values(bone.name)
            if len(vertices := np.flatnonzero(weights > 0)):
                bones[bone.name], grouped[vertices] = (vertices, weights[vertices]), True
    if any(m.use_bone_envelopes for m in modifiers):
        by_groups = all(m.use_vertex_groups for m in modifiers)
        loose = np.flatnonzero(~(grouped & by_groups))
        for bone in deforming:
            inside = loose[_in_envelope(bone, places[loose])]
            vertices = np.union1d(inside, bones.get(bone.name, (inside,))[0])
            if len(inside):
                bones[bone.name] = vertices, np.ones(len(vertices), np.float32)
    scale = max(map(abs, (obj.matrix_world.inverted_safe() @ mesh.matrix_world).to_scale()))
    return Weights(places, values(REACH) * scale, bones)


def _in_envelope(bone: bpy.types.Bone, places: Array) -> Array:
    axis, offsets = np.array(bone.tail_local - bone.head_local), places - np.array(bone.head_local)
    along = (offsets @ axis / (axis @ axis + TINY)).clip(0, 1)
    radius = max(bone.head_radius, bone.tail_radius) + bone.envelope_distance
    return np.asarray(norm(offsets - along[:, None] * axis, 1) <= radius)
