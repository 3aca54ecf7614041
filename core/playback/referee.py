"""Blender's verdict, for rigs whose constraints, drivers or strips we cannot predict."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from ..curves import Curves
from ..kinematics import Kinematics
from ..measure import distances
from ..motion import Motion
from ..steps import Array, Steps, chunks
from .fit import Fit
from .target import Target, reachable

# Gives the (M, 4, 3, T) points of the measured bones, for curves on all channels or for the source.
Player: TypeAlias = Callable[[Curves | None, Array], Array]

NUDGE = 0.01
AGREEMENT = 0.2  # the share by which a response may differ from our prediction
MOST_CAUTION = 1e5
PROBES = 3  # poses in which each channel is tried


def play_steps(frames: int, joints: int) -> Iterator[slice]:
    """Each call of a player copies the action, so a long one gets longer steps, not more."""
    return chunks(frames, joints, at_least=max(64, frames // 32))


def play(player: Player, curves: Curves | None, times: Array, width: int) -> Steps[Array]:
    parts = []
    for part in play_steps(len(times), width):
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

    def probe(self, moving: Array, levers: Array) -> Steps[tuple[Array, Array]]:
        """Nudge each channel, and compare how far the points move in Blender and in our model.

        Returns the joints that respond as we predict, and how far each channel moves the others.
        """
        motion, rig = self.motion, self.motion.rig
        kinematics, nudges = Kinematics(rig), NUDGE / np.maximum(levers, 0.2)
        tried = np.tile(np.arange(len(moving)), PROBES)
        true, own = np.empty((2, len(self.points), len(tried)))
        for begin in range(0, len(tried), len(motion.times)):
            part = slice(begin, begin + len(motion.times))
            rows = np.linspace(0, len(motion.times) - 1, len(tried[part])).round().astype(int)
            pair = motion.values[:, rows], motion.values[:, rows]
            pair[1][moving[tried[part]], np.arange(len(rows))] += nudges[tried[part]]
            curves = Curves.through(motion.times[rows], pair[1])
            points = yield from play(self.player, curves, curves.times, len(rig))
            true[:, part] = distances(points, self.points[..., rows]).max(1)
            predictions = (kinematics(motion.pose(values)).points for values in pair)
            own[:, part] = distances(*predictions)[rig.measured].max(1)
        trusted = rig.predicted.copy()
        trusted[rig.measured] |= np.abs(true - own).sum(1) < AGREEMENT * true.sum(1)
        unexplained = true * (true * (1 - AGREEMENT) > own * trusted[rig.measured, None])
        hidden = unexplained.max(0).reshape(PROBES, -1).max(0) / nudges
        # Even where it moves nothing that is measured, a control should stay near its source.
        least = np.where(trusted[motion.joints[moving]], 0, np.minimum(levers, 0.05))
        return trusted, np.maximum(hidden, least).astype(np.float32)

    def aim_at_original(self, target: Target) -> Steps[None]:
        """An earlier result plays the other channels, and its errors count too."""
        rows, rig = np.flatnonzero(self.motion.is_sample), self.motion.rig
        original = yield from play(self.player, None, self.motion.times[rows], len(rig))
        gains = target.gains(rows, rig.measured)[rig.measured]
        self.points[..., rows] = reachable(original, self.points[..., rows], gains)

    def judge(self, fit: Fit, final: bool = False) -> Steps[None]:
        """Replace the fit's errors with Blender's, and adjust the caution to match.

        The final verdict also looks between the samples.
        """
        motion, target, measured = self.motion, fit.target, self.motion.rig.measured
        curves = fit.curves.among(target.moving, motion.values[:, fit.keys])
        values = curves.at(motion.times).astype(np.float32)
        rows = np.flatnonzero((values != self._values).any(0) & (fit.watched | final))
        if len(rows):
            points = yield from play(self.player, curves, motion.times[rows], len(motion.rig))
            self._values[:, rows] = values[:, rows]
            self._gaps[..., rows] = distances(points, self.points[..., rows])
        factors = np.ones(len(fit.errors))
        for window in fit.windows(fit.errors >= 0, everywhere=final):
            rows = window.rows
            counted = window.counted & (fit.watched[rows] | final)
            gains = target.gains(rows, measured)[measured] * counted / target.caution[rows]
            errors = (self._gaps[..., rows] * gains).max((0, 1))
            true = np.maximum.reduceat(errors, window.starts)
            # Where playback differs from run to run, as in a simulation, no fit can satisfy it.
            true *= np.minimum.reduceat(target.caution[rows], window.starts) < MOST_CAUTION
            own = window.worst(window.play(fit.knots[window.keys]))
            ratios = np.clip((true + 0.05) / (own + 0.05), 0.25, 4)
            factors[window.segments] = ratios * np.where(true > 1, 1.05, 1)
            fit.errors[window.segments] = true
            fit.watched[rows[errors > 0.9]] = True
            yield "Checking against Blender"
        by_row = np.append(factors.repeat(np.diff(fit.keys)), factors[-1])
        by_row[fit.keys[1:]] = np.maximum(by_row[fit.keys[1:]], factors)
        target.caution *= by_row
