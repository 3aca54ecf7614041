"""The true errors, where the fit only estimates them: by an evaluator, or on every vertex.

A fit goes in. Its errors are replaced by the true ones, and its estimates are scaled to match.
"""

from collections.abc import Sequence

import numpy as np

from ..math.curves import Part
from ..model.evaluator import CHECKING, Evaluator, play
from ..model.kinematics import Posed, observed
from ..model.motion import Motion
from ..steps import Array, Steps, chunks
from .goal import Goal
from .state import CLOSE, FitState

MOST_BIAS = 1e5  # where playback differs from run to run, as in a simulation, no fit satisfies it
LARGEST_CHANGE = 4  # of the bias in one verdict
SMALL = 0.05  # of a limit: below that, the ratio of two errors says little
FEWEST_ROWS = 48  # in a step, or numpy's loops along them are too short
EXTRA_CARE = 1.05  # where a segment failed


def baseline(
    goal: Goal, evaluator: Evaluator, dense: Sequence[Part], original: Array, is_partial: bool
) -> Steps[Array]:
    """Where the evaluator should put the joints on each row: as with a key on every one.

    On the samples that is the `original` world, unless curves that stay already miss it.
    """
    motion, rows = goal.motion, np.flatnonzero(goal.motion.is_sample)
    assert goal.whole_metric is not None
    unknown = np.flatnonzero(~motion.is_sample | is_partial)
    played = yield from play(evaluator, dense, motion.during(unknown))
    world = np.empty((*original.shape[:-1], len(motion.times)), np.float32)
    for some in chunks(len(world), len(motion.times) // 4, at_least=1):
        world[some, ..., rows] = original[some]
        world[some, ..., unknown] = played[some]
        yield CHECKING
    for some in chunks(len(rows), goal.width, at_least=1) if is_partial else ():
        poses = motion.during(rows[some])
        both = observed(poses, original[..., some]), observed(poses, world[..., rows[some]])
        world[..., rows[some]] = goal.reachable(goal.whole_metric, rows[some], *both).world
        yield CHECKING
    return world


class Verifier:
    def __init__(
        self,
        goal: Goal,
        evaluator: Evaluator | None = None,
        others: Sequence[Part] = (),
        world: Array | None = None,
    ) -> None:
        """`others` play alongside the fit, and `world` is the `baseline`."""
        assert goal.whole_metric is not None
        self._goal, self._metric, self._evaluator = goal, goal.whole_metric, evaluator
        self._others, self._world = others, world
        rows = len(goal.motion.times)
        self._played = np.full((len(goal.moving), rows), np.nan, np.float32)
        self._errors = np.zeros(rows, np.float32)

    def judge(self, fit: FitState, final: bool = False) -> Steps[None]:
        """Replace the fit's errors with the true ones, and adjust its bias to match.

        The final verdict also looks between the samples.
        """
        yield from self._measure(Part(self._goal.moving, fit.curves), fit.watched | final)
        factors = np.ones(len(fit.errors))
        for window in fit.windows(fit.everything, everywhere=final):
            rows = window.rows
            errors = self._errors[rows] * (window.counted & (fit.watched[rows] | final))
            true = np.maximum.reduceat(errors, window.starts)
            true *= np.minimum.reduceat(fit.bias[rows], window.starts) < MOST_BIAS
            predicted = window.worst(window.play(fit.coefficients[window.keys]))
            ratios = np.clip(
                (true + SMALL) / (predicted + SMALL), 1 / LARGEST_CHANGE, LARGEST_CHANGE
            )
            factors[window.segments] = ratios * np.where(true > 1, EXTRA_CARE, 1)
            fit.errors[window.segments] = true
            fit.watched[rows[errors > CLOSE]] = True
            yield CHECKING
        by_row = np.append(factors.repeat(np.diff(fit.keys)), factors[-1])
        by_row[fit.keys[1:]] = np.maximum(by_row[fit.keys[1:]], factors)
        fit.bias[:] *= by_row

    def _measure(self, part: Part, wanted: Array) -> Steps[None]:
        """Bring the errors up to date on the wanted rows."""
        goal, metric = self._goal, self._metric
        values = part.curves.at(goal.motion.times).astype(np.float32)
        stale = np.flatnonzero((values != self._played).any(0) & wanted)
        world = None
        if self._evaluator and len(stale):
            parts = [*self._others, part]
            world = yield from play(self._evaluator, parts, goal.motion.during(stale))
        for some in chunks(len(stale), metric.width, FEWEST_ROWS):
            rows = stale[some]
            source, played = goal.motion.during(rows), goal.motion.during(rows)
            played.values[goal.moving] = self._played[:, rows] = values[:, rows]
            states = (
                metric.state(
                    self._posed(played, world, np.arange(len(stale))[some]), values[:, rows]
                ),
                metric.state(self._posed(source, self._world, rows), source.values[goal.moving]),
            )
            terms = zip(metric.errors(*states), goal.weights(metric, rows), strict=True)
            self._errors[rows] = np.max([(errors * weights).max(0) for errors, weights in terms], 0)
            yield CHECKING

    def _posed(self, motion: Motion, world: Array | None, rows: Array) -> Posed:
        if world is None:
            return self._goal.kinematics.of(motion)
        return observed(motion, world.take(rows, -1))
