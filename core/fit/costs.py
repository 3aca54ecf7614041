"""How badly one cubic fits each candidate segment: the residual of its least-squares fit.

Paths go in, and segments with errors come out. Candidates come in levels, like an image pyramid:
each has segments twice as long as the last, between nodes twice as far apart. So a few dozen
candidates per frame cover every length.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..math.tiled import multiply
from ..steps import Array, Steps, chunks
from .paths import Paths

LONGEST = 16  # the longest segment of a level, in its own steps
ROUGHEST = 6  # how many paths are fitted on each stretch of a level
TILE = 32  # starts in one product: BLAS would wake threads for more, which costs more than it gains
LOST = 0.7  # the share of a detail that stays as error when a cubic passes it by
SAG = 0.04  # the same for what happens between two samples
FINEST = 4  # samples up to 2 ** FINEST to the frame are looked at
# The points' misfit is the estimate, but only within these multiples of the curves' own misfit:
# the fit makes up for part of a swinging curve, and a steady spin is exact however the body whirls.
BOUNDS_BY_TOLERANCE, BOUNDS_BY_COUNT = (1, 3.5), (0.3, 1.5)


@dataclass(frozen=True)
class Costs:
    """Candidate segments between whole frames, with the errors that they would have."""

    starts: Array
    ends: Array
    errors: Array  # in rig sizes


def segment_costs(
    times: Array,
    points: Callable[[], Steps[Paths]],
    curves: Callable[[], Steps[Paths]],
    by_tolerance: bool,
) -> Steps[Costs]:
    """For paths on the samples, which are made in turn: a long take has no room for both.

    By tolerance a cubic must stay near a straight line between samples, and by count a parabola.
    """
    order, (least, most) = (2, BOUNDS_BY_TOLERANCE) if by_tolerance else (3, BOUNDS_BY_COUNT)
    first, last = int(np.floor(times[0])), int(np.ceil(times[-1]))
    if first == last or not len((paths := (yield from curves())).values):
        return Costs(np.array([first]), np.array([last]), np.zeros(1, np.float32))
    stride = 2 ** int(np.clip(np.round(-np.log2(np.median(np.diff(times)))), 0, FINEST))
    even = np.linspace(first, last, (last - first) * stride + 1)
    starts, ends, errors = yield from misfits(paths.at(times, even), order)
    del paths
    if len((paths := (yield from points())).values):
        seen = (yield from misfits(paths.at(times, even), order))[2]
        errors = np.clip(seen, least * errors, most * errors)
    del paths
    whole = np.flatnonzero((starts % stride == 0) & (ends % stride == 0))
    yield "Segmenting"
    whole = whole[np.lexsort((starts[whole], ends[whole]))]
    starts, ends = ((nodes[whole] // stride + first).astype(np.int32) for nodes in (starts, ends))
    return Costs(starts, ends, errors[whole])


def misfits(paths: Paths, order: int) -> Steps[tuple[Array, Array, Array]]:
    """The candidates' starts, ends and errors, for paths at even times."""
    last, lost = paths.values.shape[-1] - 1, (yield from _sag(paths, order))
    pieces, step = [], 1
    while True:
        nodes = paths.values.shape[-1] - 1
        lengths = np.arange(1 if step == 1 else LONGEST // 2 + 1, LONGEST + 1)
        errors, details = yield from _level(paths, lengths)
        errors = np.maximum(errors, _largest_within(lost[:nodes], lengths))
        errors[lengths * step == 1] = 0
        yield "Segmenting"
        rows, starts = np.nonzero(np.arange(nodes) + lengths[:, None] <= nodes)
        ends = np.minimum((starts + lengths[rows]) * step, last)
        pieces.append((np.int32(starts * step), np.int32(ends), errors[rows, starts]))
        if nodes <= LONGEST:
            starts, ends, errors = (np.concatenate(column) for column in zip(*pieces, strict=True))
            return starts, ends, errors
        yield "Segmenting"
        pairs = np.append(lost, [0, 0])[: 2 * len(details)].reshape(-1, 2)
        paths, lost, step = _halved(paths), np.maximum(pairs.max(1), details), 2 * step


def _sag(paths: Paths, order: int) -> Steps[Array]:
    """For each step, what a cubic through the samples may miss between them."""
    frames = paths.values.shape[-1]
    lost = np.zeros(frames, np.float32)
    for chunk in chunks(frames - order, len(paths.values)):
        bends = np.diff(paths.values[..., chunk.start : chunk.stop + order], order)
        lost[1:][chunk] = SAG * _longest(bends * paths.weights[..., 1:][..., chunk])
        yield "Segmenting"
    return lost


def _level(paths: Paths, lengths: Array) -> Steps[tuple[Array, Array]]:
    """The (lengths, starts) errors of one level, and the details that the next will not see."""
    nodes = paths.values.shape[-1] - 1
    errors, details = np.empty((len(lengths), nodes), np.float32), []
    for pairs in chunks(nodes // 2 + 1, 2 * LONGEST * ROUGHEST):
        start, stop = 2 * pairs.start, 2 * pairs.stop
        padded = stop + (start - stop) % TILE
        values, weights = _stretch(paths, start - 2, padded + LONGEST)
        fitted = _fitted(values[..., 2:], weights[..., 2:], lengths)
        errors[:, start:stop] = fitted[:, : min(stop, nodes) - start]
        details.append(_details(values, weights)[: pairs.stop - pairs.start])
        yield "Segmenting"
    return errors, np.concatenate(details)


def _largest_within(lost: Array, lengths: Array) -> Array:
    """(lengths, starts): what falls between a level's nodes is beyond any of its cubics too."""
    ahead = sliding_window_view(np.append(lost, np.zeros(LONGEST)), LONGEST)[: len(lost)]
    return np.asarray(np.maximum.accumulate(ahead, 1).T[lengths - 1])


def _halved(paths: Paths) -> Paths:
    """Every other node, and one beyond the end if that is needed to reach it."""
    last = paths.values.shape[-1] - 1
    values, weights = _stretch(paths, last + 1, last + 1 + last % 2)
    return Paths(
        np.concatenate([paths.values[..., ::2], values], -1),
        np.concatenate([paths.weights[..., ::2], weights], -1),
    )


def _stretch(paths: Paths, start: int, stop: int) -> tuple[Array, Array]:
    """Some of the paths, continued past their ends by reflection through the end points."""
    values, weights = paths.values, paths.weights
    last, times = values.shape[-1] - 1, np.arange(start, stop)
    held = np.clip(times, 0, last)
    pieces, outside = values.take(held, -1), times != held
    pieces[..., outside] *= 2
    pieces[..., outside] -= values[..., np.clip(2 * held - times, 0, last)[outside]]
    return pieces, weights.take(held, -1)


def _longest(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("pdt,pdt->pt", vectors, vectors).max(0, initial=0)))


def _details(values: Array, weights: Array) -> Array:
    """What the next level misses at each odd node, from the fourth node on."""
    even = values[..., ::2]
    # The cubic through the four even nodes around it.
    guess = (9 * (even[..., 1:-2] + even[..., 2:-1]) - even[..., :-3] - even[..., 3:]) / 16
    odd = slice(3, 3 + 2 * guess.shape[-1], 2)
    return LOST * _longest((values[..., odd] - guess) * weights[..., odd])


def _roughest(values: Array, weights: Array) -> list[int]:
    """A few paths that between them are about as rough as the roughest, at every time."""
    bumps = np.diff(values[..., :: LONGEST // 8], 4) * weights[..., :: LONGEST // 8][..., 2:-2]
    rough = np.einsum("pdt,pdt->pt", bumps, bumps)
    peak = rough.max(0)
    rough /= peak + peak.mean() + 1e-30
    chosen = []
    for _ in range(min(ROUGHEST, len(values))):
        chosen.append(int(rough.sum(1).argmax()))
        rough = np.maximum(rough - rough[chosen[-1]], 0)
    return chosen


@cache
def _residual_maker(lengths: tuple[int, ...]) -> tuple[Array, Array]:
    """One matrix that gives what a cubic leaves of each length of a window, and its row groups."""
    blocks = []
    for length in lengths:
        cubics = np.linalg.qr(np.vander(np.linspace(-1, 1, length + 1), min(4, length + 1)))[0]
        blocks.append(
            np.pad(np.eye(length + 1) - cubics @ cubics.T, ((0, 0), (0, LONGEST - length)))
        )
    sizes = np.array(lengths) + 1
    return np.vstack(blocks).astype(np.float32), np.cumsum(sizes) - sizes


def _fitted(values: Array, weights: Array, lengths: Array) -> Array:
    """(lengths, starts): how far the worst path strays from its own best cubic."""
    maker, groups = _residual_maker(tuple(lengths.tolist()))
    chosen = _roughest(values, weights)
    windows, strengths = (
        sliding_window_view(series[chosen], LONGEST + 1, -1) for series in (values, weights)
    )
    # One weight for a window keeps it a cubic's residual: the mean over most of its length.
    strength = strengths[..., : -LONGEST // 4 : 2].mean(-1, keepdims=True)
    windows = ((windows - windows[..., :1]) * strength).reshape(
        len(chosen), 3, -1, TILE, LONGEST + 1
    )
    pieces = []
    for tile in np.ascontiguousarray(windows.transpose(2, 0, 4, 1, 3)):
        residuals = np.array([multiply(maker, path.reshape(LONGEST + 1, -1)) for path in tile])
        residuals = residuals.reshape(len(chosen), -1, 3, TILE)
        pieces.append(np.einsum("prdt,prdt->prt", residuals, residuals).max(0))
    return np.sqrt(np.maximum.reduceat(np.hstack(pieces), groups))
