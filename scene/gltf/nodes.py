"""Which of a file's nodes a take's joints are, and the tracks that animate them."""

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.fit.linear import Storage
from ...core.measure.report import Report
from ...core.model.rig import ROTATION
from ...core.steps import Steps
from ...formats import glb
from ...formats.glb import PATHS, Channel, Document
from ..export import numbers
from ..export.parts import is_skinned
from ..export.refit import refit_numbers, refit_take
from ..export.skeleton import Layout, read_skeletons
from ..export.takes import Take

Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
STORAGE = Storage(glb.rounded, glb.TIMES_COST)


def animate_nodes(
    document: Document, takes: list[Take]
) -> Steps[list[tuple[list[Channel], Report]]]:
    """For all takes of one subject. Its nodes are given their rest pose and their parents."""
    nodes = _nodes(document, takes[0])
    skeletons = yield from read_skeletons(takes, _layout(document, takes[0], nodes))
    rig, own = skeletons[0].rig, [nodes[row] for row in skeletons[0].rows]
    for joint, (node, parent) in enumerate(zip(own, rig.parents, strict=True)):
        document.hang(node, own[parent] if joint else None, rig.still[:, joint])
    found = []
    for take, skeleton in zip(takes, skeletons, strict=True):
        refit, channels = (yield from refit_take(skeleton, take, STORAGE)), []
        for joint, components, curves in refit.tracks:
            path = next(path for path, listed in PATHS.items() if components[0] in listed)
            rounded = refit.rounded and components[0] == ROTATION.start
            target = {"node": own[joint], "path": path}
            channels.append(Channel(target, curves, PATHS[path] - components[0], rounded))
        found.append((channels, refit.report))
    return found


def animate_numbers(
    document: Document, take: Take, obj: bpy.types.Object, block: bpy.types.ID
) -> Steps[tuple[Channel, Report] | None]:
    """A mesh's morph weights or a camera's field of view, if the file can hold them."""
    node = document.objects().get(obj.name)
    entry = {} if node is None else document.tree["nodes"][node]
    if "camera" in entry and obj.data.type == "PERSP":
        paths = ["lens", "sensor_height" if block.sensor_fit == "VERTICAL" else "sensor_width"]
        lens, sensor = yield from numbers.played(take, obj, block, paths)
        now = document.tree["cameras"][entry["camera"]]["perspective"]["yfov"]
        zoom = lens / block.lens * block.path_resolve(paths[1]) / sensor
        if (zoom == 1).all():
            return None
        motion = numbers.ratio(take, "lens", 2 * np.arctan(np.tan(now / 2) / zoom))
        target = document.pointer(f"/cameras/{entry['camera']}/perspective/yfov")
    elif "mesh" in entry and (names := document.morphs(entry["mesh"])) and block.use_relative:
        motion = yield from numbers.shape_weights(take, obj, names)
        target = {"node": node, "path": "weights"}
    else:
        return None
    refit = yield from refit_numbers(motion, take)
    [track] = refit.tracks
    return Channel(target, track.curves, np.arange(len(track.components))), refit.report


def _nodes(document: Document, take: Take) -> dict[int, int]:
    """By joint. An armature that hangs from an object is a subject of its own."""
    objects = document.objects()
    bones = document.joints(take.obj.name) if take.subject.is_skeleton else {}
    found = {}
    for joint, owner in enumerate(take.owners):
        is_bone = isinstance(owner, bpy.types.PoseBone)
        node = (bones if is_bone else objects).get(owner.name)
        if node is not None and (is_bone or not joint or not _is_rigged(owner)):
            found[joint] = node
    if 0 not in found:
        raise KeyposeError('Blender\'s glTF exporter leaves out "{}"', take.obj.name)
    return found


def _is_rigged(obj: bpy.types.Object) -> bool:
    return obj.type == "ARMATURE" or is_skinned(obj)


def _layout(document: Document, take: Take, nodes: dict[int, int]) -> Layout:
    above, numbered = document.parents(), {node: n for n, node in enumerate(nodes.values())}
    parents, bases = [], []
    for joint, node in nodes.items():
        parent = above.get(node)
        while parent is not None and parent not in numbered:
            parent = above.get(parent)
        parents.append(numbered.get(parent, 0) if joint else -1)
        # Bones and cameras keep their axes, whereas meshes have been turned to have Y up.
        is_bone = isinstance(take.owners[joint], bpy.types.PoseBone)
        bases.append(np.eye(4) if is_bone or "camera" in document.tree["nodes"][node] else Y_UP.T)
    return Layout(np.array(list(nodes)), np.array(parents), Y_UP, np.array(bases))
