"""The linear keys of a root bone. They are chosen before the fit, so that it stays upright.

A root's frames are (T, 4, 4) matrices in Blender's world.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from ...core.fit.linear import chords
from ...core.model.promise import PERCENT
from ...core.steps import Array, Steps
from .takes import Take

POINTER = 0.25  # in rig sizes: how far ahead of the root its error is measured


def linear_keys(take: Take, frames: Array, stray: float) -> Steps[Array]:
    """The rows between which the frames are straight, within a share of the tolerance."""
    if len(frames) < 3:
        return np.arange(len(frames))
    lengths = frames[:, :3] * (POINTER, POINTER, POINTER, 1 / take.rig.size)
    values = lengths.reshape(len(frames), -1).T / (stray * take.options.tolerance * PERCENT)
    values -= values[:, :1]
    one_track, no_turns = np.zeros(len(values), int), np.zeros((4, 0), int)
    _, keyed = yield from chords.plan(values, np.ones(values.shape), one_track, no_turns, 0)
    return np.union1d(0, np.flatnonzero(keyed[0]))


def through(frames: Array, times: Array, keys: Array) -> Array:
    """Upright frames, as linear keys on those rows play them. The hips make up the difference."""
    headings = np.unwrap(np.arctan2(frames[:, 1, 0], frames[:, 0, 0]))
    paths = np.column_stack([headings, frames[:, :3, 3]])[keys].T
    headings, *origins = (np.interp(times, times[keys], path) for path in paths)
    return level_frames(headings, np.transpose(origins))


def level_frames(headings: Array, origins: Array) -> Array:
    frames = np.array([np.eye(4)] * len(headings))
    frames[:, :3, :3] = Rotation.from_rotvec(np.outer(headings, (0, 0, 1))).as_matrix()
    frames[:, :3, 3] = origins
    return frames
