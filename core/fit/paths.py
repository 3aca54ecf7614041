"""The paths whose cubic fits foretell a segment's error. Each is (3, T), with weights."""

from dataclasses import dataclass

import numpy as np

from ..body.response import Response
from ..body.survey import Survey
from ..math import rotations
from ..math.rotations import norm
from ..model.motion import Motion
from ..model.rig import NUMBER, ROTATION, SCALE, Rig
from ..steps import Array, Steps, chunks

# A joint's components go three to a path. These are the first of each.
FIRSTS = np.array([0, ROTATION.start, ROTATION.start + 3, SCALE.start, NUMBER])
TURNS = 1  # the path that holds Euler angles
# By tolerance, the weights of a curve's misfit. The fit in world space makes up for much of a
# distance, but for none of an angle, and aligned tangents fit worse than separate cubics do.
DISTANCE_WEIGHT, ANGLE_WEIGHT = 0.4, 1.2
PLANTED_WEIGHT, STILL_WEIGHT = 0.5, 1.0  # on top of 1, for a curve that moves such a point
STILL_TIGHTNESS = 8  # of a still point's own path, against that of a free one


@dataclass(frozen=True)
class Weighting:
    """How much each curve and each tail counts, at a tolerance of 1 %."""

    distances: Array  # (C,), in rig sizes per unit of each channel
    angles: Array  # (C,), the same for the limits on angles and on small parts
    planted: Array  # (J, T), for the tails
    still: Array  # (J, T)

    @classmethod
    def of(cls, survey: Survey, distances: Array, angles: Array, by_tolerance: bool) -> "Weighting":
        planted, still = survey.planted[:, 1] & by_tolerance, np.asarray(survey.still.any(1))
        distances = distances * (DISTANCE_WEIGHT if by_tolerance else 1)
        return cls(distances, ANGLE_WEIGHT * angles * by_tolerance, planted, still & by_tolerance)


@dataclass(frozen=True)
class Paths:
    values: Array  # (P, 3, T), in rig sizes
    weights: Array  # (P, 3, T)

    def at(self, times: Array, wanted: Array) -> "Paths":
        """The paths at other times, in straight lines."""
        position = np.interp(wanted, times, np.arange(len(times)))
        before = position.astype(int)
        if (position == before[0] + np.arange(len(before))).all():
            rows = slice(before[0], before[-1] + 1)
            return Paths(self.values[..., rows], self.weights[..., rows])
        values, after = self.values[..., before], np.minimum(before + 1, len(times) - 1)
        values += (position - before) * (self.values[..., after] - values)
        return Paths(values, self.weights[..., before])

    def __add__(self, other: "Paths") -> "Paths":
        values, weights = (self.values, other.values), (self.weights, other.weights)
        return Paths(np.concatenate(values), np.concatenate(weights))


def seen_paths(
    samples: Motion, channels: Array, weighting: Weighting, response: Response, ends: Array
) -> Steps[Paths]:
    """What one sees of some channels: the tails that they move, or else their own curves."""
    moves = response.moves[:, channels] & samples.rig.measured[:, None]
    bones = moves.any(1)
    tightness = np.where(weighting.still[bones], STILL_TIGHTNESS, 1 + weighting.planted[bones])
    tails = ends[bones, 1]
    seen = Paths(tails, np.broadcast_to(tightness[:, None].astype(np.float32), tails.shape))
    has_length = norm(ends[:, 1, :, 0] - ends[:, 0, :, 0], 1) > 0
    unseen = channels[~moves[has_length].any(0)]
    return seen + (yield from curve_paths(samples, unseen, weighting)) if len(unseen) else seen


def curve_paths(samples: Motion, channels: Array, weighting: Weighting) -> Steps[Paths]:
    """The curves themselves, which can swing wildly while the body moves smoothly."""
    rig, components = samples.rig, samples.components[channels]
    kinds = np.searchsorted(FIRSTS, components, "right") - 1
    alone = np.where(components == NUMBER, channels, 0)
    names = np.stack([samples.joints[channels], kinds, alone], 1)
    names, paths = np.unique(names, axis=0, return_inverse=True)
    places = paths.ravel(), components - FIRSTS[kinds]
    values = np.zeros((len(names), 3, len(samples.times)), np.float32)
    weights, joints = np.zeros(values.shape, np.float32), samples.joints[channels]
    distances, angles = weighting.distances[channels, None], weighting.angles[channels, None]
    for rows in chunks(len(samples.times), len(rig)):
        values[(*places, rows)] = samples.values[channels, rows]
        carrying = 1 + PLANTED_WEIGHT * _carries(rig, joints, weighting.planted[:, rows])
        carrying += STILL_WEIGHT * _carries(rig, joints, weighting.still[:, rows])
        weights[(*places, rows)] = np.maximum(distances * carrying, angles)
        yield "Segmenting"

    # Near gimbal lock, either the sum or the difference of the outer angles hardly moves the bone.
    for path in np.flatnonzero((names[:, 1] == TURNS) & weights[..., 0].all(1)):
        if rotations.is_euler(mode := rig.modes[names[path, 0]]):
            i, j, k, parity = rotations.euler_axes(mode)
            angles, sine = values[path], parity * np.sin(values[path, j])
            angles[i], angles[k] = angles[i] + angles[k], angles[i] - angles[k]
            weights[path, [i, k]] *= np.sqrt([(1 - sine) / 2, (1 + sine) / 2])
            yield "Segmenting"
    return Paths(values, weights)


def _carries(rig: Rig, joints: Array, marked: Array) -> Array:
    """(n, T): whether one of the (J, T) marked tails hangs from each of the joints."""
    ever = marked.any(1)
    return np.asarray(rig.subtree[joints][:, ever] @ marked[ever].astype(np.float32) > 0)
