"""What each channel moves, on a rig whose constraints or drivers we cannot predict."""

from dataclasses import dataclass, replace

import numpy as np

from ..measure.metric import Metric
from ..model.evaluator import Evaluator, dense, play
from ..model.kinematics import Kinematics, Posed, observed
from ..model.motion import Motion
from ..model.promise import PERCENT
from ..model.rig import NUMBER
from ..steps import Array, Steps

NUDGE = 0.01  # in rig sizes: well above rounding, and small enough for a linear response
SHORTEST_LEVER = 0.2  # a control may move far more than hangs from it, so it is nudged no further
AGREEMENT = 0.2  # the share by which a response may differ from our prediction
NOTICED = 2e-5  # in rig sizes: a smaller response is rounding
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
    evaluator: Evaluator, samples: Motion, world: Array, moving: Array, levers: Array
) -> Steps[Response]:
    """Nudge each channel, and compare how far the joints move from `world` there and here."""
    rig, frames = samples.rig, len(samples.times)
    kinematics, metric = Kinematics(rig), Metric.of(samples, moving[:0], rig.seen)

    def moved(posed: Posed, rest: Posed) -> Array:
        errors = metric.errors(*(metric.state(each, each.pose[0, :0]) for each in (posed, rest)))
        shares = [
            own / each.limits[:, None] for own, each in zip(errors, metric.measures, strict=True)
        ]
        return PERCENT * metric.by_joint(shares, len(rig))

    nudges, tried = NUDGE / np.maximum(levers, SHORTEST_LEVER), np.tile(moving, PROBES)
    true, own = np.empty((2, len(rig), len(tried)))
    for begin in range(0, len(tried), frames):
        batch = slice(begin, begin + frames)
        channels = tried[batch]
        rows = np.linspace(0, frames - 1, len(channels)).round().astype(int)
        rest = samples.during(rows)
        nudged = replace(rest, values=rest.values.copy())
        nudged.values[channels, np.arange(len(rows))] += nudges[channels]
        played = yield from play(evaluator, [dense(nudged, moving)], nudged)
        true[:, batch] = moved(observed(nudged, played), observed(rest, world[..., rows]))
        own[:, batch] = moved(kinematics.of(nudged), kinematics.of(rest))

    trusted = rig.predicted | (np.abs(true - own).sum(1) < AGREEMENT * true.sum(1))
    unexplained = true * (true * (1 - AGREEMENT) > own * trusted[:, None])
    effects = np.where(trusted[samples.joints], 0, np.minimum(levers, LEAST_EFFECT))
    found = unexplained.max(0).reshape(PROBES, -1).max(0) / nudges[moving]
    effects[moving] = np.maximum(effects[moving], found)
    moves = predicted(samples).moves & trusted[:, None]
    moves[:, moving] |= true.reshape(len(rig), PROBES, -1).max(1) > NOTICED
    return Response(trusted, effects.astype(np.float32), moves)
