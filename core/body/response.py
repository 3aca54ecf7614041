"""What each channel moves, on a rig whose constraints or drivers we cannot predict.

The method is finite differences: each channel is nudged, an evaluator plays the result, and the
joints' displacement is compared with what forward kinematics predicts. Channels that move no joint
in common are nudged together, as when a sparse Jacobian is estimated by colouring its columns.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..model.evaluator import CHECKING, Evaluator, dense, play
from ..model.kinematics import Kinematics, Posed, observed
from ..model.metric import SLOTS, TURNED, Metric
from ..model.motion import Motion
from ..model.promise import PERCENT
from ..model.rig import NUMBER
from ..steps import Array, Steps, chunks

NUDGE = 0.01  # in rig sizes: well above rounding, and small enough for a linear response
# Limits the nudge, since a control can move far more than its children through constraints.
LEAST_SENSITIVITY = 0.2
AGREEMENT = 0.2  # the share by which a response may differ from our prediction
LEAST_RESPONSE = 2e-5  # in rig sizes: a smaller response is rounding
LEAST_RANGE = 3e-4  # of a nudge: a smaller range is single precision's rounding
PROBES = 3  # poses in which each channel is tried
LEAST_EFFECT = 0.05  # keeps a control near its source even if it moves nothing visible


@dataclass(frozen=True)
class Response:
    trusted: Array  # (J,), the joints that respond as we predict
    side_effects: Array  # (C,), how far a unit of each channel moves the others, in rig sizes
    moves: Array  # (J, C), which joints each channel moves
    # (J, SLOTS, C), where it was measured: the side effects on each kind of a joint's errors.
    effects: Array | None = None


def predicted(motion: Motion) -> Response:
    """The response by forward kinematics alone: a channel moves its joint's subtree."""
    moves = (motion.rig.subtree[motion.joints].T > 0) & (motion.components != NUMBER)
    return Response(motion.rig.predicted, np.zeros(len(motion.values), np.float32), moves)


def probe(
    evaluator: Evaluator, samples: Motion, world: Array, moving: Array, sensitivities: Array
) -> Steps[Response]:
    """Measure the response of the `moving` channels. `world` is the samples as they are played.

    A first pass nudges all channels of a joint at once, to learn which joints they can move. The
    second nudges every channel, sharing a trial between those that cannot move the same joint.
    A side effect is a displacement that our kinematics does not account for.
    """
    rig, nudges = samples.rig, NUDGE / np.maximum(sensitivities, LEAST_SENSITIVITY)
    trials, tried = _Trials(evaluator, samples, world, nudges), _varying(samples, moving, nudges)
    moves = predicted(samples).moves

    # First pass. `reach` is (J, tried): the joints that each channel may move.
    reach = moves[:, tried] & rig.seen[:, None]
    asked = np.ones(len(rig), bool) if rig.asked is None else rig.asked
    owners = np.where(samples.components == NUMBER, samples.properties, samples.joints)[tried]
    # A joint that is not asked gets no trial here, and keeps its predicted reach.
    owners[~asked[samples.joints[tried]]] = len(rig)
    groups = [owners == owner for owner in np.unique(owners[owners < len(rig)])]
    by_group, _ = yield from trials.displacements([tried[group] for group in groups])
    for group, displacement in zip(groups, by_group[:, :TURNED].max((1, 2)).T, strict=True):
        reach[:, group] |= (displacement > LEAST_RESPONSE)[:, None]

    # Second pass. In a shared trial, a joint's displacement is due to the channel that reaches it.
    colours = _colour_columns(reach)
    shared_trials = [tried[colours == colour] for colour in np.unique(colours)]
    displacements = yield from trials.displacements(shared_trials)
    # Both are (J, PROBES, tried): how far the points of a joint move at most, without its angles.
    actual, expected = displacements[:, :, :TURNED].max(2)[..., colours] * reach[:, None]
    disagreement = np.abs(actual - expected).sum((1, 2))
    trusted = rig.predicted | (disagreement < AGREEMENT * actual.sum((1, 2)))

    # One side effect per channel: the largest on any joint in any probe, per unit of the channel.
    # A displacement counts in full if its joint is not trusted, or if it clearly exceeds ours.
    unexplained = actual * (actual * (1 - AGREEMENT) > expected * trusted[:, None, None])
    side_effects = np.where(trusted[samples.joints], 0, np.minimum(sensitivities, LEAST_EFFECT))
    side_effects[tried] = np.maximum(side_effects[tried], unexplained.max((0, 1)) / nudges[tried])
    moves &= trusted[:, None]
    moves[:, tried] |= actual.max(1) > LEAST_RESPONSE

    # The same test for `Response.effects`, but for each joint and slot, angles included.
    # Both are (J, SLOTS, PROBES, colours). The probes are combined by their root mean square.
    played, explained = displacements[0], displacements[1] * trusted[:, None, None, None]
    is_unexplained = (played * (1 - AGREEMENT) > explained) & (played > LEAST_RESPONSE)
    rms_by_colour = np.sqrt(np.square(played * is_unexplained).mean(2))
    slot_effects = np.zeros((len(rig), SLOTS, len(nudges)), np.float32)
    slot_effects[..., tried] = rms_by_colour[..., colours] * reach[:, None] / nudges[tried]
    return Response(trusted, side_effects.astype(np.float32), moves, slot_effects)


