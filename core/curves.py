"""Hermite curves on shared key times, and least squares over them.

Knots are (K, 3, C): the left slope, value and right slope of each channel at each key. Flattened,
the four numbers that shape a segment are neighbours, so the normal equations are banded.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpbtrf, dpbtrs
from scipy.sparse import csc_array, csr_array

from .steps import Array

LEFT, VALUE, RIGHT = 0, 1, 2
DAMPING = 1e-6  # settles what too few samples leave open
STIFF = 1e7


@dataclass(frozen=True)
class Curves:
    times: Array  # (K,)
    knots: Array  # (K, 3, C)
    aligned: Array  # (K, C), both slopes are the same

    @classmethod
    def through(cls, times: Array, values: Array) -> "Curves":
        """Straight lines through (C, K) values."""
        knots = np.zeros((len(times), 3, len(values)))
        knots[:, VALUE] = values.T
        chords = np.diff(knots[:, VALUE], axis=0) / np.diff(times)[:, None]
        knots[1:, LEFT] = knots[:-1, RIGHT] = chords
        knots[0, LEFT], knots[-1, RIGHT] = knots[0, RIGHT], knots[-1, LEFT]
        return cls(times, knots, knots[:, LEFT] == knots[:, RIGHT])

    def at(self, times: Array) -> Array:
        """(C, T) values."""
        if len(self.times) == 1:
            return self.knots[0, VALUE, :, None].repeat(len(times), 1)
        near = self.around(times)
        return Basis(near.times, times).evaluate(near.knots)

    def among(self, channels: Array, values: Array) -> "Curves":
        """These curves as some channels of a larger set, whose others pass flat through values."""
        knots = np.zeros((len(self.times), 3, len(values)))
        aligned = np.ones(values.T.shape, bool)
        knots[:, VALUE] = values.T
        knots[..., channels], aligned[:, channels] = self.knots, self.aligned
        return Curves(self.times, knots, aligned)

    def around(self, times: Array) -> "Curves":
        """Only the keys that shape the curves at these ascending times."""
        first, last = segments_at(self.times, times[[0, -1]]) if len(self.times) > 1 else (0, 0)
        part = slice(first, last + 2)
        return Curves(self.times[part], self.knots[part], self.aligned[part])


def segments_at(key_times: Array, times: Array) -> Array:
    return np.clip(np.searchsorted(key_times, times, "right") - 1, 0, len(key_times) - 2)


def align(knots: Array, aligned: Array) -> None:
    """In place, give the aligned tangents their mean slope."""
    mean = (knots[:, LEFT] + knots[:, RIGHT]) / 2
    np.copyto(knots[:, ::2], mean[:, None], where=aligned[:, None])


class Basis:
    """The linear map from knots to the values at ascending times."""

    def __init__(self, key_times: Array, times: Array, segments: Array | None = None) -> None:
        self.segments = segments_at(key_times, times) if segments is None else segments
        self._keys = len(key_times)
        self._spans = np.diff(key_times)
        span = self._spans[self.segments]
        u = self._shares = (times - key_times[self.segments]) / span
        rise, bulge = u * u * (3 - 2 * u), span * u * (1 - u)
        self.weights = np.stack([1 - rise, bulge * (1 - u), -bulge * u, rise], 1)
        columns = 3 * self.segments[:, None] + np.arange(1, 5)
        layout = (self.weights.ravel(), columns.ravel(), np.arange(0, columns.size + 1, 4))
        self._matrix = csr_array(layout, shape=(len(times), 3 * self._keys))

    @cached_property
    def _transposed(self) -> csc_array:
        return self._matrix.T

    def evaluate(self, knots: Array) -> Array:
        """(C, T) values."""
        return np.asarray(self._matrix @ knots.reshape(3 * self._keys, -1)).T

    def slopes(self, knots: Array) -> Array:
        """(C, T) derivatives."""
        u, span = self._shares[:, None], self._spans[self.segments, None]
        start, end = knots[self.segments], knots[self.segments + 1]
        chord = 6 * u * (1 - u) * (end[:, VALUE] - start[:, VALUE]) / span
        return (chord + (1 - u) * (1 - 3 * u) * start[:, RIGHT] + u * (3 * u - 2) * end[:, LEFT]).T

    def gather(self, values: Array) -> Array:
        """The transpose of `evaluate`."""
        return np.asarray(self._transposed @ values.T).reshape(self._keys, 3, -1)

    def solver(self, weights: Array, aligned: Array, frozen: Array) -> "Solver":
        """Least squares with (C, T) weights, for steps that keep ties and frozen knots."""
        pairs = [(i, j) for i in range(4) for j in range(i, 4)]
        products = np.stack([self.weights[:, i] * self.weights[:, j] for i, j in pairs], 1)
        # Entry (i, j) of a segment lies in column i, j - i below the diagonal.
        places = 12 * self.segments[:, None] + [4 * (1 + i) + j - i for i, j in pairs]
        layout = (products.ravel(), places.ravel(), np.arange(0, places.size + 1, len(pairs)))
        spread = csc_array(layout, shape=(12 * self._keys, len(places)))
        bands = np.ascontiguousarray((spread @ weights.T).T).reshape(-1, self._keys, 3, 4)

        diagonal = bands[..., 0]
        spans = np.concatenate([self._spans[:1], self._spans, self._spans[-1:]])
        scale = np.stack([spans[:-1] ** 2 / 100, np.ones(self._keys), spans[1:] ** 2 / 100], 1)
        diagonal += DAMPING * (diagonal[..., VALUE, None] + 1e-20) * scale
        tie = STIFF * (diagonal[..., LEFT] + diagonal[..., RIGHT]) * aligned.T
        diagonal[..., ::2] += tie[..., None]
        bands[..., LEFT, 2] -= tie
        frozen = frozen.copy()
        frozen[:, ::2] |= (aligned & frozen[:, ::2].any(1))[:, None]
        diagonal[frozen.transpose(2, 0, 1)] = 1e40
        factor, _ = dpbtrf(bands.reshape(-1, 4).T, lower=1, overwrite_ab=1)
        return Solver(factor, aligned, frozen)

    def fit(self, knots: Array, values: Array, aligned: Array, frozen: Array) -> Array:
        """The knots, moved to where they fit (C, T) values best."""
        solve = self.solver(np.ones_like(values), aligned, frozen)
        return knots + solve(self.gather(values - self.evaluate(knots)))


@dataclass(frozen=True)
class Solver:
    factor: Array
    aligned: Array
    frozen: Array

    def __call__(self, gradient: Array) -> Array:
        flat, _ = dpbtrs(self.factor, gradient.transpose(2, 0, 1).ravel(), lower=1)
        step = np.ascontiguousarray(flat.reshape(-1, *gradient.shape[:2]).transpose(1, 2, 0))
        align(step, self.aligned)
        step[self.frozen] = 0
        return step
