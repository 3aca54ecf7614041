"""The paper's segmentation: optimal partitioning into a given number of segments.

It minimises the squared distances of points from their segment's mean, by dynamic programming with
pruning. Takes (T, d) points and a count. Gives the rows of the key poses.
"""

from itertools import pairwise

import numpy as np

from .errors import KeyposeError
from .math.tiled import product
from .steps import Array, Steps

EXACT_FRAMES = 10_000  # longer takes are solved on a grid, and then refined
EXACT_COUNT = 1_500  # on such takes, a larger count is solved in two halves
BLOCK = 128
SLACK = 3  # how many of its neighbours a bound may pass while it is refined


def features(states: Array, velocity_weight: float) -> Array:
    """States and their velocities, whose squared distance is the paper's equation 3.

    The time step is the one that gives velocities the same variance as positions, so the weight
    means the same at any frame rate.
    """
    if len(states) < 2 or not states.size or not velocity_weight:
        return states
    velocities = np.diff(states, axis=0)
    velocities = np.vstack([velocities, velocities[-1]])
    spread = velocities.var(0).sum()
    if spread <= 1e-12 * np.mean(velocities**2):
        return states
    return np.hstack([states, velocities * np.sqrt(velocity_weight * states.var(0).sum() / spread)])


def largest_count(frames: int, min_length: int) -> int:
    return min(frames // max(min_length, 1) + 1, frames)


def check_count(count: int, fewest: int, frames: int, min_length: int) -> None:
    most = largest_count(frames, min_length)
    if count > most and min_length > 1:
        why = "A count of {} is impossible with a Minimum Length of {}: the largest possible is {}"
        raise KeyposeError(why, count, min_length, most)
    if count > most:
        raise KeyposeError("A count of {} is impossible: the largest possible is {}", count, most)
    if count < fewest:
        why = "A count of {} is impossible: the ends and the pins take {}"
        raise KeyposeError(why, count, fewest)


def key_rows(
    points: Array, count: int, min_length: int = 0, pins: Array | None = None
) -> Steps[Array]:
    """The first of (T, d) points, and the last of each of the best `count - 1` segments."""
    frames = len(points)
    pinned = np.setdiff1d([] if pins is None else pins, [0, frames - 1]).astype(int) + 1
    check_count(count, min(len(pinned) + 2, frames), frames, min_length)
    if frames == 1:
        return np.zeros(1, int)
    shortest = min_length or max(frames // (4 * (count - 1)), 1)
    if not min_length:
        shortest = min(shortest, int(np.diff([0, *pinned, frames]).min()))
    room = np.diff([0, *pinned, frames]) // shortest
    if room.min() < 1 or room.sum() < count - 1:
        raise KeyposeError(
            "The pins leave no room for {} key poses {} frames apart", count, shortest
        )
    bounds = yield from _bounds(points, count - 1, shortest, pinned)
    return np.maximum(bounds - 1, 0)


class Spread:
    """The sum of squared distances from the mean, for any run of points."""

    def __init__(self, points: Array, opening: bool) -> None:
        self._opening = opening
        centred = np.vstack([np.zeros(points.shape[1]), points - points.mean(0)])
        self._sums = np.cumsum(centred, 0)
        self._squares = np.cumsum((centred**2).sum(1))

    def __call__(self, starts: Array, stops: Array, shortest: int = 1) -> Array:
        """(stops, starts); infinite for runs that are too short."""
        origin = self._sums[stops[0]]
        first, last = self._sums[starts] - origin, self._sums[stops] - origin
        costs = product(2 * last, first.T)
        costs -= (last**2).sum(1)[:, None]
        costs -= (first**2).sum(1)
        lengths = stops[:, None] - starts.astype(float)
        costs /= np.maximum(lengths, 1)
        costs += self._squares[stops, None]
        costs -= self._squares[starts]
        costs[lengths < shortest] = np.inf
        if self._opening:
            costs[stops == 1] = np.inf  # that segment's key would be the first frame again
        return np.asarray(costs)


def _bounds(
    points: Array, segments: int, shortest: int, pinned: Array, opening: bool = True
) -> Steps[Array]:
    """Each segment's first row, and the number of points. `opening` means they start the clip."""
    frames = len(points)
    if frames <= EXACT_FRAMES:
        return (
            yield from optimal_bounds(
                Spread(points, opening), np.arange(frames + 1), segments, shortest, pinned
            )
        )
    if segments > EXACT_COUNT:
        return (yield from _halves(points, segments, shortest, pinned, opening))
    spread, stride = Spread(points, opening), -(-frames // (EXACT_FRAMES // 2))
    # Each stretch between pins also offers its tightest packing, so the grid always has a solution.
    edges = np.array([0, *pinned, frames])
    packed = [np.arange(a, b, shortest) for a, b in pairwise(edges) if shortest > stride]
    grid = np.unique(np.concatenate([np.arange(0, frames, stride), edges, *packed]))
    bounds = yield from optimal_bounds(spread, grid, segments, shortest, pinned)
    while stride > 1:
        stride = -(-stride // 3)
        near = np.unique(np.clip(bounds[:, None] + stride * np.arange(-3, 4), 0, frames))
        bounds = yield from optimal_bounds(spread, near, segments, shortest, pinned, bounds)
    return bounds


def _halves(
    points: Array, segments: int, shortest: int, pinned: Array, opening: bool
) -> Steps[Array]:
    """Cut where half the segments will have been spent, and solve each side on its own."""
    # On a smooth path, the optimal density of segments is its speed to the power of two thirds.
    cumulative_density = np.cumsum((np.diff(points, axis=0) ** 2).sum(1) ** (1 / 3) + 1e-12)
    early, late = segments // 2, segments - segments // 2
    middle = int(np.searchsorted(cumulative_density, cumulative_density[-1] * early / segments))
    middle = min(max(middle, early * shortest + opening), len(points) - late * shortest)
    middle = int(next(iter(pinned[np.abs(pinned - middle) < shortest]), middle))
    before, after = pinned[pinned < middle], pinned[pinned > middle] - middle
    first = yield from _bounds(points[:middle], early, shortest, before, opening)
    second = yield from _bounds(points[middle:], late, shortest, after, False)
    return np.concatenate([first, second[1:] + middle])


def optimal_bounds(
    spread: Spread,
    nodes: Array,
    segments: int,
    shortest: int,
    pinned: Array,
    coarse: Array | None = None,
) -> Steps[Array]:
    """Equation 6: the optimal bounds among the nodes, or among those near the `coarse` bounds.

    Splitting a segment never costs more, so a start that loses to a later one with the same
    number of segments before it can never win again. Pruning those keeps the search exact.
    """
    ranks = np.arange(segments + 1)
    lowest, highest = ranks * shortest, nodes[-1] - ranks[::-1] * shortest
    if coarse is not None:
        lowest, highest = (coarse[np.clip(ranks + step, 0, segments)] for step in (-SLACK, SLACK))
    first_unpruned = np.searchsorted(nodes, lowest)
    totals = np.full((segments + 1, len(nodes)), np.inf)
    totals[0, 0] = 0
    choices = np.zeros(totals.shape, np.int32)
    barriers = np.concatenate([[0], pinned])
    earliest = barriers[np.maximum(np.searchsorted(barriers, nodes) - 1, 0)]
    for begin in range(1, len(nodes), BLOCK):
        block = slice(begin, min(begin + BLOCK, len(nodes)))
        stops = nodes[block]
        layers = np.flatnonzero((lowest <= stops[-1]) & (highest >= stops[0]) & (ranks > 0))
        rival = max(int(np.searchsorted(nodes, stops[0] - shortest, "right")) - 1, 0)
        first = first_unpruned[layers - 1].min(initial=rival)
        starts = nodes[first : block.stop]
        costs = spread(starts, stops, shortest)
        if len(pinned):
            costs[starts < earliest[block, None]] = np.inf
        to_rival = spread(nodes[first : rival + 1], nodes[rival : rival + 1], 0)[0]
        for k in layers.tolist():
            before, start = totals[k - 1], first_unpruned[k - 1]
            if start < rival and np.isfinite(before[rival]):
                survives = before[start : rival + 1] + to_rival[start - first :] <= before[rival]
                survives[-1] = True
                start = first_unpruned[k - 1] = start + survives.argmax()
            options = costs[:, start - first :] + before[start : block.stop]
            best = options.argmin(1)
            totals[k, block], choices[k, block] = options[np.arange(len(best)), best], best + start
        yield "Segmenting"
    if not np.isfinite(totals[-1, -1]):
        raise KeyposeError("There is no room for {} key poses", segments + 1)
    path = [len(nodes) - 1]
    for k in range(segments, 0, -1):
        path.append(choices[k, path[-1]])
    return nodes[path[::-1]]
