"""Outlier detection: spikes, flips and drop-outs.

A spike is a run of samples with a large interpolation residual, against the running median of the
acceleration, as in a Hampel filter. An impact is none, since the motion goes on from it.

Takes (n, G, T) values: n components of G tracks at T samples. Gives (G, T) masks.
"""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from ...math.rotations import norm
from ...math.smoothing import whittaker
from ...steps import Array
from .tracks import LONGEST_FLIP

MEDIAN_WINDOW = 15  # samples
PROMINENCE = 3  # a spike's height over the acceleration around it
# In fast motion, a single sample's height over the roughness, and over the acceleration.
ROUGHNESS_RATIO, FAST_PROMINENCE = 4, 1.3
EDGE_SHARE = 0.65  # a flip starts and ends above this share of its top, unlike a swing
ROUNDS = 3  # since one spike can hide another
LONGEST_FREEZE = 0.5  # seconds
TENSION = 1e-3  # keeps a long gap from swinging out
BAD_WEIGHT, GOOD_WEIGHT = 1e-9, 1e6


def interpolated(values: Array, is_bad: Array) -> Array:
    """The values, with the smoothest curve in place of the bad ones."""
    result, tracks = values.copy(), is_bad.any(1)
    if tracks.any():
        weights = np.where(is_bad[tracks], BAD_WEIGHT, GOOD_WEIGHT)
        curves = whittaker(values[:, tracks], weights, 1, TENSION)
        result[:, tracks] = np.where(is_bad[tracks], curves, values[:, tracks])
    return result


def spikes(values: Array, missing: Array, min_height: Array, max_length: Array) -> Array:
    """The spikes, given each track's (G,) least height and most samples."""
    is_spike, tracks = np.zeros_like(missing), np.arange(len(missing))
    for _ in range(ROUNDS):
        curves = interpolated(values[:, tracks], (missing | is_spike)[tracks])
        new = best_runs(_spike_scores(curves, min_height[tracks, None], max_length[tracks, None]))
        is_spike[tracks] |= new
        tracks = tracks[new.any(1)]
        if not len(tracks):
            break
    return is_spike & ~missing


def frozen(values: Array, min_leap: Array, rate: float) -> Array:
    """Where a tracker repeated its last sample, and then leapt to catch up."""
    speeds = norm(np.diff(values))
    is_frozen, is_still = np.zeros(values.shape[1:], bool), speeds == 0
    mostly_moves = is_still.mean(1, keepdims=True) < 0.25
    for track, start, stop in runs(is_still & mostly_moves):
        if start and stop + 1 < speeds.shape[1] and stop - start <= LONGEST_FREEZE * rate:
            before, leap, after = speeds[track, [start - 1, stop, stop + 1]]
            if leap > max(min_leap[track], 1.5 * max(before, after)) and min(before, after) > 0:
                is_frozen[track, start + 1 : stop + 1] = True
    return is_frozen


def runs(mask: Array) -> Iterator[tuple[int, int, int]]:
    """The track, start and stop of each run in a mask."""
    tracks, edges = np.nonzero(np.diff(mask, prepend=False, append=False))
    return zip(tracks[::2].tolist(), edges[::2].tolist(), edges[1::2].tolist(), strict=True)


def cubic_residuals(values: Array, length: int) -> tuple[Array, Array]:
    """Replaces the run of this length from each sample by the cubic through its four neighbours.

    Gives the (length, n, G, T) residuals, and the (length + 4, n, G, T) curves with the neighbours.
    """
    curves = _shifted(values, range(-2, length + 2))
    neighbours = np.array([-2, -1, length, length + 1])
    basis = np.vander(np.arange(length), 4) @ np.linalg.inv(np.vander(neighbours, 4))
    cubic = np.tensordot(basis, curves[neighbours + 2], 1)
    residuals = curves[2:-2] - cubic
    curves[2:-2] = cubic
    return residuals, curves


def peak_acceleration(curves: Array) -> Array:
    """(G, T), for the curves of `cubic_residuals`."""
    return np.asarray(norm(np.diff(curves, 2, 0), 1).max(0))


def running_median(values: Array, order: int) -> Array:
    """(G, T): the usual size of the differences of an even order."""
    sizes = np.pad(norm(np.diff(values, order)), ((0, 0), (order // 2,) * 2), "reflect")
    return np.asarray(median_filter(sizes, (1, MEDIAN_WINDOW), mode="mirror"))


def best_runs(scores: Array) -> Array:
    """Non-maximum suppression: the runs that score over 1, for (lengths, G, T starts) scores."""
    best, lengths = scores.max(0), scores.argmax(0) + 1
    starts = (best > 1) & (best == maximum_filter1d(best, 2 * LONGEST_FLIP + 1))
    mask = starts.copy()
    for offset in range(1, len(scores)):
        mask[:, offset:] |= (starts & (lengths > offset))[:, :-offset]
    return mask


def _spike_scores(values: Array, min_height: Array, max_length: Array) -> Array:
    usual, speeds = running_median(values, 2), norm(np.diff(values))
    scores = np.zeros((LONGEST_FLIP, *values.shape[1:]))
    for length in range(1, LONGEST_FLIP + 1):
        residuals, curves = cubic_residuals(values, length)
        heights = norm(residuals, 1)
        height = np.minimum(heights[0], heights[-1])
        height *= height > EDGE_SHARE * heights.max(0)
        acceleration = peak_acceleration(curves)
        # At an end, nothing shows that the motion comes back, so a spike must be far taller.
        first, last = speeds[:, length : length + 2], speeds[:, -length - 2 : -length]
        acceleration[:, :1] += first.max(1, keepdims=True) + min_height
        acceleration[:, -length:] += last.max(1, keepdims=True) + min_height
        threshold = np.maximum(PROMINENCE * np.maximum(acceleration, usual), min_height)
        if length == 1:
            in_fast_motion = np.maximum(
                ROUGHNESS_RATIO * _roughness(values, curves[2]), FAST_PROMINENCE * acceleration
            )
            threshold = np.minimum(threshold, np.maximum(in_fast_motion, 2 * min_height))
        scores[length - 1] = np.where(length <= max_length, height / threshold, 0)
    return scores


def _roughness(values: Array, replacements: Array) -> Array:
    """(G, T): the size of the fourth differences around each sample, once it is replaced."""
    curves = _shifted(values, range(-4, 5))
    curves[4] = replacements
    nearby = norm(np.diff(curves, 4, 0), 1).mean(0)
    return np.asarray(np.maximum(nearby, running_median(values, 4) / 2) / 4)


def _shifted(values: Array, offsets: range) -> Array:
    """(offsets, n, G, T): the values so many samples later, extrapolated at the ends."""
    pad, count = max(-offsets[0], offsets[-1]), values.shape[-1]
    after = _lead_in(values[..., ::-1], pad)[..., ::-1]
    padded = np.concatenate([_lead_in(values, pad), values, after], -1)
    return np.stack([padded[..., pad + offset : pad + offset + count] for offset in offsets])


def _lead_in(values: Array, count: int) -> Array:
    """Samples before the first, on a line that a spike among the first few does not bend."""
    speed = np.median(np.diff(values[..., :6]), -1, keepdims=True)
    start = np.median(values[..., :5] - speed * np.arange(5), -1, keepdims=True)
    return np.asarray(start + speed * np.arange(-count, 0))
