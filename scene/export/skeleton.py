"""Converts a subject's sampled matrices to the local transforms of its nodes in a glTF or FBX file.

The nodes form a `Rig`, so the usual fit can reduce their curves. A pose has 10 components for each
of the J nodes: a location, a quaternion and a scale.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...core.math import rotations
from ...core.model.promise import AIM, PERCENT, SIDE_POINT
from ...core.model.rig import LOCATION, ROTATION, SCALE, Rig, Skin
from ...core.steps import Array, Steps
from .decompose import node_tree
from .stretching import unstretched_parents
from .takes import Take, rest_matrices

# As shares of the tolerance:
SHEAR = 0.1  # the error from shear that a bone may have before it gets another parent
NOISE = 0.002  # a property that changes by less counts as constant

ROOT_NODE = 1  # a file's root bone comes straight after the armature


@dataclass(frozen=True)
class Layout:
    """Which joints are nodes in a file, and in which axes: a node is at `up @ world @ basis`."""

    rows: Array  # (J,), the take's joints that have nodes, starting with its first
    parents: Array  # (J,), among those; parents come first
    up: Array  # (4, 4), from Blender's world to the file's
    bases: Array  # (J, 4, 4), each node's axes in its joint's space
    rest: Array | None = None  # (J, 4, 4), in a file with a root bone, whose rest is not Blender's


@dataclass(frozen=True)
class Skeleton:
    """The nodes as one take moves them.

    FBX stores Euler angles, so it replaces the rig's `modes`, `offsets` and `still`, and the pose.
    """

    rig: Rig  # with quaternions, and the rest pose as its still values
    rows: Array  # (J,), each joint's number in the take
    bases: Array  # (J, 4, 4), as in the layout
    noise: Array  # (10, J), the changes that are too small to count
    keyed: Array  # (10, J), the components that need a curve in this take
    pose: Array  # (10, J, T), relative to each node's parent


def read_skeletons(takes: list[Take], layout: Layout) -> Steps[list[Skeleton]]:
    """A skeleton for each take of one subject. The takes share their nodes.

    The first node goes at the top of the scene, since its parents' motion is baked into it. Other
    nodes get a new parent where they would need shear under the old one.
    """
    first, rows, bases = takes[0], layout.rows, layout.bases
    take_rig, tolerance = first.rig, first.options.tolerance * PERCENT
    # (J, 1 + all samples, 4, 4): the rest pose and then every take, converted to the file's axes.
    rest = rest_matrices(first)[rows] if layout.rest is None else layout.rest
    matrices = np.concatenate([rest[:, None], *(take.matrices[rows] for take in takes)], 1)
    root_scale = rotations.norm(matrices[0, :, :3, :3], 1).max()
    matrices[0] = layout.up @ matrices[0] @ bases[0]
    into_first = np.linalg.inv(bases[0]).astype(np.float32)
    matrices[1:] = into_first @ matrices[1:] @ bases[1:, None].astype(np.float32)

    # How far from each joint the error is measured, which scales the effect of shear.
    reach = np.where(take_rig.seen, SIDE_POINT, 1e-9)
    reach[list(take_rig.cameras)] = PERCENT / AIM
    scales = np.full(len(take_rig), root_scale / take_rig.size)
    scales[rows] /= rotations.norm(bases[:, :3, 0], 1)
    skin_reach = rotations.norm(take_rig.skin.places, 1) * scales[take_rig.skin.joints]
    np.maximum.at(reach, take_rig.skin.joints, skin_reach)
    parents = layout.parents
    if first.is_shared:  # one clip may stretch a bone that another does not
        parents = unstretched_parents([first.owners[row] for row in rows], parents)
    parents, pose = yield from node_tree(matrices, parents, SHEAR * tolerance / reach[rows])
    pose[ROTATION] = rotations.continuous(rotations.QUATERNION, pose[ROTATION])

    # New parents may have changed the order, and parents must come first.
    order = _by_depth(parents)
    rows, bases, pose = rows[order], bases[order], pose[:, order]
    parents = np.append(-1, np.argsort(order)[parents[order[1:]]])

    noise = np.full(pose.shape[:2], NOISE * tolerance)
    noise[LOCATION] *= take_rig.size
    noise[LOCATION, 1:] /= root_scale * np.linalg.norm(bases[0, :3, 0])
    poses = np.split(
        pose[..., 1:], np.cumsum([len(take.times) for take in takes[:-1]], dtype=int), 2
    )

    # Decide which components each take keys. The others stay at their `still` values.
    still, animated = pose[..., 0].copy(), np.array([take.animated[rows] for take in takes])
    if len(takes) > 1 and layout.rest is None and animated.sum(0).max() <= 1:
        # Takes with no joint in common play together, so each leaves the others' joints alone.
        for take_pose, has_curves in zip(poses, animated, strict=True):
            still[:, ~has_curves] = take_pose[:, ~has_curves, 0]
        keyed = [changing_components(np.dstack([still, take_pose]), noise) for take_pose in poses]
    else:  # takes may be played in any order, so all must set the same properties
        changing = changing_components(pose, noise)
        keyed = [changing & (take.animated[rows] if take.only else True) for take in takes]
    for take_keyed, has_curves in zip(keyed, animated, strict=True):
        # An animation needs at least one channel.
        take_keyed[ROTATION, has_curves.argmax()] |= not take_keyed.any()

    rig = _rig(takes, rows, parents, bases, layout.up, still)
    return [Skeleton(rig, rows, bases, noise, *pair) for pair in zip(keyed, poses, strict=True)]


def changing_components(pose: Array, noise: Array) -> Array:
    """(10, J): all components of the properties that change in a (10, J, T) pose."""
    changing = np.ptp(pose, axis=2) > noise
    for components in (LOCATION, ROTATION, SCALE):
        changing[components] = changing[components].any(0)
    return changing


def _rig(
    takes: list[Take], rows: Array, parents: Array, bases: Array, up: Array, still: Array
) -> Rig:
    """The takes' rig, cut down to the joints in `rows` and put into the nodes' spaces."""
    take_rig, count = takes[0].rig, len(rows)
    node_of = np.full(len(take_rig), -1)
    node_of[rows] = np.arange(count)
    into_nodes = np.linalg.inv(bases[:, :3, :3])
    # Use the skin points of all takes, since a prop may reach further in one than in another.
    skins = [take.rig.skin for take in takes]
    # Each row is a skin point: its node, x, y, z, and its share of the tolerance.
    points = np.concatenate(
        [np.c_[node_of[skin.joints], skin.places, skin.shares] for skin in skins]
    )
    points = np.unique(points[points[:, 0] >= 0], axis=0)
    joints = points[:, 0].astype(int)
    return replace(
        take_rig,
        names=[take_rig.names[row] for row in rows],
        parents=parents,
        offsets=np.array([np.linalg.inv(up)] + [np.eye(4)] * (count - 1)),  # errors have Z up
        tails=np.matmul(into_nodes, take_rig.tails[rows, :, None])[..., 0],
        modes=[rotations.QUATERNION] * count,
        still=still,
        still_is_rest=True,
        measured=take_rig.measured[rows],
        predicted=np.ones(count, bool),
        connected=np.zeros(count, bool),
        literal=np.zeros(count, bool),
        skin=Skin(joints, (into_nodes[joints] @ points[:, 1:4, None])[..., 0], points[:, 4]),
        cameras=tuple(int(node_of[joint]) for joint in take_rig.cameras if node_of[joint] >= 0),
    )


def _by_depth(parents: Array) -> Array:
    """The joints in breadth-first order."""
    depths = np.zeros(len(parents), int)
    for joint in range(1, len(parents)):
        depths[joint] = depths[parents[joint]] + 1
    return np.argsort(depths, kind="stable")
