"""How far the user's edits take a subject from its source.

The source and the edited motion are compared frame by frame, with the same metric as a fit's error.
"""

from dataclasses import dataclass

import numpy as np

from ..model.evaluator import Evaluator, over, play
from ..model.kinematics import Kinematics, observed
from ..model.metric import Metric, Space
from ..model.motion import Motion
from ..steps import Array, Steps, chunks

UNSEEN = 0.005  # percent: less than the report shows


@dataclass(frozen=True)
class Departure:
    frames: Array
    amounts: Array  # by frame, in percent of rig size; for a number, the tolerance that allows it
    name: str  # of the bone or number that is furthest off

    @property
    def worst(self) -> float:
        return float(self.amounts.max())

    @property
    def frame(self) -> float:
        return float(self.frames[self.amounts.argmax()])


def departure(
    source: Motion, edited: Motion, evaluators: tuple[Evaluator, Evaluator] | None
) -> Steps[Departure | None]:
    """None if the edits are too small to show. The motions may have different channels."""
    motions, rig = (source, edited), edited.rig
    numbers = [row for row in edited.numbers if edited.ids[row] in source.ids]
    rows = [source.ids.index(edited.ids[row]) for row in numbers], numbers
    metric = Metric.of(edited, np.array(numbers, int), rig.seen)
    worlds = []
    for evaluator, motion in zip(evaluators or (), motions, strict=False):
        worlds.append((yield from play(over(evaluator, motion), None, motion)))

    amounts, name = np.zeros(len(edited.times)), ""
    kinematics = [Kinematics(motion.rig) for motion in motions]
    for chunk in chunks(len(amounts), max(metric.width, len(rig)), at_least=1):
        states = []
        for side, motion in enumerate(whole.during(chunk) for whole in motions):
            posed = (
                observed(motion, worlds[side][..., chunk])
                if worlds
                else kinematics[side].of(motion)
            )
            states.append(metric.state(posed, motion.values[rows[side]]))
        for measure, errors in zip(metric.measures, metric.errors(*states), strict=True):
            shares = errors / measure.limits[:, None]
            if shares.max() > amounts.max():
                owner = measure.owners[shares.max(1).argmax()]
                is_value = measure.space is Space.VALUES
                name = edited.numbers[numbers[owner]].name if is_value else rig.names[owner]
            amounts[chunk] = np.maximum(amounts[chunk], shares.max(0))
        yield "Measuring the error"
    return Departure(edited.times, amounts, name) if amounts.max() > UNSEEN else None
