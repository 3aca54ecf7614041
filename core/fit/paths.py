"""The paths whose cubic fits foretell a segment's error. Each is (3, T), with weights."""

from dataclasses import dataclass

import numpy as np

from ..body.response import Response
from ..math import rotations
from ..math.rotations import norm
from ..model.motion import Motion
from ..model.rig import NUMBER, ROTATION, SCALE, Rig
from ..steps import Array

# A joint's components go three to a path. These are the first of each.
FIRSTS = np.array([0, ROTATION.start, ROTATION.start + 3, SCALE.start, NUMBER])
SHORT = 0.25  # in rig sizes: a bone that reaches less may twist unseen by any tail
TURNS = 1  # the path that holds Euler angles
PLANTED_WEIGHT = 0.5  # on top of 1, for a curve that moves a planted point along with free ones


@dataclass(frozen=True)
class Paths:
    values: Array  # (P, 3, T), in rig sizes
    weights: Array  # (P, 3, T)

    def at(self, times: Array, wanted: Array) -> "Paths":
        """The paths at other times, in straight lines."""
        position = np.interp(wanted, times, np.arange(len(times)))
        before = position.astype(int)
        if (position == before[0] + np.arange(len(before))).all():
            some = slice(before[0], before[-1] + 1)
            return Paths(self.values[..., some], self.weights[..., some])
        values, after = self.values[..., before], np.minimum(before + 1, len(times) - 1)
        values += (position - before) * (self.values[..., after] - values)
        return Paths(values, self.weights[..., before])

    def __add__(self, other: "Paths") -> "Paths":
        values, weights = (self.values, other.values), (self.weights, other.weights)
        return Paths(np.concatenate(values), np.concatenate(weights))


def seen_paths(
    samples: Motion,
    channels: Array,
    weights: Array,
    response: Response,
    ends: Array,
    planted: Array,
    by_tolerance: bool,
) -> Paths:
    """What one sees of some channels. `planted` is (J, T), for the tails."""
    rig = samples.rig
    owned = np.isin(np.arange(len(rig)), samples.joints[channels]) | ~rig.predicted
    elsewhere = (
        np.isin(np.arange(len(rig)), samples.joints[np.ptp(samples.values, axis=1) > 0]) & ~owned
    )
    bones = rig.measured & response.moves[:, channels].any(1) & ~(elsewhere & by_tolerance)
    seen = _point_paths(ends[bones, 1], 1 + planted[bones])
    # Tails show how bones add up. What they don't show is judged by its own curves.
    lengths = norm(ends[:, 1, :, 0] - ends[:, 0, :, 0], 1) * bones
    shown = (response.moves[:, channels] * lengths[:, None]).max(0, initial=0) > 0
    unseen = channels[
        ~shown | (by_tolerance & (weights[channels] < SHORT) & samples.is_rotation[channels])
    ]
    return seen + curve_paths(samples, unseen, weights, planted) if len(unseen) else seen


def _point_paths(points: Array, tightness: Array) -> Paths:
    """(P, 3, T) points, of which (P, T) `tightness` times more is asked than the tolerance."""
    return Paths(points, np.broadcast_to(tightness[:, None].astype(np.float32), points.shape))


def curve_paths(samples: Motion, channels: Array, sensitivities: Array, planted: Array) -> Paths:
    """The curves themselves, which can swing wildly while the body moves smoothly."""
    rig, components = samples.rig, samples.components[channels]
    kinds = np.searchsorted(FIRSTS, components, "right") - 1
    alone = np.where(components == NUMBER, channels, 0)
    names = np.stack([samples.joints[channels], kinds, alone], 1)
    names, paths = np.unique(names, axis=0, return_inverse=True)
    places = paths.ravel(), components - FIRSTS[kinds]
    values = np.zeros((len(names), 3, len(samples.times)), np.float32)
    weights = np.zeros_like(values)
    values[places], weights[places] = samples.values[channels], sensitivities[channels, None]

    # Near gimbal lock, either the sum or the difference of the outer angles hardly moves the bone.
    for path in np.flatnonzero((names[:, 1] == TURNS) & weights[..., 0].all(1)):
        if rotations.is_euler(mode := rig.modes[names[path, 0]]):
            i, j, k, parity = rotations.euler_axes(mode)
            angles, sine = values[path], parity * np.sin(values[path, j])
            angles[i], angles[k] = angles[i] + angles[k], angles[i] - angles[k]
            weights[path, [i, k]] *= np.sqrt([(1 - sine) / 2, (1 + sine) / 2])
    weights *= 1 + PLANTED_WEIGHT * _carry_planted(rig, names[:, 0], planted)[:, None]
    return Paths(values, weights)


def _carry_planted(rig: Rig, joints: Array, planted: Array) -> Array:
    """(n, T): whether a planted tail hangs from each of the joints."""
    ever = planted.any(1)
    return (rig.subtree[joints][:, ever] > 0) @ planted[ever]
