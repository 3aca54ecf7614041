"""Stage 4: curves on the key poses, which play like the motion."""

from dataclasses import replace

import numpy as np

from ..analyse import Analysis
from ..choose import Choice
from ..measure.metric import Metric, on_channels
from ..model.curves import VALUE, Curves, Part
from ..model.evaluator import Evaluator
from ..model.kinematics import Kinematics
from ..model.motion import Motion
from ..model.promise import PERCENT, PLANTED_SHARE
from ..options import Options
from ..prepare.unwrap import unwrapped
from ..steps import Steps
from . import search
from .goal import Goal
from .through import through_poses
from .timeline import timeline
from .verify import Verifier
from .vertices import telling_vertices

MARGIN = 0.997  # Blender plays the curves in single precision
PRECISION = 8e-7  # and places the points in it too: this share of their distance from the origin


def fit(
    analysis: Analysis,
    choice: Choice,
    options: Options,
    evaluator: Evaluator | None,
    earlier: Motion | None,
) -> Steps[tuple[Part, ...]]:
    """Curves for all free channels. `earlier` is how the others play, if not as in the source."""
    if not (choice.planner and len(analysis.moving)):
        part = through_poses(analysis.motion, analysis.moving, choice.frames)
        return (_with_still_channels(analysis.motion, part),)

    goal, metric = yield from _goal(analysis, choice, options, earlier)
    if not options.by_tolerance:
        draft = yield from search.by_count(goal, choice.frames, choice.planner)
        return (_with_still_channels(analysis.motion, draft.part),)

    verifier = None
    if evaluator and analysis.world is not None:
        verifier = yield from Verifier.watching(goal, metric, evaluator, (), analysis.world)
    elif metric.width > goal.metric.width:
        verifier = Verifier(goal, metric, None, (), None)
    draft = yield from search.by_tolerance(
        goal, choice.frames, choice.planner, choice.distance, verifier
    )
    return (_with_still_channels(analysis.motion, draft.part),)


def _goal(
    analysis: Analysis, choice: Choice, options: Options, earlier: Motion | None
) -> Steps[tuple[Goal, Metric]]:
    """The goal, and the whole metric that its own stands in for."""
    moving, response, rig = analysis.moving, analysis.response, analysis.motion.rig
    motion, original = (yield from timeline(analysis.motion, not options.by_tolerance)), None
    if earlier:
        others = (yield from timeline(unwrapped(earlier), not options.by_tolerance)).values
        values = np.where(motion.free[:, None], motion.values, others)
        motion, original = replace(motion, values=values), motion

    rounding = PRECISION * max(analysis.survey.extent, 1) / PERCENT
    distance = max(MARGIN * choice.distance - rounding, choice.distance / 2)
    tolerance = MARGIN * options.tolerance if options.by_tolerance else 1
    kinematics, vertices = Kinematics(rig, motion), telling_vertices(motion, moving)
    lengths = kinematics.rigid_lengths
    counted = response.trusted & rig.seen
    some = slice(None) if vertices is None else vertices
    metric = Metric.of(motion, moving, counted, rigid_lengths=lengths, vertices=some)
    with np.errstate(divide="ignore"):
        unpredicted = distance * PERCENT / response.side_effects[moving]
    tightness = np.ones((len(rig), 2, len(motion.times)), np.uint8)
    if options.by_tolerance:
        tightness[..., motion.is_sample] = np.where(analysis.survey.planted, 1 / PLANTED_SHARE, 1)
    goal = Goal(
        motion,
        moving,
        np.maximum(analysis.levers, response.side_effects)[moving] / np.float32(distance * PERCENT),
        kinematics,
        metric.within(tolerance, distance).adding(on_channels("SIDE_EFFECTS", unpredicted)),
        tightness,
        np.isin(motion.times, choice.required),
        np.isin(motion.times, choice.exact),
        options.handles == "SMOOTH",
        original,
    )
    return goal, Metric.of(motion, moving, rig.seen).within(tolerance, distance)


def _with_still_channels(motion: Motion, part: Part) -> Part:
    """They pass flat through the same key poses."""
    channels, times = np.flatnonzero(motion.free), part.curves.times
    knots = np.zeros((len(times), 3, len(channels)))
    knots[:, VALUE] = motion.values[channels, 0]
    knots[..., np.searchsorted(channels, part.channels)] = part.curves.knots
    return Part(channels, Curves(times, knots))
