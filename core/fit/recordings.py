"""The promise, checked on two recordings of a rig: its world transforms in source and result."""

import numpy as np

from ..body.survey import survey
from ..model.kinematics import observed
from ..model.metric import POINTS, Metric
from ..model.motion import Motion
from ..model.promise import PERCENT, PLANTED_SHARE, still_limit
from ..model.rig import Rig
from ..steps import Array, Steps, chunks


def worst_error(rig: Rig, source: Array, result: Array) -> float:
    """The largest error of any point or aim, in percent, for (J, 4, 3, T) world transforms."""
    motion = _without_channels(rig, np.arange(source.shape[-1]), 1)
    metric = Metric.of(motion, motion.joints, rig.seen)
    states = (metric.state(observed(motion, world), motion.values) for world in (result, source))
    return metric.worst(*states)


def share_of_promise(
    rig: Rig, times: Array, fps: float, source: Array, result: Array, tolerance: float
) -> Steps[float]:
    """The largest error as a share of its limit, with those of angles and of planted points."""
    # Whatever the rig follows can turn any of its joints.
    motion = _without_channels(rig, times, fps).unpredicted()
    rests, _ = yield from survey(lambda rows: source[..., rows], motion)
    tightness = np.where(rests.planted, 1 / PLANTED_SHARE, 1)
    tightness[rests.still] = tolerance / still_limit(tolerance, rests.wander[rests.still] / PERCENT)
    no_channels, worst = motion.joints, 0.0
    metric = Metric.of(motion, no_channels, rig.seen, np.zeros(0)).within(tolerance, tolerance)
    # A prop turns with the hand as well as by itself, so only its points have a limit.
    limited = {*POINTS, "AIM", "TURNS", "BENDS"} if rig.measured.any() else {*POINTS, "AIM"}
    for rows in chunks(len(times), max(metric.width, len(rig)), at_least=1):
        poses = motion.during(rows)
        states = (
            metric.state(observed(poses, w[..., rows]), poses.values) for w in (result, source)
        )
        for measure, errors in zip(metric.measures, metric.errors(*states), strict=True):
            shares = errors / measure.limits[:, None]
            if measure.name == "ENDS":
                shares *= tightness[measure.owners[::2], :, rows].reshape(shares.shape)
            if measure.name in limited:
                worst = max(worst, float(shares.max()))
        yield "Measuring the error"
    return worst


def _without_channels(rig: Rig, times: Array, fps: float) -> Motion:
    none, is_sample = np.zeros(0, int), np.ones(len(times), bool)
    values = np.zeros((0, len(times)), np.float32)
    return Motion(rig, times, is_sample, none, none, values, none.astype(bool), fps=fps)
