"""Fitting a take as sparse tracks on a file's nodes, or on its scalar channels.

The file's channels differ from Blender's, so the sampled poses go through the core pipeline again.
LINEAR gives each track its own keys, and CUBIC keeps the take's key poses. The tracks come out with
a report of the errors as the file's viewers will play them.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import bpy
import numpy as np

from ...core import pipeline
from ...core.body.body import body_of
from ...core.body.contacts import Contact
from ...core.body.slide import relocked_points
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
from . import holds
from .skeleton import NOISE, ROOT_NODE, Skeleton, changing_components
from .takes import Take
from .viewer import Viewer, with_unit_quaternions

ANALYSING = 0.2  # the share of a refit's time that goes into the analysis


class Track(NamedTuple):
    """One whole location, rotation or scale, or all of a motion's plain numbers."""

    joint: int
    components: Array
    curves: Curves  # in frames. A linear track's slopes are its chords. A still one has two keys


@dataclass(frozen=True)
class FittedTracks:
    tracks: list[Track]
    report: Report
    rounded: bool  # whether the rotations may be stored as the `Storage` rounds them


def refit_takes(
    skeletons: list[Skeleton], takes: list[Take], storage: Storage | None = None
) -> Steps[list[FittedTracks]]:
    fits = []
    for number, pair in enumerate(zip(skeletons, takes, strict=True)):
        fits += [(yield from one_of(number, len(takes), _refit_take(*pair, storage)))]
    return fits


def _refit_take(skeleton: Skeleton, take: Take, storage: Storage | None) -> Steps[FittedTracks]:
    pose, noise = skeleton.pose, skeleton.noise
    pose = np.where(changing_components(pose, noise)[..., None], pose, pose[..., :1])
    joints, components = np.nonzero(skeleton.keyed.T)
    samples = motion_of(take, skeleton.rig, joints, components, pose[components, joints])
    if take.root_keys is not None and (joints == ROOT_NODE).any():
        # The fit would tilt and lift the root to save keys on the hips.
        samples = replace(samples, free=joints != ROOT_NODE)
    viewer, requested = Viewer(skeleton, take, samples), take.options
    conversion_error = yield from viewer.conversion_error()
    # What the conversion has used up of the tolerance is not left for the fit.
    tolerance = max(requested.tolerance - conversion_error, requested.tolerance / 4, MIN_TOLERANCE)
    options = replace(requested, tolerance=tolerance)
    fitted = yield from _refit(
        samples, samples.properties, noise[components, joints], take, options, viewer, storage
    )
    report = fitted.report
    if requested.by_tolerance and report.worst_error > requested.tolerance:
        worst = report.worst_bone, f"{report.worst_error:.2g}", report.worst_frame
        report.notes.append(Note("SHEARED", *worst))
    return fitted


def refit_numbers(samples: Motion, take: Take) -> Steps[FittedTracks]:
    """Plain numbers that share their keys, such as the shape keys of one mesh."""
    noise = NOISE * NOISE * np.ptp(samples.values, axis=1)
    return _refit(samples, np.zeros(len(noise), int), noise, take, take.options, None, None)


