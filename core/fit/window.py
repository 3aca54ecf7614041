"""Some segments of a fit, laid out to be played and measured together."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..math.basis import Basis
from ..math.curves import LEFT, RIGHT, VALUE
from ..math.lines import Lines
from ..math.rotations import norm
from ..steps import Array
from .goal import Goal
from .jacobian import Jacobian, LinearisedResiduals
from .residuals import ExactResiduals, Residuals


@dataclass(frozen=True)
class Trial:
    """How some coefficients play."""

    coefficients: Array
    cache: Any  # for the residuals' derivatives
    drift: Array  # (moving, n), from the source's values to the fit's
    residuals: list[Array]  # for each measure (items, d, n), from the goal to the fit
    errors: list[Array]  # for each measure (items, n), in limits


class Window:
    def __init__(
        self,
        goal: Goal,
        keys: Array,
        segments: Array,
        rows: Array,
        counts: Array,
        bias: Array,
        jacobian: Jacobian | None,
        lines: Lines | None = None,
    ) -> None:
        """`rows` are those to look at, `counts` of them for each of the segments in turn.

        Our own errors are multiplied by `bias`, which has a factor for every row of the goal.
        The curves are cubics on the keys, unless `lines` are given.
        """
        motion = goal.motion
        self.goal, self.segments, self.rows, self.counts = goal, segments, rows, counts
        self.keys = np.union1d(segments, segments + 1)
        self.local = np.searchsorted(self.keys, segments)
        self.starts = np.cumsum(counts) - counts
        self.basis: Any = lines or Basis(
            motion.times[keys[self.keys]], motion.times[rows], self.local.repeat(counts)
        )
        self.values = goal.rules.values(rows)

        has_free_path = goal.are_neighbours(keys[segments], keys[segments + 1])
        self.counted = motion.is_sample[rows] | ~has_free_path.repeat(counts)
        factors = bias[rows] * self.counted
        self.residual_map: Residuals = (
            LinearisedResiduals(jacobian, rows, factors)
            if jacobian
            else ExactResiduals(goal, rows, factors)
        )
        self.strictness = goal.strictness[rows] * bias[rows]

        # Coefficients that also shape a segment outside the window must stay.
        inside = np.zeros(len(keys) + 1, bool)
        inside[segments + 1] = inside[[0, -1]] = True
        self.borders = np.zeros((len(self.keys), 3, 1), bool)
        self.borders[:, LEFT, 0] = ~inside[self.keys]
        self.borders[:, RIGHT, 0] = ~inside[self.keys + 1]
        self.borders[:, VALUE] = self.borders.any(1)

    def play(self, coefficients: Array) -> Trial:
        values = self.basis.evaluate(coefficients).astype(np.float32, order="C")
        drift = values - self.values
        residuals, cache = self.residual_map.evaluate(values, drift)
        errors = [
            norm(gap, 1) * weights
            for gap, weights in zip(residuals, self.residual_map.weights, strict=True)
        ]
        return Trial(coefficients, cache, drift, residuals, errors)

    def row_errors(self, trial: Trial) -> Array:
        by_measure = [errors.max(0) for errors in trial.errors]
        return np.asarray(np.max(by_measure, 0) if by_measure else np.zeros(len(self.rows)))

    def worst(self, trial: Trial) -> Array:
        """Each segment's largest error."""
        return np.maximum.reduceat(self.row_errors(trial), self.starts)
