"""The rows on which a fit is judged: the samples, and the frames and half-way points between."""

from dataclasses import replace

import numpy as np

from ..model.motion import Motion
from ..model.unwrap import in_between
from ..steps import Array, Steps, chunks


def timeline(motion: Motion, curved: bool) -> Steps[Motion]:
    """Between samples it has their shortest-arc blend or, if `curved`, follows their bend."""
    samples = motion.samples
    times = np.union1d(motion.times, (samples.times[1:] + samples.times[:-1]) / 2)
    is_sample = np.isin(times, samples.times)
    values = np.empty((len(motion.values), len(times)), np.float32)
    values[:, is_sample] = samples.values
    between = np.flatnonzero(~is_sample)
    for chunk in chunks(len(between), len(motion.rig)):
        rows = between[chunk]
        values[:, rows] = in_between(samples, times[rows])
        if curved:
            values[:, rows] += _bow(samples, times[rows])
        yield "Following the bones"
    keys = None
    if motion.spline_keys is not None:
        keys = np.zeros(values.shape, bool)
        keys[:, times.searchsorted(motion.times)] = motion.spline_keys
    return replace(motion, times=times, is_sample=is_sample, values=values, spline_keys=keys)


def _bow(samples: Motion, times: Array) -> Array:
    """(C, n): how far the curves bow from their chords, where both ends bend the same way."""
    after = samples.rows(times)
    near = np.clip(after + np.arange(-2, 2)[:, None], 0, len(samples.times) - 1)
    spans = np.maximum(np.diff(samples.times[near], axis=0), 1e-6)
    slopes = np.diff(samples.values[:, near], axis=1) / spans
    bends = np.diff(slopes, axis=1) / (spans[1:] + spans[:-1])
    agreed = np.median([bends[:, 0], bends[:, 1], 0 * bends[:, 0]], axis=0)
    return np.asarray(agreed * (times - samples.times[after - 1]) * (times - samples.times[after]))
