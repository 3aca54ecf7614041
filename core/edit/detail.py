"""The arithmetic of Blender's NLA Combine mode for one property, and its inverse.

`Mix.sum` gives the motion that poses and detail play together. `Mix.detail` gives the detail that
turns poses into a wanted motion.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..math.rotations import QUATERNION, conjugate, multiply, norm, to_quaternion
from ..steps import Array


@dataclass(frozen=True)
class Mix:
    """How the two layers of a property combine. All values are (components, T)."""

    kind: Literal["ADD", "MULTIPLY", "QUATERNION"]
    neutral: Array  # (components, 1): the property's default, which as detail changes nothing
    above: bool = False  # the detail lies over the poses, which matters to quaternions

    def sum(self, poses: Array, detail: Array) -> Array:
        if self.kind == "QUATERNION":
            return self._product(_unit(poses), _unit(detail))
        return poses * detail if self.kind == "MULTIPLY" else poses + (detail - self.neutral)

    def detail(self, poses: Array, motion: Array) -> Array:
        if self.kind == "QUATERNION":
            turn = self._product(conjugate(_unit(poses)), _unit(motion))
            return _playable(turn) if self.above else turn
        if self.kind == "MULTIPLY":
            return np.asarray(np.divide(motion, poses, out=np.ones(poses.shape), where=poses != 0))
        return np.asarray(motion - poses + self.neutral)

    def _product(self, poses: Array, other: Array) -> Array:
        return multiply(poses, other) if self.above else multiply(other, poses)


def _unit(values: Array) -> Array:
    return to_quaternion(QUATERNION, values)


def _playable(turn: Array) -> Array:
    """The nearest quaternion that Combine plays exactly: it reads the angle from a float32 W."""
    sine, rounded = norm(turn[1:]), turn[0].astype(np.float32)
    near = np.array([np.nextafter(rounded, np.float32(to)) for to in (-1, 1)] + [rounded])
    angles = np.arccos(near.astype(float).clip(-1, 1))
    angle = np.choose(np.abs(angles - np.arctan2(sine, turn[0])).argmin(0), angles)
    # If the length rounded to just below 1, Blender would normalise it and so change W.
    length = np.sqrt(np.sin(angle) ** 2 + np.finfo(np.float32).epsneg * (angle > 0))
    return np.vstack([np.cos(angle), turn[1:] * length / np.where(sine, sine, 1)])
