"""What the fit aims at, and how close it must come at each point and time."""

from dataclasses import dataclass

import numpy as np

from ..kinematics import Kinematics
from ..motion import Motion
from ..steps import STEP_SIZE, Array

BETWEEN = 0.52  # the strictness between samples, where twice the allowance is allowed


@dataclass
class Target:
    """Errors are measured in allowances, so 1 is the limit everywhere."""

    motion: Motion  # on a timeline of N rows: samples, the midpoints between them, whole frames
    moving: Array  # the channels that are fitted
    levers: Array  # (moving,), how far each moves the body
    carriers: Array  # (J,), the joints whose points we can predict and care about
    planted: Array  # (J, 2, N), heads and tails that get half the allowance
    allowance: float  # in rig sizes
    fixed: Array  # (N,), rows that must be key poses
    exact: Array  # (N,), those of them that must hold the source's pose
    hidden: Array | None = None  # (moving,), how far each moves points that we cannot predict
    original: Array | None = None  # (C, N), if an earlier result plays the other channels

    def __post_init__(self) -> None:
        self.kinematics = Kinematics(self.motion.rig, self.motion)
        self._points: Array | None = None
        self.strictness = (np.where(self.motion.is_sample, 1, BETWEEN) / self.allowance).astype(
            np.float32
        )
        self.caution = np.ones_like(self.strictness)  # raised where Blender finds more than we do

    def rows(self, frames: Array) -> Array:
        return np.searchsorted(self.motion.times, frames)

    def gains(self, rows: Array, joints: Array | None = None) -> Array:
        """(J, 4, n): one over each point's allowance, and zero except on the carriers or joints."""
        gains = np.empty((len(self.carriers), 4, len(rows)), np.float32)
        gains[:] = (self.carriers if joints is None else joints)[:, None, None]
        gains *= self.strictness[rows] * self.caution[rows]
        gains[:, :2] *= 1 + self.planted.take(rows, -1).view(np.uint8)
        return gains

    def points(self, rows: Array) -> Array:
        """(J, 4, 3, n): where the points should be. On a short clip they are worked out once."""
        if len(self.carriers) * len(self.strictness) > 4 * STEP_SIZE:
            return self._placed(rows)
        if self._points is None:
            self._points = self._placed(np.arange(len(self.strictness)))
        return self._points.take(rows, -1)

    def _placed(self, rows: Array) -> Array:
        motion = self.motion
        points = self.kinematics(motion.pose(motion.values.take(rows, 1))).points
        if self.original is None:
            return points
        original = Kinematics(motion.rig)(motion.pose(self.original[:, rows])).points
        return reachable(original, points, self.gains(rows) / self.caution[rows])


def reachable(original: Array, points: Array, gains: Array) -> Array:
    """The original's points, except where the user's edits have moved them out of reach."""
    edited = np.linalg.norm(points - original, axis=2) * gains > 1
    return np.where(edited[:, :, None], points, original)
