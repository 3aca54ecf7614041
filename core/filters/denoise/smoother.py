"""A Whittaker smoother with iteratively reweighted penalties on the second differences.

It is the Kalman smoother of a constant-velocity model with heavy-tailed accelerations: each has a
variance learnt from those around it. So it smooths a hold hard, and an impact hardly at all.

Takes (N, T) curves in units of their noise, and a weight for each sample. Gives (N, T) curves.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ...math.smoothing import whittaker
from ...steps import Array

VARIANCES = np.geomspace(1e-5, 10, 13)  # of the acceleration, where the noise has 1
OUTLIER = 16  # a squared residual counts no more than this, so that one impact sets no variance
TEMPERATURE = 8  # of the softmax that averages the variances by their risks
GLOBAL_SHARE, LOCAL_SHARE = 0.08, 0.55  # shares of the clip's acceleration, and of that nearby
IMPACT = 5  # an acceleration of this many deviations of the noise sets its own variance
NEARBY, ROUNDS = 3, 4  # samples, and reweightings


def smoothed(values: Array, weights: Array) -> Array:
    """(N, T) values whose noise has a variance of one, smoothed."""
    floor = GLOBAL_SHARE * _usual_variance(values)[:, None]
    curves = whittaker(values, weights, 0.5)
    for _ in range(ROUNDS):
        squares = np.diff(curves, 2) ** 2
        nearby = gaussian_filter1d(squares, NEARBY)
        variances = (
            floor
            + LOCAL_SHARE * nearby
            + squares**3 / ((IMPACT**2 / weights[:, 1:-1]) ** 2 + squares**2)
        )
        curves = whittaker(values, weights, 1 / variances)
    return curves


def on_principal_axes(values: Array) -> tuple[Array, Array]:
    """(n, G, T) vectors along their principal axes, and the axes. A hinge needs only one."""
    centred = values - values.mean(-1, keepdims=True)
    axes = np.linalg.eigh(np.einsum("agt,bgt->gab", centred, centred))[1]
    return np.einsum("gab,agt->bgt", axes, values), axes


def _usual_variance(values: Array) -> Array:
    """(N,): each curve's best constant variance, by Stein's unbiased risk estimate (SURE)."""
    count = values.shape[1]
    curvatures = (2 * np.sin(np.linspace(0, np.pi / 2, count))) ** 4
    risks = np.empty((len(VARIANCES), len(values)))
    for row, variance in enumerate(VARIANCES):
        residuals = whittaker(values, np.ones(count), 1 / variance) - values
        degrees_of_freedom = (variance / (variance + curvatures)).sum()
        risks[row] = np.minimum(residuals**2, OUTLIER).sum(1) + 2 * degrees_of_freedom
    odds = np.exp((risks.min(0) - risks) / TEMPERATURE)
    return np.asarray(np.exp(np.log(VARIANCES) @ odds / odds.sum(0)))
