"""What a body does, wherever it is and whichever way it faces, at an even rate."""

from dataclasses import dataclass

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
# A capture's velocities stay alike for 0.1 to 0.4 s, from boxing to looking around.
SLOWEST_BEAT = 0.4
CAPTURE_RATE = 120  # the most that a scene's frame rate is taken to stand for
BEAT_ROWS = 4096  # enough to measure the beat on


@dataclass(frozen=True)
class Movement:
    rate: float  # frames a second, as the motion's own pace has it
    frames: Array  # (T,), at `RATE`
    states: Array  # (T, d), in rig sizes
    velocities: Array  # (T, d + 2), of the states and of the travel, in rig sizes a second

    @property
    def features(self) -> Array:
        return np.hstack([self.states, MOMENT * self.velocities])


def poses_of(samples: Motion, evaluator: Evaluator | None) -> Steps[tuple[Array, Array, Array]]:
    """The (T, D) poses, the (T, 3) path of the hips, and which samples are calibration poses."""
    rig, count = samples.rig, len(samples.times)
    if rig.measured.sum() < 2:  # no body: an object, a camera or shape keys
        poses = pose_vectors(unwrapped(samples), sensitivities(samples), weighted=True)
        return poses, np.zeros((count, 3)), np.zeros(count, bool)
    kinematics, body, found = Kinematics(rig, samples), None, []
    for some in chunks(count, len(rig)):
        part = samples.during(some)
        world = (yield from play(evaluator, None, part)) if evaluator else kinematics.of(part).world
        ends = heads_and_tails(world, rig.tails)
        body = body or anatomy(rig, ends[..., 0])
        hips = with_unit_axes(world[body.hips, None])[0]
        poses = _seen_from(hips, ends[_large(samples, body), 1])
        found.append((poses, hips[HEAD].T, is_calibration(part, body, ends)))
        yield "Following the bones"
    poses, path, calibrating = map(np.concatenate, zip(*found, strict=True))
    return poses, path, calibrating


def movement(times: Array, poses: Array, path: Array, fps: float) -> Steps[Movement]:
    rate = _true_rate(times, poses, fps)
    frames = np.arange(times[0], times[-1] + 1e-6, rate / RATE)
    yield "Finding the activities"
    states = yield from lds.states(_at(frames, times, poses), STATES, ROUNDS)
    both = gaussian_filter1d(np.hstack([states, _at(frames, times, path)]), 1, axis=0)
    rates = RATE * np.gradient(both, axis=0) if len(frames) > 1 else 0 * both
    own, (x, y, z) = rates[:, :-3], rates[:, -3:].T
    return Movement(rate, frames, both[:, :-3], np.column_stack([own, np.hypot(x, y), z]))


def _large(samples: Motion, body: Anatomy) -> Array:
    """Fingers would outvote the rest of the body."""
    large = samples.rig.measured.copy()
    for joints in body.small_parts:
        large[joints] = False
    return large


def _seen_from(hips: Array, points: Array) -> Array:
    """(T, D), where distance is the root mean square of the (n, 3, T) points' distances.

    A heading has no meaning upside down, so the points are taken in the hips' own space, along
    with the direction of gravity.
    """
    local = np.einsum("cit,jit->tjc", hips[AXES], points - hips[HEAD]) / len(points) ** 0.5
    return np.hstack([local.reshape(len(local), -1), TILT * hips[AXES, 2].T])


def _at(frames: Array, times: Array, values: Array) -> Array:
    return np.column_stack([np.interp(frames, times, column) for column in values.T])


def _true_rate(times: Array, poses: Array, fps: float) -> float:
    """Importers leave a scene at 24 frames a second, where a capture plays in slow motion."""
    if fps >= CAPTURE_RATE or not poses.size:
        return fps
    frames = np.arange(times[0], times[-1], fps / RATE)
    # Runs from all over the take, since it may open with a long wait.
    length = min(len(frames), BEAT_ROWS // 8)
    if length < RATE:
        return fps
    starts = np.unique(np.linspace(0, len(frames) - length, 8).astype(int))
    runs = _at(frames[starts[:, None] + np.arange(length)].ravel(), times, poses)
    steps = np.diff(gaussian_filter1d(runs.reshape(len(starts), length, -1), 1, axis=1), axis=1)
    power = (np.abs(np.fft.rfft(steps, 2 * length, 1)) ** 2).sum((0, 2))
    likeness = np.fft.irfft(power)[:length]
    beat = float(np.argmax(likeness < 0)) / RATE
    # Squared, so that a slow performer changes little and a usual one gets all the way.
    return min(fps * max(beat / SLOWEST_BEAT, 1) ** 2, CAPTURE_RATE)
