"""Stage 2: all that is learnt from a motion once, whatever count or tolerance comes later."""

from dataclasses import dataclass, replace

import numpy as np

from .. import lds
from ..model.evaluator import Evaluator, dense, play
from ..model.kinematics import Kinematics
from ..model.levers import levers
from ..model.motion import Motion
from ..model.rig import NUMBER
from ..options import Options
from ..prepare import Prepared
from ..steps import Array, Steps
from .costs import Costs, segment_costs
from .paths import curve_paths, point_paths
from .pose_vectors import pose_vectors
from .response import Response, predicted, probe
from .survey import Survey, survey

SHAPING = (
    "method",
    "by_tolerance",
    "state_dim",
    "frame_start",
    "frame_end",
    "selected_only",
    "denoise",
)


@dataclass(frozen=True)
class Analysis:
    options: Options  # those that it was made for
    motion: Motion
    samples: Motion  # the same without the frames between samples
    t_pose: Motion | None
    levers: Array  # (C,), how far a unit of each channel moves what one sees
    moving: Array  # the channels to fit
    kinematics: Kinematics
    world: Array | None  # (J, 4, 3, samples), as an evaluator played them, if there is one
    survey: Survey
    response: Response
    states: Array  # (T, d), of the LDS
    costs: Costs | None  # Summary does without them, if it is given a count

    def suits(self, options: Options) -> bool:
        """Whether an analysis for those options would be this one."""
        alike = all(getattr(options, name) == getattr(self.options, name) for name in SHAPING)
        new_pins = list(set(options.pins) - set(self.options.pins))
        complete = self.costs is not None or not _needs_costs(options)
        return alike and complete and bool(np.isin(new_pins, self.samples.times).all())


def analyse(prepared: Prepared, options: Options, evaluator: Evaluator | None) -> Steps[Analysis]:
    motion, samples = prepared.motion, prepared.motion.samples
    rig, lever, kinematics = motion.rig, levers(motion), Kinematics(motion.rig, motion)
    moving = np.flatnonzero(motion.free & (np.ptp(motion.values, axis=1) > 0))

    world, response = None, predicted(motion)
    if evaluator:
        cleaned = [dense(samples, moving)] if options.denoise else None
        world = yield from play(evaluator, cleaned, samples)
        if options.method == "PLAYBACK" and len(moving) and not rig.predicted.all():
            response = yield from probe(evaluator, samples, world, moving, lever)

    def transforms(some: slice) -> Array:
        return kinematics.of(samples.during(some)).world if world is None else world[..., some]

    found, ends = yield from survey(transforms, len(samples.times), rig)
    found = replace(found, travel=max(found.travel, _unseen_travel(motion, lever, moving)))
    states, costs = np.zeros((len(motion.times), 0)), None
    if options.method == "SUMMARY":
        states = yield from lds.states(pose_vectors(motion, lever), options.state_dim)
    if _needs_costs(options):
        planted = found.planted[:, 1] & options.by_tolerance
        weights = np.maximum(lever, response.side_effects)
        costs = yield from _costs(samples, moving, weights, ends[:, 1], planted, options)
    return Analysis(
        options,
        motion,
        samples,
        prepared.t_pose,
        lever,
        moving,
        kinematics,
        world,
        found,
        response,
        states,
        costs,
    )


def _needs_costs(options: Options) -> bool:
    return options.method == "PLAYBACK" or not options.count


def _unseen_travel(motion: Motion, lever: Array, moving: Array) -> float:
    """A camera's pan moves no point, and nor do plain numbers where they are all that moves."""
    is_number = motion.components[moving] == NUMBER
    aims = motion.rig.subtree[motion.joints[moving]][:, list(motion.rig.cameras)].any(1)
    counted = moving[aims | is_number.all()]
    return float((np.ptp(motion.values[counted], axis=1) * lever[counted]).max(initial=0))


def _costs(
    samples: Motion, moving: Array, lever: Array, tails: Array, planted: Array, options: Options
) -> Steps[Costs]:
    rig = samples.rig
    curves = curve_paths(samples, moving, lever, planted)
    # Tails show how bones add up. What they don't show is judged by its own curves.
    points = point_paths(tails[rig.measured], 1 + planted[rig.measured])
    boned = (rig.subtree @ (rig.measured & rig.tails.any(1)) > 0)[samples.joints]
    if len(unseen := moving[(~boned | (samples.components == NUMBER))[moving]]):
        points += curve_paths(samples, unseen, lever, planted)
    # By count no promise binds the curves to the chord between samples.
    order = 2 if options.by_tolerance else 3
    return (yield from segment_costs(samples.times, points, curves, order))
