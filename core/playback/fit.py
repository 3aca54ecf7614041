"""Curves on a set of key poses, with the steps that bring them closer to the target."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..curves import LEFT, RIGHT, VALUE, Basis, Curves, align
from ..steps import STEP_SIZE, Array, Steps
from .target import Target
from .window import Outcome, Window, P

SHORT = 4  # with no more samples than this, a cubic could swing wide between them


@dataclass
class Fit:
    target: Target
    smooth: bool  # every tangent must be aligned
    exact: Array  # (N,), rows where a key holds the source's pose
    watched: Array  # (N,), rows that are fitted
    keys: Array  # (K,), rows
    knots: Array  # (K, 3, moving)
    aligned: Array  # (K, moving)
    errors: Array  # (K - 1,), each segment's worst, in allowances

    @classmethod
    def through(cls, target: Target, keys: Array, exact: Array, smooth: bool) -> "Fit":
        """Straight lines through the source's poses, yet to be fitted."""
        motion = target.motion
        knots = Curves.through(motion.times[keys], motion.values[:, keys][target.moving]).knots
        aligned = np.full(knots[:, VALUE].shape, smooth)
        align(knots, aligned)
        errors = np.full(len(keys) - 1, np.inf)
        return cls(target, smooth, exact, motion.is_sample.copy(), keys, knots, aligned, errors)

    def copy(self) -> "Fit":
        parts = ("keys", "knots", "aligned", "errors")
        return replace(self, **{name: getattr(self, name).copy() for name in parts})

    @property
    def curves(self) -> Curves:
        return Curves(self.target.motion.times[self.keys], self.knots, self.aligned)

    @property
    def segments(self) -> Array:
        return np.arange(len(self.keys) - 1)

    def windows(self, segments: Array, everywhere: bool = False) -> Iterator[Window]:
        """The segments, a step's worth at a time, at their watched rows or at all of them."""
        is_sample = self.target.motion.is_sample
        sizes = self.keys[segments + 1] - self.keys[segments] + 1
        batches = (np.cumsum(sizes) - sizes) // max(2 * STEP_SIZE // len(self.target.carriers), 512)
        for some in (
            np.split(segments, np.flatnonzero(np.diff(batches)) + 1) if len(segments) else ()
        ):
            first, size = self.keys[some], self.keys[some + 1] - self.keys[some] + 1
            starts = np.cumsum(size) - size
            rows = np.arange(size.sum()) + (first - starts).repeat(size)
            short = np.add.reduceat(is_sample[rows], starts) <= SHORT
            taken = self.watched[rows] | (short | everywhere).repeat(size)
            taken[starts] = taken[starts + size - 1] = True
            yield Window(self.target, self.keys, some, rows[taken], np.add.reduceat(taken, starts))

    def frozen(self, window: Window, held: Array | None = None) -> Array:
        """The knots that must stay: borders, exact poses, and the poses of `held` keys."""
        frozen = window.borders.repeat(self.knots.shape[2], 2)
        frozen[self.exact[self.keys[window.keys]], VALUE] = True
        if held is not None:
            frozen[held[window.keys], VALUE] = True
            frozen[held[window.keys], ::2] |= self.smooth
        return frozen

    def improve(
        self,
        segments: Array,
        effort: tuple[tuple[float, int], ...],
        goal: float = 0,
        afresh: bool = False,
        held: Array | None = None,
    ) -> Steps[None]:
        """Refit segments in world space, starting from their channels' own best fit if `afresh`.

        Each round of `effort` is a share of each segment's worst error to press down to, though
        not far below the goal, and a number of steps.
        """
        for window in self.windows(segments):
            knots, frozen = self.knots[window.keys], self.frozen(window, held)
            aligned = self.aligned[window.keys] & self.smooth
            if afresh:
                knots = window.basis.fit(knots, window.values, aligned, frozen)
            outcome = window.play(knots)
            for share, steps in effort:
                worst = window.worst(outcome)
                if worst.max() <= goal:
                    break
                thresholds = np.maximum(share * worst, max(P("UNDER", 0.9) * goal, 1e-6))
                outcome = window.descend(outcome, thresholds, aligned, frozen, steps)
                yield "Fitting curves"
            self.take(window, outcome)
            yield "Fitting curves"

    def take(self, window: Window, outcome: Outcome) -> None:
        knots = self.knots[window.keys] = outcome.knots
        self.aligned[window.keys] = knots[:, LEFT] == knots[:, RIGHT]
        self.errors[window.segments] = window.worst(outcome)

    def rekeyed(self, keys: Array) -> "Fit":
        """The fit on other key poses. Segments that stay keep their curves and their errors."""
        times = self.target.motion.times
        basis = Basis(times[self.keys], times[keys])
        knots = np.empty((len(keys), *self.knots.shape[1:]))
        knots[:, VALUE] = basis.evaluate(self.knots).T
        knots[:, LEFT] = knots[:, RIGHT] = basis.slopes(self.knots).T
        old = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        stays = self.keys[old] == keys
        knots[stays] = self.knots[old[stays]]
        same = stays[:-1] & stays[1:] & (np.diff(old) == 1)
        errors = np.where(same, self.errors[np.minimum(old[:-1], len(self.errors) - 1)], np.inf)
        return replace(
            self, keys=keys, knots=knots, aligned=knots[:, LEFT] == knots[:, RIGHT], errors=errors
        )
