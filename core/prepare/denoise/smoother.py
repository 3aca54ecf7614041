"""The Kalman smoother of an LDS in which each value drifts on at its own velocity.

Its accelerations are heavy-tailed: each has a variance of its own, learnt from those around it. So
it smooths a hold hard, and an impact hardly at all.
"""

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d

from ...steps import Array

BEND = (1, -2, 1)
VARIANCES = np.geomspace(1e-5, 10, 13)  # of the acceleration, where the noise has 1
OUTLIER = 16  # a squared residual counts no more than this, so that one impact sets no variance
DOUBT = 8  # between variances whose risks differ by less, there is little to choose
CALM, LOCAL = 0.08, 0.55  # shares of the clip's acceleration, and of that nearby
IMPACT = 5  # an acceleration of this many deviations of the noise speaks for itself
NEARBY, ROUNDS = 3, 4  # samples, and reweightings


def solved(values: Array, weights: Array, stiffness: Array | float, tension: float = 0) -> Array:
    """The (..., N, T) curves nearest to the values by (N, T) weights, that also bend the least."""
    count = weights.shape[1]
    bands = np.zeros((3, *weights.shape))
    bands[0] = weights
    for first in range(3):
        for second in range(first, 3):
            bands[second - first, :, first : count - 2 + first] += (
                BEND[first] * BEND[second] * stiffness
            )
    bands[0, :, 1:] += tension
    bands[:2, :, :-1] += np.reshape([tension, -tension], (2, 1, 1))
    pulls = (values * weights).reshape(-1, weights.size).T
    found = solveh_banded(bands.reshape(3, -1), pulls, lower=True, check_finite=False)
    return np.asarray(found.T.reshape(values.shape))


def steadied(values: Array, weights: Array) -> Array:
    """(N, T) values whose noise has a variance of one, smoothed."""
    calm = CALM * _usual_variance(values)[:, None]
    found = solved(values, weights, 0.5)
    for _ in range(ROUNDS):
        bends = np.diff(found, 2) ** 2
        nearby = gaussian_filter1d(bends, NEARBY)
        variances = (
            calm + LOCAL * nearby + bends**3 / ((IMPACT**2 / weights[:, 1:-1]) ** 2 + bends**2)
        )
        found = solved(values, weights, 1 / variances)
    return found


def on_own_axes(values: Array) -> tuple[Array, Array]:
    """(n, G, T) vectors along their principal axes, and those. A hinge needs only one."""
    centred = values - values.mean(-1, keepdims=True)
    axes = np.linalg.eigh(np.einsum("agt,bgt->gab", centred, centred))[1]
    return np.einsum("gab,agt->bgt", axes, values), axes


def _usual_variance(values: Array) -> Array:
    """(N,): the one with the least error, by Stein's unbiased estimate of it."""
    count = values.shape[1]
    curvatures = (2 * np.sin(np.linspace(0, np.pi / 2, count))) ** 4
    risks = np.empty((len(VARIANCES), len(values)))
    for row, variance in enumerate(VARIANCES):
        residuals = solved(values[:, None], np.ones((1, count)), 1 / variance)[:, 0] - values
        freedom = (variance / (variance + curvatures)).sum()
        risks[row] = np.minimum(residuals**2, OUTLIER).sum(1) + 2 * freedom
    odds = np.exp((risks.min(0) - risks) / DOUBT)
    return np.asarray(np.exp(np.log(VARIANCES) @ odds / odds.sum(0)))
