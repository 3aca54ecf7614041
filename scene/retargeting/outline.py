"""The outermost points of a character's skin, which show where its feet touch the floor."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product

import bpy
import numpy as np
from mathutils import Matrix

from ...core.model.rig import Rig, Skin
from ...core.steps import Array
from ..subjects import props, weights
from ..subjects.tails import skinned_meshes

DIRECTIONS = np.array([way for way in product(range(-2, 3), repeat=3) if any(way)], np.float32)


def with_outline(skeleton: Rig, obj: bpy.types.Object, stand_ins: Mapping[str, str] = {}) -> Rig:
    """The skeleton with the armature's skin. `stand_ins` has joints for bones that it lacks."""
    numbers = {name: joint for joint, name in enumerate(skeleton.names) if joint}
    joints, places = [], []
    for bone, points in _clouds(obj):
        if (name := stand_ins.get(bone, bone)) in numbers and len(points):
            outermost = _outermost(points)
            joints += [numbers[name]] * len(outermost)
            places.append(_moved(obj.data.bones[name].matrix_local.inverted_safe(), outermost))
    if not joints:
        return skeleton
    return replace(skeleton, skin=Skin(np.array(joints), np.vstack(places), np.ones(len(joints))))


def _clouds(obj: bpy.types.Object) -> Iterator[tuple[str, Array]]:
    """Bones, with their props' corners or the vertices that they weigh most on, at rest."""
    meshes = skinned_meshes(obj)
    for _, bone, corners in props.carried(obj, {}, meshes):
        if bone:
            yield bone, _moved(obj.data.bones[bone].matrix_local, corners)
    for skin in weights.read(meshes, obj):
        heaviest = np.zeros(len(skin.places), np.float32)
        for vertices, bone_weights in skin.bones.values():
            heaviest[vertices] = np.maximum(heaviest[vertices], bone_weights)
        for bone, (vertices, bone_weights) in skin.bones.items():
            yield bone, skin.places[vertices[bone_weights >= heaviest[vertices]]]


def _moved(matrix: Matrix, points: Array) -> Array:
    return np.asarray(points @ np.array(matrix.to_3x3()).T + matrix.translation)


def _outermost(points: Array) -> Array:
    """The (N, 3) points that are furthest in some direction: most corners of their convex hull."""
    return np.asarray(points[np.unique((DIRECTIONS @ points.T).argmax(1))])
