"""Takes a capture's tremor out of an IK control, so that it needs few keys and rests when planted.

A Whittaker smoother, reweighted until it stays within a limit of the path. Paths are (n, T), on
evenly spaced samples.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ...math.peaks import runs
from ...math.rotations import QUATERNION, TURN, continuous, norm
from ...math.smoothing import FEWEST_SAMPLES, whittaker
from ...steps import Array

CUTOFF = 5  # in Hz: faster motion is kept only as far as the limit asks
REST_SECONDS = 0.2
HELD = 1e9  # the weight of a sample that must be met
ROUNDS = 8


def steadied(path: Array, limit: float, rate: float) -> Array:
    """A smooth path within about `limit` of this one, and constant wherever this one rests."""
    if path.shape[1] < FEWEST_SAMPLES:
        return path
    goal, weights = path.copy(), np.ones(path.shape[1])
    for rows in _rests(path, limit, max(round(REST_SECONDS * rate), 2)):
        goal[:, rows], weights[rows] = np.median(path[:, rows], 1, keepdims=True), HELD
    is_held = weights == HELD
    for _ in range(ROUNDS):
        smooth = whittaker(goal, weights, _stiffness(rate))
        weights *= np.clip(norm(smooth - goal) / limit, 1, 3) ** 4
    return np.where(is_held, goal, smooth)


def steadied_turns(turns: Array, limit: float, rate: float) -> Array:
    """The same for quaternions, with a limit in radians."""
    smooth = steadied(continuous(QUATERNION, turns), limit / 2, rate)
    return np.asarray(smooth / norm(smooth))


def low_passed_turns(turns: Array, rate: float) -> Array:
    """Quaternions without anything faster than the cutoff, however large it is."""
    if turns.shape[1] < FEWEST_SAMPLES:
        return turns
    smooth = whittaker(continuous(QUATERNION, turns), np.ones(turns.shape[1]), _stiffness(rate))
    return np.asarray(smooth / norm(smooth))


def _stiffness(rate: float) -> float:
    return float((rate / TURN / CUTOFF) ** 4)


def _rests(path: Array, limit: float, shortest: int) -> list[slice]:
    """The stretches of at least `shortest` samples that stay near one place."""
    wander = norm(maximum_filter1d(path, shortest) - minimum_filter1d(path, shortest))
    rests = []
    for start, stop in runs(maximum_filter1d(wander < limit, shortest)):
        # The first and last samples are already on their way, and a slow drift is no rest.
        stretch = path[:, start:stop]
        near = start + runs(norm(stretch - np.median(stretch, 1, keepdims=True)) < limit / 2)
        rests += [slice(*ends) for ends in near if ends[1] - ends[0] >= shortest]
    return rests
