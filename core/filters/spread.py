"""Proportional editing in time: the change to one pose, faded out over the frames around it."""

import numpy as np

from ..math import rotations
from ..model.motion import Motion
from ..steps import Array


def smoothstep(shares: Array) -> Array:
    """The cubic ease from 0 to 1, constant outside that range."""
    shares = shares.clip(0, 1)
    return np.asarray(shares * shares * (3 - 2 * shares))


def eased_hold(times: Array, start: float, first: float, last: float, end: float) -> Array:
    """Weights that ease in from `start`, are 1 from `first` to `last`, and ease out until `end`."""
    return smoothstep(np.minimum((times - start) / (first - start), (end - times) / (end - last)))


def difference(motion: Motion, before: Array, after: Array) -> Array:
    """The difference between two sets of (C, n) channel values.

    For a quaternion it is the logarithm of the relative rotation, stored in the X, Y and Z rows.
    """
    difference = after.astype(float) - before
    for channels in _quaternions(motion):
        start = before[channels] / rotations.norm(before[channels])
        end = after[channels] / rotations.norm(after[channels])
        turn = rotations.log(rotations.multiply(rotations.conjugate(start), end))
        difference[channels[0]], difference[channels[1:]] = 0, turn
    return difference


def with_difference(motion: Motion, values: Array, by: Array) -> Array:
    """The values with a `difference` applied."""
    result = values + by
    for channels in _quaternions(motion):
        result[channels] = rotations.multiply(values[channels], rotations.exp(by[channels[1:]]))
    return np.asarray(result, np.float32)


def _quaternions(motion: Motion) -> list[Array]:
    """The (4, n) channels of the quaternions that have all four, if there are any."""
    groups = (rows for mode, _, rows in motion.rotations() if mode == rotations.QUATERNION)
    return [channels[:, (channels >= 0).all(0)] for channels in groups]
