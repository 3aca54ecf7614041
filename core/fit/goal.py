"""A fitting problem: the motion to match, the channels that may change, and the limits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..model.kinematics import Kinematics, Posed
from ..model.metric import Metric, State
from ..model.motion import Motion
from ..model.promise import BETWEEN_SAMPLES
from ..steps import STEP_SIZE, Array
from .rules import Rules

# The weight that pulls each curve to its source, so that bones don't bend to cancel each other's
# errors. By count the error comes first, and a weaker pull lowers it.
REGULARISATION_BY_TOLERANCE, REGULARISATION_BY_COUNT = 0.5, 0.01
ARC_MARGIN = 1.04  # the blend between two samples is only approximate, so it gets a margin
KEPT_STEPS = 4  # a goal that takes no more steps than this keeps its target in memory


@dataclass(frozen=True)
class Goal:
    """Errors are measured in limits, so that 1 is the most allowed everywhere."""

    source: Motion  # on a timeline of N rows
    motion: Motion  # the same, with the curves that are not fitted as they now play
    moving: Array  # the channels that are fitted
    sensitivities: Array  # (moving,), how far a unit of each moves what one sees, in limits
    kinematics: Kinematics
    metric: Metric  # what the fit can predict
    rules: Rules
    strictness: Array  # (N,), a factor on all errors of each row
    tightness: Array  # (J, 2, N), a further factor for each head and tail
    required: Array  # (N,), rows that must be key poses
    exact: Array  # (N,), those of them that must hold the source's pose
    regularisation: float = REGULARISATION_BY_COUNT
    whole_body: bool = False  # every key of the first part is a key pose, like the required ones
    whole_metric: Metric | None = None  # what must hold, if that is more than the fit can predict
    original: Motion | None = None  # the source without an earlier result's channels, if it has any

    @classmethod
    def of(cls, rules: Rules, metric: Metric, sensitivities: Array, **fields: Any) -> "Goal":
        """A goal for the rules' motion and channels. Other fields have defaults."""
        motion, rows = rules.motion, len(rules.motion.times)
        between = np.float32(ARC_MARGIN / BETWEEN_SAMPLES)
        defaults: dict[str, Any] = {
            "source": motion,
            "kinematics": fields.get("kinematics") or Kinematics(motion.rig),
            "strictness": np.where(motion.is_sample, np.float32(1), between),
            "tightness": np.ones((len(motion.rig), 2, rows), np.uint8),
            "required": np.zeros(rows, bool),
            "exact": np.zeros(rows, bool),
        }
        given: dict[str, Any] = {"rules": rules, "metric": metric, "sensitivities": sensitivities}
        return cls(motion=motion, moving=rules.moving, **defaults | given | fields)

    @property
    def values(self) -> Array:
        """(moving, N): a copy of the source's."""
        return np.asarray(self.motion.values[self.moving])

    @property
    def width(self) -> int:
        return max(len(self.motion.rig), self.metric.width)

    def during(self, rows: Array) -> "Goal":
        motion = self.motion.during(rows)
        return replace(
            self,
            source=motion if self.source is self.motion else self.source.during(rows),
            motion=motion,
            rules=self.rules.during(motion, rows),
            strictness=self.strictness[rows],
            tightness=self.tightness[..., rows],
            required=self.required[rows],
            exact=self.exact[rows],
            original=self.original and self.original.during(rows),
        )

    def samples_around(self, rows: Array) -> tuple[Array, Array]:
        """The nearest sample at or before each row, and at or after it."""
        samples = np.flatnonzero(self.motion.is_sample)
        before = samples.take(np.searchsorted(samples, rows, "right") - 1, mode="clip")
        return before, samples.take(np.searchsorted(samples, rows), mode="clip")

    def free_paths(self, is_pose: Array, rows: Array) -> Array:
        """The rows between neighbouring samples that are both key poses. They have no limit."""
        before, after = self.samples_around(rows)
        return np.asarray(is_pose[before] & is_pose[after] & ~self.motion.is_sample[rows])

    def weights(self, metric: Metric, rows: Array, factors: Array | float = 1) -> list[Array]:
        """For each measure, (items, rows): one over the limits, times a factor for each row."""
        by_measure, strictness = [], self.strictness[rows] * factors
        for measure in metric.measures:
            weights = (1 / measure.limits[:, None]).astype(np.float32) * strictness.astype(
                np.float32
            )
            if measure.name == "ENDS":
                weights *= self.tightness.take(rows, -1)[measure.owners[::2]].reshape(weights.shape)
            by_measure.append(weights)
        return by_measure

    def target(self, rows: Array) -> State:
        """The poses to match."""
        if self._whole_target is None:
            return self._target(rows)
        return {space: poses.take(rows, -1) for space, poses in self._whole_target.items()}

    def reachable(self, metric: Metric, rows: Array, original: Posed, nearest: Posed) -> Posed:
        """The original, except for joints that other channels' edits have moved out of reach."""
        no_values = self.motion.values[self.moving, :1].repeat(len(rows), 1)
        errors = metric.errors(metric.state(nearest, no_values), metric.state(original, no_values))
        shares = [a * b for a, b in zip(errors, self.weights(metric, rows), strict=True)]
        edited = metric.by_joint(shares, len(self.motion.rig)) > 1
        world = np.where(edited[:, None, None], nearest.world, original.world)
        return replace(nearest, world=world)

    @cached_property
    def _whole_target(self) -> State | None:
        rows = np.arange(len(self.motion.times))
        return self._target(rows) if len(rows) * self.width <= KEPT_STEPS * STEP_SIZE else None

    def aim(self, rows: Array) -> Posed:
        kinematics = self.kinematics if self.source is self.motion else self._source_kinematics
        posed = kinematics.of(self.source.during(rows))
        if self.original:
            original = Kinematics(self.source.rig).of(self.original.during(rows))
            posed = self.reachable(self.metric, rows, original, posed)
        return posed

    def _target(self, rows: Array) -> State:
        return self.metric.state(self.aim(rows), self.source.values.take(rows, 1)[self.moving])

    @cached_property
    def _source_kinematics(self) -> Kinematics:
        return Kinematics(self.source.rig, self.source)
