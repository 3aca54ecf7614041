"""A take as splines on the file's nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...core import pipeline, spelling
from ...core.analysis import Analysis
from ...core.curves import LEFT, RIGHT, VALUE, Curves
from ...core.kinematics import Kinematics, four_points
from ...core.measure import distances
from ...core.motion import ROTATION, Motion
from ...core.options import MIN_TOLERANCE
from ...core.report import Report
from ...core.steps import Array, Steps, chunks
from .glb import PATHS, Track
from .skeleton import Skeleton, changes
from .takes import Take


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

    def __call__(self, curves: Curves | None, times: Array) -> Array:
        rig = self.motion.rig
        if curves:
            return self.posed(_with_unit_quaternions(self.motion, curves).at(times))
        matrices = self.take.matrices[:, np.searchsorted(self.take.times, times)]
        world = (matrices[0] / rig.size) @ matrices[self.skeleton.rows[rig.measured]]
        return four_points(world[:, :, :3].transpose(0, 3, 2, 1), rig.lengths[rig.measured])

    def posed(self, values: Array) -> Array:
        rig = self.motion.rig
        return Kinematics(rig)(self.motion.pose(values.astype(np.float32))).points[rig.measured]

    def loss(self) -> Steps[float]:
        """The error, in percent, that nodes have even with a key on every frame."""
        worst = 0.0
        for part in chunks(len(self.motion.times), len(self.motion.rig)):
            played = self(None, self.motion.times[part])
            gaps = distances(self.posed(self.motion.values[:, part]), played)
            gaps[:, :2] *= 2  # heads and tails may be planted
            worst = max(worst, 100 * float(gaps.max()))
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
    analysis = Analysis(motion, options, seeds=seeds)
    yield from analysis.prepare()
    if seeds and not asked.by_tolerance:
        options = replace(options, count=len(analysis.fixed_frames(options)) - analysis.calibrated)
    found = yield from pipeline.extract(analysis, options, viewer)

    report = replace(found.report, method=asked.method)
    if asked.by_tolerance:
        report = replace(report, tolerance=asked.tolerance)
        if report.worst_error > asked.tolerance:
            report.notes.append(
                f'"{report.worst_bone}" is {report.worst_error:.2g} % off at frame '
                f"{report.worst_frame:.10g}, as glTF cannot store a sheared bone"
            )
    return Refit(skeleton, samples, found.curves, report)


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
    values = np.hstack([samples.values, spelling.blended(samples, frames)])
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
