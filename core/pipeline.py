"""motion -> log-map poses -> LDS states -> segmentation -> curve fit -> report"""

from dataclasses import dataclass

import numpy as np

from . import budget, summary
from .analysis import Analysis
from .curves import Curves
from .kinematics import Kinematics
from .measure import distances
from .motion import Motion
from .options import Options
from .playback.method import playback
from .playback.referee import Player, play_steps
from .report import Report
from .steps import Array, Steps, chunks
from .tally import Tally, as_frames


@dataclass(frozen=True)
class Extraction:
    curves: Curves  # one for each channel; only those of the free channels are meant for use
    report: Report


def extract(
    analysis: Analysis, options: Options, player: Player | None = None, kept: Motion | None = None
) -> Steps[Extraction]:
    """Choose and fit the key poses.

    `player` is needed where the rig has joints that we cannot predict. `kept` holds the channels
    that get no new keys, where they play otherwise than in the source.
    """
    yield from analysis.prepare()
    motion, moving, notes = analysis.motion, analysis.moving, []
    if analysis.calibrated:
        notes.append(
            f"Frame {motion.times[0]:.10g} is a calibration pose: it is kept, on top of the count"
        )
    if not len(moving):
        frames = yield from preview(analysis, options)
        fitted = Curves.through(frames, np.zeros((0, len(frames))))
    elif options.method == "SUMMARY":
        fitted = summary.curves_through(
            motion, moving, (yield from summary.key_frames(analysis, options))
        )
    else:
        fitted, allowance = yield from playback(analysis, options, player, kept)
        if options.by_tolerance and allowance < options.tolerance / 100:
            notes.append(f"The motion is small, so it is kept within {100 * allowance:.2g} %")
    curves = fitted.among(moving, motion.values[:, np.searchsorted(motion.times, fitted.times)])
    if options.method == "SUMMARY" and (bones := summary.astray(motion, curves)):
        notes.append("Too few key poses to turn the way the source does: " + ", ".join(bones))
    if kept:
        notes.append("Errors include those of the bones that kept their earlier result")
    if options.denoise:
        notes.append("Errors are measured from the smoothed motion")

    rig, tally = motion.rig, Tally()
    for part in (play_steps if player else chunks)(len(analysis.samples.times), len(rig)):
        tally.add(_gaps(analysis, curves, player, kept, part))
        yield "Measuring the error"
    aligned = fitted.aligned[1:-1]
    report = Report(
        method=options.method,
        key_frames=as_frames(curves.times),
        keys_removed=max(1 - len(curves.times) / len(analysis.samples.times), 0),
        aligned_share=float(aligned.mean()) if aligned.size else 1.0,
        rig_size=rig.size,
        tolerance=options.tolerance if options.by_tolerance else None,
        notes=notes,
        **tally.figures(
            analysis.samples.times, [rig.names[j] for j in np.flatnonzero(rig.measured)]
        ),
    )
    return Extraction(curves, report)


def preview(analysis: Analysis, options: Options) -> Steps[Array]:
    """About where the key poses will fall, without the fit."""
    if options.method == "SUMMARY":
        return (yield from summary.key_frames(analysis, options, draft=True))
    if not options.by_tolerance:
        count = yield from budget.count(analysis, options)
        return (yield from (yield from analysis.planner(options)).counting(count))
    planner = yield from analysis.planner(options)
    return (yield from planner.within(budget.allowance(options, analysis.survey.travel)))


def _gaps(
    analysis: Analysis, curves: Curves, player: Player | None, kept: Motion | None, part: slice
) -> Array:
    """(M, 4, n): how far each measured point plays from the source, on some of the samples."""
    samples = analysis.samples
    times, values = samples.times[part], samples.values[:, part]
    if player:
        smoothed = Curves.through(times, values) if analysis.options.denoise else None
        return distances(player(curves.around(times), times), player(smoothed, times))
    others = kept.values[:, np.searchsorted(kept.times, times)] if kept else values
    played = np.where(samples.free[:, None], curves.at(times).astype(np.float32), others)
    kinematics = Kinematics(samples.rig) if kept else analysis.kinematics
    points = (kinematics(samples.pose(each)).points for each in (played, values))
    return distances(*points)[samples.rig.measured]
