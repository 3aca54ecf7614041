"""A least-squares problem: some curves of a goal, on the rows where they are looked at."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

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
    errors: Array  # (items, n) of all measures, in limits

    @cached_property
    def row_errors(self) -> Array:
        """(n,)"""
        return np.asarray(self.errors.max(0, initial=0))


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
        by_measure = self.residual_map.weights
        bounds = np.cumsum([0, *map(len, by_measure)]).tolist()
        self._items = [slice(*pair) for pair in pairwise(bounds)]
        # (items, n): one array for all measures, which saves many small steps.
        self.weights = np.concatenate([np.zeros((0, len(rows))), *by_measure], dtype=np.float32)

    def by_measure(self, by_item: Array) -> list[Array]:
        """Views of each measure's part of an (items, n) array."""
        return [by_item[items] for items in self._items]

    def for_items(self, of_measure: Callable[[str], float]) -> Array:
        """(items, 1): a number that depends on the name of each item's measure."""
        numbers = np.array(list(map(of_measure, self.residual_map.names)), np.float32)
        return numbers.repeat([items.stop - items.start for items in self._items])[:, None]

    def play(self, coefficients: Array) -> Trial:
        values = self.basis.evaluate(coefficients).astype(np.float32, order="C")
        drift = values - self.values
        residuals, cache = self.residual_map.evaluate(values, drift)
        squares = np.empty_like(self.weights)
        for vectors, out in zip(residuals, self.by_measure(squares), strict=True):
            np.einsum("idn,idn->in", vectors, vectors, out=out, casting="same_kind")
        return Trial(coefficients, cache, drift, residuals, np.sqrt(squares) * self.weights)
