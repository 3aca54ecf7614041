"""Kernel change-point detection: where a long take changes from one kind of motion to another.

States and their velocities are mapped to random Fourier features of a Gaussian kernel, and those
are segmented as in the paper. A stretch then costs little if it keeps passing through the same
poses at the same speeds, in any order.

Takes a motion. Gives the first frame and a label for each activity.
"""

from dataclasses import dataclass
from itertools import pairwise
from string import ascii_uppercase

import numpy as np

from ..errors import KeyposeError
from ..filters.t_pose import USUAL_STEPS, starts_with_t_pose
from ..math.rotations import TINY, norm
from ..math.shortest_path import ShortestPaths
from ..math.tiled import product
from ..model.evaluator import Evaluator
from ..model.motion import Motion
from ..segmentation import BLOCK, Spread, key_rows
from ..splitting import Splitting
from ..steps import Array, Steps, chunks
from .movement import RATE, Movement, movement, poses_of

IDLE, CALIBRATION = "Idle", "Calibration"
STAGE = "Finding the activities"

KERNEL_WIDTH = 0.1  # rig sizes: two moments that are nearer than this are alike
PENALTY = 0.5  # the cost of a boundary, in seconds of completely different motion
SHORTEST = 2.0  # seconds: about two cycles, without which nothing shows that a motion repeats
FEATURES = 1024  # the kernel's random features, which put a cost within a few percent
POOL = 4  # rows are averaged in groups of this many before the search
LOOK_BACK = 60  # seconds: the longest segment of one pass, which keeps the search linear
REACH = 1.0  # seconds by which a boundary may move as it is sharpened
NOISE = 0.015  # rig sizes: variation below this tells nothing of an activity
ALIKE = 0.9  # the cosine between the mean points of two stretches of one activity
RESTING = 0.04  # rig sizes a second: a slower stretch is idle
WAVERING = 0.1  # likewise for a calibration pose, in which outstretched arms waver
HELD = 0.25  # seconds, for which a calibration pose is held at least


@dataclass(frozen=True)
class Activity:
    start: float  # its first frame. It lasts until the next one
    label: str  # a letter for each kind of motion, `IDLE` or `CALIBRATION`


def activities(
    motion: Motion, splitting: Splitting, evaluator: Evaluator | None = None
) -> Steps[list[Activity]]:
    """The activities in order. A calibration pose at either end does not use up a given count.

    A calibration pose that is only the first sample is left out.
    """
    samples = motion.samples
    poses, path, calibrating = yield from poses_of(samples, evaluator)
    times, total = samples.times, len(samples.times)
    first = int(starts_with_t_pose(samples))
    first += _lead_in(poses[first:], calibrating[first:], samples.rate)
    stop = total - _lead_in(poses[::-1], calibrating[::-1], samples.rate)
    if first >= stop:
        return [Activity(float(times[0]), CALIBRATION)]
    rows = slice(first, stop)
    moves = yield from movement(times[rows], poses[rows], path[rows], motion.fps)
    points = yield from _embedded(moves.features)
    bounds = yield from _bounds(points, splitting)
    edges = yield from _sharpened(moves.features, np.minimum(POOL * bounds, len(moves.frames)))
    posing = np.interp(moves.frames, times, calibrating) > 0.5
    labels = _labels(moves, posing, edges, [points[a:b].mean(0) for a, b in pairwise(bounds)])
    starts = [times[first], *np.round(moves.frames[edges[1:-1]])]
    result = [Activity(float(start), label) for start, label in zip(starts, labels, strict=True)]
    if first > 1:
        result.insert(0, Activity(float(times[0]), CALIBRATION))
    if stop < total - 1:
        result.append(Activity(float(times[stop]), CALIBRATION))
    repeated = [b for a, b in pairwise(result) if a.label == b.label == CALIBRATION]
    return [activity for activity in result if activity not in repeated]


def _lead_in(poses: Array, calibrating: Array, rate: float) -> int:
    """How many samples at the start hold a calibration pose, or rush from one into the take."""
    held = int(np.argmin(np.append(calibrating, False)))
    if held in (0, len(poses)):
        return held
    distances = norm(np.diff(poses[: held + round(SHORTEST * rate)], axis=0), 1)
    fastest_usual = USUAL_STEPS * np.median(distances[held - 1 :])
    if distances[held - 1] > fastest_usual:
        return held + int(np.argmin(distances[held - 1 :] > fastest_usual)) - 1
    is_still = np.median(norm(poses[:held] - poses[held // 2], 1)) < NOISE
    return held if held >= HELD * rate and is_still else 0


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


def _bounds(points: Array, splitting: Splitting) -> Steps[Array]:
    """The first point of each activity, and the number of points."""
    per_second, count = RATE / POOL, splitting.count
    shortest = max(round(SHORTEST / max(splitting.sensitivity, 1) * per_second), 2)
    if count > max(len(points) // 2, 1):
        why = "A count of {} is impossible: the largest possible is {}"
        raise KeyposeError(why, count, max(len(points) // 2, 1))
    if count == 1 or (not count and len(points) < 2 * shortest):
        return np.array([0, len(points)])
    if count:
        shortest = max(min(shortest, len(points) // (2 * count)), 2)
        return np.append(0, (yield from key_rows(points, count + 1, shortest))[1:] + 1)
    penalty, nodes = PENALTY / splitting.sensitivity * per_second, np.arange(len(points) + 1)
    spread, look_back = Spread(points, opening=False), round(LOOK_BACK * per_second)
    nodes = yield from _cheapest(spread, nodes, penalty, shortest, look_back)
    # The first pass cuts up any activity longer than `LOOK_BACK`. The second joins the pieces.
    return (yield from _cheapest(spread, nodes, penalty, shortest, look_back))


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


def _sharpened(features: Array, edges: Array) -> Steps[Array]:
    """Move each boundary to where two Gaussians explain its two sides best.

    To the kernel, a transition is unlike both sides, so it may put it on either.
    """
    edges = edges.copy()
    for k in range(1, len(edges) - 1):
        before, at, after = edges[k - 1 : k + 2]
        reach = min(round(REACH * RATE), (at - before) // 2, (after - at) // 2)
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


def _labels(moves: Movement, posing: Array, edges: Array, means: list[Array]) -> list[str]:
    """Greedy clustering: each stretch joins the kind that it is most like, or starts a new one."""
    speeds, labels = norm(moves.velocities, 1), []
    kinds = np.zeros((0, FEATURES))
    for (start, stop), mean in zip(pairwise(edges), means, strict=True):
        if (posing & (speeds < WAVERING))[start:stop].mean() > 0.5:
            labels.append(CALIBRATION)
            continue
        if np.quantile(speeds[start:stop], 0.75) < RESTING:
            labels.append(IDLE)
            continue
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
