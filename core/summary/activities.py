"""Kernel change-point detection: where a long take changes from one kind of motion to another.

States and their velocities are mapped to random Fourier features of a Gaussian kernel, and those
are segmented as in the paper. A stretch then costs little if it keeps passing through the same
poses at the same speeds, in any order. That finds steps, which `grouping` joins into activities.

Takes a motion. Gives the first frame and a label for each activity.
"""

from dataclasses import dataclass
from itertools import pairwise
from string import ascii_uppercase

import numpy as np

from ..errors import KeyposeError
from ..math.peaks import runs
from ..math.rotations import TINY, norm
from ..math.shortest_path import ShortestPaths
from ..math.tiled import product
from ..model.evaluator import Evaluator
from ..model.motion import Motion
from ..segmentation import BLOCK, Spread, key_rows, optimal_bounds
from ..splitting import Splitting
from ..steps import Array, Steps, chunks
from .calibrations import held_calibrations
from .grouping import STAGE, cross_validated, without_alternations
from .movement import RATE, RESTING, Movement, movement, poses_of

IDLE, CALIBRATION = "Idle", "Calibration"

KERNEL_WIDTH = 0.1  # rig sizes: two moments that are nearer than this are alike
PENALTY = 0.35  # the cost of a step, in seconds of completely different motion
SHORTEST = 2.0  # seconds: about two cycles, without which nothing shows that a motion repeats
FEATURES = 1024  # the kernel's random features, which put a cost within a few percent
POOL = 4  # rows are averaged in groups of this many before the search
LOOK_BACK = 60  # seconds: the longest segment of one pass, which keeps the search linear
REACH = 3.0  # seconds by which a boundary may move as it is sharpened: a step, like sitting down
NOISE = 0.015  # rig sizes: variation below this tells nothing of an activity
ALIKE = 0.9  # the cosine between the mean points of two stretches of one activity


@dataclass(frozen=True)
class Activity:
    start: float  # its first frame. It lasts until the next one
    label: str  # a letter for each kind of motion, `IDLE` or `CALIBRATION`


def activities(
    motion: Motion, splitting: Splitting, evaluator: Evaluator | None = None
) -> Steps[list[Activity]]:
    """The activities in order. Calibration poses do not use up a given count.

    A calibration pose that is only the first or the last sample is not listed.
    """
    samples = motion.samples
    poses, path, posing = yield from poses_of(samples, evaluator)
    times, is_held = samples.times, held_calibrations(samples, poses, path, posing)
    held = [Activity(float(times[a]), CALIBRATION) for a, b in runs(is_held) if b - a > 1]
    if is_held.all():
        return [Activity(float(times[0]), CALIBRATION)]
    # The search sees the take without its calibration poses, and must cut where they were.
    rows, resumed = np.flatnonzero(~is_held), runs(~is_held)[:, 0]
    closed_up = times - np.append(0, np.cumsum(np.diff(times) * is_held[:-1]))
    moves = yield from movement(closed_up[rows], poses[rows], path[rows], motion.fps)
    points = yield from _embedded(moves.features)
    cuts = np.searchsorted(moves.frames, closed_up[resumed])
    sections = np.union1d(np.round(cuts / POOL).astype(int), len(points))
    bounds, steps = yield from _bounds(moves, points, sections, splitting)
    edges, step_edges = (np.minimum(POOL * nodes, len(moves.frames)) for nodes in (bounds, steps))
    is_free = ~np.isin(bounds, sections)
    changes = (yield from _sharpened(moves.features, edges, is_free, step_edges))[is_free]
    frames = np.round(np.interp(moves.frames[changes], closed_up[rows], times[rows]))
    starts = np.sort([*times[resumed], *frames])
    labels = _labels(moves, points, np.sort([*cuts, *changes]))
    moving = [Activity(float(start), label) for start, label in zip(starts, labels, strict=True)]
    return sorted(held + moving, key=lambda activity: activity.start)


