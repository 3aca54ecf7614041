"""Segmentation by how badly one cubic fits each candidate segment.

Candidates form a ladder: each rung has segments twice as long as the last, between nodes twice as
far apart. Segments of any length are covered by a few dozen candidates per frame.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..steps import Array, Steps, chunks
from .window import P

RUNG = int(P("RUNG", 16))  # the longest segment of a rung, in its own steps
POWER = P("POWER", 8)  # summed at this power, the largest errors decide


@dataclass(frozen=True)
class Ladder:
    """Candidate segments between N nodes, in order of their ends."""

    starts: Array
    ends: Array
    errors: Array

    @classmethod
    def build(cls, paths: Array, stride: int = 1) -> Steps["Ladder"]:
        """For (P, d, T) paths of P points at even times, with a node at every `stride`-th."""
        last = paths.shape[-1] - 1
        found, step, lost = [], 1, np.zeros(last + 1, np.float32)
        while True:
            lengths = np.arange(1 if step == 1 else RUNG // 2 + 1, RUNG + 1)
            nodes = paths.shape[-1] - 1
            padded = np.pad(paths, ((0, 0), (0, 0), (0, RUNG)), "reflect", reflect_type="odd")
            errors = np.empty((len(lengths), nodes), np.float32)
            for part in chunks(nodes, len(paths) * paths.shape[1]):
                errors[:, part] = _misfits(padded[..., part.start : part.stop + RUNG], lengths)
                yield "Segmenting"
            # What falls between this rung's nodes is beyond any of its cubics too.
            missed = sliding_window_view(np.pad(lost[: nodes + 1], (0, RUNG)), RUNG)[:nodes]
            errors = np.maximum(errors, np.maximum.accumulate(missed, 1).T[lengths - 1])
            starts, ends = np.broadcast_arrays(
                np.arange(nodes), np.arange(nodes) + lengths[:, None]
            )
            inside = ends <= nodes
            starts, ends = starts[inside] * step, np.minimum(ends[inside] * step, last)
            whole = (starts % stride == 0) & (ends % stride == 0)
            found.append((starts[whole] // stride, ends[whole] // stride, errors[inside][whole]))
            if nodes <= RUNG:
                break
            paths, lost = _halved(padded, lost, nodes)
            step *= 2
        starts, ends, errors = (np.concatenate(column) for column in zip(*found, strict=True))
        order = np.argsort(ends, kind="stable")
        return cls(starts[order], ends[order], errors[order])

    @classmethod
    def joined(cls, ladders: list["Ladder"]) -> "Ladder":
        """One after the other, so that no segment spans a node where two meet."""
        shifts = np.cumsum([0, *(ladder.ends[-1] for ladder in ladders)])
        parts = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0, np.float32))]
        parts += [
            (l.starts + s, l.ends + s, l.errors) for l, s in zip(ladders, shifts, strict=False)
        ]
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def cuts(self, limits: Array, gains: Array | None = None) -> Steps[list[tuple[Array, Array]]]:
        """For each limit: few nodes whose segments stay under about it, and those segments' errors.

        `gains` corrects the errors by a factor for each step from node to node.
        """
        errors = self.errors.astype(float)
        if gains is not None:
            sums = np.concatenate([[0], np.cumsum(np.log(gains))])
            errors *= np.exp((sums[self.ends] - sums[self.starts]) / (self.ends - self.starts))
        nodes = self.ends.max(initial=0) + 1
        bounds = np.searchsorted(self.ends, np.arange(nodes + 1))
        totals, choices = np.zeros((len(limits), nodes)), np.zeros((len(limits), nodes), np.int32)
        every = np.arange(len(limits))
        for part in chunks(nodes, 16):
            first = bounds[part.start]
            costs = 1 + errors[first : bounds[part.stop]] ** POWER / limits[:, None] ** POWER
            starts, edges = (
                self.starts[first:],
                (bounds[part.start : part.stop + 1] - first).tolist(),
            )
            for node, low, high in zip(
                range(part.start, part.stop), edges, edges[1:], strict=False
            ):
                if node:
                    options = totals.take(starts[low:high], 1) + costs[:, low:high]
                    choices[:, node] = best = options.argmin(1)
                    totals[:, node] = options[every, best]
            yield "Segmenting"
        found = []
        for choice in choices:
            taken, node = [], nodes - 1
            while node:
                taken.append(bounds[node] + choice[node])
                node = self.starts[taken[-1]]
            found.append((np.append(0, self.ends[taken[::-1]]), errors[taken[::-1]]))
        return found


@cache
def _residual_maker(lengths: tuple[int, ...]) -> tuple[Array, Array]:
    """One matrix that gives what a cubic leaves of each length of a window, and its row groups."""
    blocks = []
    for length in lengths:
        cubics = np.linalg.qr(np.vander(np.linspace(-1, 1, length + 1), min(4, length + 1)))[0]
        blocks.append(np.pad(np.eye(length + 1) - cubics @ cubics.T, ((0, 0), (0, RUNG - length))))
    sizes = np.array(lengths) + 1
    return np.vstack(blocks).astype(np.float32), np.cumsum(sizes) - sizes


def _misfits(paths: Array, lengths: Array) -> Array:
    """(lengths, starts): how far the worst point strays from its own best cubic."""
    maker, groups = _residual_maker(tuple(lengths.tolist()))
    windows = sliding_window_view(paths, RUNG + 1, -1).transpose(3, 0, 1, 2)
    windows = np.subtract(windows, windows[0], order="C")
    residuals = (maker @ windows.reshape(RUNG + 1, -1)).reshape(-1, *windows.shape[1:])
    squares = np.einsum("rpdt,rpdt->rpt", residuals, residuals)
    if P("COST", 0) == 0:
        return np.sqrt(np.maximum.reduceat(squares.max(1), groups))
    if P("COST", 0) == 1:
        return np.sqrt(np.add.reduceat(squares, groups).max(1) / (lengths[:, None] + 1)) * 1.5
    return (np.add.reduceat(squares.max(1) ** 2, groups) / (lengths[:, None] + 1)) ** 0.25 * 1.3


def _halved(padded: Array, lost: Array, nodes: int) -> tuple[Array, Array]:
    """Every other node, and the largest detail that is lost between each two."""
    kept = (nodes + 1) // 2 + 1
    even = np.pad(
        padded[..., : 2 * kept + 2 : 2], ((0, 0), (0, 0), (1, 1)), "reflect", reflect_type="odd"
    )
    guess = (9 * (even[..., 1:-2] + even[..., 2:-1]) - even[..., :-3] - even[..., 3:]) / 16
    detail = np.linalg.norm(padded[..., 1 : 2 * kept : 2] - guess, axis=1).max(0)
    earlier = np.pad(lost, (0, 2))[: 2 * kept].reshape(-1, 2).max(1)
    return even[..., 1 : kept + 1], np.maximum(earlier, detail * P("LOST", 0.7))
