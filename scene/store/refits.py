"""What the pose tools' refits aimed at and what they reached.

The next refit aims at the same motion, so that their errors do not add up. A sample counts only
while the curve still plays what was reached, so any edit since then takes its place.
"""

import zlib
from dataclasses import replace

import numpy as np

from ...core.model.motion import Motion
from ...core.steps import Array

SAMPLE = np.dtype([("row", "<i4"), ("frame", "<f4"), ("goal", "<f4"), ("reached", "<f4")])
UNTOUCHED = 1e-5  # in a channel's units
MOST_SAMPLES = 250_000  # 4 MB before compression; the oldest go first


def goal_of(refits: bytes, now: Motion) -> Motion:
    """The motion before earlier refits, wherever nothing else has changed it since."""
    samples = _unpacked(refits)
    samples = samples[_is_in(samples, now)]
    rows, columns = samples["row"], now.times.astype(np.float32).searchsorted(samples["frame"])
    values = now.values.copy()
    played = values[rows, columns]
    is_untouched = np.abs(played - samples["reached"]) < UNTOUCHED
    values[rows, columns] = np.where(is_untouched, samples["goal"], played)
    return replace(now, values=values)


def with_refit(refits: bytes, goal: Motion, reached: Motion) -> bytes:
    """The stored samples, with those of one more refit in place of any at the same times."""
    rows, columns = np.nonzero(np.abs(goal.values - reached.values) >= UNTOUCHED)
    latest = np.zeros(len(rows), SAMPLE)
    latest["row"], latest["frame"] = rows, goal.times[columns]
    latest["goal"], latest["reached"] = goal.values[rows, columns], reached.values[rows, columns]
    earlier = _unpacked(refits)
    samples = np.concatenate([earlier[~_is_in(earlier, goal)], latest])
    return zlib.compress(samples[-MOST_SAMPLES:].tobytes(), 1)


def _unpacked(refits: bytes) -> Array:
    return np.frombuffer(refits and zlib.decompress(refits), SAMPLE)


def _is_in(samples: Array, motion: Motion) -> Array:
    on_frames = np.isin(samples["frame"], motion.times.astype(np.float32))
    return np.asarray(on_frames & (samples["row"] < len(motion.values)))
