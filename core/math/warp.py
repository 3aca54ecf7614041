"""Time warps for retiming, by monotone cubic interpolation.

Takes some frames, where they should go, and others that should stay whole. Gives a `TimeMap`.
"""

import numpy as np

from ..steps import Array
from .curves import Curves
from .time_map import TimeMap

APART = 3  # frames: poses that are closer are not rounded, as that would show as a hitch
INSTANT = 0.01  # frames: the step of the finite difference that measures a warp's speed
# A cubic is monotone while its slopes are under three times its chord (Fritsch and Carlson).
STEEPEST = 2.9


def warp(bends: TimeMap, pins: Array, poses: Array) -> TimeMap:
    """A smooth map through the bends, which takes the pins and most poses to whole frames."""
    before, after = bends.source.tolist(), bends.result.tolist()
    smooth = _monotone_cubic(np.array(before), np.array(after))
    for frames, apart in ((pins, 1), (poses, APART)):
        for old, new in zip(frames, smooth.to_result(frames).round(), strict=True):
            place = int(np.searchsorted(before, old))
            if 0 < place < len(before):
                gaps = [old - before[place - 1], before[place] - old]
                if min(*gaps, new - after[place - 1], after[place] - new) >= apart:
                    before.insert(place, old)
                    after.insert(place, new)
    return _monotone_cubic(np.array(before), np.array(after))


def landed(frames: Array, time: TimeMap, settled: TimeMap) -> TimeMap:
    """The map `settled`, with a point added for each of the frames.

    Each goes to a whole frame near where `time` puts it, and all keep their order. Where two points
    of `settled` have too few whole frames between them, the frames go where `settled` puts them.
    """
    inside = (frames > settled.source[0]) & (frames < settled.source[-1])
    frames = np.setdiff1d(frames[inside], settled.source)
    intervals, wanted = np.searchsorted(settled.source, frames), time.to_result(frames)
    targets = settled.to_result(frames)
    for interval in np.unique(intervals):
        members = intervals == interval
        low, high = (
            np.floor(settled.result[interval - 1]) + 1,
            np.ceil(settled.result[interval]) - 1,
        )
        ranks = np.arange(members.sum())
        if len(ranks) <= high - low + 1:
            # Whole frames are distinct and in order if frame minus rank never falls.
            # So this is isotonic regression of that difference, in the maximum norm.
            level = wanted[members] - ranks
            rising, falling = np.maximum.accumulate(level), np.minimum.accumulate(level[::-1])[::-1]
            level = np.floor((rising + falling) / 2 + 0.5)
            targets[members] = np.clip(level, low, high - ranks[-1]) + ranks
    return TimeMap(np.union1d(settled.source, frames), np.sort(np.append(settled.result, targets)))


def stretch(time: TimeMap, frames: Array) -> Array:
    """The map's slope at each frame: how many times longer a moment lasts there."""
    slopes = (time.to_result(frames + INSTANT) - time.to_result(frames - INSTANT)) / (2 * INSTANT)
    return np.where((frames > time.source[0]) & (frames < time.source[-1]), slopes, 1)


def half_frames(start: float, end: float) -> Array:
    return np.union1d(np.arange(np.ceil(2 * start), 2 * end) / 2, [start, end])


def _monotone_cubic(before: Array, after: Array) -> TimeMap:
    """A map through the points. It is cubic, since Bezier keys can follow such a warp exactly."""
    chords = np.diff(after) / np.diff(before)
    first, last = np.minimum(1, STEEPEST * chords[[0, -1]])
    slopes = np.concatenate([[first], 2 / (1 / chords[:-1] + 1 / chords[1:]), [last]])
    curve = Curves(before, np.stack([slopes, after, slopes], 1)[..., None])
    beside = np.append(before[1:-1] - INSTANT, before[1:-1] + INSTANT)
    times = np.unique([*half_frames(before[0], before[-1]), *before, *beside])
    return TimeMap(times, curve.at(times)[0])
