"""Tells quick real moves, such as pecks, taps and flinches, from glitches.

Glitches are independent of each other, or cancel along a limb. So a move is real if it recurs more
often than chance allows (binomial and Poisson tests), or if the next joint moves with it.

Takes tracks and the (G, T) mask of their spikes. Gives the mask of the real quick moves,
whether they were taken for spikes or not.
"""

from math import radians

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import bdtrc, pdtrc

from ...math.rotations import TINY, cross, norm
from ...model.kinematics import AXES, HEAD, Kinematics, with_unit_axes
from ...model.rig import NUMBER
from ...steps import Array, Steps, chunks
from .excursions import Excursions, excursions
from .tracks import Tracks

FASTEST_TURN, LARGEST_TURN = radians(1500), radians(50)  # in a second, and in one sample
FASTEST_SHIFT = 6  # rig sizes a second
SHORTEST_MOVE = 0.04  # seconds from leaving the curve to being back
PARALLEL, OPPOSED = 0.9, -0.5  # cosines
CHANCE = (1 - PARALLEL) / 2  # that two random directions are parallel
# Most glitches are square pulses of one sample. In a calm clip these levels ask for two round moves
# that are alike, three square ones, or four of one sample.
SIGNIFICANCE, SQUARE_SIGNIFICANCE, IMPULSE_SIGNIFICANCE = 0.06, 0.01, 0.002
WIDTH_DIFFERENCE = 0.8  # samples, between moves that are alike
SIZE_RATIO, SQUARE_SIZE_RATIO = 2.5, 1.5  # between the sizes of moves that are alike
SAFE_WIDTH = 2  # samples: the smoother keeps a wider move without help
NEIGHBOUR_SHARE = 0.3  # of a joint's move, below which a neighbour's does not count


def real_moves(tracks: Tracks, values: Array, is_spike: Array) -> Steps[Array]:
    """`values` are the tracks' (4, G, T) values with their gaps filled."""
    is_real = np.zeros_like(is_spike)
    moves = yield from excursions(tracks, values, is_spike)
    is_possible = _is_possible(tracks, moves)
    pairs = yield from _simultaneous_neighbours(tracks, moves)
    is_shared = yield from _is_shared(tracks, moves, pairs)
    has_evidence = is_shared | (yield from _recurs(moves, is_possible, len(tracks)))

    # Neighbours' spikes are kept or mended together, since half a move would throw a limb out.
    links = pairs[:, moves.is_spike[pairs].all(0)]
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), (len(moves), len(moves)))
    groups = connected_components(graph, directed=False)[1]
    is_kept = np.bincount(groups, has_evidence) >= np.bincount(groups) / 2
    is_kept[groups[~is_possible]] = False
    is_at_risk = moves.is_spike | (moves.is_tall & (moves.widths < SAFE_WIDTH))
    for move in np.flatnonzero(is_kept[groups] & is_at_risk):
        is_real[moves.tracks[move], moves.starts[move] : moves.stops[move]] = True
    return is_real


def _is_possible(tracks: Tracks, moves: Excursions) -> Array:
    """(E,): whether a body can move that fast. A marker flip is faster, however often it recurs."""
    motion, channels = tracks.motion, tracks.channels[0]
    max_turn = min(FASTEST_TURN / motion.rate, LARGEST_TURN)
    max_steps = np.select(
        [tracks.is_turn, motion.is_rotation[channels], motion.components[channels] == NUMBER],
        [2 * np.sin(max_turn / 4), max_turn, np.inf],
        FASTEST_SHIFT / motion.rate / (tracks.sensitivities + TINY),
    )
    samples = moves.stops - moves.starts + ~moves.is_square
    lasts = (samples + 1) / motion.rate >= SHORTEST_MOVE
    return np.asarray(lasts & (moves.speeds <= max_steps[moves.tracks]))


def _recurs(moves: Excursions, is_possible: Array, track_count: int) -> Steps[Array]:
    """(E,): the moves whose track has more of their shape and direction than by chance."""
    recurs, sizes = np.zeros(len(moves), bool), norm(moves.offsets) + TINY
    directions = moves.offsets / sizes
    for move in np.flatnonzero(moves.is_quick & is_possible):
        yield "Smoothing"
        track = moves.tracks[move]
        others = np.arange(*np.searchsorted(moves.tracks, [track, track + 1]))
        others = others[(others != move) & is_possible[others]]
        cosines, ratios = directions[:, move] @ directions[:, others], sizes[others] / sizes[move]
        are_square = moves.is_square[others] & moves.is_square[move]
        max_ratios = np.where(are_square, SQUARE_SIZE_RATIO, SIZE_RATIO)
        as_large = np.maximum(ratios, 1 / ratios) < max_ratios
        as_wide = np.abs(moves.widths[others] - moves.widths[move]) < WIDTH_DIFFERENCE
        alike = others[(cosines > PARALLEL) & as_large & as_wide]
        if not len(alike):
            continue
        p_value, significance = bdtrc(len(alike) - 1, as_large.sum(), CHANCE), SIGNIFICANCE
        if moves.is_square[move] or moves.is_square[alike].all():
            # A hinge's glitches all lie on one axis, but go both ways.
            if len(alike) <= 2 * ((cosines < -PARALLEL) & as_large).sum():
                continue
            series = np.append(alike, move)
            expected = _pulses_elsewhere(moves, series) / max(track_count - 1, 1)
            p_value = max(p_value, pdtrc(len(alike), expected))
            are_impulses = (moves.stops - moves.starts == 1)[series] & moves.is_square[series]
            significance = IMPULSE_SIGNIFICANCE if are_impulses.all() else SQUARE_SIGNIFICANCE
        if p_value < significance:
            # The same move looks lower and wider when its peak falls between two samples.
            repeats = others[(cosines > PARALLEL) & (ratios < max_ratios) & moves.is_quick[others]]
            recurs[[move, *alike, *repeats]] = True
    return recurs


