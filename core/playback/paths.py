"""The paths whose cubic fits foretell a segment's error. Each is (3, T), with weights."""

from dataclasses import dataclass

import numpy as np

from .. import rotations
from ..motion import ROTATION, SCALE, Motion, Rig
from ..steps import Array

STATE_WEIGHT = 0.5


@dataclass(frozen=True)
class Paths:
    values: Array  # (P, 3, T), in rig sizes
    weights: Array  # (P, 3, T)

    def at(self, times: Array, wanted: Array) -> "Paths":
        """The paths at other times, in straight lines."""
        position = np.interp(wanted, times, np.arange(len(times)))
        before = position.astype(int)
        if (position == before[0] + np.arange(len(before))).all():
            part = slice(before[0], before[-1] + 1)
            return Paths(self.values[..., part], self.weights[..., part])
        values, after = self.values[..., before], np.minimum(before + 1, len(times) - 1)
        values += (position - before) * (self.values[..., after] - values)
        return Paths(values, self.weights[..., before])


def body_paths(tails: Array, planted: Array, states: Array) -> Paths:
    """The (P, 3, T) tails, which may be planted, and the (T, d) LDS states three at a time."""
    padded = np.pad(states.astype(np.float32), ((0, 0), (0, -states.shape[1] % 3)))
    values = np.concatenate([tails, STATE_WEIGHT * padded.T.reshape(-1, 3, len(states))])
    weights = np.ones((len(values), 1, len(states)), np.float32)
    weights[: len(tails), 0] += planted
    return Paths(values, np.broadcast_to(weights, values.shape))


def curve_paths(samples: Motion, moving: Array, levers: Array, planted: Array) -> Paths:
    """The curves themselves, which can swing wildly while the body moves smoothly."""
    rig, components = samples.rig, samples.components[moving]
    firsts = np.array([0, ROTATION.start, ROTATION.start + 3, SCALE.start])
    kinds = np.searchsorted(firsts, components, "right") - 1
    names, groups = np.unique(samples.joints[moving] * 4 + kinds, return_inverse=True)
    values = np.zeros((len(names), 3, len(samples.times)), np.float32)
    values[groups, components - firsts[kinds]] = samples.values[moving]
    weights = np.zeros_like(values)
    weights[groups, components - firsts[kinds]] = levers[moving, None]

    # Near gimbal lock, either the sum or the difference of the outer angles hardly moves the bone.
    for group in np.flatnonzero((names % 4 == 1) & weights[..., 0].all(1)):
        if rotations.is_euler(mode := rig.modes[names[group] // 4]):
            i, j, k, parity = rotations.euler_axes(mode)
            angles, sine = values[group], parity * np.sin(values[group, j])
            angles[i], angles[k] = angles[i] + angles[k], angles[i] - angles[k]
            weights[group, [i, k]] *= np.sqrt([(1 - sine) / 2, (1 + sine) / 2])
    weights *= 1 + 0.5 * _carry_planted(rig, names // 4, planted)[:, None]
    return Paths(values, weights)


def _carry_planted(rig: Rig, joints: Array, planted: Array) -> Array:
    """(n, T): whether a planted tail hangs from each of the joints."""
    ever = planted.any(1)
    return (rig.subtree[joints][:, ever] > 0) @ planted[ever]
