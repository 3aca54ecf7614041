"""Straight lines between keys, as a linear map. Unlike in `Basis`, each channel has its own keys.

Knots are the keys' values, one channel after another. So the normal equations are tridiagonal.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpttrf, dpttrs

from ..steps import Array
from .basis import DAMPING, IMMOVABLE


class Lines:
    def __init__(
        self, keyed: Array, times: Array, arcs: Array | None = None, rows: Array | None = None
    ) -> None:
        """`keyed` is (C, T), and true at both ends. With `rows`, only those of the T are played.

        `arcs` are the angles from each knot's quaternion to the next, to play them as a slerp does.
        """
        self._count = int(keyed.sum())
        self._before = np.cumsum(keyed).reshape(keyed.shape) - 1
        self._before[:, -1] -= 1
        key_times = np.broadcast_to(times, keyed.shape)[keyed]
        if rows is not None:
            self._before, times = self._before.take(rows, 1), times[rows]
        start = key_times[self._before]
        shares = (times - start) / (key_times[self._before + 1] - start)
        if arcs is not None:
            angles = np.maximum(arcs[self._before], 1e-4)
            ahead, behind = np.sin(shares * angles), np.sin((1 - shares) * angles)
            shares = ahead / (ahead + behind)
        self._shares = shares

    def evaluate(self, coefficients: Array) -> Array:
        """(C, T) values."""
        return np.asarray(
            coefficients[self._before] + self._shares * np.diff(coefficients)[self._before]
        )

    def gather(self, values: Array) -> Array:
        """The transpose of `evaluate`."""
        later = self._summed(values * self._shares)
        return np.asarray(self._summed(values) - later + np.roll(later, 1))

    def solver(self, weights: Array, _aligned: Array, frozen: Array) -> Callable[[Array], Array]:
        """Least squares with (C, T) weights, for steps that leave the frozen knots alone."""
        shares = self._shares
        diagonal = self._summed(weights * (1 - shares) ** 2)
        diagonal += np.roll(self._summed(weights * shares**2), 1)
        diagonal = np.where(frozen, IMMOVABLE, (1 + DAMPING) * diagonal + 1e-20)
        *factor, failed = dpttrf(diagonal, self._summed(weights * shares * (1 - shares))[:-1])
        if failed:
            raise np.linalg.LinAlgError(f"dpttrf failed at minor {failed}")
        return lambda gradient: dpttrs(*factor, gradient)[0] * ~frozen

    def _summed(self, values: Array) -> Array:
        """Over each segment, by its first knot."""
        return np.bincount(self._before.ravel(), values.ravel(), self._count)
