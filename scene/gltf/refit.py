"""A take as splines on the file's nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core import pipeline
from ...core.measure.metric import Metric
from ...core.measure.report import Report
from ...core.messages import Note
from ...core.model.curves import LEFT, RIGHT, VALUE, Curves, Part
from ...core.model.kinematics import Kinematics, observed
from ...core.model.motion import Motion
from ...core.model.promise import PERCENT, PLANTED_SHARE
from ...core.model.rig import ROTATION
from ...core.options import MIN_TOLERANCE
from ...core.prepare.unwrap import in_between
from ...core.steps import Array, Steps, chunks
from ...formats.glb import PATHS, Track
from .skeleton import Skeleton, changes
from .takes import Take
from .transforms import Y_UP


@dataclass(frozen=True)
class Refit:
    skeleton: Skeleton
    motion: Motion
    curves: Curves
    report: Report

    def tracks(self, start: float, rate: float) -> Iterator[Track]:
        """The keyed properties, in seconds from the frame `start`. Still ones get two keys."""
        seconds = ((self.curves.times - start) / rate).astype(np.float32)
        knots = _with_unit_quaternions(self.motion, self.curves).knots * [[rate], [1], [rate]]
        for joint, node in enumerate(self.skeleton.nodes):
            for path, components in PATHS.items():
                if self.skeleton.keyed[components[0], joint]:
                    own = np.flatnonzero(self.motion.joints == joint)
                    part = knots[..., own[np.searchsorted(self.motion.components[own], components)]]
                    still = not (np.ptp(part[:, VALUE], axis=0).any() or part[:, ::2].any())
                    keys = np.unique([0, len(part) - 1]) if still else slice(None)
                    yield Track(node, path, seconds[keys], part[keys])


@dataclass(frozen=True)
class Viewer:
    """Plays curves as a glTF viewer will, or else the take as Blender did: a pipeline's player."""

    skeleton: Skeleton
    take: Take
    motion: Motion

    def __call__(self, parts: Sequence[Part] | None, times: Array) -> Array:
        motion = self.motion
        if parts is None:
            matrices = self.take.matrices[:, np.searchsorted(self.take.times, times)]
            placement = matrices[0] / motion.rig.size
            world = np.concatenate(
                [placement[None] @ Y_UP.T, placement @ matrices[self.skeleton.rows[1:]]]
            )
            return np.ascontiguousarray(world[:, :, :3].transpose(0, 3, 2, 1))
        [part] = parts
        knots = Curves.through(
            part.curves.times, motion.values[:, [0] * len(part.curves.times)]
        ).knots
        knots[..., part.channels] = part.curves.knots
        values = _with_unit_quaternions(motion, Curves(part.curves.times, knots)).at(times)
        return Kinematics(motion.rig)(motion.pose(values.astype(np.float32))).world

    def loss(self) -> Steps[float]:
        """The error, in percent, that nodes have even with a key on every frame."""
        rig, worst = self.motion.rig, 0.0
        metric = Metric.of(self.motion, np.zeros(0, int), rig.seen)
        for some in chunks(len(self.motion.times), len(rig)):
            poses = self.motion.during(some)
            both = Kinematics(rig).of(poses), observed(poses, self(None, poses.times))
            errors = metric.errors(*(metric.state(posed, poses.values[:0]) for posed in both))
            worst = max(worst, *(float(each.max()) / PLANTED_SHARE / PERCENT for each in errors))
            yield "Converting the poses"
        return worst


def refit_take(skeleton: Skeleton, take: Take, pose: Array) -> Steps[Refit]:
    """Fit the take's (10, J, T) pose of the skeleton, starting from its key poses."""
    samples = _motion(skeleton, take.times, pose)
    viewer, asked = Viewer(skeleton, take, samples), take.options
    loss = yield from viewer.loss()
    tolerance = max(asked.tolerance - loss, asked.tolerance / 4, MIN_TOLERANCE)
    options, seeds = replace(asked, tolerance=tolerance), tuple(take.key_frames.tolist())
    if seeds and asked.method == "SUMMARY":
        pins = tuple(np.intersect1d(seeds, take.times).tolist())
        options = replace(options, method="PLAYBACK", target="COUNT", pins=pins)
    motion = replace(
        _with_blends(samples, take.between), key_times=take.key_frames if seeds else None
    )
    analysis = yield from pipeline.study(motion, options, viewer)
    times = analysis.motion.times
    required = [frame for frame in seeds if frame >= times[0]]
    if seeds and not asked.by_tolerance:
        options = replace(
            options, count=len({*required, *options.pins, times[0], times[-1]} & {*times})
        )
    found = yield from pipeline.reduce(analysis, options, viewer, required=required)

    report = replace(found.report, method=asked.method)
    if asked.by_tolerance:
        report = replace(report, tolerance=asked.tolerance)
        if report.worst_error > asked.tolerance:
            place = report.worst_bone, f"{report.worst_error:.2g}", report.worst_frame
            report.notes.append(Note("SHEARED", *place))
    return Refit(skeleton, samples, found.parts[0].curves, report)


def _motion(skeleton: Skeleton, times: Array, pose: Array) -> Motion:
    pose = np.where(changes(pose, skeleton.noise)[..., None], pose, pose[..., :1])
    joints, components = np.nonzero(skeleton.keyed.T)
    is_sample, free = np.ones(len(times), bool), np.ones(len(joints), bool)
    return Motion(
        skeleton.rig, times, is_sample, joints, components, pose[components, joints], free
    )


def _with_blends(samples: Motion, frames: Array) -> Motion:
    """Between its samples a source may spin, so those poses are blended and not played."""
    times = np.append(samples.times, frames)
    values = np.hstack([samples.values, in_between(samples, frames)])
    is_sample = np.arange(len(times)) < len(samples.times)
    return replace(samples, times=times, is_sample=is_sample, values=values).during(times.argsort())


def _with_unit_quaternions(motion: Motion, curves: Curves) -> Curves:
    """glTF requires them on the keys, whereas the fit uses their length like any other value.

    Each segment is multiplied by the straight line between its ends' inverse lengths, which turns
    nothing, and only the product's fourth power is lost.
    """
    knots = curves.knots.copy()
    turns = np.flatnonzero(motion.components == ROTATION.start)[:, None] + np.arange(4)
    quaternions = knots[..., turns]
    factors = 1 / np.linalg.norm(quaternions[:, VALUE], axis=-1, keepdims=True)
    rates = np.diff(factors, axis=0) / np.diff(curves.times)[:, None, None]
    scaled = quaternions * factors[:, None]
    scaled[:-1, RIGHT] += rates * quaternions[:-1, VALUE]
    scaled[1:, LEFT] += rates * quaternions[1:, VALUE]
    knots[..., turns] = scaled
    return replace(curves, knots=knots)
