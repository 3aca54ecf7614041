"""Curves on a set of key poses, and the ways to change them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ..curves import LEFT, RIGHT, VALUE, Basis, Curves, align
from ..steps import STEP_SIZE, Array, Steps
from .target import Target
from .window import Outcome, Window

SHORT = 4  # with no more samples than this, a cubic could swing wide between them

# Rounds of fitting: each has a share of the worst error to press down to, and a number of steps.
Effort: TypeAlias = tuple[tuple[float, int], ...]


@dataclass
class Fit:
    target: Target
    smooth: bool  # every tangent must be aligned
    exact: Array  # (N,), rows where a key holds the source's pose
    watched: Array  # (N,), rows that are fitted
    keys: Array  # (K,), rows
    knots: Array  # (K, 3, moving)
    errors: Array  # (K - 1,), each segment's worst in allowances; infinite until it is fitted

    @classmethod
    def through(cls, target: Target, frames: Array, smooth: bool) -> "Fit":
        """Straight lines through the source's poses, yet to be fitted."""
        motion, keys = target.motion, target.rows(frames)
        knots = Curves.through(frames, motion.values[:, keys][target.moving]).knots
        align(knots, np.full(knots[:, VALUE].shape, smooth))
        errors = np.full(len(keys) - 1, np.inf)
        return cls(
            target, smooth, target.exact.copy(), motion.is_sample.copy(), keys, knots, errors
        )

    @property
    def frames(self) -> Array:
        return np.asarray(self.target.motion.times[self.keys])

    @property
    def curves(self) -> Curves:
        return Curves(self.frames, self.knots, self.knots[:, LEFT] == self.knots[:, RIGHT])

    def windows(self, chosen: Array, everywhere: bool = False) -> Iterator[Window]:
        """The chosen segments, a step's worth at a time, at their watched rows or all rows."""
        segments, target = np.flatnonzero(chosen), self.target
        sizes = np.diff(self.keys)[segments] + 1
        batches = (np.cumsum(sizes) - sizes) // max(2 * STEP_SIZE // len(target.carriers), 512)
        for batch in np.unique(batches):
            some, size = segments[batches == batch], sizes[batches == batch]
            starts = np.cumsum(size) - size
            rows = np.arange(size.sum()) + (self.keys[some] - starts).repeat(size)
            short = np.add.reduceat(target.motion.is_sample[rows], starts) <= SHORT
            taken = self.watched[rows] | (short | everywhere).repeat(size)
            taken[starts] = taken[starts + size - 1] = True
            yield Window(target, self.keys, some, rows[taken], np.add.reduceat(taken, starts))

    def frozen(self, window: Window) -> Array:
        """The knots that must stay: those on the window's borders, and exact poses."""
        frozen = window.borders.repeat(self.knots.shape[2], 2)
        frozen[self.exact[self.keys[window.keys]], VALUE] = True
        return frozen

    def improve(
        self, chosen: Array, effort: Effort, goal: float = 0, keep_aligned: bool = False
    ) -> Steps[None]:
        """Fit segments in world space, pressing no error far below the goal.

        New segments start from their channels' own least-squares fit.
        """
        for window in self.windows(chosen):
            knots, frozen, basis = self.knots[window.keys], self.frozen(window), window.basis
            aligned = (knots[:, LEFT] == knots[:, RIGHT]) & (self.smooth or keep_aligned)
            if (new := np.isinf(self.errors[window.segments])).any():
                values = np.where(new.repeat(window.counts), window.values, basis.evaluate(knots))
                knots = basis.fit(knots, values, aligned, frozen)
            outcome = window.play(knots)
            for share, steps in effort:
                worst = window.worst(outcome)
                if worst.max() <= max(goal, 1e-4):
                    break
                thresholds = np.maximum(share * worst, max(0.9 * goal, 1e-6))
                outcome = yield from window.descend(outcome, thresholds, aligned, frozen, steps)
            self.take(window, outcome)
            yield "Fitting curves"

    def take(self, window: Window, outcome: Outcome) -> None:
        self.knots[window.keys] = outcome.knots
        self.errors[window.segments] = window.worst(outcome)

    def rekeyed(self, keys: Array) -> "Fit":
        """A copy on other key poses. Segments that stay keep their curves and their errors."""
        old = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        stays, knots = self.keys[old] == keys, self.knots[old]
        if not stays.all():
            basis = Basis(self.frames, self.target.motion.times[keys[~stays]])
            knots[~stays, VALUE] = basis.evaluate(self.knots).T
            knots[~stays, ::2] = basis.slopes(self.knots).T[:, None]
        same = stays[:-1] & stays[1:] & (np.diff(old) == 1)
        errors = np.where(same, np.append(self.errors, np.inf)[old[:-1]], np.inf)
        return replace(self, keys=keys, knots=knots, errors=errors)

    def blended(self, other: "Fit", spans: Array) -> "Fit":
        """A copy that follows the other fit over (n, 2) spans of rows, which end on shared keys."""

        def inside(rows: Array) -> Array:
            return (
                np.searchsorted(spans.ravel() + np.tile([0, 0.25], len(spans)), rows, "right") % 2
                > 0
            )

        fit = self.rekeyed(
            np.union1d(self.keys[~inside(self.keys)], other.keys[inside(other.keys)])
        )
        fit.knots[inside(fit.keys)] = other.knots[inside(other.keys)]
        fit.errors[inside(fit.keys[:-1] + 0.5)] = other.errors[inside(other.keys[:-1] + 0.5)]
        return fit
