"""The poses that performers hold, and converters add, to line a skeleton up."""

from itertools import combinations

import numpy as np

from ..math import rotations
from ..math.rotations import TINY, norm
from ..model.motion import Motion
from ..steps import Array
from .anatomy import Anatomy

AT_REST = np.radians(2)  # no performer stands with most joints this near to their rest
ASKEW = np.radians(25)  # how far a limb of a T-pose may point from its direction


def is_calibration(samples: Motion, body: Anatomy, ends: Array) -> Array:
    """(T,): whether each pose is a T or the rest pose, given the (J, 2, 3, T) heads and tails."""
    return np.asarray(_is_t(body, ends) | _is_at_rest(samples))


def _is_t(body: Anatomy, ends: Array) -> Array:
    """Two limbs point level and away from each other, and two straight down."""
    found = np.zeros(ends.shape[-1], bool)
    reaches = [ends[limb.end, limb.tip] - ends[limb.joints[0], 1] for limb in body.limbs]
    aims = [reach / (norm(reach) + TINY) for reach in reaches]
    for a, b in combinations(aims, 2):
        level = np.maximum(abs(a[2]), abs(b[2])) < np.sin(ASKEW)
        found |= level & ((a * b).sum(0) < -np.cos(2 * ASKEW))
    return found & (sum(aim[2] < -np.cos(ASKEW) for aim in aims) >= 2)


def angles_from_rest(motion: Motion) -> Array:
    """(n, T): the angle by which each joint with rotation channels is turned, in radians."""
    angles = [np.zeros((0, len(motion.times)))]
    for mode, joints, channels in motion.rotations():
        values = motion.rotation_values(joints, channels, motion.values)
        angles.append(2 * norm(rotations.log(rotations.to_quaternion(mode, values))))
    return np.concatenate(angles)


def _is_at_rest(samples: Motion) -> Array:
    bent = angles_from_rest(samples)
    if len(bent) < 2:
        return np.zeros(len(samples.times), bool)
    # All but the hips, which may face any way.
    return np.asarray(np.sort(bent, 0)[-2] < AT_REST)
