"""A model of the errors that our kinematics cannot predict, from what each channel moves.

Points that the same controls move form a cluster, such as a knee or a hand. A cluster's error is
estimated as the root sum of squares of what its channels' drifts do to it. Playback corrects each
cluster on its own, so a knee that is hard to hold costs the arms no keys.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from ...body.response import Response
from ...model.metric import SLOTS, TURNED, Measure, Metric, Space, on_channels
from ...model.promise import PERCENT
from ...steps import Array
from ..goal import Goal

NAME = "EFFECTS"
FAINT = 0.05  # of the most that a property does anywhere: less does not set a point apart
MOST_CHANNELS = 32  # in a cluster's sum; the weaker ones are left to the correction by playback


@dataclass(frozen=True)
class Effects:
    """Points are the `SLOTS` of each joint, in one row."""

    clusters: Array  # (points,), each one's cluster among K, or -1
    is_predicted: Array  # (points,), the goal's other measures answer for it, or nothing does
    gains: Array  # (K, moving), how far a unit of each channel moves each cluster, in limits
    is_most: bool  # most of what is seen is beyond our kinematics, as on a control rig

    @classmethod
    def of(cls, goal: Goal, response: Response, distance: float, tolerance: float) -> "Effects":
        """`distance` is the limit of the points, in percent. Angles go by the `tolerance`."""
        assert response.effects is not None
        limits = PERCENT * np.where(np.arange(SLOTS) == TURNED, tolerance, distance)
        by_point = (
            response.effects[..., goal.moving] / limits[:, None].astype(np.float32)
        ).reshape(-1, len(goal.moving))
        moved = np.flatnonzero(by_point.any(1))
        properties = goal.motion.properties[goal.moving]
        by_property = np.column_stack(
            [by_point[np.ix_(moved, properties == name)].max(1) for name in np.unique(properties)]
        )
        patterns = np.packbits(by_property > FAINT * by_property.max(0, initial=0), 1)
        clusters = np.full(len(by_point), -1)
        clusters[moved] = np.unique(patterns, axis=0, return_inverse=True)[1].ravel()
        is_predicted = response.trusted.repeat(SLOTS) | (clusters < 0)
        is_most = response.trusted[goal.motion.rig.seen].mean() < 0.5
        return cls(clusters, is_predicted, _largest(clusters, by_point), bool(is_most))

    def in_metric(self, metric: Metric, least_effects: Array) -> Metric:
        """In place of a limit on each channel alone. Only the (moving,) least effects keep one."""
        with np.errstate(divide="ignore"):
            weak = on_channels("SIDE_EFFECTS", 1 / least_effects)
        others = tuple(measure for measure in metric.measures if measure.name != weak.name)
        return replace(metric, measures=others).adding(weak, self._measure())

    def tightness(self, goal: Goal) -> Array:
        """(K, N): that of each cluster's tightest head or tail."""
        joints, ends, rows = goal.tightness.shape
        clusters = self.clusters.reshape(joints, SLOTS)[:, :ends].ravel()
        return _largest(clusters, goal.tightness.reshape(-1, rows), len(self.gains)).clip(1)

    def split(self, errors: Array) -> Array:
        """(1 + K, T), of the points' errors: the largest predicted one, and each cluster's."""
        predicted = errors[self.is_predicted].max(0, initial=0)
        return np.vstack([predicted, _largest(self.clusters, errors)])

    def _measure(self) -> Measure:
        channels = np.argsort(-self.gains, 1)[:, :MOST_CHANNELS]
        gains = np.take_along_axis(self.gains, channels, 1)
        layout = gains.ravel(), channels.ravel(), np.arange(gains.size + 1)
        matrix = csr_array(layout, (gains.size, self.gains.shape[1]))
        return Measure(NAME, Space.VALUES, matrix, channels[:, 0], np.ones(len(gains)))


def _largest(clusters: Array, values: Array, count: int | None = None) -> Array:
    """(K, n): the largest of the (points, n) values in each cluster."""
    largest = np.zeros((count or clusters.max() + 1, values.shape[1]), np.float32)
    for cluster in range(len(largest)):
        largest[cluster] = values[clusters == cluster].max(0, initial=0)
    return largest
