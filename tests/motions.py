"""Seeded motion, without Blender."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

EULER_MODES = ("XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX")
MODES = ("QUATERNION", "AXIS_ANGLE", *EULER_MODES)


def spelled(mode, turns):
    """A scipy `Rotation` as values of a mode, with the jumps that an importer would leave."""
    if mode == "QUATERNION":
        return turns.as_quat(canonical=True, scalar_first=True)
    if mode == "AXIS_ANGLE":
        angles = turns.magnitude()[:, None]
        axes = np.where(angles > 1e-9, turns.as_rotvec() / np.maximum(angles, 1e-9), (0, 1, 0))
        return np.hstack([angles, axes])
    return turns.as_euler(mode.lower())[:, [mode.index(axis) for axis in "XYZ"]]


def wander(rng, count, size=1.0, pace=8.0, columns=3):
    """(count, columns): smooth noise that deviates by about `size`, turning every few `pace`s."""
    margin = round(4 * pace)
    noise = gaussian_filter1d(rng.normal(size=(count + 2 * margin, columns)), pace, axis=0)
    return noise[margin : margin + count] * size * np.sqrt(2 * np.sqrt(np.pi) * pace)
