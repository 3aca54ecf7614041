"""The poses that lie over a detail layer: exact, and with tangents that are calm to edit."""

import numpy as np

from ..fit.through import through_poses
from ..math.curves import LEFT, RIGHT, VALUE, Curves, Part
from ..model.rig import NUMBER, SCALE
from ..model.seam import Seam
from ..steps import Array
from .analyse import Analysis

STEEPEST = 3  # times a segment's chord: up to this slope, a cubic does not overshoot
LEAST_SCALE = 1e-5  # the detail is a factor, which could make nothing of a scale of zero


def calm_poses(analysis: Analysis, frames: Array) -> Part:
    channels, seam = analysis.moving, analysis.seam
    coefficients = through_poses(analysis.motion, channels, frames).curves.coefficients
    components, values = analysis.motion.components[channels], coefficients[:, VALUE]
    is_scale = (components >= SCALE.start) & (components < NUMBER)
    values[is_scale & (np.abs(values) < LEAST_SCALE)] = LEAST_SCALE
    if len(frames) > 1:
        moving_seam = seam and Seam(seam.signs[channels], seam.offsets[channels])
        coefficients[:, LEFT] = coefficients[:, RIGHT] = calm_slopes(
            Curves(frames, coefficients), moving_seam
        )
    return Part(channels, Curves(frames, coefficients))


def calm_slopes(curves: Curves, seam: Seam | None = None) -> Array:
    """(K, C): the nearest slopes that are flat on peaks and stay between neighbouring keys."""
    slopes = curves.coefficients[:, RIGHT].copy()
    chords = np.diff(curves.coefficients[:, VALUE], axis=0) / np.diff(curves.times)[:, None]
    before, after = np.vstack([chords[:1], chords]), np.vstack([chords, chords[-1:]])
    if seam:
        before[0], after[-1] = chords[-1] * seam.signs, chords[0] * seam.signs
        slopes[0] = (slopes[0] + slopes[-1] * seam.signs) / 2
        slopes[-1] = slopes[0] * seam.signs
    lowest = STEEPEST * np.minimum(np.maximum(before, after), 0)
    highest = STEEPEST * np.maximum(np.minimum(before, after), 0)
    return np.asarray(slopes.clip(lowest, highest))
