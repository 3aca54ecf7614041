"""A smooth warp of time that moves one frame, and the whole frames that keys land on."""

import numpy as np

from ..steps import Array
from .curves import Curves
from .time_map import TimeMap

APART = 3  # frames: bending time to round poses that are nearer than this would show as a hitch
INSTANT = 0.01  # frames, over which its speed is measured


def warp(start: float, frame: float, to: float, end: float, pins: Array, poses: Array) -> TimeMap:
    """Takes `frame` to `to`, and the pins and most poses to whole frames, in their order."""
    before, after = [start, frame, end], [start, to, end]
    smooth = _through(np.array(before), np.array(after))
    for frames, apart in ((pins, 1), (poses, APART)):
        for old, new in zip(frames, smooth.to_result(frames).round(), strict=True):
            place = int(np.searchsorted(before, old))
            if 0 < place < len(before):
                gaps = [old - before[place - 1], before[place] - old]
                if min(*gaps, new - after[place - 1], after[place] - new) >= apart:
                    before.insert(place, old)
                    after.insert(place, new)
    return _through(np.array(before), np.array(after))


def landed(frames: Array, time: TimeMap, settled: TimeMap) -> TimeMap:
    """`settled` with these frames too: in order, and whole where there is room between its own."""
    inside = (frames > settled.source[0]) & (frames < settled.source[-1])
    frames = np.setdiff1d(frames[inside], settled.source)
    gaps, wanted = np.searchsorted(settled.source, frames), time.to_result(frames)
    found = settled.to_result(frames)
    for gap in np.unique(gaps):
        own = gaps == gap
        low, high = np.floor(settled.result[gap - 1]) + 1, np.ceil(settled.result[gap]) - 1
        ranks = np.arange(own.sum())
        if len(ranks) <= high - low + 1:
            # Less their ranks, distinct whole frames only have to keep their order.
            level = wanted[own] - ranks
            rising, falling = np.maximum.accumulate(level), np.minimum.accumulate(level[::-1])[::-1]
            level = np.floor((rising + falling) / 2 + 0.5)
            found[own] = np.clip(level, low, high - ranks[-1]) + ranks
    return TimeMap(np.union1d(settled.source, frames), np.sort(np.append(settled.result, found)))


def stretch(time: TimeMap, frames: Array) -> Array:
    """How many times longer a moment on each frame lasts."""
    found = (time.to_result(frames + INSTANT) - time.to_result(frames - INSTANT)) / (2 * INSTANT)
    return np.where((frames > time.source[0]) & (frames < time.source[-1]), found, 1)


def half_frames(start: float, end: float) -> Array:
    return np.union1d(np.arange(np.ceil(2 * start), 2 * end) / 2, [start, end])


def _through(before: Array, after: Array) -> TimeMap:
    """Cubic between its points, since Bezier keys can follow such a warp exactly."""
    chords = np.diff(after) / np.diff(before)
    # A cubic rises as long as no slope is three times its chord.
    first, last = np.minimum(1, 2.9 * chords[[0, -1]])
    slopes = np.concatenate([[first], 2 / (1 / chords[:-1] + 1 / chords[1:]), [last]])
    curve = Curves(before, np.stack([slopes, after, slopes], 1)[..., None])
    beside = np.append(before[1:-1] - INSTANT, before[1:-1] + INSTANT)
    times = np.unique([*half_frames(before[0], before[-1]), *before, *beside])
    return TimeMap(times, curve.at(times)[0])
