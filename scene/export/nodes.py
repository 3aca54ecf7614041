"""Matching a take's joints with a file's nodes."""

from itertools import count
from typing import Protocol

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.steps import Array
from ...formats.binds import Bind
from .parts import ancestors, holding_bone, is_skinned
from .root import Rooted, is_bone
from .skeleton import ROOT_NODE, Layout
from .takes import Take

Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


class Model(Protocol):
    """A file that can be given a root bone."""

    new_names: dict[int, str]  # by node. They apply when the file is written

    def objects(self) -> dict[str, int]: ...

    def add_bone(self, name: str, armature: int) -> int: ...


def nodes_of(
    take: Take, objects: dict[str, int], bones: dict[str, int], kind: str
) -> dict[int, int]:
    """The node of each joint that has one. `objects` and `bones` are the file's nodes by name.

    Armatures and skinned meshes below the first joint are left out: they are separate subjects.
    """
    nodes = {}
    for joint, owner in enumerate(take.owners):
        node = (bones if is_bone(owner) else objects).get(owner.name)
        if node is not None and (is_bone(owner) or not joint or not _is_rigged(owner)):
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


def with_root_node(
    model: Model, rooted: Rooted, nodes: dict[int, int], bones: dict[str, int]
) -> dict[int, int]:
    """The joints' nodes with the root's in second place. It is added if the file lacks it.

    Another node with the name of a new root gets a number, as it would in Blender.
    """
    owners, name, objects = rooted.takes[0].owners, rooted.owner.name, model.objects()
    root = bones.get(name) if isinstance(rooted.owner, bpy.types.PoseBone) else None
    numbered = (f"{name}.{number:03}" for number in count(1))
    free_names = (other for other in numbered if other not in bones and other not in objects)
    for namesake in (bones.get(name), objects.get(name)):
        if namesake is not None and namesake != root:
            model.new_names[namesake] = next(free_names)
    if root is None:
        root = model.add_bone(name, nodes[0])

    def depth(joint: int) -> int:
        return 0 if is_bone(owners[joint]) else 1 + len(list(ancestors(owners[joint])))

    topmost = {0: nodes[0], rooted.joint: root}
    if rooted.stretch:
        topmost[rooted.stretch] = model.add_bone(owners[rooted.stretch].name, nodes[0])
    others = sorted(nodes.keys() - topmost, key=lambda joint: (depth(joint), joint))
    return topmost | {joint: nodes[joint] for joint in others}


def under_root(layout: Layout, rooted: Rooted) -> Layout:
    """The layout with all nodes below the root, which has Y up and faces along Z."""
    top = ROOT_NODE + bool(rooted.stretch)
    parents = np.append(np.arange(-1, top), np.maximum(layout.parents[top + 1 :], top))
    bases = rooted.bases[layout.rows] @ np.array([Y_UP.T, Y_UP.T, *layout.bases[2:]])
    return Layout(layout.rows, parents, Y_UP, bases, rooted.rest[layout.rows])


def binds(layout: Layout, nodes: dict[int, int]) -> dict[int, Bind]:
    """For a layout with a root: what its skins need to know of each node."""
    assert layout.rest is not None
    rests = layout.up @ layout.rest @ layout.bases
    return dict(zip(nodes.values(), map(Bind, layout.bases, rests), strict=True))


def _is_rigged(obj: bpy.types.Object) -> bool:
    return obj.type == "ARMATURE" or is_skinned(obj)
