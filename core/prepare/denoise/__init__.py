"""A rough capture without its glitches and its jitter."""

from dataclasses import replace

import numpy as np

from ...measure.report import Repair
from ...model.motion import Motion, as_frames
from ...model.promise import PERCENT
from ...model.rig import NUMBER
from ...model.rotations import norm
from ...options import Options
from ...steps import Array, Steps, chunks
from ..loops import Seam, continued, seam_of
from ..unwrap import in_between
from . import body, glitches, noise
from .limit import limited
from .smoother import on_own_axes, steadied
from .tracks import LONGEST_FLIP, Tracks

LAP = 200  # samples of a loop to look at beyond each end
REPAIRED = 0.2  # the weight of a sample that is only a guess
CLEAN_SHARE = 0.9  # of the tolerance, that a clean clip may move before it is fitted
FINEST = 1e-7  # a level of noise that single precision has anyway


def denoised(
    motion: Motion, seam: Seam | None, levers: Array, is_noisy: bool, options: Options
) -> Steps[tuple[Motion, Seam | None, list[Repair]]]:
    """The motion with its free channels cleaned, its seam now, and what was repaired."""
    if motion.is_sample.sum() < noise.FEWEST_SAMPLES:
        return motion, seam, []
    samples, repairs, guessed = yield from _repaired(motion.samples, seam is not None, levers)
    seam = seam and seam_of(samples, levers)  # a flip may have added a whole turn
    if options.denoise_strength:
        count = len(samples.times)
        margin = min(count - 1, LAP) if seam else 0
        guessed = (
            np.pad(guessed[:, :-1], ((0, 0), (margin, margin + 1)), "wrap") if seam else guessed
        )
        tracks = Tracks.of(continued(samples, seam, margin), levers)
        weights = np.where(guessed[tracks.channels[0]], REPAIRED, 1)
        smooth = yield from _smoothed(tracks, weights, is_noisy, options)
        inner = slice(margin, margin + count)
        samples = tracks.holding(smooth[..., inner], inner)
        if seam:
            samples.values[:, -1] = samples.values[:, 0] * seam.signs + seam.offsets

    values, between = motion.values.copy(), ~motion.is_sample
    values[:, motion.is_sample] = samples.values
    values[:, between] = in_between(samples, motion.times[between])
    changed = (samples.values != motion.samples.values).any(1)
    return replace(motion, values=np.where(changed[:, None], values, motion.values)), seam, repairs


def _repaired(
    samples: Motion, is_loop: bool, levers: Array
) -> Steps[tuple[Motion, list[Repair], Array]]:
    """Also which of the (C, T) values are guesses."""
    tracks = Tracks.of(samples, levers)
    values, least = tracks.values.copy(), tracks.visible
    gaps = glitches.frozen(values, least, samples.rate)
    for channel, lost in samples.missing.items():
        gaps[(tracks.channels == channel).any(0)] |= np.isin(samples.times, lost)
    # A blink is as short as a flip.
    longest = np.where(samples.components[tracks.channels[0]] == NUMBER, 1, LONGEST_FLIP)
    spikes = np.zeros_like(gaps)
    for some in chunks(len(tracks), len(samples.times), at_least=1):
        spikes[some] = glitches.spikes(values[:, some], gaps[some], least[some], longest[some])
        if is_loop:
            spikes[some, 0] = spikes[some, -1] = gaps[some, 0] = gaps[some, -1] = False
        values[:, some] = glitches.bridged(values[:, some], gaps[some] | spikes[some])
        yield "Smoothing"
    more = yield from body.accomplices(tracks, values, spikes)
    spikes |= more & ~gaps
    values = glitches.bridged(values, (gaps | spikes) & more.any(1, keepdims=True))
    if gaps.any():
        values = body.guided(values, gaps)

    frames = as_frames(samples.times)
    repairs = [
        Repair(kind, tracks.name(track), frames[start], frames[stop - 1])
        for kind, marks in (("GAP", gaps), ("SPIKE", spikes))
        for track, start, stop in glitches.runs(marks)
    ]
    guessed = np.zeros(samples.values.shape, bool)
    guessed[tracks.channels[0]] = gaps | spikes
    return tracks.holding(values), list(dict.fromkeys(repairs)), guessed


def _smoothed(tracks: Tracks, weights: Array, is_noisy: bool, options: Options) -> Steps[Array]:
    values, axes = on_own_axes(tracks.values)
    count, strength = values.shape[-1], options.denoise_strength
    levels = noise.levels(values) * noise.levels(tracks.values).any(0)
    if is_noisy:
        strength *= noise.colour(values, levels, tracks.levers)
        weights = weights / np.where(norm(levels)[:, None], noise.bursts(values, levels), 1) ** 2
    levels[:, tracks.is_turn] = noise.pooled(levels[:, tracks.is_turn], count)
    levels *= strength
    parts, owners = np.nonzero(levels > FINEST)
    change = np.zeros_like(values)
    for some in chunks(len(owners), count, at_least=1):
        own = parts[some], owners[some]
        scaled = values[own] / levels[own][:, None]
        change[own] = (steadied(scaled, weights[own[1]]) - scaled) * levels[own][:, None]
        yield "Smoothing"
    smooth = tracks.values + np.einsum("gab,bgt->agt", axes, change) * _moves(tracks)
    if is_noisy:
        shakes = norm(levels) / np.sqrt(3)
        return (yield from body.steadied_in_the_world(tracks, smooth, shakes, strength))
    distance = CLEAN_SHARE * options.leeway * PERCENT * max(options.denoise_strength, 1)
    return (yield from limited(tracks, smooth, distance))


def _moves(tracks: Tracks) -> Array:
    return np.asarray(np.ptp(tracks.values, axis=2, keepdims=True) > 0)
