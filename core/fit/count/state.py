"""The fit while it is under way: curves on a set of key poses, and the ways to change them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ...math.curves import LEFT, RIGHT, VALUE, Curves
from ...steps import STEP_SIZE, Array, Steps
from ..goal import Goal
from ..jacobian import Jacobian
from ..problem import Trial
from ..rules import CORNER
from ..solver import descend
from .window import Window

SHORT = 4  # with no more samples than this, a cubic could swing wide between them
FEWEST_ROWS = 512  # in a window, whatever the rig's width: smaller ones are mostly borders
NEGLIGIBLE = 1e-4  # of a limit
BELOW = 0.8  # errors are pressed to this share of what is enough, or they would only approach it

# Rounds of fitting: each has a share of the worst error to press down to, and a number of steps.
Schedule: TypeAlias = tuple[tuple[float, int], ...]


@dataclass
class FitState:
    """`improve` changes it in place. A copy shares none of them."""

    goal: Goal
    keys: Array  # (K,), rows
    coefficients: Array  # (K, 3, moving)
    errors: Array  # (K - 1,), each segment's worst in limits; infinite until it is fitted
    jacobian: Jacobian | None = None  # for a draft: the errors are then taken to first order

    @classmethod
    def through(cls, goal: Goal, frames: Array) -> "FitState":
        """Keys on the source's poses, yet to be fitted."""
        keys = goal.motion.rows(frames)
        coefficients = goal.rules.coefficients(keys)
        return cls(goal, keys, coefficients, np.full(len(keys) - 1, np.inf))

    @property
    def frames(self) -> Array:
        return np.asarray(self.goal.motion.times[self.keys])

    @property
    def curves(self) -> Curves:
        return Curves(self.frames, self.coefficients)

    @property
    def everything(self) -> Array:
        """All segments, chosen."""
        return np.ones(len(self.errors), bool)

    def windows(self, chosen: Array) -> Iterator[Window]:
        """The chosen segments, a step's worth at a time, at their samples."""
        segments, goal = np.flatnonzero(chosen), self.goal
        sizes = np.diff(self.keys)[segments] + 1
        batches = (np.cumsum(sizes) - sizes) // max(2 * STEP_SIZE // goal.width, FEWEST_ROWS)
        for batch in np.unique(batches):
            in_batch, size = segments[batches == batch], sizes[batches == batch]
            starts = np.cumsum(size) - size
            rows = np.arange(size.sum()) + (self.keys[in_batch] - starts).repeat(size)
            short = np.add.reduceat(goal.motion.is_sample[rows], starts) <= SHORT
            taken = goal.motion.is_sample[rows] | short.repeat(size)
            taken[starts] = taken[starts + size - 1] = True
            counts = np.add.reduceat(taken, starts)
            yield Window(goal, self.keys, in_batch, rows[taken], counts, self.jacobian)

    def frozen(self, window: Window) -> Array:
        """What must stay: on the window's borders, in exact poses, and by the rules."""
        rows = self.keys[window.keys]
        frozen = window.borders | self.goal.rules.frozen(rows)
        frozen[self.goal.exact[rows], VALUE] = True
        return frozen

    def improve(
        self, chosen: Array, schedule: Schedule, enough: float = 0, keep_aligned: bool = False
    ) -> Steps[None]:
        """Fit segments in world space, pressing no error far below what is enough.

        New segments start from their channels' own least-squares fit.
        """
        for window in self.windows(chosen):
            coefficients, frozen, basis = (
                self.coefficients[window.keys],
                self.frozen(window),
                window.basis,
            )
            aligned = ~self.goal.rules.has(CORNER, self.keys[window.keys])
            aligned |= (coefficients[:, LEFT] == coefficients[:, RIGHT]) & keep_aligned
            if (new := np.isinf(self.errors[window.segments])).any():
                values = np.where(
                    new.repeat(window.counts), window.values, basis.evaluate(coefficients)
                )
                coefficients = basis.fit(coefficients, values, aligned, frozen)
            trial = window.play(coefficients)
            for share, steps in schedule:
                worst = window.worst(trial)
                if worst.max() <= max(enough, NEGLIGIBLE):
                    break
                thresholds = np.maximum(share * worst, max(BELOW * enough, NEGLIGIBLE / 100))
                thresholds = thresholds.repeat(window.counts).astype(np.float32)
                trial = yield from descend(
                    window, trial, thresholds, aligned, frozen, steps, enough
                )
            self.take(window, trial)
            yield "Fitting curves"

    def take(self, window: Window, trial: Trial) -> None:
        self.coefficients[window.keys] = trial.coefficients
        self.errors[window.segments] = window.worst(trial)

    def copy(self) -> "FitState":
        return self.rekeyed(self.keys)

    def rekeyed(self, keys: Array) -> "FitState":
        """A copy on other key poses. Segments that stay keep their curves and their errors."""
        old = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        stays, coefficients = self.keys[old] == keys, self.coefficients[old]
        coefficients[~stays] = self.goal.rules.coefficients(keys[~stays])
        errors = carried_errors(self.keys, self.errors, keys)
        return replace(self, keys=keys, coefficients=coefficients, errors=errors)

    def spliced(self, other: "FitState", spans: Array) -> "FitState":
        """A copy that follows the other fit over (n, 2) spans of rows between shared keys."""
        covered = np.zeros(
            len(self.goal.exact), bool
        )  # the rows from a span's start to before its end
        for start, end in spans.tolist():
            covered[start:end] = True
        touched = covered | np.roll(covered, 1)
        keys = np.union1d(self.keys[~touched[self.keys]], other.keys[touched[other.keys]])
        fit = self.rekeyed(keys)
        fit.coefficients[touched[keys]] = other.coefficients[touched[other.keys]]
        fit.errors[covered[keys[:-1]]] = other.errors[covered[other.keys[:-1]]]
        return fit


def carried_errors(keys: Array, errors: Array, new_keys: Array) -> Array:
    """For the segments between the new keys: those that stay keep theirs, and others have none."""
    old = np.minimum(np.searchsorted(keys, new_keys), len(keys) - 1)
    stays = keys[old] == new_keys
    same = stays[:-1] & stays[1:] & (np.diff(old) == 1)
    return np.where(same, np.append(errors, np.inf)[old[:-1]], np.inf)
