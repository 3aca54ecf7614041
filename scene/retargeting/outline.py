"""The outermost points of a character's skin, which show where its feet touch the floor."""

from itertools import product

import bpy
import numpy as np

from ...core.model.rig import Skin
from ...core.steps import Array
from ..subjects import props, weights
from ..subjects.tails import skinned_meshes

DIRECTIONS = np.array([way for way in product(range(-2, 3), repeat=3) if any(way)], np.float32)


def read_outline(obj: bpy.types.Object, bones: list[str]) -> Skin:
    """Each vertex counts for the bone with most weight on it. `bones` follow the first joint."""
    meshes = skinned_meshes(obj)
    clouds = [(bone, points) for _, bone, points in props.carried(obj, {}, meshes) if bone]
    for skin in weights.read(meshes, obj):
        heaviest = np.zeros(len(skin.places), np.float32)
        for vertices, bone_weights in skin.bones.values():
            heaviest[vertices] = np.maximum(heaviest[vertices], bone_weights)
        for bone, (vertices, bone_weights) in skin.bones.items():
            places = skin.places[vertices[bone_weights >= heaviest[vertices]]]
            matrix = np.array(obj.data.bones[bone].matrix_local.inverted_safe())
            if len(places):
                clouds.append((bone, _outermost(places) @ matrix[:3, :3].T + matrix[:3, 3]))
    if not clouds:
        return Skin()
    joints = np.concatenate([[1 + bones.index(bone)] * len(points) for bone, points in clouds])
    return Skin(joints, np.concatenate([points for _, points in clouds]), np.ones(len(joints)))


def _outermost(points: Array) -> Array:
    """The (N, 3) points that are furthest in some direction: most corners of their convex hull."""
    return np.asarray(points[np.unique((DIRECTIONS @ points.T).argmax(1))])
