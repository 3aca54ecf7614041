"""A first plan for linear keys: for each track, the cheapest chain of chords.

Costs are (T, lengths, tracks): of the chord that ends on each row, counted in keys.
"""

import numpy as np
from scipy.sparse import csr_array

from ...math.shortest_path import ShortestPaths, backtrack
from ...steps import Array, Steps

POWER = 8  # of a chord's error: one far over its limit takes many rounds to mend
HOPELESS = 1e8  # in squared limits: the power of a larger error would overflow
LENGTHS = np.unique(np.geomspace(1, 2048, 32).round().astype(int))  # of the candidate chords
LOOKS = np.array([0.2, 0.35, 0.5, 0.65, 0.8])  # where a chord is compared with its track
INHERITED = 0.8  # of a chord's squared error: what a longer one around it has at least
UNSEEN = 0.9  # of a quaternion's squared sag, which turns nothing but makes the speed uneven
TIME_SHARE = 0.25  # of a key's cost: what a track saves on each key whose time it shares
PARTNERS = 5  # with how many others, of about as many keys, a track tries to share its times


def plan(
    values: Array, tightness: Array, tracks: Array, turns: Array, times_cost: float
) -> Steps[tuple[Array, Array]]:
    """Each channel's group of tracks that share their times, and (C, T): where its keys are.

    The (C, T) `values` are in limits, which planted points divide by the (C, T) `tightness`.
    `turns` are the channels of quaternions.
    """
    errors = yield from _errors(values, tightness, tracks, turns)
    groups = np.arange(errors.shape[2])
    totals, predecessors = _cheapest(errors, np.ones(len(groups)))
    while times_cost and len(totals) > 1:
        sizes, order = np.bincount(groups), _keyed(predecessors).sum(1).argsort(kind="stable")
        near = range(1, min(PARTNERS + 1, len(order)))
        a, b = np.concatenate([[order[:-apart], order[apart:]] for apart in near], 1)
        joint, joint_predecessors = _cheapest(errors[..., a] + errors[..., b], sizes[a] + sizes[b])
        gains = totals[a] + totals[b] + times_cost - joint
        into, taken = np.arange(len(totals)), np.zeros(len(totals), bool)
        for pair in np.argsort(-gains, kind="stable")[: (gains > 0).sum()]:
            first, second = a[pair], b[pair]
            if not (taken[first] or taken[second]):
                taken[[first, second]], into[second] = True, first
                errors[..., first] += errors[..., second]
                totals[first], predecessors[:, first] = joint[pair], joint_predecessors[:, pair]
        if not taken.any():
            break
        kept, numbers = np.unique(into, return_inverse=True)
        groups, errors, totals, predecessors = (
            numbers[groups],
            errors[..., kept],
            totals[kept],
            predecessors[:, kept],
        )
        yield "Segmenting"
    return groups[tracks], _keyed(predecessors)[groups[tracks]]


def _errors(values: Array, tightness: Array, tracks: Array, turns: Array) -> Steps[Array]:
    frames, members = values.shape[1], tracks == np.arange(tracks.max() + 1)[:, None]
    lengths, summing = LENGTHS[frames > LENGTHS], csr_array(members.astype(np.float32))
    values, outwards = values.astype(np.float32, order="C"), np.zeros(values.shape, np.float32)
    outwards[turns] = values[turns] / np.linalg.norm(values[turns], axis=0)
    tight = np.array([tightness[in_track].max(0) ** 2 for in_track in members], np.float32)
    costs = np.full((frames, len(lengths), len(members)), np.inf, np.float32)
    floor = np.zeros((len(members), frames), np.float32)
    for number, length in enumerate(lengths.tolist()):
        # The looks may miss a glitch, which the shorter chords inside this one have met.
        floor = np.maximum(floor[:, : frames - length], floor[:, length - frames :])
        start, rise = values[:, :-length], values[:, length:] - values[:, :-length]
        squares = floor.copy()
        for step in np.unique(np.round(LOOKS * length).astype(int)).tolist():
            looked = slice(step, step + frames - length)
            gaps = values[:, looked] - start - rise * (step / length)
            sags = summing @ (gaps * outwards[:, looked])
            squared_gaps = summing @ gaps**2 - UNSEEN * sags**2
            np.maximum(squares, squared_gaps * tight[:, looked], out=squares)
        floor = np.maximum(floor, INHERITED * squares)
        costs[length:, number] = np.minimum(squares.T, HOPELESS) ** (POWER // 2)
        yield "Segmenting"
    return costs


def _cheapest(errors: Array, sizes: Array) -> tuple[Array, Array]:
    """For groups of so many tracks: their costs, and (T, groups), each row's best key before it."""
    costs = errors + (sizes - TIME_SHARE * (sizes - 1)).astype(np.float32)
    starts = np.maximum(np.arange(len(costs))[:, None] - LENGTHS[: costs.shape[1]], 0)
    paths = ShortestPaths(len(costs), len(sizes), np.float32)
    paths.extend(starts[1:], costs[1:])
    return paths.totals[-1], paths.predecessors


def _keyed(predecessors: Array) -> Array:
    """(groups, T): where the keys are, but for the first row."""
    keyed = np.zeros(predecessors.shape[::-1], bool)
    for group, before in enumerate(predecessors.T):
        keyed[group, backtrack(before)[1:]] = True
    return keyed
