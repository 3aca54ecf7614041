"""A curve's keys as plain numbers, which can be stored, compared and played without Blender."""

import numpy as np

from ..steps import Array
from .motion import SAME_FRAME

# The columns of (K, 8) keys. Handles are offsets from their key, and zero where they do nothing.
FRAME, VALUE, LEFT, RIGHT, KIND, IS_MAIN = 0, 1, slice(2, 4), slice(4, 6), 6, 7
WIDTH = 8
LINEAR, CONSTANT, BEZIER = range(3)
UNMOVED = 1e-5  # in a channel's units: rounding
HALVINGS = 24  # as many as single precision has digits


def straight(times: Array, values: Array) -> Array:
    keys = np.zeros((len(times), WIDTH), np.float32)
    keys[:, FRAME], keys[:, VALUE] = times, values
    return keys


def played(keys: Array, times: Array) -> Array:
    """The values at the times. The first and the last key hold."""
    frames, values = keys[:, :2].T.astype(float)
    found = np.interp(times, frames, values)
    before = np.maximum(np.searchsorted(frames, times + SAME_FRAME) - 1, 0)
    held = (times <= frames[before] + SAME_FRAME) | (before == len(keys) - 1)
    held |= keys[before, KIND] == CONSTANT
    found[held] = values[before[held]]
    if (curved := ~held & (keys[before, KIND] == BEZIER)).any():
        found[curved] = _bezier(keys[before[curved]], keys[before[curved] + 1], times[curved])
    return found


def differing(before: Array, after: Array) -> Array:
    """The frames of the keys that only one of two curves has in just that shape."""
    if np.array_equal(before, after):
        return np.zeros(0)
    both = np.concatenate([before, after])
    both = both[both[:, FRAME].argsort(kind="stable")]
    # An edit makes Blender align all of the curve's handles anew, which rounds them.
    slack = np.full(both[1:].shape, UNMOVED)
    slack[:, [LEFT.start, RIGHT.start]] += 2 * np.abs(np.spacing(both[1:, :1]))
    twins = (np.abs(np.diff(both, axis=0)) <= slack).all(1)
    return both[~(np.append(twins, False) | np.append(False, twins)), FRAME].astype(float)


def around(keys: Array, start: float, end: float) -> Array:
    """The keys from one frame to another, and one more on each side."""
    frames = keys[:, FRAME]
    return keys[max(frames.searchsorted(start) - 1, 0) : frames.searchsorted(end, "right") + 1]


def _bezier(first: Array, last: Array, times: Array) -> Array:
    chord = (last[:, :2].astype(float) - first[:, :2]).T
    # Blender shortens a handle that reaches past the other key.
    out, back = (
        arm.T / np.maximum(np.abs(arm[:, 0]) / chord[0], 1)
        for arm in (first[:, RIGHT], last[:, LEFT])
    )
    a, b, c = 3 * (out - back) - 2 * chord, 3 * (chord + back - 2 * out), 3 * out
    share, wanted = np.full(len(times), 0.5), times - first[:, FRAME]
    for step in 0.5 ** np.arange(2, HALVINGS + 2):
        share += np.copysign(step, wanted - ((a[0] * share + b[0]) * share + c[0]) * share)
    return np.asarray(first[:, VALUE] + ((a[1] * share + b[1]) * share + c[1]) * share)
