"""The paper's pose vector: positions, and rotations by the log map."""

import numpy as np

from ..math import rotations
from ..model.motion import Motion
from ..model.rig import SCALE
from ..steps import Array, Steps, chunks

STAGE = "Learning the motion"
WIDEST = np.cos(np.radians(150) / 2)  # further from its mean, a joint counts as turning


def pose_vectors(motion: Motion, sensitivities: Array, weighted: bool = False) -> Steps[Array]:
    """(T, D), centred: locations in rig sizes, scales, numbers, and half the rotation vectors.

    If weighted, each entry is scaled to how far it moves the body.
    """
    moves = motion.free & np.ptp(motion.values, axis=1).astype(bool)
    plain = moves & ~motion.is_rotation
    is_scale = (motion.components >= SCALE.start) & (motion.components < SCALE.stop)
    weights = sensitivities if weighted else np.where(is_scale, 1, sensitivities)
    columns = [(motion.values[plain] - motion.values[plain, :1]) * weights[plain, None]]
    for mode, joints, channels in motion.rotations():
        turning = np.flatnonzero((moves[channels] & (channels >= 0)).any(0))
        for chunk in chunks(len(turning), len(motion.times), at_least=1):
            members = turning[chunk]
            values = motion.rotation_values(joints[members], channels[:, members], motion.values)
            logs = log_map(rotations.to_quaternion(mode, values))
            if weighted:
                logs *= sensitivities[channels[:, members].max(0), None]
                logs *= 1 if mode == rotations.QUATERNION else 2
            columns.append(logs.reshape(-1, len(motion.times)))
            yield STAGE
    vectors = np.empty((len(motion.times), sum(map(len, columns))))
    for rows in chunks(len(vectors), len(motion.rig)):
        vectors[rows] = np.concatenate([column[:, rows] for column in columns]).T
        yield STAGE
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
