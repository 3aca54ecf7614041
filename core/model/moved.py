"""Moves curves in time as the user has moved their keys, so that only changed poses differ.

Curves are `keyed` tables. A time map here leads from the present frames to those of the table.
"""

import numpy as np

from ..math.moved_keys import ON_MAP
from ..math.time_map import TimeMap
from ..steps import Array
from . import keyed
from .keyed import FRAME, IS_MAIN, KIND, LEFT, RIGHT, VALUE


def frames_between(start: float, end: float) -> Array:
    """Both ends, and the whole frames between them."""
    return np.union1d(np.arange(np.ceil(start), end), [start, end])


def sample_frames(keys: Array, time: TimeMap, span: tuple[float, float]) -> Array:
    """The span's whole frames, and those that show the keys or the curve's own whole frames."""
    old = keys[:, FRAME].astype(float)
    old = np.union1d(old, frames_between(old.min(), old.max()))
    frames = np.append(frames_between(*span), time.showings(old))
    frames = np.unique(frames[(frames >= span[0]) & (frames <= span[1])].round(3))
    return frames[np.diff(frames, prepend=-np.inf) > ON_MAP]


def resampled(keys: Array, time: TimeMap, frames: Array) -> Array:
    """Linear keys on these frames, with what the curve played before it was moved."""
    return keyed.straight(frames, keyed.played(keys, time.to_source(frames)))


def as_moved(
    old: Array, now: Array, stamps: Array, time: TimeMap, span: tuple[float, float]
) -> Array:
    """The keys that `now` would be if the `old` ones had only been moved, copied or trimmed off.

    `stamps` are the old frames of the rows of `now`, or NaN. `span` is the whole clip's.
    """
    if len(old) == 1:
        return np.column_stack([now[:1, FRAME], old[:, VALUE:]])
    origins = old[:, FRAME].searchsorted(stamps - ON_MAP).clip(max=len(old) - 1)
    is_known = np.abs(old[origins, FRAME] - stamps) < ON_MAP
    is_on_map = np.abs(time.to_source(now[:, FRAME]) - stamps) < ON_MAP
    # A follower's curve is cut where a hold or a bridge ends, so those ends may be new keys.
    is_held = np.pad(np.abs(np.diff(stamps)) < ON_MAP, 1)
    is_end = is_held[:-1] | is_held[1:] | np.isin(now[:, FRAME], time.bridges().astype(np.float32))
    rows = np.flatnonzero((is_known | is_end) & is_on_map)
    if not len(rows):
        return resampled(old, time, sample_frames(old, time, span))
    keys, origins, is_cut = now[rows], origins[rows], ~is_known[rows]
    keys[:, [VALUE, IS_MAIN]] = old[origins][:, [VALUE, IS_MAIN]]
    keys[is_cut, VALUE], keys[is_cut, IS_MAIN] = keyed.played(old, stamps[rows[is_cut]]), 0
    is_whole = ~(is_cut[:-1] | is_cut[1:])
    frames, steps = keys[:, FRAME].astype(float), np.diff(origins)
    is_shifted = is_whole & (np.abs(np.diff(frames) - np.diff(stamps[rows])) < ON_MAP)
    # A hold or a bridge was never in the old curve, so it has no old shape to compare with.
    is_bridge = time.is_bridge(frames[:-1] + ON_MAP) & time.is_bridge(frames[1:] - ON_MAP)
    is_new = (np.abs(np.diff(stamps[rows])) < ON_MAP) | is_bridge
    is_intact = is_whole & (np.abs(steps) == 1) & (np.diff(rows) == 1) & ~is_new

    shifted = np.flatnonzero(is_shifted & ~is_new)
    keys[shifted, RIGHT] = old[origins[shifted], RIGHT]
    keys[shifted + 1, LEFT] = old[origins[shifted + 1], LEFT]
    keys[shifted, KIND] = old[origins[shifted], KIND]
    # A stretched segment keeps the handles that Blender gave it, but not a new interpolation.
    stretched = np.flatnonzero(is_intact & ~is_shifted)
    old_kinds = old[np.minimum(origins[stretched], origins[stretched + 1]), KIND]
    is_intact[stretched[keys[stretched, KIND] != old_kinds]] = False
    # Handles that were stretched with their segment play its old shape, unless they were tilted.
    forward = stretched[steps[stretched] == 1]
    scales = np.diff(frames)[forward] / np.diff(stamps[rows])[forward]
    for side, ends in ((RIGHT, forward), (LEFT, forward + 1)):
        reaches, rises = old[origins[ends], side].T
        is_even = np.abs(keys[ends, side.start] - reaches * scales) < ON_MAP
        keys[ends[is_even], side.start + 1] = rises[is_even]

    pieces = [keys, *_ends(old, now, keys, time, span)]
    for key in np.flatnonzero(~is_intact & ~is_new).tolist():
        if is_shifted[key]:
            inner = old[origins[key] + 1 : origins[key + 1]].copy()
            inner[:, FRAME] += frames[key] - stamps[rows[key]]
        else:
            inner = resampled(old, time, frames_between(*frames[key : key + 2])[1:-1])
            keys[key, RIGHT], keys[key + 1, LEFT], keys[key, KIND] = 0, 0, keyed.LINEAR
        pieces.append(inner)
    table = np.concatenate(pieces)
    return table[table[:, FRAME].argsort(kind="stable")]


def _ends(
    old: Array, now: Array, keys: Array, time: TimeMap, span: tuple[float, float]
) -> list[Array]:
    """The old curve between the clip's ends and `keys`, where more was done than trimming."""
    pieces = []
    for end, side in ((0, LEFT), (-1, RIGHT)):
        frame, edge = float(keys[end, FRAME]), span[end]
        frames = frames_between(*sorted((frame, edge)))
        shown = time.to_source(frames)
        count = (
            (old[:, FRAME] > shown.min() - ON_MAP) & (old[:, FRAME] < shown.max() + ON_MAP)
        ).sum()
        if count > 1 or now[end, FRAME] != frame:
            pieces.append(resampled(old, time, frames[frames != frame]))
            keys[end, side] = 0
            if end:
                keys[end, KIND] = keyed.LINEAR
    return pieces
