"""An armature's nodes in the file, as a `Rig` whose components are the nodes' own."""

from dataclasses import dataclass

import numpy as np

from ...core.model import rotations
from ...core.model.promise import SIDE_POINT
from ...core.model.rig import LOCATION, ROTATION, Rig
from ...core.steps import Array, Steps
from ...formats.glb import PATHS, Document
from ..subjects.armature import read_rig
from .takes import Take
from .transforms import Y_UP, node_tree

# Shares of the tolerance.
SHEAR = 0.1  # what a bone may lose by staying under its parent
NOISE = 0.002  # a property that changes less is still


@dataclass(frozen=True)
class Skeleton:
    rig: Rig  # its still values are the rest pose
    nodes: list[int]  # each joint's node in the file
    rows: Array  # each joint's row in a take's matrices
    noise: Array  # (10, J), the changes that are too small to count
    keyed: Array  # (10, J), differs from the rest pose in some take, so that every take must set it


def read_skeleton(
    document: Document, takes: list[Take], tolerance: float
) -> Steps[tuple[Skeleton, list[Array]]]:
    """The skeleton of one armature, and each take's (10, J, T) pose of it.

    The armature's node moves to the scene, since its parents' motion is baked into it, and bones
    move to other parents where they must.
    """
    obj = takes[0].obj
    whole, by_name, above = read_rig(obj), document.joints(obj.name), document.parents()
    kept = np.array(
        [0, *(joint for joint in range(1, len(whole)) if whole.names[joint] in by_name)]
    )
    bones = [obj.data.bones[whole.names[joint]] for joint in kept[1:]]
    nodes = [above[by_name[bones[0].name]], *(by_name[bone.name] for bone in bones)]
    rows = np.array([0, *(1 + obj.pose.bones.find(bone.name) for bone in bones)])

    rest = np.array([obj.matrix_world, *(bone.matrix_local for bone in bones)], np.float32)
    parents, pose = yield from node_tree(
        np.concatenate([rest[:, None], *(take.matrices[rows] for take in takes)], 1),
        np.array([-1, *(nodes.index(above[node]) for node in nodes[1:])]),
        np.where(whole.measured[kept], SHEAR * tolerance / SIDE_POINT, np.inf),
    )
    pose[ROTATION] = rotations.continuous(rotations.QUATERNION, pose[ROTATION])
    for joint, (node, parent) in enumerate(zip(nodes, parents, strict=True)):
        document.hang(node, nodes[parent] if joint else None, pose[:, joint, 0])

    order = _by_depth(parents)
    pose, count = pose[:, order], len(nodes)
    offsets = np.array([Y_UP.T] + [np.eye(4)] * len(bones))  # the error measure has Z up
    rig = Rig(
        names=[whole.names[joint] for joint in kept[order]],
        parents=np.append(-1, np.argsort(order)[parents[order[1:]]]),
        offsets=offsets,
        tails=whole.tails[kept[order]],
        modes=[rotations.QUATERNION] * count,
        still=pose[..., 0],
        measured=whole.measured[kept[order]],
        predicted=np.ones(count, bool),
        connected=np.zeros(count, bool),
        literal=np.zeros(count, bool),
        size=whole.size,
    )
    noise = np.full(rig.still.shape, NOISE * tolerance)
    noise[LOCATION] *= rig.size
    noise[LOCATION, 1:] /= np.abs(obj.matrix_world.to_scale()).max()
    keyed = changes(pose, noise)
    keyed[ROTATION, 1] = True  # an animation needs a channel
    skeleton = Skeleton(rig, [nodes[joint] for joint in order], rows[order], noise, keyed)
    return skeleton, np.split(
        pose[..., 1:], np.cumsum([len(t.times) for t in takes[:-1]], dtype=int), 2
    )


def changes(pose: Array, noise: Array) -> Array:
    """(10, J): all components of the properties that change in a (10, J, T) pose."""
    found = np.ptp(pose, axis=2) > noise
    for components in PATHS.values():
        found[components] = found[components].any(0)
    return found


def _by_depth(parents: Array) -> Array:
    depths = np.zeros(len(parents), int)
    for joint in range(1, len(parents)):
        depths[joint] = depths[parents[joint]] + 1
    return np.argsort(depths, kind="stable")
