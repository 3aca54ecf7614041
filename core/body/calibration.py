"""Detects calibration poses: the T-pose or rest pose that is used to line up a skeleton."""

from itertools import combinations

import numpy as np

from ..math import rotations
from ..math.rotations import TINY, norm
from ..model.motion import Motion
from ..steps import Array
from .anatomy import Anatomy

AT_REST = np.radians(2)  # a real performer never has all joints this near to their rest pose
ASKEW = np.radians(25)  # how far a limb of a T-pose may point from its ideal direction


def is_calibration(samples: Motion, body: Anatomy, ends: Array) -> Array:
    """(T,): whether each pose is a T or the rest pose, given the (J, 2, 3, T) heads and tails."""
    return np.asarray(_is_t(body, ends) | _is_at_rest(samples))


def _is_t(body: Anatomy, ends: Array) -> Array:
    """(T,): whether two limbs point level and away from each other, and two straight down."""
    has_level_arms = np.zeros(ends.shape[-1], bool)
    spans = [ends[limb.end, limb.tip] - ends[limb.joints[0], 1] for limb in body.limbs]
    directions = [span / (norm(span) + TINY) for span in spans]
    for a, b in combinations(directions, 2):
        level = np.maximum(abs(a[2]), abs(b[2])) < np.sin(ASKEW)
        has_level_arms |= level & ((a * b).sum(0) < -np.cos(2 * ASKEW))
    return has_level_arms & (sum(direction[2] < -np.cos(ASKEW) for direction in directions) >= 2)


def angles_from_rest(motion: Motion) -> Array:
    """(n, T): the angle by which each joint with rotation channels is turned, in radians."""
    angles = [np.zeros((0, len(motion.times)))]
    for mode, joints, channels in motion.rotations():
        values = motion.rotation_values(joints, channels, motion.values)
        angles.append(2 * norm(rotations.log(rotations.to_quaternion(mode, values))))
    return np.concatenate(angles)


def _is_at_rest(samples: Motion) -> Array:
    angles = angles_from_rest(samples)
    if len(angles) < 2:
        return np.zeros(len(samples.times), bool)
    # The largest angle is ignored, since the hips may face any way.
    return np.asarray(np.sort(angles, 0)[-2] < AT_REST)
