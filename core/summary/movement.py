"""Features for finding activities: LDS states of a body's poses, and their velocities.

They are the same wherever the body is and whichever way it faces, and come at an even rate.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .. import lds
from ..body.anatomy import Anatomy, anatomy
from ..body.calibration import is_calibration
from ..model.evaluator import Evaluator, play
from ..model.kinematics import AXES, HEAD, Kinematics, heads_and_tails, with_unit_axes
from ..model.motion import Motion
from ..model.sensitivity import sensitivities
from ..model.unwrap import unwrapped
from ..steps import Array, Steps, chunks
from .pose_vectors import pose_vectors

RATE = 24  # rows a second
STATES, ROUNDS = 10, 1  # of the LDS: more of either moves few boundaries
TILT = 0.25  # rig sizes: about how far a body's points move as it tips by a radian
MOMENT = 0.15  # seconds: a velocity counts as the distance that it covers in this time
RESTING = 0.04  # rig sizes a second: a slower stretch is idle
# The beat is the lag at which the velocities' autocorrelation reaches zero. In captures it lies
# between 0.1 s (boxing) and 0.4 s (looking around).
SLOWEST_BEAT = 0.4
CAPTURE_RATE = 120  # the most that a scene's frame rate is taken to stand for
BEAT_ROWS = 4096  # enough to measure the beat on


@dataclass(frozen=True)
class Movement:
    rate: float  # frames a second, estimated from how fast the body moves
    frames: Array  # (T,), at `RATE`
    states: Array  # (T, d), in rig sizes
    velocities: Array  # (T, d + 2), of the states and of the travel, in rig sizes a second

    @cached_property
    def features(self) -> Array:
        return np.hstack([self.states, MOMENT * self.velocities])


def poses_of(samples: Motion, evaluator: Evaluator | None) -> Steps[tuple[Array, Array, Array]]:
    """The (T, D) poses, the (T, 3) path of the hips, and which samples are calibration poses."""
    rig, count = samples.rig, len(samples.times)
    if rig.measured.sum() < 2:  # no body: an object, a camera or shape keys
        poses = yield from pose_vectors(unwrapped(samples), sensitivities(samples), weighted=True)
        return poses, np.zeros((count, 3)), np.zeros(count, bool)
    kinematics, body, pieces = Kinematics(rig, samples), None, []
    for rows in chunks(count, len(rig)):
        part = samples.during(rows)
        world = (yield from play(evaluator, None, part)) if evaluator else kinematics.of(part).world
        ends = heads_and_tails(world, rig.tails)
        body = body or anatomy(rig, ends[..., 0])
        hips = with_unit_axes(world[body.hips, None])[0]
        poses = _in_hip_space(hips, ends[_large_joints(samples, body), 1])
        pieces.append((poses, hips[HEAD].T, is_calibration(part, body, ends)))
        yield "Following the bones"
    poses, path, calibrating = map(np.concatenate, zip(*pieces, strict=True))
    return poses, path, calibrating


def movement(times: Array, poses: Array, path: Array, fps: float) -> Steps[Movement]:
    rate = true_rate(times, poses, fps)
    frames = np.arange(times[0], times[-1] + 1e-6, rate / RATE)
    yield "Finding the activities"
    states = yield from lds.states(_resampled(frames, times, poses), STATES, ROUNDS)
    both = gaussian_filter1d(np.hstack([states, _resampled(frames, times, path)]), 1, axis=0)
    rates = RATE * np.gradient(both, axis=0) if len(frames) > 1 else 0 * both
    state_rates, (x, y, z) = rates[:, :-3], rates[:, -3:].T
    return Movement(rate, frames, both[:, :-3], np.column_stack([state_rates, np.hypot(x, y), z]))


def _large_joints(samples: Motion, body: Anatomy) -> Array:
    """The measured joints without small parts, as the many fingers would dominate the distances."""
    large = samples.rig.measured.copy()
    for joints in body.small_parts:
        large[joints] = False
    return large


def _in_hip_space(hips: Array, points: Array) -> Array:
    """(T, D), where distance is the root mean square of the (n, 3, T) points' distances.

    A heading has no meaning upside down, so the points are taken in the hips' own space, along
    with the direction of gravity.
    """
    local = np.einsum("cit,jit->tjc", hips[AXES], points - hips[HEAD]) / len(points) ** 0.5
    return np.hstack([local.reshape(len(local), -1), TILT * hips[AXES, 2].T])


def _resampled(frames: Array, times: Array, values: Array) -> Array:
    return np.column_stack([np.interp(frames, times, column) for column in values.T])


def true_rate(times: Array, poses: Array, fps: float) -> float:
    """The capture's frame rate, estimated from its beat.

    Importers may leave a scene at 24 frames a second, where a faster capture plays in slow motion.
    """
    if fps >= CAPTURE_RATE or not poses.size:
        return fps
    frames = np.arange(times[0], times[-1], fps / RATE)
    # Runs from all over the take, since it may open with a long wait.
    length = min(len(frames), BEAT_ROWS // 8)
    if length < RATE:
        return fps
    starts = np.unique(np.linspace(0, len(frames) - length, 8).astype(int))
    runs = _resampled(frames[starts[:, None] + np.arange(length)].ravel(), times, poses)
    velocities = np.diff(
        gaussian_filter1d(runs.reshape(len(starts), length, -1), 1, axis=1), axis=1
    )
    power = (np.abs(np.fft.rfft(velocities, 2 * length, 1)) ** 2).sum((0, 2))
    autocorrelation = np.fft.irfft(power)[:length]
    beat = float(np.argmax(autocorrelation < 0)) / RATE
    # The ratio is squared, so a slow performer is sped up a little, and true slow motion fully.
    return min(fps * max(beat / SLOWEST_BEAT, 1) ** 2, CAPTURE_RATE)
