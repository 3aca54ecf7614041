"""Noisy capture, replaced by what the LDS makes of it."""

from dataclasses import replace

import numpy as np

from . import lds
from .motion import Motion
from .steps import Steps


def denoised(motion: Motion, skipped: int) -> Steps[Motion]:
    values = motion.values.copy()
    moving = np.flatnonzero(motion.free & np.ptp(values[:, skipped:], axis=1).astype(bool))
    y = values[moving, skipped:].T.astype(float)
    if len(y) < 8 or not len(moving):
        return motion
    mean, spread = y.mean(0), y.std(0)
    model, smoothed = yield from lds.learn((y - mean) / spread, 32)
    values[moving, skipped:] = (smoothed.means @ model.observation.T * spread + mean).T
    return replace(motion, values=values)