def _pulses_elsewhere(moves: Excursions, series: Array) -> int:
    """How many square spikes like those of a series occur on other tracks, at other times.

    This gives the Poisson rate at which the tracker makes that glitch by chance.
    """
    offset = moves.offsets[:, series].mean(1, keepdims=True)
    are_alike = norm(moves.offsets - offset) < norm(offset) / 2
    are_alike &= moves.is_spike & moves.is_square & (moves.tracks != moves.tracks[series[0]])
    return int((are_alike & ~moves.overlap(series, slice(None)).any(0)).sum())


def _simultaneous_neighbours(tracks: Tracks, moves: Excursions) -> Steps[Array]:
    """(2, P): overlapping moves of a joint and of the next moving one below it."""
    rig, joints = tracks.motion.rig, tracks.joints
    is_transform = tracks.motion.components[tracks.channels[0]] != NUMBER
    is_moving = np.isin(np.arange(len(rig)), joints[is_transform])
    parents = rig.parents.copy()
    for joint in range(1, len(rig)):
        if not is_moving[parents[joint]]:
            parents[joint] = parents[parents[joint]]

    move_joints = np.where(is_transform, joints, len(rig))[moves.tracks]
    pairs = [np.zeros((2, 0), int)]
    for joint in np.flatnonzero(is_moving).tolist():
        upper, lower = (np.flatnonzero(move_joints == index) for index in (parents[joint], joint))
        # A track's moves are in order of time, so a few of them meet only a few of the others.
        for chunk in chunks(len(upper), len(lower)):
            first, stop = moves.starts[upper[chunk]].min(), moves.stops[upper[chunk]].max()
            near = lower[(moves.starts[lower] < stop) & (moves.stops[lower] > first)]
            pairs.append(_overlapping(moves, upper[chunk], near))
            yield "Smoothing"
    return np.hstack(pairs)


def _overlapping(moves: Excursions, upper: Array, lower: Array) -> Array:
    """(2, P): the pairs from two sets of moves that share a sample, and are about as wide."""
    as_wide = np.abs(moves.widths[upper, None] - moves.widths[lower]) < WIDTH_DIFFERENCE
    as_wide |= moves.is_narrow[upper, None] & moves.is_narrow[lower]
    has_quick = moves.is_quick[upper, None] | moves.is_quick[lower]
    rows, columns = np.nonzero(moves.overlap(upper, lower) & as_wide & has_quick)
    return np.stack([upper[rows], lower[columns]])


def _is_shared(tracks: Tracks, moves: Excursions, pairs: Array) -> Steps[Array]:
    """(E,): the moves that a neighbouring joint makes too, in a direction that is not opposed."""
    twists, paired = np.zeros((6, len(moves))), np.unique(pairs)
    for chunk in chunks(len(paired), len(tracks.motion.rig)):
        twists[:, paired[chunk]] = _twists(tracks, moves, paired[chunk])
        yield "Smoothing"
    sizes = norm(twists)[pairs] + TINY
    cosines = (twists[:, pairs[0]] * twists[:, pairs[1]]).sum(0) / sizes.prod(0)
    are_comparable = sizes.min(0) > NEIGHBOUR_SHARE * sizes.max(0)
    # A square pulse may be a glitch, and a low move may be jitter, so those must be parallel.
    is_doubtful = moves.is_square | ~moves.is_quick
    agree = cosines > np.where(is_doubtful[pairs].any(0), PARALLEL, OPPOSED)
    return np.isin(np.arange(len(moves)), pairs[:, are_comparable & agree])


def _twists(tracks: Tracks, moves: Excursions, chosen: Array) -> Array:
    """(6, n): how each chosen move alone turns and shifts its joint in the world."""
    owners, rows, columns = moves.tracks[chosen], moves.peaks[chosen], np.arange(len(chosen))
    values = tracks.values[..., rows]
    values[:, owners, columns] = moves.baselines[:, chosen]
    kinematics = Kinematics(tracks.motion.rig)
    before, after = (
        with_unit_axes(kinematics.of(motion).world)[tracks.joints[owners], ..., columns]
        for motion in (tracks.as_motion(values, rows), tracks.motion.during(rows))
    )
    turns = cross(before[:, AXES].T, after[:, AXES].T).sum(1) / 2
    return np.concatenate([turns, (after - before)[:, HEAD].T])
