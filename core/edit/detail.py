"""The detail layer of one property: what Blender's Combine mode needs to make poses a motion."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..model.rotations import QUATERNION, conjugate, multiply, to_quaternion
from ..steps import Array


@dataclass(frozen=True)
class Mix:
    """Values are (components, T)."""

    kind: Literal["ADD", "MULTIPLY", "QUATERNION"]
    neutral: Array  # (components, 1): the property's default, which as detail changes nothing
    above: bool = False  # the detail lies over the poses, which matters to quaternions

    def sum(self, poses: Array, detail: Array) -> Array:
        if self.kind == "QUATERNION":
            return self._product(_unit(poses), _unit(detail))
        return poses * detail if self.kind == "MULTIPLY" else poses + (detail - self.neutral)

    def detail(self, poses: Array, motion: Array) -> Array:
        if self.kind == "QUATERNION":
            return self._product(conjugate(_unit(poses)), _unit(motion))
        if self.kind == "MULTIPLY":
            return np.asarray(np.divide(motion, poses, out=np.ones(poses.shape), where=poses != 0))
        return np.asarray(motion - poses + self.neutral)

    def _product(self, poses: Array, other: Array) -> Array:
        return multiply(poses, other) if self.above else multiply(other, poses)


def _unit(values: Array) -> Array:
    return to_quaternion(QUATERNION, values)
