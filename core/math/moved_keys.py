"""Works out time maps from where keys are now, and where they were.

A bone's keys come as a (2, K) array: their frames, and their stamps, the frames that they had.
"""

from collections.abc import Mapping

import numpy as np

from ..steps import Array
from .time_map import CUT, TimeMap, Timing

ON_MAP = 0.01  # frames: a key that is nearer than this to a map agrees with it
RUSH = 4  # times a bone's usual speed; a step that is faster has left something out


def timing_of(bones: Mapping[str, Array]) -> Timing:
    """The body follows the keys that most bones share. A bone that disagrees has its own map."""
    if all(np.array_equal(*keys) for keys in bones.values()):
        return Timing()
    body = map_through(shared_keys(list(bones.values())))
    layouts = {keys.tobytes(): keys for keys in bones.values()}
    maps = {layout: map_through(keys) for layout, keys in layouts.items() if not lie_on(body, keys)}
    return Timing(
        body, {name: maps[keys.tobytes()] for name, keys in bones.items() if keys.tobytes() in maps}
    )


def lie_on(time: TimeMap, keys: Array) -> bool:
    return bool((np.abs(time.to_source(keys[0]) - keys[1]) < ON_MAP).all())


def shared_keys(bones: list[Array]) -> Array:
    """The keys that more than half of the bones have, or else those of the least moved bone."""
    frames, stamps = np.concatenate(bones, axis=1)
    # Complex numbers let numpy count and search pairs.
    pairs, votes = np.unique(frames + 1j * stamps, return_counts=True)
    pairs = pairs[2 * votes > len(bones)]
    if len(pairs) < 2:
        return min(bones, key=lambda keys: np.abs(keys[0] - keys[1]).mean())
    shared = np.array([pairs.real, pairs.imag])
    if shared[0, 0] <= frames.min() and frames.max() <= shared[0, -1]:
        return shared
    # A trim leaves breakdowns beyond the outer main poses, and they tell the speed there.
    inner = map_through(shared)
    agreeing = [keys for keys in bones if np.isin(pairs, keys[0] + 1j * keys[1]).all()]
    outer = np.concatenate([shared, *agreeing], axis=1)
    first, last = outer[:, outer[0].argmin()], outer[:, outer[0].argmax()]
    ends = [end for end in (first, last) if not lie_on(inner, end) and end[0] not in shared[0]]
    shared = np.column_stack([shared, *ends])
    return shared[:, shared[0].argsort()]


def map_through(keys: Array) -> TimeMap:
    """The map through the keys. It jumps between two keys that did not follow each other."""
    frames, stamps = keys[:, np.diff(keys[0], prepend=-np.inf) > ON_MAP]
    if len(frames) < 2:
        return TimeMap(stamps, frames)
    lengths, steps = np.diff(frames), np.diff(stamps)
    speeds, known = np.abs(steps) / lengths, np.unique(stamps)
    usual = np.median(speeds[speeds > 0]) if len(known) > 2 else 1
    skips_keys = np.abs(np.diff(known.searchsorted(stamps))) > 1
    # Keys that one copy of a span lacks are no jump, if it keeps its pace or a neighbour's.
    beside = np.pad(steps / lengths, 1, constant_values=1)
    paces = np.array(np.broadcast_arrays(1, beside[:-2], beside[2:]))
    keeps_pace = (np.abs(steps - lengths * paces) <= ON_MAP).any(0)
    is_jump = (skips_keys & ~keeps_pace) | (speeds > RUSH * max(usual, 1))
    # A single step back amid forward motion leads to a pasted pose. Reversed motion takes several.
    is_back = np.pad(steps < 0, 1)
    is_jump |= is_back[1:-1] & ~is_back[:-2] & ~is_back[2:] & (steps > 0).any()
    jumps = np.flatnonzero(is_jump)
    cuts = frames[jumps] + lengths[jumps] / 2 + CUT  # off the middle, which is often a sample
    places = np.repeat(jumps + 1, 2)
    return TimeMap(
        np.insert(stamps, places, np.column_stack([stamps[jumps], stamps[jumps + 1]]).ravel()),
        np.insert(frames, places, np.column_stack([cuts, cuts + CUT]).ravel()),
    )