def motion_of(take: Take, rig: Rig, joints: Array, components: Array, values: Array) -> Motion:
    """A motion of (C, T) values at a take's times."""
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
    """`tracks` (C,) gives each channel's track, and `noise` (C,) the changes to ignore."""
    jumps, stepped = holds.jumps(samples, tracks, take.holds, noise)
    if options.by_tolerance:
        cuts = np.flatnonzero(jumps[~stepped].any(0))
        pins = {*options.pins, *take.times[cuts].tolist(), *take.times[cuts - 1].tolist()}
        options = replace(options, pins=tuple(sorted(pins)))
    motion = _with_blends(holds.with_holds(samples, tracks, jumps, stepped), take.between)
    if take.interpolation == "LINEAR":
        analysis = yield from _analysed(motion, take, options, viewer)
        given, storage = None if samples.free.all() else take.root_keys, storage or Storage()
        fitting = pipeline.reduce_to_lines(analysis, options, tracks, storage, viewer, given)
        result, rounded = yield from share(ANALYSING, 1, fitting)
    else:
        result, rounded = (yield from _on_key_poses(motion, take, options, viewer)), False

    fitted_tracks = []
    for part in result.parts:
        curves = part.curves if rounded else with_unit_quaternions(samples, part)
        for track in np.unique(tracks[part.channels]):
            in_track = tracks[part.channels] == track
            channels = part.channels[in_track]
            with_cuts = holds.with_cuts(track_curves(curves, in_track), take.times, jumps[channels])
            fitted_tracks.append(
                Track(int(samples.joints[channels[0]]), samples.components[channels], with_cuts)
            )
    fitted_tracks.sort(key=lambda track: (track.joint, track.components[0]))
    requested = take.options
    tolerance = requested.tolerance if requested.by_tolerance else None
    return FittedTracks(
        fitted_tracks, replace(result.report, method=requested.method, tolerance=tolerance), rounded
    )


def _analysed(
    motion: Motion, take: Take, options: Options, viewer: Viewer | None
) -> Steps[Analysis]:
    """The pipeline's analysis. Feet that the result has locked get the same tight limit here."""
    studying = pipeline.study(motion, options, viewer, for_lines=take.interpolation == "LINEAR")
    analysis = yield from share(0, ANALYSING, studying)
    if not take.locked or analysis.world is None:
        return analysis
    samples, rig = analysis.samples, motion.rig
    spans = (span for span in take.locked if span.name in rig.names)
    contacts = [Contact(rig.names.index(span.name), span.start, span.end) for span in spans]
    ends = heads_and_tails(analysis.world, rig.tails)
    return replace(analysis, locked=relocked_points(body_of(samples, ends, contacts)))


def _on_key_poses(
    motion: Motion, take: Take, options: Options, viewer: Viewer | None
) -> Steps[pipeline.Result]:
    """A cubic fit on the take's key poses, with more where the tolerance needs them."""
    by_tolerance, seeds = options.by_tolerance, tuple(take.key_frames.tolist())
    if seeds and options.method == "SUMMARY":
        pins = tuple(np.intersect1d(seeds, take.times).tolist())
        options = replace(options, method="PLAYBACK", target="COUNT", pins=pins)
    motion = replace(motion, key_times=take.key_frames if seeds else None)
    analysis = yield from _analysed(motion, take, options, viewer)
    times = analysis.motion.times
    required = [frame for frame in seeds if frame >= times[0]]
    if seeds and not by_tolerance:
        options = replace(
            options, count=len({*required, *options.pins, times[0], times[-1]} & {*times})
        )
    return (
        yield from share(
            ANALYSING, 1, pipeline.reduce(analysis, options, viewer, required=required)
        )
    )


def track_curves(curves: Curves, columns: Array) -> Curves:
    """Some columns of the curves, with only the first and last key if they never change."""
    coefficients = curves.coefficients[..., columns]
    if not (np.ptp(coefficients[:, VALUE], axis=0).any() or coefficients[:, ::2].any()):
        ends = np.unique([0, len(coefficients) - 1])
        return Curves(curves.times[ends], coefficients[ends])
    return curves.columns(columns)


def _with_blends(samples: Motion, frames: Array) -> Motion:
    """The samples, with interpolated poses at these frames between them.

    Blender's playback is not used there, since a source's curves may spin between two samples.
    """
    blends = in_between(samples, frames)
    stepped = list(samples.holds)
    blends[stepped] = samples.values[stepped][:, samples.rows(frames) - 1]
    times, values = np.append(samples.times, frames), np.hstack([samples.values, blends])
    is_sample = np.arange(len(times)) < len(samples.times)
    return replace(samples, times=times, is_sample=is_sample, values=values).during(times.argsort())
