"""The residuals of a goal on some rows, with the derivatives that Gauss-Newton methods need.

Channel values go in. With J the Jacobian of the residuals r and W their weights, r, JᵀWr and the
diagonal of JᵀWJ come out. `jacobian` has a quicker, linearised version.
"""

from typing import Any, Protocol

import numpy as np

from ..math.rotations import TINY, cross, norm
from ..model.kinematics import AXES, HEAD, Posed
from ..model.metric import Space, State, difference
from ..model.rig import ROTATION
from ..steps import Array
from .goal import Goal


class Residuals(Protocol):
    """Lists have an entry for each measure. Arrays have the rows on their last axis."""

    names: list[str]
    weights: list[Array]  # (items, n), one over the limits

    def evaluate(self, values: Array, drift: Array) -> tuple[list[Array], Any]:
        """(items, d, n) for the (moving, n) values, and a cache for the two derivatives."""

    def gradient(self, cache: Any, weighted: list[Array | None]) -> Array:
        """(moving, n): JᵀWr, given Wr. None stands for zeros."""

    def diagonal(self, cache: Any, squared_weights: list[Array]) -> Array:
        """(moving, n): the diagonal of JᵀWJ, given W."""


class ExactResiduals:
    """By forward kinematics."""

    def __init__(self, goal: Goal, rows: Array, factors: Array) -> None:
        poses = goal.motion.during(rows)
        self.names = [measure.name for measure in goal.metric.measures]
        self.weights = goal.weights(goal.metric, rows, factors)
        self._goal, self._target = goal, goal.target(rows)
        self._places = poses.components[goal.moving], poses.joints[goal.moving]
        self._pose, self._parent_transform = poses.pose(poses.values), poses.parent_transform

    def evaluate(self, values: Array, _drift: Array) -> tuple[list[Array], tuple[Posed, State]]:
        pose, metric = self._pose.copy(), self._goal.metric
        pose[self._places] = values
        posed = self._goal.kinematics(pose, self._parent_transform)
        state = metric.state(posed, values)
        apart = difference(state, self._target)
        return [measure.residuals(apart) for measure in metric.measures], (posed, state)

    def gradient(self, cache: tuple[Posed, State], weighted: list[Array | None]) -> Array:
        (posed, state), by_space = cache, dict[Space, Array]()
        for measure, items in zip(self._goal.metric.measures, weighted, strict=True):
            if items is not None:
                by_space[measure.space] = measure.transposed(items) + by_space.get(measure.space, 0)

        shape = posed.world.shape
        on_world = by_space.get(Space.WORLD, np.zeros(shape, np.float32)).reshape(shape)
        if Space.FRAMES in by_space:
            on_world += (
                by_space[Space.FRAMES].reshape(shape) * _per_unit_axis(posed.world)[:, :, None]
            )
        torques: Array | float = 0
        if Space.LOCAL in by_space:
            both = state[Space.LOCAL], by_space[Space.LOCAL].reshape(shape)
            torques = cross(*(matrices[:, AXES].transpose(2, 1, 0, 3) for matrices in both)).sum(1)
        gradient = self._goal.kinematics.gradient(posed, on_world, torques)
        if Space.LENGTHS in by_space:
            lengths = state[Space.LENGTHS] + TINY
            gradient[ROTATION] += posed.pose[ROTATION] * (by_space[Space.LENGTHS] / lengths)
        return np.asarray(gradient[self._places] + by_space.get(Space.VALUES, 0))

    def diagonal(self, cache: tuple[Posed, State], squared_weights: list[Array]) -> Array:
        (posed, state), sums = cache, dict[Space, Array]()
        for measure, items in zip(self._goal.metric.measures, squared_weights, strict=True):
            sums[measure.space] = measure.diagonal(items) + sums.get(measure.space, 0)

        shape = len(posed.world), 4, 4, posed.world.shape[-1]
        points = sums.get(Space.WORLD, np.zeros(shape, np.float32)).reshape(shape)
        if Space.FRAMES in sums:
            factors = _per_unit_axis(posed.world)
            points += sums[Space.FRAMES].reshape(shape) * factors[:, :, None] * factors[:, None]
        spins: Array | float = 0
        if Space.LOCAL in sums:
            axis = norm(state[Space.LOCAL][:, 0], 1)
            spins = 2 * sums[Space.LOCAL].reshape(shape)[:, 0, 0] * axis**2
        diagonal = self._goal.kinematics.inertia(posed, points, spins)
        if Space.LENGTHS in sums:
            diagonal[ROTATION] += posed.pose[ROTATION] ** 2 * sums[Space.LENGTHS]
        return np.asarray(diagonal[self._places] + sums.get(Space.VALUES, 0))


def _per_unit_axis(world: Array) -> Array:
    """(J, 4, T): what each column of the transforms is multiplied by in `Space.FRAMES`."""
    factors = np.ones_like(world[:, :, 0])
    lengths = norm(world[:, AXES], 2)
    factors[:, :HEAD] = np.where(lengths > TINY, 1 / np.maximum(lengths, 1e-6), 0)
    return factors
