"""A take as linear or cubic tracks on a file's nodes, or on its plain numbers."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import bpy
import numpy as np

from ...core import pipeline
from ...core.body.anatomy import anatomy
from ...core.body.contacts import Contact
from ...core.body.ground import ground_of
from ...core.body.slide import locked_points
from ...core.fit.linear.search import Storage
from ...core.math.curves import VALUE, Curves
from ...core.messages import Note
from ...core.model.kinematics import heads_and_tails
from ...core.model.motion import Motion
from ...core.model.report import Report
from ...core.model.rig import Rig
from ...core.model.unwrap import in_between
from ...core.options import MIN_TOLERANCE, Options
from ...core.progress import one_of, share
from ...core.stages.analyse import Analysis
from ...core.steps import Array, Steps
from . import steps
from .skeleton import NOISE, Skeleton, changes
from .takes import Take
from .viewer import Viewer, with_unit_quaternions

STUDY = 0.2  # the share of a refit's time that goes into the analysis


class Track(NamedTuple):
    """One whole location, rotation or scale, or all of a motion's plain numbers."""

    joint: int
    components: Array
    curves: Curves  # in frames. Linear ones have their chords as slopes; still ones have two keys


@dataclass(frozen=True)
class FittedTracks:
    tracks: list[Track]
    report: Report
    rounded: bool  # whether the rotations may be stored as the `Storage` rounds them


def refit_takes(
    skeletons: list[Skeleton], takes: list[Take], storage: Storage | None = None
) -> Steps[list[FittedTracks]]:
    found = []
    for number, pair in enumerate(zip(skeletons, takes, strict=True)):
        found += [(yield from one_of(number, len(takes), _refit_take(*pair, storage)))]
    return found


def _refit_take(skeleton: Skeleton, take: Take, storage: Storage | None) -> Steps[FittedTracks]:
    pose, noise = skeleton.pose, skeleton.noise
    pose = np.where(changes(pose, noise)[..., None], pose, pose[..., :1])
    joints, components = np.nonzero(skeleton.keyed.T)
    samples = sampled(take, skeleton.rig, joints, components, pose[components, joints])
    viewer, asked = Viewer(skeleton, take, samples), take.options
    loss = yield from viewer.loss()
    tolerance = max(asked.tolerance - loss, asked.tolerance / 4, MIN_TOLERANCE)
    options = replace(asked, tolerance=tolerance)
    found = yield from _refit(
        samples, samples.properties, noise[components, joints], take, options, viewer, storage
    )
    report = found.report
    if asked.by_tolerance and report.worst_error > asked.tolerance:
        place = report.worst_bone, f"{report.worst_error:.2g}", report.worst_frame
        report.notes.append(Note("SHEARED", *place))
    return found


def refit_numbers(samples: Motion, take: Take) -> Steps[FittedTracks]:
    """Plain numbers that share their keys, such as the shape keys of one mesh."""
    noise = NOISE * NOISE * np.ptp(samples.values, axis=1)
    return _refit(samples, np.zeros(len(noise), int), noise, take, take.options, None, None)


def sampled(take: Take, rig: Rig, joints: Array, components: Array, values: Array) -> Motion:
    """(C, T) values on a take's samples."""
    is_sample, free = np.ones(len(take.times), bool), np.ones(len(joints), bool)
    return Motion(rig, take.times, is_sample, joints, components, values, free, fps=frame_rate())


def frame_rate() -> float:
    return float(bpy.context.scene.render.fps / bpy.context.scene.render.fps_base)


