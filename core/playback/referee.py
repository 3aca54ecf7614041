"""Blender's verdict, for rigs whose constraints, drivers or strips we cannot predict."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..curves import Curves
from ..measure import distances
from ..motion import Motion
from ..steps import Array, Steps, chunks
from .fit import Fit
from .target import Target, reachable

# Gives the (M, 4, 3, T) points of the measured bones, for curves on all channels or for the source.
Player: TypeAlias = Callable[[Curves | None, Array], Array]

NUDGE = 0.01
MOST_CAUTION = 1e5
PROBES = 3  # poses in which each channel is tried


def play(player: Player, curves: Curves | None, times: Array, width: int) -> Steps[Array]:
    parts = []
    for part in chunks(len(times), width, at_least=64):
        parts.append(player(curves and curves.around(times[part]), times[part]))
        yield "Checking against Blender"
    return np.concatenate(parts, -1)


class Referee:
    def __init__(self, player: Player, motion: Motion, points: Array) -> None:
        self.player, self.motion, self.points = player, motion, points
        self._values = np.full(motion.values.shape, np.nan, np.float32)
        self._gaps = np.zeros((len(points), 4, len(motion.times)), np.float32)

    @classmethod
    def watching(cls, player: Player, motion: Motion) -> Steps["Referee"]:
        """See where Blender puts the points on every row of the motion."""
        dense = Curves.through(motion.times, motion.values)
        return cls(player, motion, (yield from play(player, dense, motion.times, len(motion.rig))))

    def hidden_levers(self, moving: Array, levers: Array) -> Steps[Array]:
        """How far each channel moves the points that we cannot predict, found by nudging it."""
        motion, rig = self.motion, self.motion.rig
        unpredicted = ~rig.predicted[rig.measured]
        # Even where it moves nothing that is measured, a control should stay near its source.
        found = np.where(rig.predicted[motion.joints[moving]], 0, np.minimum(levers, 0.05))
        nudges = NUDGE / np.maximum(levers, 0.2)
        trials = np.tile(np.arange(len(moving)), PROBES if unpredicted.any() else 0)
        for begin in range(0, len(trials), len(motion.times)):
            tried = trials[begin : begin + len(motion.times)]
            rows = np.linspace(0, len(motion.times) - 1, len(tried)).round().astype(int)
            values = motion.values[:, rows]
            values[moving[tried], np.arange(len(rows))] += nudges[tried]
            curves = Curves.through(motion.times[rows], values)
            points = yield from play(self.player, curves, curves.times, len(rig))
            moved = distances(points, self.points[..., rows])[unpredicted].max((0, 1))
            np.maximum.at(found, tried, moved / nudges[tried])
        return found.astype(np.float32)

    def aim_at_original(self, target: Target) -> Steps[None]:
        """An earlier result plays the other channels, and its errors count too."""
        rows, rig = np.flatnonzero(self.motion.is_sample), self.motion.rig
        original = yield from play(self.player, None, self.motion.times[rows], len(rig))
        gains = target.gains(rows, rig.measured)[rig.measured]
        self.points[..., rows] = reachable(original, self.points[..., rows], gains)

    def tighten(self, fit: Fit) -> Steps[None]:
        """Where Blender finds the fit over the limit, lower the allowance by as much."""
        motion, rig = self.motion, self.motion.rig
        curves = fit.curves.among(fit.target.moving, motion.values[:, fit.keys])
        values = curves.at(motion.times).astype(np.float32)
        rows = np.flatnonzero((values != self._values).any(0))
        if len(rows):
            points = yield from play(self.player, curves, motion.times[rows], len(rig))
            self._values, self._gaps[..., rows] = values, distances(points, self.points[..., rows])
        target = fit.target
        for window in fit.windows(fit.errors >= 0, everywhere=True):
            gains = target.gains(window.rows, rig.measured)[rig.measured] * window.counted
            errors = (self._gaps[..., window.rows] * gains).max((0, 1)) / target.caution[
                window.rows
            ]
            true = np.maximum.reduceat(errors, window.starts)
            for segment, error in zip(window.segments[true > 1], true[true > 1], strict=True):
                span = slice(fit.keys[segment], fit.keys[segment + 1] + 1)
                if target.caution[span].min() >= MOST_CAUTION:
                    continue  # playback differs from run to run, as in a simulation
                # Enough to put our own estimate over the limit too, so that the fit must change.
                factor = min(1.1 * error / max(fit.errors[segment], 1e-3), 4)
                target.caution[span] = np.minimum(
                    target.caution[span] * max(factor, 1.1), MOST_CAUTION
                )
                fit.errors[segment] = np.inf
            fit.watched[window.rows[errors > 0.9]] = True
            yield "Checking against Blender"
