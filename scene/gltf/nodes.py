"""Animating the nodes, shape keys and cameras of a glTF file."""

import bpy
import numpy as np

from ...core.fit.linear.search import Storage
from ...core.model.report import Report
from ...core.model.rig import ROTATION
from ...core.steps import Steps
from ...formats import glb
from ...formats.glb import PATHS, GlbDocument, Sampler
from ..export import numbers
from ..export.nodes import Y_UP, binds, nodes_of, parents_among, under_root, with_root_node
from ..export.refit import refit_numbers, refit_takes
from ..export.root import is_bone, with_root
from ..export.skeleton import Layout, read_skeletons
from ..export.takes import Take

STORAGE = Storage(glb.rounded, glb.TIMES_COST)


def animate_nodes(
    document: GlbDocument, takes: list[Take]
) -> Steps[list[tuple[list[Sampler], Report]]]:
    """Fit all takes of one subject. This also sets its nodes' rest pose and parents."""
    rooted = yield from with_root(takes)
    takes = rooted.takes if rooted else takes
    first = takes[0]
    bones = document.joints(first.obj.name) if first.subject.is_skeleton else {}
    nodes = nodes_of(first, document.objects(), bones, "glTF")
    if rooted:
        nodes = with_root_node(document, rooted, nodes, bones)
    layout = _layout(document, first, nodes)
    if rooted:
        layout = under_root(layout, rooted)
        document.rebind(binds(layout, nodes))
    skeletons = yield from read_skeletons(takes, layout)
    rig, joint_nodes = skeletons[0].rig, [nodes[row] for row in skeletons[0].rows]
    for joint, (node, parent) in enumerate(zip(joint_nodes, rig.parents, strict=True)):
        document.hang(node, joint_nodes[parent] if joint else None, rig.still[:, joint])
    animations = []
    for refit in (yield from refit_takes(skeletons, takes, STORAGE)):
        channels = []
        for joint, components, curves in refit.tracks:
            path = next(
                path for path, path_components in PATHS.items() if components[0] in path_components
            )
            rounded = refit.rounded and components[0] == ROTATION.start
            target = {"node": joint_nodes[joint], "path": path}
            channels.append(Sampler(target, curves, PATHS[path] - components[0], rounded))
        animations.append((channels, refit.report))
    return animations


def animate_numbers(
    document: GlbDocument, take: Take, obj: bpy.types.Object, block: bpy.types.ID
) -> Steps[tuple[list[Sampler], Report] | None]:
    """A mesh's morph weights or a camera's field of view, if the file can hold them."""
    node = document.objects().get(obj.name)
    entry = {} if node is None else document.tree["nodes"][node]
    if "camera" in entry and obj.data.type == "PERSP":
        zoom = yield from numbers.zoom(take, obj)
        current_view = document.tree["cameras"][entry["camera"]]["perspective"]["yfov"]
        if (zoom == 1).all():
            return None
        views = 2 * np.arctan(np.tan(current_view / 2) / zoom)
        motion, count = numbers.with_relative_limit(take, "lens", np.array([views, zoom])), 1
        target = document.pointer(f"/cameras/{entry['camera']}/perspective/yfov")
    elif "mesh" in entry and (names := document.morphs(entry["mesh"])) and block.use_relative:
        motion = yield from numbers.shape_weights(take, obj, names)
        target, count = {"node": node, "path": "weights"}, len(names)
    else:
        return None
    refit = yield from refit_numbers(motion, take)
    [track] = refit.tracks
    return [Sampler(target, track.curves, np.arange(count))], refit.report


def _layout(document: GlbDocument, take: Take, nodes: dict[int, int]) -> Layout:
    bases = []
    for joint, node in nodes.items():
        # Bones and cameras keep their axes, whereas meshes have been turned to have Y up.
        keeps_axes = is_bone(take.owners[joint]) or "camera" in document.tree["nodes"][node]
        bases.append(np.eye(4) if keeps_axes else Y_UP.T)
    return Layout(
        np.array(list(nodes)), parents_among(take, nodes, document.parents()), Y_UP, np.array(bases)
    )