def _varying(samples: Motion, moving: Array, nudges: Array) -> Array:
    """The channels of properties that change by more than rounding. A bake has many others."""
    properties = samples.properties
    varies = np.ptp(samples.values, axis=1) > LEAST_RANGE * nudges
    return np.asarray(moving[np.isin(properties[moving], properties[varies])])


def _colour_columns(reach: Array) -> Array:
    """(n,): greedy colouring of (J, n). Columns of one colour have no joint in common."""
    colours, taken = np.zeros(reach.shape[1], int), np.zeros((len(reach), reach.shape[1]), bool)
    for column, joints in enumerate(reach.T):
        colours[column] = taken[joints].any(0).argmin()
        taken[joints, colours[column]] = True
    return colours


@dataclass(frozen=True)
class _Trials:
    evaluator: Evaluator
    samples: Motion
    world: Array
    nudges: Array  # (C,)

    def displacements(self, groups: list[Array]) -> Steps[Array]:
        """(2, J, SLOTS, PROBES, groups): how far each group moves joints, played and predicted."""
        samples, frames = self.samples, len(self.samples.times)
        distances = np.zeros((2, len(samples.rig), SLOTS, PROBES * len(groups)), np.float32)
        # A frame holds one trial, so there may be several batches. Each is spread over the clip.
        batches = -(-distances.shape[-1] // frames)
        for batch in range(batches):
            trials = np.arange(batch, distances.shape[-1], batches)
            rows = np.linspace(0, frames - 1, len(trials)).round().astype(int)
            unnudged = samples.during(rows)
            nudged = replace(unnudged, values=unnudged.values.copy())
            for column, trial in enumerate(trials):
                channels = groups[trial % len(groups)]
                nudged.values[channels, column] += self.nudges[channels]
            free = dense(nudged, np.flatnonzero(samples.free))
            played = yield from play(self.evaluator, [free], nudged)
            for chunk in chunks(len(rows), 2 * len(samples.rig), at_least=1):
                after, before = nudged.during(chunk), unnudged.during(chunk)
                distances[0][..., trials[chunk]] = self._distances(
                    observed(after, played[..., chunk]),
                    observed(before, self.world[..., rows[chunk]]),
                )
                distances[1][..., trials[chunk]] = self._distances(
                    *map(self._kinematics.of, (after, before))
                )
                yield CHECKING
        return distances.reshape(2, len(samples.rig), SLOTS, PROBES, len(groups))

    @cached_property
    def _kinematics(self) -> Kinematics:
        return Kinematics(self.samples.rig)

    @cached_property
    def _metric(self) -> Metric:
        return Metric.of(self.samples, np.zeros(0, int), self.samples.rig.seen, np.zeros(0))

    def _distances(self, nudged: Posed, unnudged: Posed) -> Array:
        """(J, SLOTS, T): how far apart two poses are, by the error metric."""
        metric = self._metric
        states = (metric.state(posed, posed.pose[0, :0]) for posed in (nudged, unnudged))
        shares = [
            errors / measure.limits[:, None]
            for errors, measure in zip(metric.errors(*states), metric.measures, strict=True)
        ]
        return PERCENT * metric.by_slot(shares, len(nudged.world))
