"""A curve's keys as plain numbers, which can be stored, compared and played without Blender."""

import numpy as np

from ..math import bezier
from ..steps import Array
from .motion import SAME_FRAME

# The columns of (K, 8) keys. Handles are offsets from their key, and zero where they do nothing.
FRAME, VALUE, LEFT, RIGHT, KIND, IS_MAIN = 0, 1, slice(2, 4), slice(4, 6), 6, 7
WIDTH = 8
LINEAR, CONSTANT, BEZIER = range(3)
UNMOVED = 1e-5  # in a channel's units: a smaller difference is only rounding


def straight(times: Array, values: Array) -> Array:
    """Linear keys through the values."""
    keys = np.zeros((len(times), WIDTH), np.float32)
    keys[:, FRAME], keys[:, VALUE] = times, values
    return keys


def played(keys: Array, times: Array) -> Array:
    """The curve's values at the times. It is constant before its first key and after its last."""
    frames, values = keys[:, :2].T.astype(float)
    result = np.interp(times, frames, values)
    before = np.maximum(np.searchsorted(frames, times + SAME_FRAME) - 1, 0)
    held = (times <= frames[before] + SAME_FRAME) | (before == len(keys) - 1)
    held |= keys[before, KIND] == CONSTANT
    result[held] = values[before[held]]
    if (curved := ~held & (keys[before, KIND] == BEZIER)).any():
        result[curved] = _bezier(keys[before[curved]], keys[before[curved] + 1], times[curved])
    return result


def differing(before: Array, after: Array) -> Array:
    """The frames of the keys that were added, removed or changed between two curves."""
    if np.array_equal(before, after):
        return np.zeros(0)
    both = np.concatenate([before, after])
    both = both[both[:, FRAME].argsort(kind="stable")]
    # An edit makes Blender align all of the curve's handles anew, which rounds them.
    tolerances = np.full(both[1:].shape, UNMOVED)
    tolerances[:, [LEFT.start, RIGHT.start]] += 2 * np.abs(np.spacing(both[1:, :1]))
    equals_next = (np.abs(np.diff(both, axis=0)) <= tolerances).all(1)
    return both[~(np.append(equals_next, False) | np.append(False, equals_next)), FRAME].astype(
        float
    )


def around(keys: Array, start: float, end: float) -> Array:
    """The keys from one frame to another, and one more on each side."""
    frames = keys[:, FRAME]
    return keys[max(frames.searchsorted(start) - 1, 0) : frames.searchsorted(end, "right") + 1]


def _bezier(first: Array, last: Array, times: Array) -> Array:
    points = bezier.control_points(first[:, :2], first[:, RIGHT], last[:, LEFT], last[:, :2])
    return bezier.evaluate(points[..., VALUE], bezier.parameter_at(points[..., FRAME], times))
