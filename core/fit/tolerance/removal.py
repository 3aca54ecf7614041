"""Knot removal, after Lyche and Mørken: the keys that shape their curves least go first.

A removal is only a guess. The next fit shows whether it holds, and insertion mends it if not.
"""

import numpy as np

from ...math.curves import LEFT, RIGHT, VALUE
from ...steps import Array
from .keys import Keys

LARGEST_EFFECT = 11.0  # in limits: a fit makes up for most of it, as the neighbouring keys adapt
UNFITTED_EFFECT = 7.0  # the same before any fit, when nothing says where the errors are
JOINT_EFFECT = 14.0  # the same for all the keys that go from one frame's surroundings at once
OVER = 1.15  # in limits: no key goes where an error is this large
BULGE = 0.15  # how far a cubic moves at most, per frame of its segment and unit of an end's slope


def removable_keys(keys: Keys, errors: Array, largest_effect: float = LARGEST_EFFECT) -> Array:
    """(P, N): the keys to try without, given the (N,) errors. Each is tried only once."""
    frames = keys.frames
    keyed, effects = keys.keyed[:, frames], _effects(keys)[:, frames]
    is_pose = np.tile(keys.poses[frames], (len(keyed), 1))
    is_pose[0] = keys.required[frames]
    candidates = (
        keyed & ~is_pose & ~(keys.kept | keys.removed)[:, frames] & (effects < largest_effect)
    )

    parts, indices = np.nonzero(keyed)
    before, after = np.roll(indices, 1), np.roll(indices, -1)
    failures = np.cumsum(errors > OVER)[frames]
    chosen = np.flatnonzero(candidates[keyed] & (failures[before] == failures[after]))
    chosen = chosen[effects[keyed][chosen].argsort()]
    table = parts, before, indices, after, effects[keyed] ** 2
    loads, blocked = [0.0] * len(frames), set()
    going = np.zeros(keys.keyed.shape, bool)
    for part, first, index, last, load in zip(
        *(column[chosen].tolist() for column in table), strict=True
    ):
        if (part, index) in blocked or loads[index] + load > JOINT_EFFECT**2:
            continue
        for inner in range(first + 1, last):
            loads[inner] += load
        blocked |= {(part, first), (part, last)}
        takes_all = part == 0 and keys.goal.whole_body
        going[slice(None) if takes_all else part, frames[index]] = True
    return going & ~keys.kept


def _effects(keys: Keys) -> Array:
    """(P, N), in limits: how far a part's curves would move without one key."""
    channels, rows = np.nonzero(keys.keyed[keys.parts])
    inner = np.flatnonzero((rows > 0) & (rows < len(keys.times) - 1))
    coefficients, times = keys.coefficients[channels, rows], keys.times[rows]
    before, key, after = (coefficients[inner + side].T for side in (-1, 0, 1))
    early, late = times[inner] - times[inner - 1], times[inner + 1] - times[inner]

    # The value and slope there of the one cubic between the neighbours.
    span, rise = early + late, after[VALUE] - before[VALUE]
    u, leaving, arriving = early / span, before[RIGHT], after[LEFT]
    value = before[VALUE] + rise * u * u * (3 - 2 * u)
    value += span * u * (1 - u) * ((1 - u) * leaving - u * arriving)
    slope = 6 * u * (1 - u) * rise / span
    slope += (1 - u) * (1 - 3 * u) * leaving + u * (3 * u - 2) * arriving
    turn = np.maximum(early * np.abs(key[LEFT] - slope), late * np.abs(key[RIGHT] - slope))
    moves = np.abs(key[VALUE] - value) + BULGE * turn

    channels, rows = channels[inner], rows[inner]
    squares = (moves * keys.sensitivities[channels, rows]) ** 2
    places = np.ravel_multi_index((keys.parts[channels], rows), keys.keyed.shape)
    return np.sqrt(np.bincount(places, squares, keys.keyed.size)).reshape(keys.keyed.shape)
