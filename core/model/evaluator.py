"""Playback by something other than our own kinematics: Blender, or a file format's player."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ..steps import Array, Steps, chunks
from .curves import Curves, Part
from .motion import Motion

FEWEST_FRAMES, MOST_CALLS = 64, 32  # a call has a fixed price, so a long take gets longer calls


class Evaluator(Protocol):
    def __call__(self, parts: Sequence[Part] | None, times: Array) -> Array:
        """(J, 4, 3, T) world transforms in rig sizes: with these curves, or else of the source."""


def play(evaluator: Evaluator, parts: Sequence[Part] | None, motion: Motion) -> Steps[Array]:
    """The world transforms at the motion's times, a few frames to a step."""
    frames, found = len(motion.times), []
    for some in chunks(frames, len(motion.rig), max(FEWEST_FRAMES, frames // MOST_CALLS)):
        times = motion.times[some]
        near = parts and [Part(part.channels, part.curves.around(times)) for part in parts]
        found.append(evaluator(near, times))
        yield "Checking against Blender"
    return np.concatenate(found, -1)


def dense(motion: Motion, channels: Array) -> Part:
    """Some channels with a key at each of the motion's times."""
    return Part(channels, Curves.through(motion.times, motion.values[channels]))


def over(evaluator: Evaluator, motion: Motion) -> Evaluator:
    """An evaluator whose source is this motion."""
    free = np.flatnonzero(motion.free)

    def evaluate(parts: Sequence[Part] | None, times: Array) -> Array:
        first, last = motion.rows(np.array([times.min(), times.max()]))
        near = motion.during(slice(max(first - 1, 0), last + 2))
        rest = np.setdiff1d(free, np.concatenate([free[:0], *(p.channels for p in parts or ())]))
        return evaluator([dense(near, rest), *(parts or ())], times)

    return evaluate
