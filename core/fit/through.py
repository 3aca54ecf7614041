"""Curves through the source's exact poses, with the aligned tangents that follow it best."""

import numpy as np

from ..math.basis import Basis
from ..math.curves import VALUE, Curves, Part, align
from ..model.motion import Motion
from ..steps import Array, chunks

CHANNELS_PER_JOINT = 8  # a channel's least squares costs about this much less than a joint's pose


def through_poses(motion: Motion, channels: Array, frames: Array) -> Part:
    coefficients = Curves.through(
        frames, motion.values[:, motion.rows(frames)][channels]
    ).coefficients
    if len(frames) > 1:
        aligned, frozen = (
            np.ones(coefficients[:, VALUE].shape, bool),
            np.zeros(coefficients.shape, bool),
        )
        frozen[:, VALUE] = True
        align(coefficients, aligned)
        basis = Basis(frames, motion.times)
        for chunk in chunks(len(channels), len(motion.times) // CHANNELS_PER_JOINT, at_least=1):
            values, rules = motion.values[channels[chunk]], (aligned[:, chunk], frozen[..., chunk])
            coefficients[..., chunk] = basis.fit(coefficients[..., chunk], values, *rules)
    return Part(channels, Curves(frames, coefficients))
