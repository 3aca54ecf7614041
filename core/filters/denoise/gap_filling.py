"""Gap filling by ridge regression on the track whose acceleration predicts the lost one's best.

Takes (n, G, T) values whose (G, T) gaps are interpolated. Gives them with the predicted detail.
"""

import numpy as np
from scipy.ndimage import binary_dilation, binary_opening, gaussian_filter1d

from ...math import rotations
from ...steps import Array
from .glitches import interpolated

BLUR = 1.5  # samples: accelerations are compared without their jitter
RIDGE, FEWEST_EXAMPLES = 0.01, 30
SHORTEST_GAP = 5  # samples; over fewer, interpolation does better
MIN_EXPLAINED = 0.75  # the share of a track's acceleration that a predictor must explain


def regressed(values: Array, gaps: Array) -> Array:
    """The values, whose long gaps follow another track if one moves alike.

    It uses one predictor, because a clip is too short to fit several without overfitting.
    """
    filled = values.copy()
    accelerations = gaussian_filter1d(np.diff(values, 2), BLUR)
    long = binary_opening(gaps, np.ones((1, SHORTEST_GAP)))
    for track in np.flatnonzero(long.any(1)):
        others = np.flatnonzero(~(gaps & gaps[track]).any(1))
        known = ~binary_dilation(gaps[track], iterations=3)[1:-1]
        if known.sum() < FEWEST_EXAMPLES or not len(others):
            continue
        predictors, target = (
            accelerations[:, others][..., known].swapaxes(0, 1),
            accelerations[:, track, known],
        )
        covariances, cross_covariances = (
            predictors @ predictors.swapaxes(1, 2),
            predictors @ target.T,
        )
        ridges = RIDGE * np.einsum("gaa->g", covariances) + rotations.TINY
        coefficients = np.linalg.solve(
            covariances + ridges[:, None, None] * np.eye(len(target)), cross_covariances
        )
        explained = (coefficients * cross_covariances).sum((1, 2))
        best = explained.argmax()
        if explained[best] > MIN_EXPLAINED * (target**2).sum():
            prediction = coefficients[best].T @ values[:, others[best]]
            filled[:, track] += prediction - interpolated(prediction[:, None], long[[track]])[:, 0]
    return filled
