"""Some segments of a draft, laid out to be played and measured together."""

from dataclasses import dataclass

import numpy as np

from ..measure.metric import Space, State, difference
from ..model.basis import Basis
from ..model.curves import LEFT, RIGHT, VALUE
from ..model.kinematics import Posed
from ..model.rotations import norm
from ..steps import Array
from .goal import Goal


@dataclass(frozen=True)
class Trial:
    """How some knots play."""

    knots: Array
    posed: Posed
    state: State
    drift: Array  # (moving, n), from the source's values to the fit's
    gaps: list[Array]  # for each measure (items, d, n), from the goal to the fit
    errors: list[Array]  # for each measure (items, n), in limits


class Window:
    def __init__(
        self, goal: Goal, keys: Array, segments: Array, rows: Array, counts: Array, bias: Array
    ) -> None:
        """`rows` are those to look at, `counts` of them for each of the segments in turn.

        Our own errors are multiplied by `bias`, which has a factor for every row of the goal.
        """
        motion = goal.motion
        self.goal, self.segments, self.rows, self.counts = goal, segments, rows, counts
        self.keys = np.union1d(segments, segments + 1)
        self.local = np.searchsorted(self.keys, segments)
        self.starts = np.cumsum(counts) - counts
        some = motion.during(rows)
        self.basis = Basis(motion.times[keys[self.keys]], some.times, self.local.repeat(counts))
        self.places = motion.components[goal.moving], motion.joints[goal.moving]
        self._pose, self._mount = some.pose(some.values), some.mount
        self._target = goal.target(rows)
        self.values = self._target[Space.VALUES]

        bare = goal.are_neighbours(keys[segments], keys[segments + 1])
        self.counted = some.is_sample | ~bare.repeat(counts)
        factors = bias[rows] * self.counted
        self.gains = goal.gains(goal.metric, rows, factors)
        self.strictness = goal.strictness[rows] * bias[rows]

        # Knots that also shape a segment outside the window must stay.
        inside = np.zeros(len(keys) + 1, bool)
        inside[segments + 1] = inside[[0, -1]] = True
        self.borders = np.zeros((len(self.keys), 3, 1), bool)
        self.borders[:, LEFT, 0] = ~inside[self.keys]
        self.borders[:, RIGHT, 0] = ~inside[self.keys + 1]
        self.borders[:, VALUE] = self.borders.any(1)

    def play(self, knots: Array) -> Trial:
        values = self.basis.evaluate(knots).astype(np.float32, order="C")
        pose = self._pose.copy()
        pose[self.places] = values
        posed, metric = self.goal.kinematics(pose, self._mount), self.goal.metric
        state = metric.state(posed, values)
        apart = difference(state, self._target)
        gaps = [measure.gaps(apart) for measure in metric.measures]
        errors = [norm(gap, 1) * gains for gap, gains in zip(gaps, self.gains, strict=True)]
        return Trial(knots, posed, state, apart[Space.VALUES], gaps, errors)

    def row_errors(self, trial: Trial) -> Array:
        by_measure = [errors.max(0) for errors in trial.errors]
        return np.asarray(np.max(by_measure, 0) if by_measure else np.zeros(len(self.rows)))

    def worst(self, trial: Trial) -> Array:
        """Each segment's largest error."""
        return np.maximum.reduceat(self.row_errors(trial), self.starts)
