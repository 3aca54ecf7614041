"""A rig in its rest pose."""

import numpy as np

from ..math.rotations import QUATERNION
from ..steps import Array
from .kinematics import Kinematics
from .rig import NUMBER, ROTATION, SCALE, Rig


def rest_values(rig: Rig) -> Array:
    """(11, J): every component in the rest pose."""
    pose = np.zeros((NUMBER + 1, len(rig)), np.float32)
    pose[SCALE], pose[ROTATION.start] = 1, np.array(rig.modes) == QUATERNION
    return pose


def rest_world(rig: Rig) -> Array:
    """(J, 4, 3, 1): the rest pose's world transforms, with the object where it stands."""
    pose = rest_values(rig)
    held = slice(None if rig.still_is_rest else 1)
    pose[:NUMBER, held] = rig.still[:, held]
    return Kinematics(rig)(pose[..., None]).world
