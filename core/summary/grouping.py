"""Joins the steps of a chore into one activity.

A change-point search cuts wherever the motion changes, but people take steps that recur within a
stretch for one activity (Zhou et al., 2013; Krüger et al., 2017). Takes the bounds of the steps.
Gives those that are left between activities.
"""

from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist

from ..math.shortest_path import ShortestPaths
from ..steps import Array, Steps
from .movement import RATE, RESTING

STAGE = "Finding the activities"

LONGEST_STEP = 6.0  # seconds: what lasts longer is an activity, even if it alternates with another
RETURN = 10.0  # seconds, within which a step of a chore comes back
SAME_STEP = 0.3  # the distance of a step from its return, where 1 is nothing in common
RATIO = 0.5  # of that distance, to the step's distance from those in between

KERNEL_WIDTH, KERNEL_POWER = 0.1, 3  # of a rational quadratic kernel, the width in rig sizes
UNSEEN = 1e-3  # the density of a moment that is like no other
HELD_OUT = 1.5  # seconds on either side of a moment, which are like it whether it recurs or not
PENALTY = 2.5  # the cost of a boundary, in seconds times nats
MOST_STEPS = 12  # that one pass joins
# Long steps are sampled, which keeps the time linear.
MOST_MOMENTS, MOST_NEIGHBOURS = 64, 256


def without_alternations(bounds: Array, means: Array, speeds: Array, sensitivity: float) -> Array:
    """Joins steps whose returns interleave, as in A B A B or A B C A B, but not A B A.

    The bounds are in rows, and the (steps, d) means are those of the kernel's features.
    The speeds are each step's median.
    """
    energies, gap = (means**2).sum(1), RETURN / sensitivity * RATE
    is_short = np.diff(bounds) <= LONGEST_STEP / sensitivity * RATE
    returns = []
    for step in np.flatnonzero(is_short):
        later = np.arange(step + 1, np.searchsorted(bounds[:-1], bounds[step + 1] + gap))
        distances = ((means[later] - means[step]) ** 2).sum(1) / (energies[later] + energies[step])
        # A return is far more like the step than anything in between (a ratio test).
        limits = np.minimum(RATIO * np.minimum.accumulate(distances)[:-1], SAME_STEP)
        is_as_fast = (
            abs(speeds[later] - speeds[step]) < (speeds[later] + speeds[step]) / 2 + RESTING
        )
        alike = later[1:][(is_short[later] & is_as_fast)[1:] & (distances[1:] < limits)]
        returns += [(step, again) for again in alike[:1]]
    is_kept = np.ones(len(bounds), bool)
    for (first, first_again), (second, second_again) in pairwise(returns):
        if second < first_again < second_again:
            is_kept[first + 1 : second_again + 1] = False
    return bounds[is_kept]


def cross_validated(features: Array, bounds: Array, sensitivity: float) -> Steps[Array]:
    """The bounds under which each activity predicts its own moments best.

    This is h-block cross-validation (Burman et al., 1994) of a kernel density: a moment is
    predicted from the rest of its activity, without the moments around it. A step that does not
    repeat itself gains nothing from standing alone, and one that recurs gains from being joined.
    """
    if len(bounds) < 3:
        return bounds
    costs = yield from _costs(features, bounds, HELD_OUT / max(sensitivity, 1) * RATE)
    paths, stops = ShortestPaths(len(bounds)), range(1, len(bounds))
    starts = [np.arange(max(stop - MOST_STEPS, 0), stop) for stop in stops]
    edges = (
        costs[firsts, stop - firsts - 1, None] + PENALTY / sensitivity
        for firsts, stop in zip(starts, stops, strict=True)
    )
    paths.extend(starts, edges)
    return bounds[paths.path()]


def _costs(features: Array, bounds: Array, held_out: float) -> Steps[Array]:
    """(steps, MOST_STEPS): the negative log-likelihood of the 1, 2, ... steps from each step on."""
    rng, lengths = np.random.default_rng(0), np.diff(bounds)
    samples = [
        start + np.sort(rng.permutation(stop - start)[:MOST_NEIGHBOURS])
        for start, stop in pairwise(bounds)
    ]
    costs = np.zeros((len(lengths), MOST_STEPS))
    for step, sample in enumerate(samples):
        moments = sample[:: -(-len(sample) // MOST_MOMENTS)]
        low, high = max(step + 1 - MOST_STEPS, 0), min(step + MOST_STEPS, len(lengths))
        neighbours = np.concatenate(samples[low:high])
        sizes = np.minimum(lengths[low:high], MOST_NEIGHBOURS)
        weights = np.repeat(lengths[low:high] / sizes, sizes)
        weights = weights * (np.abs(moments[:, None] - neighbours) > held_out)
        distances = cdist(features[moments], features[neighbours], "sqeuclidean")
        kernel = (1 + distances / KERNEL_WIDTH**2) ** -KERNEL_POWER
        by_step = np.add.reduceat([weights * kernel, weights], np.cumsum(sizes) - sizes, 2)
        sums = np.pad(by_step.cumsum(2), ((0, 0), (0, 0), (1, 0)))
        for first in range(low, step + 1):
            stops = np.arange(step + 1, min(first + MOST_STEPS, high) + 1)
            mass, count = sums[..., stops - low] - sums[..., first - low, None]
            surprise = -np.log(mass / np.maximum(count, 1) + UNSEEN).mean(0)
            costs[first, stops - first - 1] += surprise * lengths[step] / RATE
        yield STAGE
    return costs
