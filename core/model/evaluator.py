"""The one interface for playing curves by other means than our forward kinematics.

An `Evaluator` takes curves and returns world transforms. Blender is one, and a file format's viewer
is another. `player` wraps one for code that holds a `Motion` instead of curves.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil
from typing import Protocol

import numpy as np

from ..math.curves import Curves, Part
from ..steps import STEP_SIZE, Array, Steps, by_frames
from .kinematics import Kinematics
from .motion import Motion

CHECKING = "Checking against Blender"
# Each call has a fixed cost, so a long take is played in longer calls, up to a limit.
FEWEST_FRAMES, MOST_FRAMES, MOST_CALLS = 64, 256, 32

Player = Callable[[Motion], Array]  # returns a motion's (J, 4, 3, T) world transforms


class Evaluator(Protocol):
    def __call__(self, parts: Sequence[Part] | None, times: Array) -> Array:
        """(J, 4, 3, T): world transforms in rig sizes, of these curves or else of the source."""
        raise NotImplementedError

    def ready(self) -> Steps[int | None]:
        """Do any slow set-up, and return how many frames fit in a short step, if that is known."""
        yield from ()
        return None


def kinematic_playback(motion: Motion) -> Array:
    """The `Player` for rigs that our forward kinematics can predict."""
    return Kinematics(motion.rig).of(motion).world


def player(evaluator: Evaluator | None, source: Motion) -> Player:
    """Plays any poses of the source's channels: by the evaluator, or else by forward kinematics."""
    if evaluator is None:
        return kinematic_playback
    channels = np.arange(len(source.values))

    def play_poses(motion: Motion) -> Array:
        # A curve has one value at a time, so poses that share a time are played a frame apart.
        if (np.diff(motion.times) <= 0).any():
            motion = replace(motion, times=motion.times[0] + np.arange(len(motion.times)))
        return evaluator([dense(motion, channels)], motion.times)

    return play_poses


def in_steps(play: Player, motion: Motion, stage: str) -> Steps[Array]:
    """(J, 4, 3, T): what the player returns, a few frames to a step."""
    frames, joints = len(motion.times), len(motion.rig)
    return by_frames(lambda rows: play(motion.during(rows)), frames, joints, stage)


def play(evaluator: Evaluator, parts: Sequence[Part] | None, motion: Motion) -> Steps[Array]:
    """(J, 4, 3, T): the world transforms at the motion's times, a few frames to a step."""
    frames, joints = len(motion.times), len(motion.rig)
    default_frames = max(STEP_SIZE // joints, FEWEST_FRAMES, min(frames // MOST_CALLS, MOST_FRAMES))
    calls = ceil(frames / ((yield from evaluator.ready()) or default_frames))
    world = np.empty((joints, 4, 3, frames), np.float32)
    for start, stop in pairwise(frames * np.arange(calls + 1) // max(calls, 1)):
        yield CHECKING
        times = motion.times[start:stop]
        nearby_parts = parts and [Part(part.channels, part.curves.around(times)) for part in parts]
        world[..., start:stop] = evaluator(nearby_parts, times)
    yield CHECKING
    return world


def dense(motion: Motion, channels: Array) -> Part:
    """Some channels with a key at each of the motion's times."""
    return Part(channels, Curves.through(motion.times, motion.values[channels]))


def over(evaluator: Evaluator, motion: Motion) -> Evaluator:
    """An evaluator that plays this motion in place of its source, wherever it gets no curves."""
    return _Over(evaluator, motion)


@dataclass(frozen=True)
class _Over(Evaluator):
    evaluator: Evaluator
    motion: Motion

    def ready(self) -> Steps[int | None]:
        return self.evaluator.ready()

    def __call__(self, parts: Sequence[Part] | None, times: Array) -> Array:
        motion, free = self.motion, np.flatnonzero(self.motion.free)
        first, last = motion.rows(np.array([times.min(), times.max()]))
        nearby = motion.during(slice(max(first - 1, 0), last + 2))
        covered = np.concatenate([free[:0], *(part.channels for part in parts or ())])
        uncovered = np.setdiff1d(free, covered)
        return self.evaluator([dense(nearby, uncovered), *(parts or ())], times)
