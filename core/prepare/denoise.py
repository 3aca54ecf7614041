"""Noisy capture, smoothed by an LDS in which each value drifts on at its own velocity.

The model of `lds` has no velocities, so it cannot tell jitter from speed. This one has a single
unknown per property, the ratio of its two noises, and its Kalman smoother is one banded solve.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solveh_banded

from ..model import rotations
from ..model.motion import Motion
from ..model.rig import LOCATION, SCALE
from ..steps import Array, Steps
from .loops import Seam, continued
from .unwrap import in_between

RATIOS = np.geomspace(1e-2, 1e6, 33)  # of observation noise to acceleration noise
LAP = 200  # samples of a loop to look at beyond each end
FEWEST_SAMPLES = 8  # to tell noise from motion


def denoised(motion: Motion, seam: Seam | None) -> Steps[Motion]:
    """The motion with its free channels smoothed."""
    rows = np.flatnonzero(motion.is_sample)
    if len(rows) < FEWEST_SAMPLES:
        return motion
    margin = min(len(rows), LAP) if seam else 0
    take = continued(motion.during(rows), seam, margin)
    smooth = take.values.copy()
    for kind in (LOCATION, SCALE):
        inside = (motion.components >= kind.start) & (motion.components < kind.stop)
        for joint in np.unique(motion.joints[inside]):
            channels = inside & (motion.joints == joint)
            smooth[channels] = smoothed(take.values[channels])
            yield "Smoothing"
    for channel in motion.numbers:
        smooth[[channel]] = smoothed(take.values[[channel]])
    for mode, joints, channels in take.rotations():
        for number in range(len(joints)):
            own = channels[:, [number]]
            given = take.rotation_values(joints[[number]], own, take.values)[:, 0]
            turns = rotations.continuous(rotations.QUATERNION, rotations.to_quaternion(mode, given))
            turns = rotations.to_quaternion(rotations.QUATERNION, smoothed(turns))
            smooth[own[own >= 0]] = rotations.from_quaternion(mode, turns, given)[own[:, 0] >= 0]
            yield "Smoothing"

    moves = motion.free & np.ptp(take.values, axis=1).astype(bool)
    moves[list(motion.steps)] = False
    take = replace(take, values=np.where(moves[:, None], smooth, take.values))
    take = take.during(slice(margin, margin + len(rows)))
    if seam:
        take.values[:, -1] = take.values[:, 0] * seam.signs + seam.offsets
    values, between = motion.values.copy(), ~motion.is_sample
    values[:, rows], values[:, between] = take.values, in_between(take, motion.times[between])
    return replace(motion, values=values)


def smoothed(values: Array) -> Array:
    """(n, T) values, smoothed with the most likely ratio of noises."""
    frames = values.shape[1]
    if frames < FEWEST_SAMPLES:
        return values
    bends = np.diff(values.astype(float), 2) * np.hanning(frames)[1:-1]
    power = (np.abs(np.fft.rfft(bends)) ** 2).sum(0)
    if not power.any():
        return values
    # Whittle's likelihood: the bends are white acceleration plus twice-differenced noise.
    shapes = 1 + RATIOS[:, None] * (2 * np.sin(np.pi * np.fft.rfftfreq(frames - 2))) ** 4
    ratio = RATIOS[(np.log((power / shapes).mean(1)) + np.log(shapes).mean(1)).argmin()]

    taps, inner = ([1, 4, 1], [-2, -2, 0], [1, 0, 0]), np.ones(frames - 2)
    bands = ratio * np.array([np.convolve(inner, each) for each in taps])
    bands[0] += 1
    return np.asarray(solveh_banded(bands, values.T.astype(float), lower=True).T)
