"""How much jitter there is. Motion comes in bursts; jitter is quick and always there."""

import numpy as np
from scipy.ndimage import convolve1d, median_filter, uniform_filter1d

from ...model.kinematics import Kinematics, placed
from ...model.motion import Motion
from ...model.promise import PERCENT
from ...model.rig import NUMBER
from ...model.rotations import TINY, norm
from ...steps import Array

FEWEST_SAMPLES = 8  # to tell noise from motion
QUICK, MIDDLING = 0.4, 0.25  # cycles a sample: where jitter is alone, and where it starts to matter
SLOW = 0.16  # where motion is still far stronger than at those
REACH = 6  # samples on each side of a band's filter
# Quantiles over time of a band's power, each with its value for white noise.
QUIET, STEADY = (0.35, 0.575), (0.1, 0.22)
SCATTER = 8  # over the root of the samples: how far the log of a level strays by chance
STEEPEST = 2.5  # noise that is correlated in time is at most this much stronger where it matters
HELD = 0.45  # a curve that repeats more of its samples was animated in steps
CALMEST, SHAKIEST = 0.4, 0.85  # quantiles of the curves
NOISY = 0.14 * PERCENT  # of rig size
BURST = 15  # samples
LOUD = 9  # levels: the fourth difference of steady noise is usually less
JAGGED = 2.5  # jitter's fourth difference is over this many times its second; fast motion's is not
GLANCE = 600  # samples


def levels(values: Array, cycles: float = QUICK, quiet: tuple[float, float] = QUIET) -> Array:
    """The deviation of the white noise that has as much power in a band, along the last axis."""
    reach = min(REACH, (values.shape[-1] - 4) // 2)
    steps = np.arange(-reach, reach + 1)
    window = np.cos(np.pi * steps / (2 * reach + 2)) ** 2
    # On second differences, so that no steady speed leaks through.
    taps = (window * np.cos(2 * np.pi * cycles * steps))[1:-1]
    taps /= np.linalg.norm(np.convolve(taps, [1, -2, 1]))
    band = convolve1d(np.diff(values, 2), taps)[..., reach - 1 : 1 - reach]
    power = np.quantile(uniform_filter1d(band**2, 7), quiet[0], axis=-1)
    is_stepped = (np.diff(values) == 0).mean(-1) > HELD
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

    quick = nearby(4)
    quick *= np.minimum(quick / (JAGGED * nearby(2) + TINY), 1) ** 2
    return np.asarray(np.maximum(quick / (LOUD * norm(usual)[:, None] + TINY), 1))


def pooled(found: Array, samples: int) -> Array:
    """Levels that differ from their median by no more than chance would have it are that."""
    if not (found > 0).any():
        return found
    median = np.median(found[found > found.max() / 100])
    is_usual = np.abs(np.log(found / median + 1e-9)) < SCATTER / np.sqrt(samples)
    return np.where(is_usual, median, found)


def colour(values: Array, quick: Array, levers: Array) -> float:
    """How much stronger the noise is at middling frequencies, going by the calmest curves."""
    seen = quick * levers
    loud = seen > seen.max(initial=0) / 30
    if not loud.any():
        return 1
    ratios = levels(values[loud], MIDDLING) / quick[loud]
    return float(np.clip(np.quantile(ratios, CALMEST) ** 2, 1, STEEPEST))


def is_noisy(samples: Motion, levers: Array) -> bool:
    return len(samples.times) >= FEWEST_SAMPLES and shake(samples, levers) > NOISY


def shake(samples: Motion, levers: Array) -> float:
    """The jitter that one sees in the middle of the clip, in rig sizes."""
    start, rig = max(len(samples.times) - GLANCE, 0) // 2, samples.rig
    samples = samples.during(slice(start, start + GLANCE))
    tails = placed(Kinematics(rig).of(samples).world, rig.tails)[rig.seen | ~rig.predicted.all()]
    # Neither a camera's aim nor a plain number moves a point.
    unseen = samples.is_rotation & np.isin(samples.joints, rig.cameras)
    unseen |= samples.components == NUMBER
    others = (samples.values[unseen] * levers[unseen, None])[:, None]
    found = 0.0
    for paths in (tails, others):
        quick, slow = (norm(levels(paths, each, STEADY), 1) for each in (QUICK, SLOW))
        if (moving := quick > 0).any():
            # Where the spectrum is still falling, what is left of it is motion.
            flat = min(np.median(quick[moving] / (slow[moving] + TINY)), 1)
            found = max(found, float(np.quantile(quick[moving], SHAKIEST) * flat))
    return found
