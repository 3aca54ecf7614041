"""Linear Euler keys as Blender's importers play them: as quaternions, blended along the chord."""

import numpy as np

from ...math import rotations
from ...math.lines import Lines
from ...model.motion import Motion
from ...steps import Array


def reblended(motion: Motion, channels: Array, times: Array, keyed: Array, values: Array) -> Array:
    """(C, T) values of whole properties. A joint gets a quaternion wherever it has any key."""
    joints, played = motion.joints[channels], values.copy()
    modes = np.array(motion.rig.modes)[joints]
    for mode in filter(rotations.is_euler, motion.rig.by_mode):
        eulers = np.flatnonzero(motion.is_rotation[channels] & (modes == mode)).reshape(-1, 3).T
        if not eulers.size:
            continue
        angles = np.pad(values[eulers], ((0, 1), (0, 0), (0, 0)))
        keys = np.tile((joints[eulers[0], None] == joints) @ keyed, (4, 1))
        turns = rotations.to_quaternion(mode, angles)
        coefficients = rotations.continuous(rotations.QUATERNION, turns[:, keys[: eulers.shape[1]]])
        blends = Lines(keys, times).evaluate(coefficients.ravel()).reshape(turns.shape)
        if joints[eulers[0, 0]] == 0:
            blends[:, 0] = _in_the_scene(motion, turns[:, 0], keys[0], times)
        played[eulers] = rotations.from_quaternion(mode, blends, angles)[:3]
    return played


def _in_the_scene(motion: Motion, turns: Array, keyed: Array, times: Array) -> Array:
    """(4, T) quaternions of the topmost object, which gets XYZ angles in the scene's own axes."""
    up = rotations.from_matrix(motion.rig.offsets[0, :3, :3].T[..., None])
    coefficients = rotations.multiply(up, turns[:, keyed])
    angles = rotations.continuous(
        "XYZ", rotations.from_quaternion("XYZ", coefficients, 0 * coefficients)
    )
    lines = np.array([np.interp(times, times[keyed], angle) for angle in angles])
    return rotations.multiply(rotations.conjugate(up), rotations.to_quaternion("XYZ", lines))
