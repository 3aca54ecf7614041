"""Playback by something other than our own kinematics: Blender, or a file format's player."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import Protocol

import numpy as np

from ..math.curves import Curves, Part
from ..steps import STEP_SIZE, Array, Steps
from .motion import Motion

CHECKING = "Checking against Blender"
FEWEST_FRAMES, MOST_CALLS = 64, 32  # a call has a fixed price, so a long take gets longer calls


class Evaluator(Protocol):
    def __call__(self, parts: Sequence[Part] | None, times: Array) -> Array:
        """(J, 4, 3, T) world transforms in rig sizes: with these curves, or else of the source."""


def ready(evaluator: Evaluator) -> Steps[int | None]:
    """Some evaluators first get `ready`, and then know how many frames make a short step."""
    return (yield from evaluator.ready()) if hasattr(evaluator, "ready") else None


def play(evaluator: Evaluator, parts: Sequence[Part] | None, motion: Motion) -> Steps[Array]:
    """The world transforms at the motion's times, a few frames to a step."""
    frames, joints = len(motion.times), len(motion.rig)
    usual = max(STEP_SIZE // joints, FEWEST_FRAMES, frames // MOST_CALLS)
    calls = ceil(frames / ((yield from ready(evaluator)) or usual))
    world = np.empty((joints, 4, 3, frames), np.float32)
    for start, stop in pairwise(frames * np.arange(calls + 1) // max(calls, 1)):
        yield CHECKING
        times = motion.times[start:stop]
        near = parts and [Part(part.channels, part.curves.around(times)) for part in parts]
        world[..., start:stop] = evaluator(near, times)
    yield CHECKING
    return world


def dense(motion: Motion, channels: Array) -> Part:
    """Some channels with a key at each of the motion's times."""
    return Part(channels, Curves.through(motion.times, motion.values[channels]))


def over(evaluator: Evaluator, motion: Motion) -> Evaluator:
    """An evaluator whose source is this motion."""
    return _Over(evaluator, motion)


@dataclass(frozen=True)
class _Over:
    evaluator: Evaluator
    motion: Motion

    def ready(self) -> Steps[int | None]:
        return ready(self.evaluator)

    def __call__(self, parts: Sequence[Part] | None, times: Array) -> Array:
        motion, free = self.motion, np.flatnonzero(self.motion.free)
        first, last = motion.rows(np.array([times.min(), times.max()]))
        near = motion.during(slice(max(first - 1, 0), last + 2))
        rest = np.setdiff1d(free, np.concatenate([free[:0], *(p.channels for p in parts or ())]))
        return self.evaluator([dense(near, rest), *(parts or ())], times)
