"""Cubic Hermite splines as a linear map from their coefficients. Each channel has its own keys.

The (keys, 3) coefficients lie one channel after another, so that the normal equations of a
least-squares fit are one banded system.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from ..steps import Array
from .basis import PAIRS, banded_solver
from .curves import hermite_weights


class Splines:
    def __init__(self, keyed: Array, parts: Array, times: Array, rows: Array) -> None:
        """`keyed` is (P, N) for the N times, and true at both ends. Only the rows are evaluated.

        `parts` says which of the P each channel belongs to.
        """
        self.channels, self.key_rows = np.nonzero(keyed[parts])
        self.key_times = times[self.key_rows]
        self._parts, self._shape = parts, (len(parts), len(rows))

        # The channels of a part share their segments, and so their basis.
        counts = keyed.sum(1)
        segments = np.minimum(np.cumsum(keyed, 1)[:, rows], counts[:, None] - 1) - 1
        among_parts = (segments + (np.cumsum(counts) - counts)[:, None]).ravel()
        part_times = times[np.nonzero(keyed)[1]]
        basis = hermite_weights(part_times, np.tile(times[rows], len(keyed)), among_parts)
        self._basis = basis.reshape(len(keyed), len(rows), 4)

        firsts = np.cumsum(counts[parts]) - counts[parts]
        self._segments = (segments[parts] + firsts[:, None]).ravel().astype(np.int32)
        columns = 3 * self._segments[:, None] + np.arange(1, 5, dtype=np.int32)
        starts = np.arange(0, columns.size + 1, 4, dtype=np.int32)
        layout = self._basis[parts].ravel(), columns.ravel(), starts
        self._matrix = csr_array(layout, shape=(len(columns), 3 * len(self.key_rows)))
        self._transposed = self._matrix.T

    def evaluate(self, coefficients: Array) -> Array:
        """(C, n) values."""
        return np.asarray(self._matrix @ coefficients.ravel()).reshape(self._shape)

    def gather(self, values: Array) -> Array:
        """The transpose of `evaluate`."""
        return np.asarray(self._transposed @ values.ravel()).reshape(-1, 3)

    def solver(self, weights: Array, aligned: Array, frozen: Array) -> Callable[[Array], Array]:
        """Least squares with (C, n) weights, for steps that keep ties and frozen coefficients."""
        i, j = PAIRS
        products = (self._basis[..., i] * self._basis[..., j]).reshape(-1, len(i))
        # A sparse matrix sums each segment's weighted products.
        (channels, rows), keys = self._shape, len(self.key_rows)
        columns = (self._parts[:, None] * rows + np.arange(rows)).ravel()
        starts = np.searchsorted(self._segments, np.arange(keys + 1))
        layout = np.broadcast_to(weights, (channels, rows)).ravel(), columns, starts
        sums = csr_array(layout, shape=(keys, len(products))) @ products
        bands = np.zeros((3 * keys + 3, 4))
        for pair in range(len(i)):
            bands[1 + i[pair] :: 3][:keys, j[pair] - i[pair]] += sums[:, pair]
        # From one channel to the next the times run backwards, and no segment lies there.
        spans = np.diff(self.key_times, prepend=np.inf, append=-np.inf).clip(1)
        spans = np.column_stack([spans[:-1], spans[1:]])
        return banded_solver(bands[: 3 * keys].reshape(keys, 3, 4), spans, aligned, frozen)
