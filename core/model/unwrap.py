"""Unwrapping and resampling of rotations.

Unwrapping keeps every rotation, and picks the equivalent values that are nearest to those of the
sample before, so that curves through them neither spin nor pop. Resampling is by slerp.
"""

from dataclasses import replace

import numpy as np

from ..math import rotations
from ..steps import Array, Steps, chunks, finish
from .motion import SAME_FRAME, Motion

TINY_STEP = 0.004  # for a smaller change, lerp equals slerp to within single precision
# Half-way between keys that are 300° apart, a quaternion is 0.26 long. Handles may overshoot.
SHORTEST, LONGEST = 0.25, 1.3


def unwrapped(motion: Motion) -> Motion:
    """Without sign flips, whole turns or Euler flips from one sample to the next."""
    return finish(unwrapping(motion))


def unwrapping(motion: Motion) -> Steps[Motion]:
    """`unwrapped`, a few joints to a step."""
    values, samples = motion.values.copy(), motion.is_sample
    for mode, all_joints, all_channels in motion.rotations():
        for chunk in chunks(len(all_joints), len(motion.times), at_least=1):
            joints, channels = all_joints[chunk], all_channels[:, chunk]
            given = motion.rotation_values(joints, channels, values)
            if samples.all():
                smooth = rotations.continuous(mode, given)
            else:
                # The source may spin between samples, so each such frame follows the sample before.
                near = rotations.continuous(mode, given[..., samples])[..., np.cumsum(samples) - 1]
                unit = (
                    rotations.to_quaternion(mode, given) if mode == rotations.QUATERNION else given
                )
                smooth = rotations.nearest(mode, unit, near)
            if mode == rotations.QUATERNION and motion.spline_keys is not None:
                smooth *= _kept_lengths(given)
            fixed = (channels < 0) | ~motion.free[channels]
            clashes = (fixed & (np.abs(smooth - given).max(-1) > 1e-6)).any(0)
            taken = ~fixed & ~clashes & ~motion.rig.literal[joints]
            values[channels[taken]] = smooth[taken]
            yield "Learning the motion"
    return replace(motion, values=values)


def _kept_lengths(quaternions: Array) -> Array:
    """(n, T): a spline's quaternions shrink between keys, and only so do its keys fit them.

    Those that spin nearly a full turn between two keys pass near zero, and are normalised.
    """
    lengths = np.linalg.norm(quaternions, axis=0)
    is_sound = ((lengths > SHORTEST) & (lengths < LONGEST)).all(-1, keepdims=True)
    return np.where(is_sound, lengths, 1)


def resampled(motion: Motion, times: Array) -> Array:
    """(C, n) values at any times within the motion's own."""
    nearest = np.searchsorted((motion.times[1:] + motion.times[:-1]) / 2, times)
    values = motion.values.take(nearest, 1)
    if (between := np.abs(motion.times[nearest] - times) > SAME_FRAME).any():
        values[:, between] = in_between(motion, times[between])
    return values


def in_between(motion: Motion, times: Array) -> Array:
    """(C, n) values at times between the motion's own: the shortest arc from pose to pose."""
    before = np.searchsorted(motion.times, times) - 1
    share = ((times - motion.times[before]) / np.diff(motion.times)[before]).astype(np.float32)
    start, end = motion.values[:, before], motion.values[:, before + 1]
    values = start + share * (end - start)
    for mode, joints, channels in motion.rotations():
        p, q, line = (motion.rotation_values(joints, channels, v) for v in (start, end, values))
        far = np.nonzero(np.abs(q - p).max(0) > TINY_STEP)
        chords = line[:, far[0], far[1]]
        lengths = [np.linalg.norm(ends[:, far[0], far[1]], axis=0) for ends in (p, q)]
        p, q = (rotations.to_quaternion(mode, ends[:, far[0], far[1]]) for ends in (p, q))
        arc = rotations.slerp(p, q, share[far[1]])
        arc = rotations.from_quaternion(mode, arc, chords)
        if mode == rotations.QUATERNION and motion.spline_keys is not None:
            arc *= lengths[0] + share[far[1]] * (lengths[1] - lengths[0])
        line[:, far[0], far[1]] = arc
        whole = (channels[:3] >= 0).all(0) & motion.free[channels[:3]].all(0)
        taken = (channels >= 0) & whole & ~motion.rig.literal[joints]
        values[channels[taken]] = line[taken]
    return values
