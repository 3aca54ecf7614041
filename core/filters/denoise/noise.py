"""Noise estimation from low quantiles of band-pass power: motion comes in bursts, jitter stays.

Takes values with time on the last axis. Gives levels: standard deviations in the values' units.
"""

import numpy as np
from scipy.ndimage import convolve1d, median_filter, uniform_filter1d

from ...math.rotations import TINY, norm
from ...model.kinematics import Kinematics, placed
from ...model.motion import Motion
from ...model.promise import PERCENT
from ...model.rig import NUMBER
from ...steps import Array

FEWEST_SAMPLES = 8  # to tell noise from motion
# In cycles a sample: a band with only jitter in it, and one where jitter overlaps with motion.
HIGH_BAND, MIDDLE_BAND = 0.4, 0.25
LOW_BAND = 0.16  # a band where motion is far stronger than in those two
HALF_WIDTH = 6  # samples on each side of a band's filter
# Quantiles over time of a band's power, each with its value for white noise.
QUIET, STEADY = (0.35, 0.575), (0.1, 0.22)
SCATTER = 8  # the log of a level varies by chance by up to this over sqrt(samples)
MAX_COLOUR = 2.5  # noise that is correlated in time is at most this much stronger where it matters
STEPPED_SHARE = 0.45  # a curve that repeats more of its samples was animated in steps
CALMEST, SHAKIEST = 0.4, 0.85  # quantiles of the curves
NOISY = 0.14 * PERCENT  # of rig size: a capture with more jitter counts as noisy
BURST = 15  # samples
LOUD = 9  # levels: the fourth difference of steady noise is usually less
JAGGED = 2.5  # jitter's fourth difference is over this many times its second; fast motion's is not
EXCERPT = 600  # samples


def levels(values: Array, cycles: float = HIGH_BAND, quiet: tuple[float, float] = QUIET) -> Array:
    """The deviation of the white noise that has as much power in a band, along the last axis."""
    half_width = min(HALF_WIDTH, (values.shape[-1] - 4) // 2)
    lags = np.arange(-half_width, half_width + 1)
    window = np.cos(np.pi * lags / (2 * half_width + 2)) ** 2
    # On second differences, so that no steady speed leaks through.
    taps = (window * np.cos(2 * np.pi * cycles * lags))[1:-1]
    taps /= np.linalg.norm(np.convolve(taps, [1, -2, 1]))
    band = convolve1d(np.diff(values, 2), taps)[..., half_width - 1 : 1 - half_width]
    power = np.quantile(uniform_filter1d(band**2, 7), quiet[0], axis=-1)
    is_stepped = (np.diff(values) == 0).mean(-1) > STEPPED_SHARE
    return np.where(is_stepped, 0, np.sqrt(np.maximum(power, 0) / quiet[1]))


def bursts(values: Array, usual: Array) -> Array:
    """(G, T): how many times its (n, G) levels the noise of (n, G, T) values is, and at least 1.

    A tracker shakes more while a limb is hidden. An impact is too short to move the median.
    """

    def nearby(order: int) -> Array:
        # Mirrored ends would count a few samples twice, and make a burst of them.
        sizes = np.pad(norm(np.diff(values, order)), ((0, 0), (order // 2,) * 2))
        return np.asarray(
            uniform_filter1d(median_filter(sizes, (1, BURST), mode="constant"), BURST // 2)
        )

    roughness = nearby(4)
    roughness *= np.minimum(roughness / (JAGGED * nearby(2) + TINY), 1) ** 2
    return np.asarray(np.maximum(roughness / (LOUD * norm(usual)[:, None] + TINY), 1))


def pooled(estimates: Array, samples: int) -> Array:
    """The levels, with their median in place of those that differ from it only by chance."""
    if not (estimates > 0).any():
        return estimates
    median = np.median(estimates[estimates > estimates.max() / 100])
    is_usual = np.abs(np.log(estimates / median + 1e-9)) < SCATTER / np.sqrt(samples)
    return np.where(is_usual, median, estimates)


def colour(values: Array, high: Array, sensitivities: Array) -> float:
    """How much stronger the noise is in the middle band than the high, by the calmest curves."""
    seen = high * sensitivities
    loud = seen > seen.max(initial=0) / 30
    if not loud.any():
        return 1
    ratios = levels(values[loud], MIDDLE_BAND) / high[loud]
    return float(np.clip(np.quantile(ratios, CALMEST) ** 2, 1, MAX_COLOUR))


def is_noisy(samples: Motion, sensitivities: Array) -> bool:
    return len(samples.times) >= FEWEST_SAMPLES and jitter(samples, sensitivities) > NOISY


def jitter(samples: Motion, sensitivities: Array) -> float:
    """The jitter that one sees in the middle of the clip, in rig sizes."""
    start, rig = max(len(samples.times) - EXCERPT, 0) // 2, samples.rig
    samples = samples.during(slice(start, start + EXCERPT))
    tails = placed(Kinematics(rig).of(samples).world, rig.tails)[rig.seen | ~rig.predicted.all()]
    # Neither a camera's aim nor a plain number moves a point.
    unseen = samples.is_rotation & np.isin(samples.joints, rig.cameras)
    unseen |= samples.components == NUMBER
    others = (samples.values[unseen] * sensitivities[unseen, None])[:, None]
    largest = 0.0
    for paths in (tails, others):
        high, low = (norm(levels(paths, band, STEADY), 1) for band in (HIGH_BAND, LOW_BAND))
        if (moving := high > 0).any():
            # Where the spectrum is still falling, what is left of it is motion.
            flatness = min(np.median(high[moving] / (low[moving] + TINY)), 1)
            largest = max(largest, float(np.quantile(high[moving], SHAKIEST) * flatness))
    return largest
