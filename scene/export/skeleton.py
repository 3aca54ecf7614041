"""A subject's nodes in a file, as a `Rig` whose components are the nodes' own."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.math import rotations
from ...core.model.promise import AIM, PERCENT, SIDE_POINT
from ...core.model.rig import LOCATION, ROTATION, SCALE, Rig, Skin
from ...core.steps import Array, Steps
from .takes import Take, rest
from .transforms import node_tree

# Shares of the tolerance.
SHEAR = 0.1  # what a bone may lose by staying under its parent
NOISE = 0.002  # a property that changes less is still


@dataclass(frozen=True)
class Layout:
    """How a file holds some of a take's joints: a node's matrix is `up @ world @ basis`."""

    rows: Array  # (J,), the take's joints that have nodes, starting with its first
    parents: Array  # (J,), among those; parents come first
    up: Array  # (4, 4)
    bases: Array  # (J, 4, 4)


@dataclass(frozen=True)
class Skeleton:
    """The nodes as one take moves them.

    A format with other rotations replaces the rig's `modes`, `offsets` and `still`, and the pose.
    """

    rig: Rig  # with quaternions, and the rest pose as its still values
    rows: Array  # (J,), each joint's number in the take
    bases: Array  # (J, 4, 4), as in the layout
    noise: Array  # (10, J), the changes that are too small to count
    keyed: Array  # (10, J), what the take must set
    pose: Array  # (10, J, T)


def read_skeletons(takes: list[Take], layout: Layout) -> Steps[list[Skeleton]]:
    """For all takes of one subject, which share their nodes.

    The first node belongs in the scene, since its parents' motion is baked into it, and others get
    new parents where they must.
    """
    first, rows, bases = takes[0], layout.rows, layout.bases
    whole, tolerance = first.rig, first.options.tolerance * PERCENT
    matrices = np.concatenate([rest(first)[rows, None], *(t.matrices[rows] for t in takes)], 1)
    largest = rotations.norm(matrices[0, :, :3, :3], 1).max()
    matrices[0] = layout.up @ matrices[0] @ bases[0]
    into_first = np.linalg.inv(bases[0]).astype(np.float32)
    matrices[1:] = into_first @ matrices[1:] @ bases[1:, None].astype(np.float32)

    reach = np.where(whole.seen, SIDE_POINT, 1e-9)
    reach[list(whole.cameras)] = PERCENT / AIM
    arms = rotations.norm(whole.skin.places, 1) * largest / whole.size
    np.maximum.at(reach, whole.skin.joints, arms)
    parents, pose = yield from node_tree(matrices, layout.parents, SHEAR * tolerance / reach[rows])
    pose[ROTATION] = rotations.continuous(rotations.QUATERNION, pose[ROTATION])

    order = _by_depth(parents)
    rows, bases, pose = rows[order], bases[order], pose[:, order]
    parents = np.append(-1, np.argsort(order)[parents[order[1:]]])
    noise = np.full(pose.shape[:2], NOISE * tolerance)
    noise[LOCATION] *= whole.size
    noise[LOCATION, 1:] /= largest * np.linalg.norm(bases[0, :3, 0])
    poses = np.split(pose[..., 1:], np.cumsum([len(t.times) for t in takes[:-1]], dtype=int), 2)

    still, animated = pose[..., 0].copy(), np.array([take.animated[rows] for take in takes])
    if len(takes) > 1 and animated.sum(0).max() <= 1:
        # Takes with no joint in common play together, so each leaves the others' joints alone.
        for own, has_curves in zip(poses, animated, strict=True):
            still[:, ~has_curves] = own[:, ~has_curves, 0]
        keyed = [changes(np.dstack([still, own]), noise) for own in poses]
    else:  # any of them may follow any other, so all set the same properties
        changing = changes(pose, noise)
        keyed = [changing & (t.animated[rows] if t.only else True) for t in takes]
    for own, has_curves in zip(keyed, animated, strict=True):
        own[ROTATION, has_curves.argmax()] |= not own.any()  # an animation needs a channel

    rig = _rig(takes, rows, parents, bases, layout.up, still)
    return [Skeleton(rig, rows, bases, noise, *own) for own in zip(keyed, poses, strict=True)]


def changes(pose: Array, noise: Array) -> Array:
    """(10, J): all components of the properties that change in a (10, J, T) pose."""
    found = np.ptp(pose, axis=2) > noise
    for components in (LOCATION, ROTATION, SCALE):
        found[components] = found[components].any(0)
    return found


def _rig(
    takes: list[Take], rows: Array, parents: Array, bases: Array, up: Array, still: Array
) -> Rig:
    whole, count = takes[0].rig, len(rows)
    numbers = np.full(len(whole), -1)
    numbers[rows] = np.arange(count)
    into_nodes = np.linalg.inv(bases[:, :3, :3])
    # A prop may reach further in one take than in another.
    skins = [take.rig.skin for take in takes]
    points = np.concatenate([np.c_[numbers[s.joints], s.places, s.shares] for s in skins])
    points = np.unique(points[points[:, 0] >= 0], axis=0)
    joints = points[:, 0].astype(int)
    return replace(
        whole,
        names=[whole.names[row] for row in rows],
        parents=parents,
        offsets=np.array([np.linalg.inv(up)] + [np.eye(4)] * (count - 1)),  # errors have Z up
        tails=np.matmul(into_nodes, whole.tails[rows, :, None])[..., 0],
        modes=[rotations.QUATERNION] * count,
        still=still,
        still_is_rest=True,
        measured=whole.measured[rows],
        predicted=np.ones(count, bool),
        connected=np.zeros(count, bool),
        literal=np.zeros(count, bool),
        skin=Skin(joints, (into_nodes[joints] @ points[:, 1:4, None])[..., 0], points[:, 4]),
        cameras=tuple(int(numbers[joint]) for joint in whole.cameras if numbers[joint] >= 0),
    )


def _by_depth(parents: Array) -> Array:
    depths = np.zeros(len(parents), int)
    for joint in range(1, len(parents)):
        depths[joint] = depths[parents[joint]] + 1
    return np.argsort(depths, kind="stable")
