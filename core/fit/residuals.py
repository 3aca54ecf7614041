"""A goal's errors on some rows, and how they answer to each channel."""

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
    gains: list[Array]  # (items, n), one over the limits

    def gaps(self, values: Array, drift: Array) -> tuple[list[Array], Any]:
        """(items, d, n) for the (moving, n) values, and the reading that the others need."""

    def work(self, reading: Any, forces: list[Array | None]) -> Array:
        """(moving, n): what forces on the gaps do per unit of each channel."""

    def inertia(self, reading: Any, masses: list[Array]) -> Array:
        """(moving, n): the sum of the items' mass times squared speed, per unit of each channel."""


class ExactResiduals:
    """Poses the rig."""

    def __init__(self, goal: Goal, rows: Array, factors: Array) -> None:
        some = goal.motion.during(rows)
        self.names = [measure.name for measure in goal.metric.measures]
        self.gains = goal.gains(goal.metric, rows, factors)
        self._goal, self._target = goal, goal.target(rows)
        self._places = some.components[goal.moving], some.joints[goal.moving]
        self._pose, self._mount = some.pose(some.values), some.parent_transform

    def gaps(self, values: Array, _drift: Array) -> tuple[list[Array], tuple[Posed, State]]:
        pose, metric = self._pose.copy(), self._goal.metric
        pose[self._places] = values
        posed = self._goal.kinematics(pose, self._mount)
        state = metric.state(posed, values)
        apart = difference(state, self._target)
        return [measure.gaps(apart) for measure in metric.measures], (posed, state)

    def work(self, reading: tuple[Posed, State], forces: list[Array | None]) -> Array:
        (posed, state), pulls = reading, dict[Space, Array]()
        for measure, own in zip(self._goal.metric.measures, forces, strict=True):
            if own is not None:
                pulls[measure.space] = measure.forces(own) + pulls.get(measure.space, 0)

        shape = posed.world.shape
        pulling = pulls.get(Space.WORLD, np.zeros(shape, np.float32)).reshape(shape)
        if Space.FRAMES in pulls:
            pulling += pulls[Space.FRAMES].reshape(shape) * _per_unit_axis(posed.world)[:, :, None]
        torques: Array | float = 0
        if Space.LOCAL in pulls:
            both = state[Space.LOCAL], pulls[Space.LOCAL].reshape(shape)
            torques = cross(*(each[:, AXES].transpose(2, 1, 0, 3) for each in both)).sum(1)
        work = self._goal.kinematics.gradient(posed, pulling, torques)
        if Space.LENGTHS in pulls:
            lengths = state[Space.LENGTHS] + TINY
            work[ROTATION] += posed.pose[ROTATION] * (pulls[Space.LENGTHS] / lengths)
        return np.asarray(work[self._places] + pulls.get(Space.VALUES, 0))

    def inertia(self, reading: tuple[Posed, State], masses: list[Array]) -> Array:
        (posed, state), sums = reading, dict[Space, Array]()
        for measure, own in zip(self._goal.metric.measures, masses, strict=True):
            sums[measure.space] = measure.masses(own) + sums.get(measure.space, 0)

        shape = len(posed.world), 4, 4, posed.world.shape[-1]
        points = sums.get(Space.WORLD, np.zeros(shape, np.float32)).reshape(shape)
        if Space.FRAMES in sums:
            factors = _per_unit_axis(posed.world)
            points += sums[Space.FRAMES].reshape(shape) * factors[:, :, None] * factors[:, None]
        spins: Array | float = 0
        if Space.LOCAL in sums:
            axis = norm(state[Space.LOCAL][:, 0], 1)
            spins = 2 * sums[Space.LOCAL].reshape(shape)[:, 0, 0] * axis**2
        inertia = self._goal.kinematics.inertia(posed, points, spins)
        if Space.LENGTHS in sums:
            inertia[ROTATION] += posed.pose[ROTATION] ** 2 * sums[Space.LENGTHS]
        return np.asarray(inertia[self._places] + sums.get(Space.VALUES, 0))


def _per_unit_axis(world: Array) -> Array:
    """(J, 4, T): what each column of the transforms is multiplied by in `Space.FRAMES`."""
    factors = np.ones_like(world[:, :, 0])
    lengths = norm(world[:, AXES], 2)
    factors[:, :HEAD] = np.where(lengths > TINY, 1 / np.maximum(lengths, 1e-6), 0)
    return factors
