"""A rig in its rest pose."""

from dataclasses import replace

import numpy as np
from scipy.linalg import polar

from ..math.rotations import AXIS_ANGLE, QUATERNION
from ..steps import Array
from .kinematics import AXES, HEAD, Kinematics
from .rig import NUMBER, Rig

NO_ROTATION = {QUATERNION: (1, 0, 0, 0), AXIS_ANGLE: (0, 0, 1, 0)}


def identity_values(mode: str) -> Array:
    """(10,): the location, rotation and scale of a joint at rest."""
    return np.array([0, 0, 0, *NO_ROTATION.get(mode, (0, 0, 0, 0)), 1, 1, 1], np.float32)


def rest_values(rig: Rig) -> Array:
    """(11, J): every component in the rest pose."""
    pose = np.zeros((NUMBER + 1, len(rig)), np.float32)
    for mode, joints in rig.by_mode.items():
        pose[:NUMBER, joints] = identity_values(mode)[:, None]
    return pose


def rest_world(rig: Rig) -> Array:
    """(J, 4, 3, 1): the rest pose's world transforms, with the object where it stands."""
    pose = rest_values(rig)
    held = slice(None if rig.still_is_rest else 1)
    pose[:NUMBER, held] = rig.still[:, held]
    return Kinematics(rig)(pose[..., None]).world


def unstretched(rig: Rig) -> Rig:
    """With the object scaled alike on all axes and its volume kept, by polar decomposition."""
    placement = rest_world(rig)[0, ..., 0].astype(float)
    stretch, origin = polar(placement[AXES].T, "left")[1], placement[HEAD] * rig.size
    correction = np.eye(4)
    correction[:3, :3] = np.cbrt(np.linalg.det(stretch)) * np.linalg.pinv(stretch)
    correction[:3, 3] = origin - correction[:3, :3] @ origin
    offsets = rig.offsets.copy()
    offsets[0] = correction @ offsets[0]
    return replace(rig, offsets=offsets)
