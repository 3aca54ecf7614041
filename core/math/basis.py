"""Curves as a linear map from their coefficients, and least squares over them.

With (K, 3, C) coefficients flattened, the four numbers that shape a segment are neighbours. So
the normal equations are banded, and one factorisation serves all channels.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpbtrf, dpbtrs
from scipy.sparse import csc_array, csr_array

from ..steps import Array
from .curves import LEFT, RIGHT, VALUE, hermite_weights, segments_at

DAMPING = 1e-6  # Tikhonov damping, for coefficients that too few samples determine
STIFF = 1e7  # a penalty weight that acts as a constraint, and leaves half of a double's digits
IMMOVABLE = 1e40  # the diagonal entry of a frozen coefficient
PAIRS = np.triu_indices(4)


class Basis:
    """The linear map from coefficients to the values at ascending times."""

    def __init__(self, key_times: Array, times: Array, segments: Array | None = None) -> None:
        self.segments = segments_at(key_times, times) if segments is None else segments
        self._keys = len(key_times)
        self._spans = np.diff(key_times)
        self.weights = hermite_weights(key_times, times, self.segments)
        columns = 3 * self.segments[:, None] + np.arange(1, 5)
        layout = (self.weights.ravel(), columns.ravel(), np.arange(0, columns.size + 1, 4))
        self._matrix = csr_array(layout, shape=(len(times), 3 * self._keys))

    @cached_property
    def _transposed(self) -> csc_array:
        return self._matrix.T

    def evaluate(self, coefficients: Array) -> Array:
        """(C, T) values."""
        return np.asarray(self._matrix @ coefficients.reshape(3 * self._keys, -1)).T

    def gather(self, values: Array) -> Array:
        """The transpose of `evaluate`."""
        return np.asarray(self._transposed @ values.T).reshape(self._keys, 3, -1)

    def solver(self, weights: Array, aligned: Array, frozen: Array) -> Callable[[Array], Array]:
        """Factorises the normal equations for (C, T) weights. Returns a map from gradient to step.

        Both are (K, 3, C). A step moves the two slopes of each (K, C) `aligned` key alike, and
        leaves the (K, 3, C) `frozen` coefficients alone.
        """
        spans = np.concatenate([self._spans[:1], self._spans, self._spans[-1:]])
        spans = np.tile(np.column_stack([spans[:-1], spans[1:]]), (len(weights), 1))
        bands = self._normal_bands(weights).reshape(-1, 3, 4)
        solve = banded_solver(bands, spans, aligned.T.ravel(), _by_channel(frozen))
        return lambda gradient: (
            solve(_by_channel(gradient)).reshape(-1, self._keys, 3).transpose(1, 2, 0).copy()
        )

    def _normal_bands(self, weights: Array) -> Array:
        """(C, K, 3, 4): the normal equations' diagonal, and the three bands below it."""
        # Two of a segment's four coefficients, i and j, meet in column i and band j - i.
        i, j = PAIRS
        products = self.weights[:, i] * self.weights[:, j]
        places = 4 * (3 * self.segments[:, None] + 1 + i) + (j - i)
        layout = (products.ravel(), places.ravel(), np.arange(0, places.size + 1, len(i)))
        spread = csc_array(layout, shape=(12 * self._keys, len(places)))
        return np.ascontiguousarray((spread @ weights.T).T).reshape(-1, self._keys, 3, 4)

    def fit(self, coefficients: Array, values: Array, aligned: Array, frozen: Array) -> Array:
        """The coefficients, moved to where they fit (C, T) values best."""
        solve = self.solver(np.ones_like(values), aligned, frozen)
        return coefficients + solve(self.gather(values - self.evaluate(coefficients)))


def _by_channel(coefficients: Array) -> Array:
    """(K, 3, C) as (C * K, 3)."""
    return coefficients.transpose(2, 0, 1).reshape(-1, 3)


def banded_solver(
    bands: Array, spans: Array, aligned: Array, frozen: Array
) -> Callable[[Array], Array]:
    """A banded Cholesky solver for the (n, 3) coefficients of n keys.

    `bands` is (n, 3, 4), and `spans` has the (n, 2) lengths of the segments beside each key.
    """
    diagonal = bands[..., 0]
    # A slope moves its curve by about a tenth of the segment, which sets its share of damping.
    damping = DAMPING * (diagonal[:, VALUE, None] + 1e-20)
    diagonal[:, ::2] += damping * (spans / 10) ** 2
    diagonal[:, VALUE] += damping[:, 0]

    # A stiff spring joins the two slopes of an aligned tangent.
    spring = STIFF * (diagonal[:, LEFT] + diagonal[:, RIGHT]) * aligned
    diagonal[:, ::2] += spring[:, None]
    bands[:, LEFT, RIGHT - LEFT] -= spring

    frozen = frozen.copy()
    frozen[:, ::2] |= (aligned & (frozen[:, LEFT] | frozen[:, RIGHT]))[:, None]
    diagonal[frozen] = IMMOVABLE
    factor, failed = dpbtrf(bands.reshape(-1, 4).T, lower=1, overwrite_ab=1)
    if failed:
        raise np.linalg.LinAlgError(f"dpbtrf failed at minor {failed}")

    def solve(gradient: Array) -> Array:
        step = dpbtrs(factor, gradient.ravel(), lower=1)[0].reshape(-1, 3)
        np.copyto(step[:, RIGHT], step[:, LEFT], where=aligned)
        step[frozen] = 0
        return np.asarray(step)

    return solve
