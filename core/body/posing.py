"""Turning and moving single joints of a motion, whatever their rotation mode."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..math import rotations
from ..math.rotations import TINY, conjugate, multiply, norm, rotated
from ..model.kinematics import AXES
from ..model.motion import Motion
from ..model.rig import LOCATION, NUMBER, ROTATION, SCALE
from ..steps import Array


def with_channels(motion: Motion, turning: Sequence[int], moving: Sequence[int]) -> Motion:
    """A copy with channels for some joints' rotations, and for others' locations."""
    rig = motion.rig
    wanted = np.zeros((NUMBER + 1, len(rig)), bool)
    wanted[ROTATION, list(turning)] = wanted[LOCATION, list(moving)] = True
    # Euler angles have no fourth component.
    wanted[ROTATION.stop - 1] &= [not rotations.is_euler(mode) for mode in rig.modes]
    wanted[motion.components, motion.joints] = False
    joints, components = np.nonzero(wanted.T)
    still = rig.still[components, joints, None].repeat(len(motion.times), 1)
    return replace(
        motion,
        joints=np.append(motion.joints, joints),
        components=np.append(motion.components, components),
        values=np.concatenate([motion.values, still]),
        free=np.append(motion.free, np.ones(len(joints), bool)),
        ids=(*motion.ids, *zip(joints.tolist(), components.tolist(), strict=True)),
    )


def rotation_of(motion: Motion, joint: int) -> Array:
    """(4, T): a joint's local rotation, as quaternions."""
    return rotations.to_quaternion(motion.rig.modes[joint], _rotation_values(motion, joint))


def set_rotation(motion: Motion, joint: int, rotation: Array) -> None:
    """In place, set a joint's local rotation, with the channel values nearest to the old ones."""
    mode, old = motion.rig.modes[joint], _rotation_values(motion, joint)
    new = rotations.from_quaternion(mode, rotation, old)
    if mode == rotations.QUATERNION:
        new *= norm(old)
    rows = np.flatnonzero((motion.joints == joint) & motion.is_rotation & motion.free)
    motion.values[rows] = new[motion.components[rows] - ROTATION.start]


def _rotation_values(motion: Motion, joint: int) -> Array:
    values = motion.rig.still[ROTATION, joint, None].repeat(len(motion.times), 1).astype(float)
    rows = np.flatnonzero((motion.joints == joint) & motion.is_rotation)
    values[motion.components[rows] - ROTATION.start] = motion.values[rows]
    return values


def turn_joint(motion: Motion, world: Array, joint: int, turn: Array) -> None:
    """In place, turn a joint about its head by a (4, T) rotation of the world."""
    orientation = rotations.from_matrix(world[joint, AXES])
    local_turn = multiply(conjugate(orientation), multiply(turn, orientation))
    set_rotation(motion, joint, multiply(rotation_of(motion, joint), local_turn))


def shift_joint(motion: Motion, world: Array, joint: int, shift: Array) -> None:
    """In place, move a joint by a (3, T) vector of the world."""
    axes = world[joint, AXES].astype(float)
    # The shift along the joint's own axes. Its scale and rotation take that to location's space.
    along = np.einsum("cit,it->ct", axes, shift) / (norm(axes, 1) ** 2 + TINY)
    scale = motion.rig.still[SCALE, joint, None].repeat(len(motion.times), 1)
    of_joint = motion.joints == joint
    rows = np.flatnonzero(
        of_joint & (motion.components >= SCALE.start) & (motion.components < NUMBER)
    )
    scale[motion.components[rows] - SCALE.start] = motion.values[rows]
    step = rotated(rotation_of(motion, joint), along * scale)
    rows = np.flatnonzero(of_joint & (motion.components < LOCATION.stop) & motion.free)
    motion.values[rows] += step[motion.components[rows]]
