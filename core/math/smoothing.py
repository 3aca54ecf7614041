"""A quick smoother for paths, so that jitter makes no events.

Each value drifts on at its own velocity. The only unknown is the ratio of the two noises, and the
Kalman smoother is one banded solve.
"""

import numpy as np
from scipy.linalg import solveh_banded

from ..steps import Array

RATIOS = np.geomspace(1e-2, 1e6, 33)  # of observation noise to acceleration noise
FEWEST_SAMPLES = 8  # to tell noise from motion


def smoothed(values: Array) -> Array:
    """(n, T) values, smoothed with the most likely ratio of noises."""
    frames = values.shape[1]
    if frames < FEWEST_SAMPLES:
        return values
    bends = np.diff(values.astype(float), 2) * np.hanning(frames)[1:-1]
    power = (np.abs(np.fft.rfft(bends)) ** 2).sum(0)
    if not power.any():
        return values
    # Whittle's likelihood: the bends are white acceleration plus twice-differenced noise.
    shapes = 1 + RATIOS[:, None] * (2 * np.sin(np.pi * np.fft.rfftfreq(frames - 2))) ** 4
    ratio = RATIOS[(np.log((power / shapes).mean(1)) + np.log(shapes).mean(1)).argmin()]

    taps, inner = ([1, 4, 1], [-2, -2, 0], [1, 0, 0]), np.ones(frames - 2)
    bands = ratio * np.array([np.convolve(inner, each) for each in taps])
    bands[0] += 1
    return np.asarray(solveh_banded(bands, values.T.astype(float), lower=True).T)
