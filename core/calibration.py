"""The T-pose that capture systems put in front of a take."""

import numpy as np

from . import rotations
from .kinematics import Kinematics
from .measure import distances
from .motion import Motion

LOOK_AHEAD = 8
LEAP = 0.1  # in rig sizes


def starts_with_calibration(motion: Motion) -> bool:
    """Whether the first sample is near the rest pose, and the body leaps from it into the take."""
    opening = motion.during(np.flatnonzero(motion.is_sample)[:LOOK_AHEAD])
    if len(opening.times) < 4:
        return False
    points = Kinematics(motion.rig)(opening.pose(opening.values)).points
    steps = distances(points[..., 1:], points[..., :-1]).max((0, 1))
    if steps[0] < max(LEAP, 3 * np.median(steps[1:])):
        return False
    bends = [np.zeros((0, 2))]
    for mode, joints, channels in opening.rotations():
        values = opening.rotation_values(joints, channels, opening.values[:, :2])
        bends.append(rotations.norm(rotations.log(rotations.to_quaternion(mode, values))))
    bent = np.concatenate(bends)
    bent = bent[bent.max(1) > 1e-4]
    return len(bent) > 0 and bool(np.median(bent[:, 0]) < np.median(bent[:, 1]) / 4)
