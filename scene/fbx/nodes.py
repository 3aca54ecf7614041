"""Which of a file's nodes a take's joints are, and the tracks that animate them."""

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
from ..export.nodes import nodes_of, parents_among
from ..export.refit import columns, refit_numbers, refit_takes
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
    """For all takes of one subject. Its nodes are given their rest pose and their parents."""
    first, objects = takes[0], document.objects()
    bones = document.bones(objects[first.obj.name]) if first.subject.is_skeleton else {}
    nodes = nodes_of(first, objects, bones, "FBX")
    # The fit has Blender's axes, and the file turns them before and after each node's own angles.
    parents, same = parents_among(first, nodes, document.parents()), np.eye(4)
    layout = Layout(np.array(list(nodes)), parents, same, np.array([same] * len(nodes)))
    skeletons = yield from read_skeletons(takes, layout)
    rows = skeletons[0].rows
    own, owners = [nodes[row] for row in rows], [first.owners[row] for row in rows]
    is_bone = np.array([isinstance(owner, bpy.types.PoseBone) for owner in owners])
    skeletons = with_eulers(skeletons, is_bone)
    facings = [FACING.get(getattr(owner, "type", ""), np.eye(3)) for owner in owners]
    rig = skeletons[0].rig
    conversions = _place(document, rig, own, facings)
    for joint, parent in enumerate(rig.parents[1:], 1):
        # Blender's importers drop or shift the curves of what hangs straight from an armature.
        if bones and not is_bone[joint] and (is_bone[parent] or not parent):
            document.hang(own[joint], document.add_empty(f"{rig.names[joint]}.mount", own[parent]))

    found = []
    for take, refit in zip(takes, (yield from refit_takes(skeletons, takes)), strict=True):
        tracks = []
        for joint, components, curves in refit.tracks:
            kind = STARTS.index(components[0])
            channels = _channels(take, curves, conversions[joint][kind])
            tracks.append(CurveNode(own[joint], [*TRANSFORM][kind], channels))
        found.append((tracks, refit.report))
    return found


def animate_numbers(
    document: FbxDocument, take: Take, obj: bpy.types.Object, block: bpy.types.ID
) -> Steps[tuple[list[CurveNode], Report] | None]:
    """A mesh's shape keys or a camera's focal length, if the file can hold them."""
    node = document.objects()[obj.name]
    if obj.type == "CAMERA" and block.type == "PERSP":
        zoom = yield from numbers.zoom(take, obj)
        if (zoom == 1).all():
            return None
        motion = numbers.ratio(take, "lens", block.lens * zoom)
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


def _place(document: FbxDocument, rig: Rig, nodes: list[int], facings: list[Array]) -> list[Array]:
    """Returns for each joint the three matrices that make the file's values of the rig's."""
    conversions = []
    for joint, (node, parent) in enumerate(zip(nodes, rig.parents, strict=True)):
        before = (facings[parent].T if joint else Y_UP) @ rig.offsets[joint, :3, :3]
        conversion = np.array([before, np.degrees(np.eye(3)), np.abs(facings[joint].T)])
        still = [
            m @ rig.still[at : at + 3, joint] for m, at in zip(conversion, STARTS, strict=True)
        ]
        document.hang(node, nodes[parent] if joint else SCENE)
        document.place(node, still, rig.modes[joint], _degrees(before), _degrees(facings[joint].T))
        conversions.append(conversion)
    return conversions


def _degrees(matrix: Array) -> Array:
    turn = rotations.from_matrix(matrix.T[..., None])
    return np.degrees(rotations.from_quaternion("XYZ", turn, np.zeros_like(turn))[:3, 0])


def _channels(take: Take, curves: Curves, conversion: Array) -> list[Curves]:
    """A curve for each of the file's components."""
    channels = []
    for row in conversion[..., None]:
        held = None if curves.constant is None else curves.constant @ (np.abs(row) > 1e-6)
        channels.append(
            columns(Curves(curves.times, curves.coefficients @ row, held), np.ones(1, bool))
        )
    if take.interpolation == "LINEAR":
        return [_with_holds_repeated(channel, take.times) for channel in channels]
    return channels


def _with_holds_repeated(channel: Curves, samples: Array) -> Curves:
    """Blender's importers take every key for linear, so a step needs one just before its jump."""
    if channel.constant is None:
        return channel
    ends = samples[np.searchsorted(samples, channel.times[1:]) - 1][channel.constant[:-1, 0]]
    times = np.union1d(channel.times, ends)
    keys = np.searchsorted(channel.times, times, "right") - 1
    return Curves(times, channel.coefficients[keys], channel.constant[keys])
