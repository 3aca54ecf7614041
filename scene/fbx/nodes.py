"""Animating the nodes, shape keys and cameras of an FBX file."""

import bpy
import numpy as np
from scipy.spatial.transform import Rotation

from ...core.math import rotations
from ...core.math.curves import Curves
from ...core.model.report import Report
from ...core.model.rig import LOCATION, ROTATION, SCALE, Rig
from ...core.steps import Array, Steps
from ...formats.fbx import SCENE, TRANSFORM, CurveNode, FbxDocument
from ..export import numbers
from ..export.nodes import binds, nodes_of, parents_among, under_root, with_root_node
from ..export.refit import refit_numbers, refit_takes, track_curves
from ..export.root import is_bone, with_root
from ..export.skeleton import Layout, read_skeletons
from ..export.takes import Take
from .eulers import with_eulers

Y_UP = Rotation.from_euler("x", -90, degrees=True).as_matrix().round()
# In FBX, cameras look along X and lights shine down Y.
FACING = {
    "CAMERA": Rotation.from_euler("y", 90, degrees=True).as_matrix().round(),
    "LIGHT": Y_UP.T,
}
STARTS = [LOCATION.start, ROTATION.start, SCALE.start]


def animate_nodes(
    document: FbxDocument, takes: list[Take]
) -> Steps[list[tuple[list[CurveNode], Report]]]:
    """Fit all takes of one subject. This also sets its nodes' rest pose and parents."""
    rooted = yield from with_root(takes)
    takes = rooted.takes if rooted else takes
    first, objects = takes[0], document.objects()
    bones = document.bones(objects[first.obj.name]) if first.subject.is_skeleton else {}
    nodes = nodes_of(first, objects, bones, "FBX")
    if rooted:
        nodes = with_root_node(document, rooted, nodes, bones)
    # The fit uses Blender's axes. Each node's pre- and post-rotation convert them to FBX's.
    parents, identity = parents_among(first, nodes, document.parents()), np.eye(4)
    layout = Layout(np.array(list(nodes)), parents, identity, np.array([identity] * len(nodes)))
    if rooted:
        layout = under_root(layout, rooted)
        for mesh, world in document.rebind(binds(layout, nodes)).items():
            _place_mesh(document, mesh, world)
    skeletons = yield from read_skeletons(takes, layout)
    rows = skeletons[0].rows
    joint_nodes, owners = [nodes[row] for row in rows], [first.owners[row] for row in rows]
    are_bones = np.array([is_bone(owner) for owner in owners])
    skeletons = with_eulers(skeletons, are_bones, first.is_shared)
    facings = [FACING.get(getattr(owner, "type", ""), np.eye(3)) for owner in owners]
    rig = skeletons[0].rig
    conversions = _place_nodes(document, rig, joint_nodes, facings)
    for joint, parent in enumerate(rig.parents[1:], 1):
        # Blender's importers drop or shift the curves of what hangs straight from an armature.
        if bones and not are_bones[joint] and (are_bones[parent] or not parent):
            document.hang(
                joint_nodes[joint],
                document.add_empty(f"{rig.names[joint]}.mount", joint_nodes[parent]),
            )

    animations = []
    for take, refit in zip(takes, (yield from refit_takes(skeletons, takes)), strict=True):
        tracks = []
        for joint, components, curves in refit.tracks:
            kind = STARTS.index(components[0])
            channels = _channels(take, curves, conversions[joint][kind])
            tracks.append(CurveNode(joint_nodes[joint], [*TRANSFORM][kind], channels))
        animations.append((tracks, refit.report))
    return animations


def animate_numbers(
    document: FbxDocument, take: Take, obj: bpy.types.Object, block: bpy.types.ID
) -> Steps[tuple[list[CurveNode], Report] | None]:
    """A mesh's shape keys or a camera's focal length, if the file can hold them."""
    node = document.objects()[obj.name]
    if obj.type == "CAMERA" and block.type == "PERSP":
        zoom = yield from numbers.zoom(take, obj)
        if (zoom == 1).all():
            return None
        motion = numbers.with_relative_limit(take, "lens", block.lens * zoom)
        owners, name, unit = [document.lens(node)], "FocalLength", 1
    elif keys := document.shape_keys(node):
        motion = yield from numbers.shape_weights(take, obj, list(keys))
        owners, name, unit = list(keys.values()), "DeformPercent", 100
    else:
        return None
    refit = yield from refit_numbers(motion, take)
    [track] = refit.tracks
    channels = zip(owners, _channels(take, track.curves, unit * np.eye(len(owners))), strict=True)
    return [CurveNode(owner, name, [channel]) for owner, channel in channels], refit.report


def _place_nodes(
    document: FbxDocument, rig: Rig, nodes: list[int], facings: list[Array]
) -> list[Array]:
    """Set each node's parent and rest pose, and return its conversions.

    Those are three matrices, which take the rig's location, rotation and scale to the file's.
    """
    conversions = []
    for joint, (node, parent) in enumerate(zip(nodes, rig.parents, strict=True)):
        pre_rotation = (facings[parent].T if joint else Y_UP) @ rig.offsets[joint, :3, :3]
        conversion = np.array([pre_rotation, np.degrees(np.eye(3)), np.abs(facings[joint].T)])
        still = [
            matrix @ rig.still[start : start + 3, joint]
            for matrix, start in zip(conversion, STARTS, strict=True)
        ]
        document.hang(node, nodes[parent] if joint else SCENE)
        document.place(
            node, still, rig.modes[joint], _degrees(pre_rotation), _degrees(facings[joint].T)
        )
        conversions.append(conversion)
    return conversions


def _place_mesh(document: FbxDocument, mesh: int, world: Array) -> None:
    """Put a skinned mesh where its bones' new rest pose has it."""
    scale = rotations.norm(world[:3, :3]) * np.sign(np.linalg.det(world))
    transform = world[:3, 3], _degrees(world[:3, :3] / scale), scale
    document.hang(mesh, SCENE)
    document.place(mesh, transform, "XYZ", np.zeros(3), np.zeros(3))


def _degrees(matrix: Array) -> Array:
    turn = rotations.from_matrix(matrix.T[..., None])
    return np.degrees(rotations.from_quaternion("XYZ", turn, np.zeros_like(turn))[:3, 0])


def _channels(take: Take, curves: Curves, conversion: Array) -> list[Curves]:
    """A curve for each of the file's components."""
    channels = []
    for row in conversion[..., None]:
        held = None if curves.constant is None else curves.constant @ (np.abs(row) > 1e-6)
        channels.append(
            track_curves(Curves(curves.times, curves.coefficients @ row, held), np.ones(1, bool))
        )
    if take.interpolation == "LINEAR":
        return [_with_holds_repeated(channel, take.times) for channel in channels]
    return channels


def _with_holds_repeated(channel: Curves, samples: Array) -> Curves:
    """Repeat each held key just before its jump, as Blender imports all keys as linear."""
    if channel.constant is None:
        return channel
    ends = samples[np.searchsorted(samples, channel.times[1:]) - 1][channel.constant[:-1, 0]]
    times = np.union1d(channel.times, ends)
    keys = np.searchsorted(channel.times, times, "right") - 1
    return Curves(times, channel.coefficients[keys], channel.constant[keys])
