"""Samples that say nothing of the motion: spikes, flips and drop-outs.

An impact changes the velocity, and the motion goes on from there. After a spike it is back where it
would have been, so that the curve is smooth without it.
"""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from ...model.rotations import norm
from ...steps import Array
from .smoother import solved
from .tracks import LONGEST_FLIP

PAD, AROUND = 4, 15  # samples added to each end, and those that tell what is usual
TALL = 3  # a spike stands out by this many times the acceleration around it
LONELY, LEAST_TALL = 4, 1.3  # in fast motion: this many times the roughness, and that tall
SHEER = 0.65  # a flip starts and ends above this share of its top, unlike a swing
ROUNDS = 3  # since one spike can hide another
LONGEST_FREEZE = 0.5  # seconds
TENSION = 1e-3  # keeps a long gap from swinging out
UNTRUSTED = 1e-9


def bridged(values: Array, bad: Array) -> Array:
    """(n, G, T) values, with the smoothest curve in place of the (G, T) bad ones."""
    found, some = values.copy(), bad.any(1)
    if some.any():
        curves = solved(values[:, some], np.where(bad[some], UNTRUSTED, 1e6), 1, TENSION)
        found[:, some] = np.where(bad[some], curves, values[:, some])
    return found


def spikes(values: Array, missing: Array, least: Array, longest: Array) -> Array:
    """(G, T), for (n, G, T) values. Each track has its least height and its most samples."""
    found, open_ = np.zeros_like(missing), np.arange(len(missing))
    for _ in range(ROUNDS):
        curves = bridged(values[:, open_], (missing | found)[open_])
        new = _spikes(curves, least[open_, None], longest[open_, None])
        found[open_] |= new
        if not len(open_ := open_[new.any(1)]):
            break
    return found & ~missing


def frozen(values: Array, least: Array, rate: float) -> Array:
    """(G, T): where a tracker repeated its last sample, and then leapt to catch up."""
    steps = norm(np.diff(values))
    found = np.zeros(values.shape[1:], bool)
    for track, start, stop in runs((steps == 0) & ((steps == 0).mean(1) < 0.25)[:, None]):
        if start and stop + 1 < steps.shape[1] and stop - start <= LONGEST_FREEZE * rate:
            before, leap, after = steps[track, [start - 1, stop, stop + 1]]
            if leap > max(least[track], 1.5 * max(before, after)) and min(before, after) > 0:
                found[track, start + 1 : stop + 1] = True
    return found


def runs(marks: Array) -> Iterator[tuple[int, int, int]]:
    """The row, start and stop of each run of (G, T) marks."""
    rows, edges = np.nonzero(np.diff(marks, prepend=False, append=False))
    return zip(rows[::2].tolist(), edges[::2].tolist(), edges[1::2].tolist(), strict=True)


def _spikes(values: Array, least: Array, longest: Array) -> Array:
    count = values.shape[-1]
    padded = np.concatenate([_lead_in(values), values, _lead_in(values[..., ::-1])[..., ::-1]], -1)

    def at(offset: int) -> Array:
        return padded[..., PAD + offset : PAD + offset + count]

    def usual(order: int) -> Array:
        sizes = np.pad(norm(np.diff(values, order)), ((0, 0), (order // 2,) * 2), "reflect")
        return np.asarray(median_filter(sizes, (1, AROUND), mode="mirror"))

    bends, scores = usual(2), np.zeros((LONGEST_FLIP, *values.shape[1:]))
    speeds = norm(np.diff(values))
    for length in range(1, LONGEST_FLIP + 1):
        known = np.array([-2, -1, length, length + 1])
        cubic = np.vander(np.arange(length), 4) @ np.linalg.inv(np.vander(known, 4))
        guesses = np.tensordot(cubic, np.stack([at(each) for each in known]), 1)
        heights = np.array([norm(at(row) - guesses[row]) for row in range(length)])
        height = np.minimum(heights[0], heights[-1])
        height *= height > SHEER * heights.max(0)
        mended = np.stack([at(-2), at(-1), *guesses, at(length), at(length + 1)])
        bend = norm(np.diff(mended, 2, 0), 1).max(0)
        # At an end, nothing shows that the motion comes back, so a spike must be far taller.
        bend[:, :1] += speeds[:, length : length + 2].max(1, keepdims=True) + least
        bend[:, -length:] += speeds[:, -length - 2 : -length].max(1, keepdims=True) + least
        score = height / (TALL * np.maximum(np.maximum(bend, bends), least / TALL))
        if length == 1:
            wider = np.concatenate([[at(-4), at(-3)], mended, [at(3), at(4)]])
            rough = np.maximum(norm(np.diff(wider, 4, 0), 1).mean(0), usual(4) / 2) / 4
            bar = np.maximum(np.maximum(LONELY * rough, LEAST_TALL * bend), 2 * least)
            score = np.maximum(score, height / bar)
        scores[length - 1] = np.where(length <= longest, score, 0)

    best, lengths = scores.max(0), scores.argmax(0) + 1
    starts = (best > 1) & (best == maximum_filter1d(best, 2 * LONGEST_FLIP + 1))
    found = starts.copy()
    for later in range(1, LONGEST_FLIP):
        found[:, later:] |= (starts & (lengths > later))[:, :-later]
    return found


def _lead_in(values: Array) -> Array:
    """Samples before the first, on a line that a spike among the first few does not bend."""
    first = values[..., :5]
    speed = np.median(np.diff(values[..., :6]), -1, keepdims=True)
    start = np.median(first - speed * np.arange(5), -1, keepdims=True)
    return np.asarray(start + speed * np.arange(-PAD, 0))
