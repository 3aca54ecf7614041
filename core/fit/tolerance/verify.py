"""Measures a fit's true errors, on every row and vertex. The search itself only estimates them.

The fitted channels' values go in, and each row's largest error comes out. An evaluator plays the
joints that our kinematics cannot predict.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...math.curves import Part
from ...model.evaluator import CHECKING, Evaluator, play
from ...model.kinematics import observed
from ...model.metric import Metric, Space
from ...steps import Array, Steps, chunks
from ..goal import Goal
from .effects import Effects
from .keys import Keys

FEWEST_ROWS = 48  # per step; numpy is inefficient on shorter arrays


@dataclass(frozen=True)
class Playback:
    """An evaluator, with what it needs beside the fitted curves."""

    evaluator: Evaluator
    others: Sequence[Part]  # the curves of the channels that are not fitted
    world: Array  # (J, 4, 3, N): the target transforms, from `baseline`
    effects: Effects | None = None  # the fit's model of what only the evaluator can play

    def during(self, rows: Array) -> "Playback":
        return replace(self, world=self.world[..., rows[0] : rows[-1] + 1])


def baseline(
    goal: Goal, evaluator: Evaluator, dense: Sequence[Part], original: Array, is_partial: bool
) -> Steps[Array]:
    """(J, 4, 3, N): the world transforms that the evaluator's playback is compared with.

    On the samples these are the source's, `original`. Between them, they are what the `dense`
    curves play, which have a key on every row. `is_partial` means that only some bones or frames
    are fitted. The other curves may then put a joint beyond its limit already, and its target is
    what the dense curves play.
    """
    motion, sample_rows = goal.motion, np.flatnonzero(goal.motion.is_sample)
    assert goal.whole_metric is not None
    played_rows = np.flatnonzero(~motion.is_sample | is_partial)
    played = yield from play(evaluator, dense, motion.during(played_rows))
    world = np.empty((*original.shape[:-1], len(motion.times)), np.float32)
    for joints in chunks(len(world), len(motion.times) // 4, at_least=1):
        world[joints, ..., sample_rows] = original[joints]
        world[joints, ..., played_rows] = played[joints]
        yield CHECKING
    for chunk in chunks(len(sample_rows), goal.width, at_least=1) if is_partial else ():
        poses = motion.during(sample_rows[chunk])
        source_and_dense = (
            observed(poses, original[..., chunk]),
            observed(poses, world[..., sample_rows[chunk]]),
        )
        world[..., sample_rows[chunk]] = goal.reachable(
            goal.whole_metric, sample_rows[chunk], *source_and_dense
        ).world
        yield CHECKING
    return world


class Verifier:
    """Measures the errors of some keys. It plays only the rows whose values have changed."""

    def __init__(self, keys: Keys, playback: Playback | None) -> None:
        self._keys, self._playback = keys, playback
        self._played = np.full(keys.flags.shape, np.nan, np.float32)
        self._effects = playback and playback.effects
        clusters = len(self._effects.gains) if self._effects else 0
        self._errors = np.zeros((1 + clusters, len(keys.times)), np.float32)

    def errors(self, values: Array, wanted: Array) -> Steps[Array]:
        """(1 + K, N): the largest errors over their limits, or 0 outside the `wanted` rows.

        The first is of all that we predict, and the others are of the K clusters of `Effects`.
        `values` are the (moving, N) values that the keys play.
        """
        goal, playback, values = self._keys.goal, self._playback, values.astype(np.float32)
        metric = goal.whole_metric or goal.metric
        stale = np.flatnonzero((values != self._played).any(0) & wanted)
        if playback and len(stale):
            parts = [*playback.others, *self._keys.curves()]
            world = yield from play(playback.evaluator, parts, goal.motion.during(stale))
        for chunk in chunks(len(stale), metric.width, FEWEST_ROWS):
            rows = stale[chunk]
            source, played = goal.motion.during(rows), goal.motion.during(rows)
            played.values[goal.moving] = self._played[:, rows] = values[:, rows]
            if playback:
                posed = observed(played, world[..., chunk])
                target = observed(source, playback.world.take(rows, -1))
            else:
                posed, target = goal.kinematics.of(played), goal.aim(rows)
            states = (
                metric.state(posed, values[:, rows]),
                metric.state(target, source.values[goal.moving]),
            )
            terms = zip(metric.errors(*states), goal.weights(metric, rows), strict=True)
            self._errors[:, rows] = self._largest(
                metric, [error * weight for error, weight in terms]
            )
            yield CHECKING if playback else "Checking between samples"
        return np.asarray(self._errors * wanted)

    def _largest(self, metric: Metric, shares: list[Array]) -> Array | float:
        """Reduce each measure's errors over their limits to the 1 + K that `errors` returns."""
        if not (self._effects and shares):
            return np.max([errors.max(0) for errors in shares], 0) if shares else 0
        by_slot = metric.by_slot(shares, len(self._keys.goal.motion.rig))
        largest = self._effects.split(by_slot.reshape(-1, by_slot.shape[-1]))
        for measure, errors in zip(metric.measures, shares, strict=True):
            # Errors of values and lengths are in no joint's slot, and need no evaluator.
            if measure.space in {Space.VALUES, Space.LENGTHS}:
                largest[0] = np.maximum(largest[0], errors.max(0))
        return largest
