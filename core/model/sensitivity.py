"""Each channel's sensitivity: a bound on how far a unit of it moves any measured point.

For a rotation this is its longest lever arm, taken over a few poses of the motion.
"""

import numpy as np

from ..math import rotations
from ..math.rotations import norm
from ..steps import Array
from .kinematics import AXES, HEAD, Kinematics, placed
from .motion import Motion
from .promise import AIM, PERCENT, SIDE_POINT
from .rig import LOCATION, NUMBER, ROTATION, SCALE

POSES = 5  # enough to find a limb stretched out


def sensitivities(motion: Motion) -> Array:
    """(C,), in rig sizes per unit of each channel."""
    rig = motion.rig
    rows = np.linspace(0, len(motion.times) - 1, POSES).astype(int)
    posed = Kinematics(rig).of(motion.during(rows))
    owners = np.concatenate([np.arange(len(rig)), rig.skin.joints])
    points = placed(posed.world[owners], np.concatenate([rig.tails, rig.skin.places]))
    ancestors, descendants = np.nonzero(rig.subtree[:, owners])
    arms = norm(points[descendants] - posed.world[ancestors, HEAD], 1).max(1)
    reach = np.maximum.reduceat(arms, np.searchsorted(ancestors, np.arange(len(rig)))) + SIDE_POINT
    aims = rig.subtree[:, list(rig.cameras)].any(1) * (PERCENT / AIM)

    table = np.zeros((NUMBER + 1, len(rig)), np.float32)
    table[LOCATION] = norm(posed.space[:, AXES], 2).max(2).T
    table[ROTATION] = np.maximum(reach, aims) * radians_per_unit(rig.modes)
    table[SCALE] = reach / np.maximum(np.abs(posed.pose[SCALE]).max(2), 1e-6)
    result = table[motion.components, motion.joints]
    for channel, number in motion.numbers.items():
        furthest = 0 if number.shape is None else norm(number.shape, 1).max(initial=0)
        result[channel] = max(PERCENT / number.limit, furthest)
    return result


def radians_per_unit(modes: list[str]) -> Array:
    """A quaternion holds half the angle."""
    return np.where(np.array(modes) == rotations.QUATERNION, 2, 1)
