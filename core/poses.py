"""The paper's pose vector: positions, and rotations by the log map."""

import numpy as np

from . import rotations
from .kinematics import HEAD, SIDE_POINT, TAIL, Kinematics
from .motion import LOCATION, ROTATION, SCALE, Motion
from .steps import Array, chunks

WIDEST = np.cos(np.radians(150) / 2)  # further from its mean, a joint counts as turning


def levers(motion: Motion) -> Array:
    """(10, J): how far a unit of each component moves the body at most, in rig sizes."""
    rig = motion.rig
    some = np.linspace(0, len(motion.times) - 1, 5).astype(int)
    posed = Kinematics(rig)(motion.pose(motion.values[:, some]))
    above, below = np.nonzero(rig.subtree)
    arms = np.linalg.norm(posed.points[below, TAIL] - posed.points[above, HEAD], axis=1).max(1)
    reach = np.maximum.reduceat(arms, np.flatnonzero(np.diff(above, prepend=-1))) + SIDE_POINT
    found = np.empty(rig.still.shape, np.float32)
    found[LOCATION] = np.linalg.norm(posed.frame[:, :3], axis=2).max(2).T
    found[ROTATION] = reach * np.where(np.array(rig.modes) == rotations.QUATERNION, 2, 1)
    found[SCALE] = reach / np.maximum(np.abs(posed.pose[SCALE]).max(2), 1e-6)
    return found


def pose_vectors(motion: Motion, weighted: bool = False) -> Array:
    """(T, D), centred: locations in rig sizes, scales, and half the rotation vectors.

    If weighted, each entry is scaled to how far it moves the body.
    """
    lever = levers(motion)
    moves = motion.free & np.ptp(motion.values, axis=1).astype(bool)
    turns = (motion.components >= ROTATION.start) & (motion.components < ROTATION.stop)
    plain = moves & ~turns
    weights = lever[motion.components, motion.joints]
    if not weighted:
        weights[motion.components >= SCALE.start] = 1
    parts = [(motion.values[plain] - motion.values[plain, :1]) * weights[plain, None]]
    for mode, joints, channels in motion.rotations():
        turning = np.flatnonzero((moves[channels] & (channels >= 0)).any(0))
        for part in chunks(len(turning), len(motion.times), at_least=1):
            some = turning[part]
            values = motion.rotation_values(joints[some], channels[:, some], motion.values)
            logs = log_map(rotations.to_quaternion(mode, values))
            if weighted:
                logs *= lever[ROTATION.start, joints[some], None]
                logs *= 1 if mode == rotations.QUATERNION else 2
            parts.append(logs.reshape(-1, len(motion.times)))
    vectors = np.concatenate(parts).T.astype(float, order="C")
    vectors -= vectors.mean(0)
    return vectors


def log_map(quaternions: Array) -> Array:
    """(3, n, T) for (4, n, T) unit quaternions, with no jump where the rotation has none.

    The log is taken about each joint's mean rotation. No single map covers a joint that turns
    right round, so there the logs of the steps from frame to frame are summed instead.
    """
    q = rotations.continuous(rotations.QUATERNION, quaternions)
    mean = rotations.to_quaternion(rotations.QUATERNION, q.sum(-1, keepdims=True))
    relative = rotations.multiply(rotations.conjugate(mean), q)
    logs = rotations.log(relative)
    turning = relative[0].min(-1) < WIDEST
    if turning.any():
        path = q[:, turning]
        steps = rotations.multiply(rotations.conjugate(path[..., :-1]), path[..., 1:])
        logs[:, turning, 0] = 0
        logs[:, turning, 1:] = np.cumsum(rotations.log(steps), -1, dtype=float)
    return logs
