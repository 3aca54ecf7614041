"""Hermite curves on shared key times: Bezier keys with handles at a third of their segment."""

from dataclasses import dataclass

import numpy as np

from ..steps import Array

LEFT, VALUE, RIGHT = 0, 1, 2


@dataclass(frozen=True)
class Curves:
    times: Array  # (K,)
    coefficients: Array  # (K, 3, C): the left slope, the value and the right slope
    constant: Array | None = None  # (K, C): the key holds its value until the next

    @classmethod
    def through(cls, times: Array, values: Array) -> "Curves":
        """Straight lines through (C, K) values."""
        coefficients = np.zeros((len(times), 3, len(values)))
        coefficients[:, VALUE] = values.T
        chords = np.diff(coefficients[:, VALUE], axis=0) / np.diff(times)[:, None]
        coefficients[1:, LEFT] = coefficients[:-1, RIGHT] = chords
        coefficients[0, LEFT], coefficients[-1, RIGHT] = (
            coefficients[0, RIGHT],
            coefficients[-1, LEFT],
        )
        return cls(times, coefficients)

    @property
    def aligned(self) -> Array:
        """(K, C): where both slopes are the same."""
        return np.asarray(self.coefficients[:, LEFT] == self.coefficients[:, RIGHT])

    def at(self, times: Array) -> Array:
        """(C, T) values at ascending times."""
        if len(self.times) == 1 or not self.coefficients.size:
            return self.coefficients[0, VALUE, :, None].repeat(len(times), 1)
        near = self.around(times)
        segments = segments_at(near.times, times)
        flat = near.coefficients.reshape(3 * len(near.times), -1)
        weights = hermite_weights(near.times, times, segments)
        values = sum(weights[:, i] * flat[3 * segments + i + 1].T for i in range(4))
        if near.constant is not None:
            keys = np.maximum(np.searchsorted(near.times, times, "right") - 1, 0)
            held = near.constant[keys] | (times < near.times[0])[:, None]
            values = np.where(held.T, near.coefficients[keys, VALUE].T, values)
        return np.asarray(values)

    def columns(self, columns: Array) -> "Curves":
        """Those of some channels."""
        constant = None if self.constant is None else self.constant[:, columns]
        return Curves(
            self.times, self.coefficients[..., columns], constant if np.any(constant) else None
        )

    def around(self, times: Array) -> "Curves":
        """Only the keys that shape the curves at these ascending times."""
        first, last = segments_at(self.times, times[[0, -1]]) if len(self.times) > 1 else (0, 0)
        nearby = slice(first, last + 2)
        constant = None if self.constant is None else self.constant[nearby]
        return Curves(self.times[nearby], self.coefficients[nearby], constant)


@dataclass(frozen=True)
class Part:
    """Some of a motion's channels, which share their key frames."""

    channels: Array  # (C,), rows of the motion
    curves: Curves


def hermite_weights(key_times: Array, times: Array, segments: Array) -> Array:
    """(T, 4): the cubic Hermite basis, for a segment's first value, two slopes and last value."""
    span = np.diff(key_times)[segments]
    u = (times - key_times[segments]) / span
    rise, bulge = u * u * (3 - 2 * u), span * u * (1 - u)
    return np.stack([1 - rise, bulge * (1 - u), -bulge * u, rise], 1)


def segments_at(key_times: Array, times: Array) -> Array:
    return np.clip(np.searchsorted(key_times, times, "right") - 1, 0, len(key_times) - 2)


def align(coefficients: Array, aligned: Array) -> None:
    """In place, give the aligned tangents their mean slope."""
    mean = (coefficients[:, LEFT] + coefficients[:, RIGHT]) / 2
    np.copyto(coefficients[:, ::2], mean[:, None], where=aligned[:, None])
