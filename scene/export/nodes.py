"""Matching a take's joints with a file's nodes."""

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.steps import Array
from .parts import holding_bone, is_skinned
from .takes import Take


def nodes_of(
    take: Take, objects: dict[str, int], bones: dict[str, int], kind: str
) -> dict[int, int]:
    """The node of each joint that has one. `objects` and `bones` are the file's nodes by name.

    Armatures and skinned meshes below the first joint are left out: they are separate subjects.
    """
    nodes = {}
    for joint, owner in enumerate(take.owners):
        is_bone = isinstance(owner, bpy.types.PoseBone)
        node = (bones if is_bone else objects).get(owner.name)
        if node is not None and (is_bone or not joint or not _is_rigged(owner)):
            nodes[joint] = node
    if 0 not in nodes:
        raise KeyposeError('Blender\'s {} exporter leaves out "{}"', kind, take.obj.name)
    return nodes


def parents_among(take: Take, nodes: dict[int, int], file_parents: dict[int, int]) -> Array:
    """Each node's parent, as an index into `nodes`. `file_parents` is the file's whole hierarchy.

    The parent is the nearest ancestor among them. A prop with none gets the bone that holds it.
    """
    owners = {node: take.owners[joint] for joint, node in nodes.items()}
    bones = {
        owner.name: node for node, owner in owners.items() if isinstance(owner, bpy.types.PoseBone)
    }
    indices, parents = {node: index for index, node in enumerate(nodes.values())}, []
    for joint, node in nodes.items():
        parent = file_parents.get(node)
        while parent is not None and parent not in indices:
            parent = file_parents.get(parent)
        if parent is None and isinstance(owners[node], bpy.types.Object):
            parent = bones.get(holding_bone(owners[node], take.obj)) if bones else None
        parents.append(-1 if not joint else 0 if parent is None else indices[parent])
    return np.array(parents)


def _is_rigged(obj: bpy.types.Object) -> bool:
    return obj.type == "ARMATURE" or is_skinned(obj)
