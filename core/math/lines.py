"""Piecewise linear curves as a linear map from their coefficients, which are the keys' values.

Unlike in `Basis`, each channel has its own key times. The coefficients lie one channel after
another, so the normal equations of a least-squares fit are tridiagonal.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpttrf, dpttrs

from ..steps import Array
from .basis import DAMPING, IMMOVABLE
from .rotations import slerp_weights


class Lines:
    def __init__(
        self, keyed: Array, times: Array, arcs: Array | None = None, rows: Array | None = None
    ) -> None:
        """`keyed` is (C, T), and true at both ends. With `rows`, only those times are evaluated.

        `arcs` are the angles from each key's quaternion to the next, to play them as a slerp does.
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
            behind, ahead = slerp_weights(arcs[self._before], shares)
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
        """Least squares with (C, T) weights, for steps that leave the frozen keys alone."""
        shares = self._shares
        diagonal = self._summed(weights * (1 - shares) ** 2)
        diagonal += np.roll(self._summed(weights * shares**2), 1)
        diagonal = np.where(frozen, IMMOVABLE, (1 + DAMPING) * diagonal + 1e-20)
        *factor, failed = dpttrf(diagonal, self._summed(weights * shares * (1 - shares))[:-1])
        if failed:
            raise np.linalg.LinAlgError(f"dpttrf failed at minor {failed}")
        return lambda gradient: dpttrs(*factor, gradient)[0] * ~frozen

    def _summed(self, values: Array) -> Array:
        """The sum over each segment, stored at its first key."""
        return np.bincount(self._before.ravel(), values.ravel(), self._count)
