"""Which of a file's nodes a take's joints are."""

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.steps import Array
from .parts import holding_bone, is_skinned
from .takes import Take


def nodes_of(
    take: Take, objects: dict[str, int], bones: dict[str, int], kind: str
) -> dict[int, int]:
    """By joint. An armature that hangs from an object is a subject of its own."""
    found = {}
    for joint, owner in enumerate(take.owners):
        is_bone = isinstance(owner, bpy.types.PoseBone)
        node = (bones if is_bone else objects).get(owner.name)
        if node is not None and (is_bone or not joint or not _is_rigged(owner)):
            found[joint] = node
    if 0 not in found:
        raise KeyposeError('Blender\'s {} exporter leaves out "{}"', kind, take.obj.name)
    return found


def parents_among(take: Take, nodes: dict[int, int], above: dict[int, int]) -> Array:
    """For each of the nodes, the position of the nearest one above it, or of a prop's bone."""
    owners = {node: take.owners[joint] for joint, node in nodes.items()}
    bones = {o.name: node for node, o in owners.items() if isinstance(o, bpy.types.PoseBone)}
    numbered, parents = {node: n for n, node in enumerate(nodes.values())}, []
    for joint, node in nodes.items():
        parent = above.get(node)
        while parent is not None and parent not in numbered:
            parent = above.get(parent)
        if parent is None and isinstance(owners[node], bpy.types.Object):
            parent = bones.get(holding_bone(owners[node], take.obj)) if bones else None
        parents.append(-1 if not joint else 0 if parent is None else numbered[parent])
    return np.array(parents)


def _is_rigged(obj: bpy.types.Object) -> bool:
    return obj.type == "ARMATURE" or is_skinned(obj)
