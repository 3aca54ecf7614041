"""From an analysis to Playback's curves."""

from dataclasses import replace

import numpy as np

from .. import budget, spelling
from ..analysis import Analysis
from ..curves import Curves
from ..motion import Motion
from ..options import Options
from ..steps import Array, Steps, chunks
from ..survey import survey
from . import search
from .referee import Player, Referee
from .target import Target

MARGIN = 0.997  # Blender plays the curves in float32
ROUNDING = 4e-7  # and places the points in it too


def playback(
    analysis: Analysis, options: Options, player: Player | None, kept: Motion | None
) -> Steps[tuple[Curves, float]]:
    """The curves of the moving channels, and the tolerance that applied, in rig sizes."""
    count = 0 if options.by_tolerance else (yield from budget.count(analysis, options))
    planner = yield from analysis.planner(options)
    source, moving, found = analysis.motion, analysis.moving, analysis.survey
    rig, motion = source.rig, (yield from _timeline(source, options))
    original = None
    if kept:
        original = motion.values
        others = (yield from _timeline(spelling.continuous(kept), options)).values
        motion = replace(motion, values=np.where(motion.free[:, None], original, others))

    referee, hidden, trusted, levers = None, None, rig.predicted, analysis.levers[moving]
    if player:
        referee = yield from Referee.watching(player, motion)
        trusted, hidden = yield from referee.probe(moving, levers)
        points = referee.points[..., motion.is_sample]
        everyone, nobody = np.ones(len(points), bool), np.zeros(0, int)
        found, _ = yield from survey(
            lambda part: points[..., part], points.shape[-1], everyone, nobody, analysis.calibrated
        )

    allowance = budget.allowance(options, found.travel) if options.by_tolerance else 0.01
    planted = np.zeros((len(rig), 2, len(motion.times)), bool)
    if options.by_tolerance:
        planted[np.ix_(rig.measured, np.arange(2), motion.is_sample)] = found.planted
    safe = max(MARGIN * allowance - 2 * ROUNDING * max(found.extent, 1), allowance / 2)
    fixed = np.isin(motion.times, analysis.fixed_frames(options))
    exact = np.isin(motion.times, analysis.exact_frames(options))
    target = Target(
        motion,
        moving,
        levers,
        source.carriers & trusted,
        planted,
        safe,
        fixed,
        exact,
        hidden,
        original,
    )
    if referee and kept:
        yield from referee.aim_at_original(target)

    smooth = options.handles == "SMOOTH"
    if options.by_tolerance:
        fit = yield from search.by_tolerance(target, planner, smooth, referee)
    else:
        fit = yield from search.by_count(target, planner, smooth, count)
    return fit.curves, allowance


def _timeline(motion: Motion, options: Options) -> Steps[Motion]:
    """The samples, and their blends at the whole frames and half-way points between them."""
    samples = motion.samples
    times = np.union1d(motion.times, (samples.times[1:] + samples.times[:-1]) / 2)
    is_sample = np.isin(times, samples.times)
    values = np.empty((len(motion.values), len(times)), np.float32)
    values[:, is_sample] = samples.values
    between = np.flatnonzero(~is_sample)
    for part in chunks(len(between), len(motion.rig)):
        values[:, between[part]] = spelling.blended(samples, times[between[part]])
        if not options.by_tolerance:  # no promise binds us to the chord, so follow the curve
            values[:, between[part]] += _sag(samples, times[between[part]])
        yield "Following the bones"
    return replace(motion, times=times, is_sample=is_sample, values=values)


def _sag(samples: Motion, times: Array) -> Array:
    """(C, n): how far the curves bow from their chords, where both ends bend the same way."""
    after = np.searchsorted(samples.times, times)
    near = np.clip(after + np.arange(-2, 2)[:, None], 0, len(samples.times) - 1)
    spans = np.maximum(np.diff(samples.times[near], axis=0), 1e-6)
    bends = np.diff(np.diff(samples.values[:, near], axis=1) / spans, axis=1) / (
        spans[1:] + spans[:-1]
    )
    agreed = np.median([bends[:, 0], bends[:, 1], 0 * bends[:, 0]], axis=0)
    return np.asarray(agreed * (times - samples.times[after - 1]) * (times - samples.times[after]))