def _refit(
    samples: Motion,
    tracks: Array,
    noise: Array,
    take: Take,
    options: Options,
    viewer: Viewer | None,
    storage: Storage | None,
) -> Steps[FittedTracks]:
    """`tracks` numbers each channel's track."""
    jumps, only = steps.jumps(samples, tracks, take.holds, noise)
    if options.by_tolerance:
        cuts = np.flatnonzero(jumps[~only].any(0))
        pins = {*options.pins, *take.times[cuts].tolist(), *take.times[cuts - 1].tolist()}
        options = replace(options, pins=tuple(sorted(pins)))
    motion = _with_blends(steps.as_steps(samples, tracks, jumps, only), take.between)
    if take.interpolation == "LINEAR":
        analysis = yield from _studied(motion, take, options, viewer)
        fitting = pipeline.reduce_to_lines(analysis, options, tracks, storage or Storage(), viewer)
        found, rounded = yield from share(STUDY, 1, fitting)
    else:
        found, rounded = (yield from _on_key_poses(motion, take, options, viewer)), False

    listed = []
    for part in found.parts:
        curves = part.curves if rounded else with_unit_quaternions(samples, part)
        for track in np.unique(tracks[part.channels]):
            own = tracks[part.channels] == track
            channels = part.channels[own]
            alone = steps.with_cuts(columns(curves, own), take.times, jumps[channels])
            listed.append(
                Track(int(samples.joints[channels[0]]), samples.components[channels], alone)
            )
    listed.sort(key=lambda track: (track.joint, track.components[0]))
    asked = take.options
    tolerance = asked.tolerance if asked.by_tolerance else None
    return FittedTracks(
        listed, replace(found.report, method=asked.method, tolerance=tolerance), rounded
    )


def _studied(
    motion: Motion, take: Take, options: Options, viewer: Viewer | None
) -> Steps[Analysis]:
    """The feet that a result has locked are held as tightly in the file."""
    analysis = yield from share(0, STUDY, pipeline.study(motion, options, viewer))
    if not take.locked or analysis.world is None:
        return analysis
    samples, rig = analysis.samples, motion.rig
    spans = (span for span in take.locked if span.name in rig.names)
    contacts = [Contact(rig.names.index(span.name), span.start, span.end) for span in spans]
    ends = heads_and_tails(analysis.world, rig.tails)
    ground = ground_of(samples, anatomy(rig, ends[..., 0]), ends)
    # The result has strayed a little, and in place the ground's speed is only estimated.
    return replace(analysis, locked=locked_points(samples, ground, ends, contacts, np.inf))


def _on_key_poses(
    motion: Motion, take: Take, options: Options, viewer: Viewer | None
) -> Steps[pipeline.Result]:
    """The take's own, and more where a tolerance needs them."""
    by_tolerance, seeds = options.by_tolerance, tuple(take.key_frames.tolist())
    if seeds and options.method == "SUMMARY":
        pins = tuple(np.intersect1d(seeds, take.times).tolist())
        options = replace(options, method="PLAYBACK", target="COUNT", pins=pins)
    motion = replace(motion, key_times=take.key_frames if seeds else None)
    analysis = yield from _studied(motion, take, options, viewer)
    times = analysis.motion.times
    required = [frame for frame in seeds if frame >= times[0]]
    if seeds and not by_tolerance:
        options = replace(
            options, count=len({*required, *options.pins, times[0], times[-1]} & {*times})
        )
    return (
        yield from share(STUDY, 1, pipeline.reduce(analysis, options, viewer, required=required))
    )


def columns(curves: Curves, own: Array) -> Curves:
    coefficients = curves.coefficients[..., own]
    if not (np.ptp(coefficients[:, VALUE], axis=0).any() or coefficients[:, ::2].any()):
        ends = np.unique([0, len(coefficients) - 1])
        return Curves(curves.times[ends], coefficients[ends])
    return curves.columns(own)


def _with_blends(samples: Motion, frames: Array) -> Motion:
    """Between its samples a source may spin, so those poses are blended and not played."""
    blends = in_between(samples, frames)
    stepped = list(samples.steps)
    blends[stepped] = samples.values[stepped][:, samples.rows(frames) - 1]
    times, values = np.append(samples.times, frames), np.hstack([samples.values, blends])
    is_sample = np.arange(len(times)) < len(samples.times)
    return replace(samples, times=times, is_sample=is_sample, values=values).during(times.argsort())