def calibrations(motion: Motion, evaluator: Evaluator | None = None) -> Steps[Array]:
    """(n, 2): the first and the last frame of each calibration pose."""
    samples = motion.samples
    is_held = held_calibrations(samples, *(yield from poses_of(samples, evaluator)))
    starts, stops = runs(is_held).T
    return np.column_stack([samples.times[starts], samples.times[stops - 1]])


def _embedded(features: Array) -> Steps[Array]:
    """Random Fourier features (Rahimi and Recht, 2007), averaged over each `POOL` rows."""
    frequencies = np.random.default_rng(0).normal(
        0, 1 / KERNEL_WIDTH, (features.shape[1], FEATURES // 2)
    )
    padded = np.pad(features, ((0, -len(features) % POOL), (0, 0)), "edge")
    pools = padded.reshape(-1, POOL, features.shape[1])
    points = np.empty((len(pools), FEATURES))
    for chunk in chunks(len(pools), FEATURES):
        phases = product(np.concatenate(pools[chunk]), frequencies).astype(np.float32)
        phases = phases.reshape(-1, POOL, FEATURES // 2)
        points[chunk] = np.hstack([np.cos(phases).mean(1), np.sin(phases).mean(1)])
        yield STAGE
    return points / (FEATURES // 2) ** 0.5


def _bounds(
    moves: Movement, points: Array, sections: Array, splitting: Splitting
) -> Steps[tuple[Array, Array]]:
    """The bounds of the activities, and those of their steps. The sections' bounds are in both."""
    count, most = splitting.count, max(len(points) // 2, 1)
    if count > most:
        raise KeyposeError("A count of {} is impossible: the largest possible is {}", count, most)
    if 0 < count < len(sections):
        return sections, sections
    sensitivity = 1 if count else splitting.sensitivity
    steps, grouped = [sections[:1]], [sections[:1]]
    for start, stop in pairwise(sections):
        bounds = start + (yield from _steps(points[start:stop], sensitivity))
        steps.append(bounds[1:])
        grouped.append((yield from _grouped(moves, points, bounds, sensitivity))[1:])
    levels = sections, np.concatenate(grouped), np.concatenate(steps)
    bounds = (yield from _counted(points, levels, count)) if count else levels[1]
    return bounds, levels[2]


def _steps(points: Array, sensitivity: float) -> Steps[Array]:
    """The bounds of the stretches in which the motion stays the same."""
    per_second = RATE / POOL
    shortest = max(round(SHORTEST / max(sensitivity, 1) * per_second), 2)
    if len(points) < 2 * shortest:
        return np.array([0, len(points)])
    penalty, nodes = PENALTY / sensitivity * per_second, np.arange(len(points) + 1)
    spread, look_back = Spread(points, opening=False), round(LOOK_BACK * per_second)
    nodes = yield from _cheapest(spread, nodes, penalty, shortest, look_back)
    # The first pass cuts up any step longer than `LOOK_BACK`. The second joins the pieces.
    return (yield from _cheapest(spread, nodes, penalty, shortest, look_back))


def _grouped(moves: Movement, points: Array, steps: Array, sensitivity: float) -> Steps[Array]:
    """Those of the steps' bounds that lie between activities."""
    means = np.array([points[start:stop].mean(0) for start, stop in pairwise(steps)])
    edges = np.minimum(POOL * steps, len(moves.frames))
    speeds = np.array([np.median(norm(moves.velocities[a:b], 1)) for a, b in pairwise(edges)])
    kept = without_alternations(edges, means, speeds, sensitivity)
    for _ in range(2):  # the second pass joins what had too many steps for the first
        kept = yield from cross_validated(moves.features, kept, sensitivity)
    return steps[np.isin(edges, kept)]


def _counted(points: Array, levels: tuple[Array, ...], count: int) -> Steps[Array]:
    """The best bounds from the coarsest level that has enough, with all of the level above it."""
    for coarser, nodes in pairwise(levels):
        if count < len(nodes):
            spread = Spread(points, opening=False)
            return (yield from optimal_bounds(spread, nodes, count, 1, coarser[1:-1]))
    pins = levels[0][1:-1] - 1
    shortest = max(min(round(SHORTEST * RATE / POOL), len(points) // (2 * count)), 2)
    shortest = min(shortest, np.diff(levels[0]).min())
    return np.append(0, (yield from key_rows(points, count + 1, shortest, pins))[1:] + 1)


def _cheapest(
    spread: Spread, nodes: Array, penalty: float, shortest: int, look_back: int
) -> Steps[Array]:
    """The bounds among the nodes with the least spread plus a penalty for each segment."""
    paths = ShortestPaths(len(nodes))
    for begin in range(1, len(nodes), BLOCK):
        first, end = max(begin - look_back, 0), min(begin + BLOCK, len(nodes))
        costs = spread(nodes[first:end], nodes[begin:end], shortest) + penalty
        starts, ends = np.arange(first, end), range(begin, end)
        paths.extend(
            (starts[: node - first] for node in ends),
            (costs[node - begin, : node - first, None] for node in ends),
        )
        yield STAGE
    return nodes[paths.path()]


def _sharpened(features: Array, edges: Array, is_free: Array, steps: Array) -> Steps[Array]:
    """Move each free boundary to where two Gaussians explain its two sides best.

    To the kernel, a transition is unlike both sides, so it may put it on either. One Gaussian
    cannot explain a whole chore, so each side ends with the first of the `steps` beyond the reach.
    """
    edges, farthest = edges.copy(), round(REACH * RATE)
    for k in np.flatnonzero(is_free):
        before, at, after = edges[k - 1 : k + 2]
        before = steps[steps <= at - farthest].max(initial=before)
        after = steps[steps >= at + farthest].min(initial=after)
        reach = min(farthest, (at - before) // 2, (after - at) // 2)
        rows = np.arange(at - reach, at + reach + 1)
        costs = _gaussian_costs(features[before : rows[-1]], len(rows))
        costs += _gaussian_costs(features[rows[0] : after][::-1], len(rows))[::-1]
        edges[k] = rows[costs.argmin()]
        yield STAGE
    return edges


def _gaussian_costs(features: Array, count: int) -> Array:
    """n log det(covariance), for each of the `count` longest runs from the first row."""
    rows = np.column_stack([np.ones(len(features)), (features - features.mean(0)) / NOISE])
    head, tail = np.split(rows, [len(rows) - count + 1])
    moments = np.cumsum([head.T @ head, *(tail[:, :, None] * tail[:, None])], 0)
    lengths = moments[:, :1, :1]
    means = moments[:, :1, 1:] / lengths
    covariances = moments[:, 1:, 1:] / lengths - means * means.transpose(0, 2, 1)
    return np.asarray(lengths.ravel() * np.linalg.slogdet(covariances + np.eye(means.shape[2]))[1])


def _labels(moves: Movement, points: Array, starts: Array) -> list[str]:
    """Greedy clustering: each stretch joins the kind that it is most like, or starts a new one."""
    speeds, labels = norm(moves.velocities, 1), []
    kinds = np.zeros((0, FEATURES))
    for first, following in pairwise([*starts, len(speeds)]):
        start = min(first, len(speeds) - 1)
        stop = max(following, start + 1)
        if np.quantile(speeds[start:stop], 0.75) < RESTING:
            labels.append(IDLE)
            continue
        mean = points[start // POOL : -(-stop // POOL)].mean(0)
        unit = mean / (norm(mean) + TINY)
        kind = int(np.append(kinds @ unit / norm(kinds, 1), ALIKE).argmax())
        if kind == len(kinds):
            kinds = np.vstack([kinds, np.zeros(FEATURES)])
        kinds[kind] += unit
        labels.append(_letters(kind))
    return labels


def _letters(number: int) -> str:
    """A to Z, and then AA."""
    rest, last = divmod(number, len(ascii_uppercase))
    return (_letters(rest - 1) if rest else "") + ascii_uppercase[last]
