"""Simulates how a game engine or viewer plays an exported file, so that the fit can be checked.

Curves for the file's nodes go in, and world transforms come out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.math import rotations
from ...core.math.curves import LEFT, RIGHT, VALUE, Curves, Part, segments_at
from ...core.model.evaluator import Evaluator
from ...core.model.kinematics import Kinematics, observed
from ...core.model.metric import Metric
from ...core.model.motion import Motion
from ...core.model.promise import PLANTED_SHARE
from ...core.stages.fit import with_still
from ...core.steps import Array, Steps, chunks
from .skeleton import Skeleton
from .takes import Take


@dataclass(frozen=True)
class Viewer(Evaluator):
    """Plays curves as a file's viewer will. Its source is the take as Blender played it."""

    skeleton: Skeleton
    take: Take
    motion: Motion

    def __call__(self, parts: Sequence[Part] | None, times: Array) -> Array:
        motion, skeleton = self.motion, self.skeleton
        rows = np.searchsorted(self.take.times, times).clip(max=len(self.take.times) - 1)
        if parts is None:
            matrices = self.take.matrices[:, rows][skeleton.rows]
            placement = matrices[0] / np.float32(motion.rig.size)
            world = np.concatenate([placement[None], placement @ matrices[1:]])
            world = world @ skeleton.bases[:, None].astype(np.float32)
            return np.ascontiguousarray(world[:, :, :3].transpose(0, 3, 2, 1), np.float32)
        values = motion.values[:, rows].astype(np.float32)
        for part in map(self._with_still_components, parts):
            curves = with_unit_quaternions(motion, part)
            values[part.channels] = curves.at(times)
            if self.take.interpolation == "LINEAR" and curves.constant is None:
                quaternion_columns = motion.quaternions(part.channels)
                if quaternion_columns.size and len(curves.times) > 1:
                    values[part.channels[quaternion_columns]] = _slerped(
                        curves, quaternion_columns, times
                    )
        return Kinematics(motion.rig)(motion.pose(values)).world

    def _with_still_components(self, part: Part) -> Part:
        """Files store whole properties, so add the components that the part lacks."""
        properties = self.motion.properties
        others = np.flatnonzero(np.isin(properties, properties[part.channels]))
        still = np.setdiff1d(others, part.channels)
        return with_still(self.motion.during(slice(-1, None)), part, still) if len(still) else part

    def conversion_error(self) -> Steps[float]:
        """The error, in percent, that the file's nodes have even with a key on every frame.

        It is scaled as if it fell on a planted point, whose limit is tighter.
        """
        rig, worst = self.motion.rig, 0.0
        metric = Metric.of(self.motion, np.zeros(0, int), rig.seen)
        for chunk in chunks(len(self.motion.times), max(len(rig), metric.width)):
            poses = self.motion.during(chunk)
            both = Kinematics(rig).of(poses), observed(poses, self(None, poses.times))
            states = (metric.state(posed, poses.values[:0]) for posed in both)
            worst = max(worst, metric.worst(*states) / PLANTED_SHARE)
            yield "Converting the poses"
        return worst


def with_unit_quaternions(motion: Motion, part: Part) -> Curves:
    """The curves with unit quaternions on the keys, which files require and the fit does not.

    Each segment is multiplied by the straight line between its ends' inverse lengths. Scaling a
    quaternion leaves its rotation alone, so the only error is the product's dropped quartic term.
    """
    curves, quaternion_columns = part.curves, motion.quaternions(part.channels).T
    coefficients = curves.coefficients.copy()
    quaternions = coefficients[..., quaternion_columns]
    factors = 1 / np.linalg.norm(quaternions[:, VALUE], axis=-1, keepdims=True)
    rates = np.diff(factors, axis=0) / np.diff(curves.times)[:, None, None]
    scaled = quaternions * factors[:, None]
    scaled[:-1, RIGHT] += rates * quaternions[:-1, VALUE]
    scaled[1:, LEFT] += rates * quaternions[1:, VALUE]
    coefficients[..., quaternion_columns] = scaled
    return replace(curves, coefficients=coefficients)


def _slerped(curves: Curves, quaternion_columns: Array, times: Array) -> Array:
    """The quaternion channels at these times, by slerp between the keys."""
    keys, values = (
        segments_at(curves.times, times),
        curves.coefficients[:, VALUE].T[quaternion_columns],
    )
    shares = (times - curves.times[keys]) / np.diff(curves.times)[keys]
    return rotations.slerp(values[..., keys], values[..., keys + 1], shares)
