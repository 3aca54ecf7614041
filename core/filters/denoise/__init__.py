"""A rough capture without its glitches and its jitter: outlier repair, then adaptive smoothing.

Takes a motion. Gives the cleaned motion, and the list of its repairs.
"""

from dataclasses import replace

import numpy as np

from ...math.rotations import norm
from ...model.motion import Motion, as_frames
from ...model.promise import PERCENT
from ...model.report import Repair
from ...model.rig import NUMBER
from ...model.seam import Seam, continued, seam_of
from ...model.unwrap import in_between
from ...options import Options
from ...steps import Array, Steps, chunks
from . import glitches, noise
from .compensation import compensating_joints
from .gap_filling import regressed
from .limit import limited
from .real_moves import real_moves
from .smoother import on_principal_axes, smoothed
from .tracks import LONGEST_FLIP, Tracks
from .world_paths import smoothed_in_world

LOOP_MARGIN = 200  # samples of a loop to look at beyond each end
REPAIRED_WEIGHT = 0.2  # the weight of a sample that is only a guess
CLEAN_SHARE = 0.9  # of the tolerance, that a clean clip may move before it is fitted
ROUNDING_LEVEL = 1e-7  # a level of noise that single precision has anyway


def denoised(
    motion: Motion, seam: Seam | None, sensitivities: Array, is_noisy: bool, options: Options
) -> Steps[tuple[Motion, Seam | None, list[Repair]]]:
    """The motion with its free channels cleaned, its seam now, and what was repaired."""
    if motion.is_sample.sum() < noise.FEWEST_SAMPLES:
        return motion, seam, []
    samples, repairs, masks = yield from _repaired(motion.samples, seam is not None, sensitivities)
    seam = seam and seam_of(samples, sensitivities)  # a flip may have added a whole turn
    if options.denoise_strength:
        count = len(samples.times)
        margin = min(count - 1, LOOP_MARGIN) if seam else 0
        if seam:
            masks = np.pad(masks[..., :-1], ((0, 0), (0, 0), (margin, margin + 1)), "wrap")
        tracks = yield from Tracks.of(continued(samples, seam, margin), sensitivities)
        is_repaired, is_real = masks[:, tracks.channels[0]]
        smooth = yield from _smoothed(tracks, is_repaired, is_real, is_noisy, options)
        inner = slice(margin, margin + count)
        samples = yield from tracks.to_motion(smooth[..., inner], inner)
        if seam:
            samples.values[:, -1] = samples.values[:, 0] * seam.signs + seam.offsets

    values, between = motion.values.copy(), ~motion.is_sample
    values[:, motion.is_sample] = samples.values
    values[:, between] = in_between(samples, motion.times[between])
    changed = (samples.values != motion.samples.values).any(1)
    return replace(motion, values=np.where(changed[:, None], values, motion.values)), seam, repairs


def _repaired(
    samples: Motion, is_loop: bool, sensitivities: Array
) -> Steps[tuple[Motion, list[Repair], Array]]:
    """The samples without their glitches, the repairs, and (C, T) masks of those and real moves."""
    tracks = yield from Tracks.of(samples, sensitivities)
    values, min_height = tracks.values, tracks.visible
    gaps = glitches.frozen(values, min_height, samples.rate)
    for channel, lost in samples.missing.items():
        gaps[(tracks.channels == channel).any(0)] |= np.isin(samples.times, lost)
    # A blink is as short as a flip.
    max_length = np.where(samples.components[tracks.channels[0]] == NUMBER, 1, LONGEST_FLIP)
    spikes = np.zeros_like(gaps)
    for chunk in chunks(len(tracks), len(samples.times), at_least=1):
        spikes[chunk] = glitches.spikes(
            values[:, chunk], gaps[chunk], min_height[chunk], max_length[chunk]
        )
        if is_loop:
            spikes[chunk, 0] = spikes[chunk, -1] = gaps[chunk, 0] = gaps[chunk, -1] = False
        yield "Smoothing"
    filled = yield from _interpolated(values, gaps)
    is_real = yield from real_moves(tracks, filled, spikes)
    spikes &= ~is_real
    values = yield from _interpolated(values, gaps | spikes)
    compensating = yield from compensating_joints(tracks, values, spikes)
    spikes |= compensating & ~gaps
    values = yield from _interpolated(values, (gaps | spikes) & compensating.any(1, keepdims=True))
    if gaps.any():
        values = regressed(values, gaps)

    frames = as_frames(samples.times)
    repairs = [
        Repair(kind, tracks.name(track), frames[start], frames[stop - 1])
        for kind, mask in (("GAP", gaps), ("SPIKE", spikes))
        for track, start, stop in glitches.runs(mask)
    ]
    masks = np.zeros((2, *samples.values.shape), bool)
    masks[:, tracks.channels[0]] = gaps | spikes, is_real & ~(gaps | spikes)
    return (yield from tracks.to_motion(values)), list(dict.fromkeys(repairs)), masks


def _smoothed(
    tracks: Tracks, is_repaired: Array, is_real: Array, is_noisy: bool, options: Options
) -> Steps[Array]:
    """The tracks' (4, G, T) values without their jitter."""
    # Quick real moves look like bursts of jitter, so they are taken out and added back afterwards.
    baselines = yield from _interpolated(tracks.values, is_real)
    quick_moves = tracks.values - baselines
    values, axes = on_principal_axes(baselines)
    strength, weights = options.denoise_strength, np.where(is_repaired, REPAIRED_WEIGHT, 1)
    yield "Smoothing"
    levels = noise.levels(values) * noise.levels(tracks.values).any(0)
    yield "Smoothing"
    if is_noisy:
        strength *= noise.colour(values, levels, tracks.sensitivities)
        weights = weights / np.where(norm(levels)[:, None], noise.bursts(values, levels), 1) ** 2
    levels[:, tracks.is_turn] = noise.pooled(levels[:, tracks.is_turn], values.shape[-1])
    levels *= strength
    jitter = yield from _jitter(values, levels, weights)
    varies = np.ptp(tracks.values, axis=2, keepdims=True) > 0
    smooth = baselines - np.einsum("gab,bgt->agt", axes, jitter) * varies
    if is_noisy:
        slow = replace(tracks, motion=(yield from tracks.to_motion(baselines)), values=baselines)
        smooth = yield from smoothed_in_world(slow, smooth, norm(levels) / np.sqrt(3), strength)
        return np.asarray(smooth + quick_moves)
    distance = CLEAN_SHARE * options.leeway * PERCENT * max(options.denoise_strength, 1)
    return (yield from limited(tracks, smooth + quick_moves, distance))


def _jitter(values: Array, levels: Array, weights: Array) -> Steps[Array]:
    """What the smoother takes from (4, G, T) values with (4, G) levels and (G, T) weights."""
    components, tracks = np.nonzero(levels > ROUNDING_LEVEL)
    jitter = np.zeros_like(values)
    for chunk in chunks(len(tracks), values.shape[-1], at_least=1):
        curves = components[chunk], tracks[chunk]
        scale = levels[curves][:, None]
        scaled = values[curves] / scale
        jitter[curves] = (scaled - smoothed(scaled, weights[tracks[chunk]])) * scale
        yield "Smoothing"
    return jitter


def _interpolated(values: Array, mask: Array) -> Steps[Array]:
    result = np.empty_like(values)
    for chunk in chunks(len(mask), mask.shape[1], at_least=1):
        result[:, chunk] = glitches.interpolated(values[:, chunk], mask[chunk])
        yield "Smoothing"
    return result
