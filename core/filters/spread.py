"""An edit to one pose, faded out over the frames around it."""

import numpy as np

from ..math import rotations
from ..model.motion import Motion
from ..steps import Array


def smoothstep(shares: Array) -> Array:
    shares = shares.clip(0, 1)
    return np.asarray(shares * shares * (3 - 2 * shares))


def falloff_weights(times: Array, frame: float, falloff: float) -> Array:
    """From 1 on the frame to 0 at the falloff's ends, level at all three."""
    return smoothstep(1 - np.abs(times - frame) / falloff)


def change(motion: Motion, before: Array, after: Array) -> Array:
    """What takes (C, n) values to others. A quaternion's is a turn, kept in its last three."""
    found = after.astype(float) - before
    for channels in _quaternions(motion):
        start, end = (each[channels] / rotations.norm(each[channels]) for each in (before, after))
        turn = rotations.log(rotations.multiply(rotations.conjugate(start), end))
        found[channels[0]], found[channels[1:]] = 0, turn
    return found


def changed(motion: Motion, values: Array, by: Array) -> Array:
    found = values + by
    for channels in _quaternions(motion):
        found[channels] = rotations.multiply(values[channels], rotations.exp(by[channels[1:]]))
    return np.asarray(found, np.float32)


def _quaternions(motion: Motion) -> list[Array]:
    """The (4, n) channels of the quaternions that have all four, if there are any."""
    found = (each for mode, _, each in motion.rotations() if mode == rotations.QUATERNION)
    return [channels[:, (channels >= 0).all(0)] for channels in found]
