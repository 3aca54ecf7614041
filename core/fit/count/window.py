"""Some segments of curves that share their keys, laid out to be fitted together."""

import numpy as np

from ...math.basis import Basis
from ...math.curves import LEFT, RIGHT, VALUE
from ...steps import Array
from ..goal import Goal
from ..jacobian import Jacobian
from ..problem import Problem, Trial


class Window(Problem):
    def __init__(
        self,
        goal: Goal,
        keys: Array,
        segments: Array,
        rows: Array,
        counts: Array,
        jacobian: Jacobian | None,
    ) -> None:
        """`rows` are those to look at, `counts` of them for each of the segments in turn."""
        times = goal.motion.times
        self.segments, self.counts = segments, counts
        self.keys = np.union1d(segments, segments + 1)
        self.local = np.searchsorted(self.keys, segments)
        self.starts = np.cumsum(counts) - counts
        basis = Basis(times[keys[self.keys]], times[rows], self.local.repeat(counts))
        is_pose = np.zeros(len(times), bool)
        is_pose[keys] = goal.whole_body
        super().__init__(
            goal, basis, rows, np.float32(1) * ~goal.free_paths(is_pose, rows), jacobian
        )

        # Coefficients that also shape a segment outside the window must stay.
        inside = np.zeros(len(keys) + 1, bool)
        inside[segments + 1] = inside[[0, -1]] = True
        self.borders = np.zeros((len(self.keys), 3, 1), bool)
        self.borders[:, LEFT, 0] = ~inside[self.keys]
        self.borders[:, RIGHT, 0] = ~inside[self.keys + 1]
        self.borders[:, VALUE] = self.borders.any(1)

    def worst(self, trial: Trial) -> Array:
        """Each segment's largest error."""
        return np.maximum.reduceat(trial.row_errors, self.starts)
