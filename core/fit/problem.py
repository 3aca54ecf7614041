"""A least-squares problem: some curves of a goal, on the rows where they are looked at."""

from dataclasses import dataclass
from typing import Any

import numpy as np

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

    @property
    def row_errors(self) -> Array:
        """(n,)"""
        by_measure = [errors.max(0) for errors in self.errors]
        return np.asarray(np.max(by_measure, 0) if by_measure else np.zeros(self.drift.shape[1]))


class Problem:
    def __init__(
        self,
        goal: Goal,
        basis: Any,
        rows: Array,
        factors: Array | None = None,
        jacobian: Jacobian | None = None,
    ) -> None:
        """`basis` maps coefficients to values on the rows. Each row's errors get its factor.

        With a `jacobian`, the errors are taken to first order.
        """
        factors = np.ones(len(rows), np.float32) if factors is None else factors
        self.goal, self.basis, self.rows = goal, basis, rows
        self.values = goal.rules.values(rows)
        self.strictness = goal.strictness[rows] * np.where(factors > 0, factors, 1)
        self.residual_map: Residuals = (
            LinearisedResiduals(jacobian, rows, factors)
            if jacobian
            else ExactResiduals(goal, rows, factors)
        )

    def play(self, coefficients: Array) -> Trial:
        values = self.basis.evaluate(coefficients).astype(np.float32, order="C")
        drift = values - self.values
        residuals, cache = self.residual_map.evaluate(values, drift)
        pairs = zip(residuals, self.residual_map.weights, strict=True)
        errors = [norm(residual, 1) * weights for residual, weights in pairs]
        return Trial(coefficients, cache, drift, residuals, errors)
