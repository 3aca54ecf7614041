"""How badly one cubic fits each candidate segment.

Candidates form a ladder: each rung has segments twice as long as the last, between nodes twice as
far apart. So a few dozen candidates per frame cover segments of every length.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..steps import Array, Steps, chunks
from .paths import Paths

RUNG = 16  # the longest segment of a rung, in its own steps
WITNESSES = 6  # the paths that are fitted on each stretch of a rung
TILE = 32  # starts in one product: BLAS would wake threads for more, which costs more than it gains
LOST = 0.7  # the share of a detail that stays as error when a cubic passes it by
SAG = 0.04  # the same for what happens between two samples


def misfits(paths: Paths, order: int) -> Steps[tuple[Array, Array, Array]]:
    """The candidates' starts, ends and errors, for paths at even times.

    Between samples, the cubic must stay near a polynomial whose differences of this order vanish.
    """
    values, weights = paths.values, paths.weights
    last = values.shape[-1] - 1
    lost = np.zeros(last + 1, np.float32)
    for part in chunks(last + 1 - order, len(values)):
        bends = np.diff(values[..., part.start : part.stop + order], order)
        lost[1:][part] = SAG * _longest(bends * weights[..., 1:][..., part])
    found, step = [], 1
    while True:
        nodes = values.shape[-1] - 1
        lengths = np.arange(1 if step == 1 else RUNG // 2 + 1, RUNG + 1)
        errors, halves = np.empty((len(lengths), nodes), np.float32), []
        for part in chunks(nodes // 2 + 1, 2 * RUNG * WITNESSES):
            start, stop = 2 * part.start, 2 * part.stop
            padded = stop + (start - stop) % TILE
            near, strength = _stretch(values, weights, start - 2, padded + RUNG)
            width = min(stop, nodes) - start
            found_errors = _fitted(near[..., 2:], strength[..., 2:], lengths)
            errors[:, start : start + width] = found_errors[:, :width]
            halves.append(_details(near, strength)[: part.stop - part.start])
            yield "Segmenting"
        # What falls between this rung's nodes is beyond any of its cubics too.
        missed = sliding_window_view(np.append(lost[:nodes], np.zeros(RUNG)), RUNG)[:nodes]
        errors = np.maximum(errors, np.maximum.accumulate(missed, 1).T[lengths - 1])
        errors[lengths * step == 1] = 0
        rung, starts = np.nonzero(np.arange(nodes) + lengths[:, None] <= nodes)
        ends = np.minimum((starts + lengths[rung]) * step, last)
        found.append((starts * step, ends, errors[rung, starts]))
        if nodes <= RUNG:
            break
        details = np.concatenate(halves)
        lost = np.maximum(
            np.append(lost, [0, 0])[: 2 * len(details)].reshape(-1, 2).max(1), details
        )
        beyond = _stretch(values, weights, nodes + 1, nodes + 1 + nodes % 2)
        values, weights = (
            np.concatenate([each[..., ::2], end], -1)
            for each, end in zip((values, weights), beyond, strict=True)
        )
        step *= 2
    starts, ends, errors = (np.concatenate(column) for column in zip(*found, strict=True))
    return starts, ends, errors


def _stretch(values: Array, weights: Array, start: int, stop: int) -> tuple[Array, Array]:
    """Part of the paths, continued past their ends by reflection through the end points."""
    last, times = values.shape[-1] - 1, np.arange(start, stop)
    held = np.clip(times, 0, last)
    found, outside = values.take(held, -1), times != held
    found[..., outside] *= 2
    found[..., outside] -= values[..., np.clip(2 * held - times, 0, last)[outside]]
    return found, weights.take(held, -1)


def _longest(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("pdt,pdt->pt", vectors, vectors).max(0, initial=0)))


def _details(values: Array, weights: Array) -> Array:
    """What the next rung misses at each odd node, from the fourth node on."""
    even = values[..., ::2]
    guess = (9 * (even[..., 1:-2] + even[..., 2:-1]) - even[..., :-3] - even[..., 3:]) / 16
    odd = slice(3, 3 + 2 * guess.shape[-1], 2)
    return LOST * _longest((values[..., odd] - guess) * weights[..., odd])


def _witnesses(values: Array, weights: Array) -> list[int]:
    """A few paths that between them are about as rough as the roughest, at every time."""
    bumps = np.diff(values[..., :: RUNG // 8], 4) * weights[..., :: RUNG // 8][..., 2:-2]
    rough = np.einsum("pdt,pdt->pt", bumps, bumps)
    peak = rough.max(0)
    rough /= peak + peak.mean() + 1e-30
    chosen = []
    for _ in range(min(WITNESSES, len(values))):
        chosen.append(int(rough.sum(1).argmax()))
        rough = np.maximum(rough - rough[chosen[-1]], 0)
    return chosen


@cache
def _residual_maker(lengths: tuple[int, ...]) -> tuple[Array, Array]:
    """One matrix that gives what a cubic leaves of each length of a window, and its row groups."""
    blocks = []
    for length in lengths:
        cubics = np.linalg.qr(np.vander(np.linspace(-1, 1, length + 1), min(4, length + 1)))[0]
        blocks.append(np.pad(np.eye(length + 1) - cubics @ cubics.T, ((0, 0), (0, RUNG - length))))
    sizes = np.array(lengths) + 1
    return np.vstack(blocks).astype(np.float32), np.cumsum(sizes) - sizes


def _fitted(values: Array, weights: Array, lengths: Array) -> Array:
    """(lengths, starts): how far the worst path strays from its own best cubic."""
    if not len(values):
        return np.zeros((len(lengths), values.shape[-1] - RUNG), np.float32)
    maker, groups = _residual_maker(tuple(lengths.tolist()))
    chosen = _witnesses(values, weights)
    windows, strengths = (
        sliding_window_view(each[chosen], RUNG + 1, -1).transpose(3, 0, 1, 2)
        for each in (values, weights)
    )
    windows = np.subtract(windows, windows[0], order="C")
    windows *= strengths[: -RUNG // 4 : 2].mean(0)
    residuals = np.empty((len(maker), *windows.shape[1:]), np.float32)
    tiles, out = (a.reshape(len(a), -1, 3 * TILE).transpose(1, 0, 2) for a in (windows, residuals))
    np.matmul(maker, tiles, out=out)
    squares = np.einsum("rpdt,rpdt->rpt", residuals, residuals).max(1)
    return np.sqrt(np.maximum.reduceat(squares, groups))
