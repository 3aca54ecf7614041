"""What each channel moves, on a rig whose constraints or drivers we cannot predict."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..model.evaluator import CHECKING, Evaluator, dense, play
from ..model.kinematics import Kinematics, Posed, observed
from ..model.metric import Metric
from ..model.motion import Motion
from ..model.promise import PERCENT
from ..model.rig import NUMBER
from ..steps import Array, Steps, chunks

NUDGE = 0.01  # in rig sizes: well above rounding, and small enough for a linear response
SHORTEST_LEVER = 0.2  # a control may move far more than hangs from it, so it is nudged no further
AGREEMENT = 0.2  # the share by which a response may differ from our prediction
NOTICED = 2e-5  # in rig sizes: a smaller response is rounding
TREMBLE = 3e-4  # of a nudge: a smaller range is single precision's rounding
PROBES = 3  # poses in which each channel is tried
LEAST_EFFECT = 0.05  # even where it moves nothing that is seen, a control stays near its source


@dataclass(frozen=True)
class Response:
    trusted: Array  # (J,), the joints that respond as we predict
    side_effects: Array  # (C,), how far a unit of each channel moves the others, in rig sizes
    moves: Array  # (J, C), which joints each channel moves


def predicted(motion: Motion) -> Response:
    moves = (motion.rig.subtree[motion.joints].T > 0) & (motion.components != NUMBER)
    return Response(motion.rig.predicted, np.zeros(len(motion.values), np.float32), moves)


def probe(
    evaluator: Evaluator, samples: Motion, world: Array, moving: Array, sensitivities: Array
) -> Steps[Response]:
    """Nudge each channel, and compare how far the joints move from `world` there and here.

    Channels that cannot move the same joint share a trial. Nudging all of a joint's channels at
    once shows first which joints those are.
    """
    rig, nudges = samples.rig, NUDGE / np.maximum(sensitivities, SHORTEST_LEVER)
    trials, tried = _Trials(evaluator, samples, world, nudges), _lively(samples, moving, nudges)
    moves = predicted(samples).moves
    reach = moves[:, tried] & rig.seen[:, None]
    asked = np.ones(len(rig), bool) if rig.asked is None else rig.asked
    owners = np.where(samples.components == NUMBER, samples.properties, samples.joints)[tried]
    owners[~asked[samples.joints[tried]]] = len(rig)
    groups = [owners == owner for owner in np.unique(owners[owners < len(rig)])]
    true, _ = yield from trials.of([tried[group] for group in groups])
    for group, found in zip(groups, true.max(1).T, strict=True):
        reach[:, group] |= (found > NOTICED)[:, None]

    turns = _apart(reach)
    true, own = yield from trials.of([tried[turns == turn] for turn in np.unique(turns)])
    true, own = (each[..., turns] * reach[:, None] for each in (true, own))
    trusted = rig.predicted | (np.abs(true - own).sum((1, 2)) < AGREEMENT * true.sum((1, 2)))
    unexplained = true * (true * (1 - AGREEMENT) > own * trusted[:, None, None])
    effects = np.where(trusted[samples.joints], 0, np.minimum(sensitivities, LEAST_EFFECT))
    effects[tried] = np.maximum(effects[tried], unexplained.max((0, 1)) / nudges[tried])
    moves &= trusted[:, None]
    moves[:, tried] |= true.max(1) > NOTICED
    return Response(trusted, effects.astype(np.float32), moves)


def _lively(samples: Motion, moving: Array, nudges: Array) -> Array:
    """Without the properties that only tremble by rounding, of which a bake leaves hundreds."""
    properties = samples.properties
    lively = np.ptp(samples.values, axis=1) > TREMBLE * nudges
    return np.asarray(moving[np.isin(properties[moving], properties[lively])])


def _apart(reach: Array) -> Array:
    """For each column of (J, n), the first turn in which no other one reaches any of its joints."""
    turns, taken = np.zeros(reach.shape[1], int), np.zeros((len(reach), reach.shape[1]), bool)
    for column, joints in enumerate(reach.T):
        turns[column] = taken[joints].any(0).argmin()
        taken[joints, turns[column]] = True
    return turns


@dataclass(frozen=True)
class _Trials:
    evaluator: Evaluator
    samples: Motion
    world: Array
    nudges: Array  # (C,)

    def of(self, groups: list[Array]) -> Steps[Array]:
        """(2, J, PROBES, groups): how far each moves the joints, in truth and by our kinematics."""
        samples, frames = self.samples, len(self.samples.times)
        found = np.zeros((2, len(samples.rig), PROBES * len(groups)), np.float32)
        # Each batch spans the clip, and takes from each probe's share of it.
        batches = -(-found.shape[-1] // frames)
        for batch in range(batches):
            trials = np.arange(batch, found.shape[-1], batches)
            rows = np.linspace(0, frames - 1, len(trials)).round().astype(int)
            rest = samples.during(rows)
            nudged = replace(rest, values=rest.values.copy())
            for column, trial in enumerate(trials):
                channels = groups[trial % len(groups)]
                nudged.values[channels, column] += self.nudges[channels]
            free = dense(nudged, np.flatnonzero(samples.free))
            played = yield from play(self.evaluator, [free], nudged)
            for some in chunks(len(rows), 2 * len(samples.rig), at_least=1):
                after, before = nudged.during(some), rest.during(some)
                found[0][:, trials[some]] = self._moved(
                    observed(after, played[..., some]),
                    observed(before, self.world[..., rows[some]]),
                )
                found[1][:, trials[some]] = self._moved(*map(self._kinematics.of, (after, before)))
                yield CHECKING
        return found.reshape(2, len(samples.rig), PROBES, len(groups))

    @cached_property
    def _kinematics(self) -> Kinematics:
        return Kinematics(self.samples.rig)

    @cached_property
    def _metric(self) -> Metric:
        return Metric.of(self.samples, np.zeros(0, int), self.samples.rig.seen)

    def _moved(self, posed: Posed, rest: Posed) -> Array:
        metric = self._metric
        errors = metric.errors(*(metric.state(each, each.pose[0, :0]) for each in (posed, rest)))
        shares = [
            own / each.limits[:, None] for own, each in zip(errors, metric.measures, strict=True)
        ]
        return PERCENT * metric.by_joint(shares, len(posed.world))
