"""The Whittaker smoother: weighted least squares with a penalty on second differences.

It equals the Kalman smoother of a constant-velocity model, and is one banded solve.
Takes evenly spaced samples on the last axis. Gives smoothed samples of the same shape.
"""

import numpy as np
from scipy.linalg import solveh_banded

from ..steps import Array

SECOND_DIFFERENCE = (1, -2, 1)
STIFFNESSES = np.geomspace(1e-2, 1e6, 33)  # candidates: the noise's variance over acceleration's
FEWEST_SAMPLES = 8  # to tell noise from motion


def whittaker(values: Array, weights: Array, stiffness: Array | float, tension: float = 0) -> Array:
    """The curves x that minimise Σ weights (x - values)² + stiffness (Δ²x)² + tension (Δx)².

    `weights` is (T,) for all curves, or (N, T) for (..., N, T) values. `stiffness` is a number, or
    has one entry for each second difference: (T - 2,) or (N, T - 2).
    """
    count = weights.shape[-1]
    bands = np.zeros((3, *weights.shape))  # of the normal equations, from the diagonal down
    bands[0] = weights
    for first in range(3):
        for second in range(first, 3):
            bands[second - first, ..., first : count - 2 + first] += (
                SECOND_DIFFERENCE[first] * SECOND_DIFFERENCE[second] * stiffness
            )
    bands[0, ..., 1:] += tension
    bands[0, ..., :-1] += tension
    bands[1, ..., :-1] -= tension
    # The N systems are independent, so they are solved end to end as one.
    right_sides = (values * weights).reshape(-1, weights.size).T
    curves = solveh_banded(bands.reshape(3, -1), right_sides, lower=True, check_finite=False)
    return np.asarray(curves.T.reshape(values.shape))


def smoothed(values: Array) -> Array:
    """(N, T) values, smoothed with the one stiffness that has the highest Whittle likelihood."""
    count = values.shape[1]
    if count < FEWEST_SAMPLES:
        return values
    accelerations = np.diff(values.astype(float), 2) * np.hanning(count)[1:-1]
    power = (np.abs(np.fft.rfft(accelerations)) ** 2).sum(0)
    if not power.any():
        return values
    # The model's spectrum is that of white acceleration plus twice-differenced white noise.
    spectra = 1 + STIFFNESSES[:, None] * (2 * np.sin(np.pi * np.fft.rfftfreq(count - 2))) ** 4
    negative_log_likelihoods = np.log((power / spectra).mean(1)) + np.log(spectra).mean(1)
    return whittaker(values, np.ones(count), STIFFNESSES[negative_log_likelihoods.argmin()])
