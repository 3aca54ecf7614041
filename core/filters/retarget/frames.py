"""Frames as quaternions, and the swing-twist decomposition.

A frame's Y axis runs along a segment. Its X axis is the hinge of a limb, or else the body's left.
Its Z axis is then the way that a limb bends, or the body's front. Time is the last axis.
"""

import numpy as np

from ...math.rotations import conjugate, cross, exp, from_matrix, multiply, norm, rotated, unit
from ...steps import Array
from ..spread import smoothstep

X, Y, Z = np.eye(3)[..., None]
IDENTITY = np.eye(4)[:, :1]
AMBIGUOUS = np.radians(60)  # a twist this near to half a turn could have gone either way round


def dot(a: Array, b: Array) -> Array:
    return np.asarray((a * b).sum(0))


def angle_between(a: Array, b: Array) -> Array:
    return np.asarray(np.arctan2(norm(cross(a, b)), dot(a, b)))


def ramp(values: Array, zero: float, one: float) -> Array:
    """Rises smoothly from 0 to 1 as the values go from `zero` to `one`."""
    return smoothstep(((values - zero) / (one - zero)).clip(0, 1))


def frame(along: Array, side: Array) -> Array:
    """The frame whose Y axis is `along`, and whose X axis is nearest to `side`."""
    front = unit(cross(side, along))
    along = np.broadcast_to(unit(along), front.shape)
    return from_matrix(np.array([cross(along, front), along, front]))


def swing(start: Array, end: Array) -> Array:
    """The shortest rotation from one direction to another."""
    return exp(unit(cross(start, end)) * angle_between(start, end) / 2)


def aimed(frames: Array, along: Array) -> Array:
    """The frames, swung to lie along a direction."""
    return multiply(swing(rotated(frames, Y), along), frames)


def twisted(frames: Array, angle: Array) -> Array:
    return multiply(frames, exp(Y * angle / 2))


def twist_between(start: Array, end: Array) -> Array:
    """The angle about Y from one frame to another. It fades near half a turn, so it never jumps."""
    relative = multiply(conjugate(start), end)
    angle = 2 * np.arctan2(relative[2] * np.copysign(1, relative[0]), np.abs(relative[0]))
    swing_angle = 2 * np.arctan2(norm(relative[[1, 3]]), norm(relative[[0, 2]]))
    return np.asarray(angle * ramp(np.maximum(abs(angle), swing_angle), np.pi, np.pi - AMBIGUOUS))


def mean_rotation(rotations: Array, weights: Array | float = 1) -> Array:
    """(4, 1): Markley's weighted mean of (4, T) quaternions."""
    return np.asarray(np.linalg.eigh((rotations * weights) @ rotations.T)[1][:, -1:])
