"""Stage 4: curves on the key poses, which play like the motion."""

from dataclasses import replace

import numpy as np

from ..fit.count.search import by_count
from ..fit.goal import Goal
from ..fit.stepped import stepped_parts, with_steps
from ..fit.through import through_poses
from ..fit.tolerance.search import by_tolerance
from ..fit.tolerance.verify import Playback, baseline
from ..math.curves import VALUE, Curves, Part
from ..model.evaluator import Evaluator, dense
from ..model.motion import Motion
from ..options import Options
from ..steps import Array, Steps
from .analyse import Analysis
from .choose import Choice
from .goals import goal_for, with_effects
from .layer_poses import calm_poses
from .plans import first_plan


def fit(
    analysis: Analysis,
    choice: Choice,
    options: Options,
    evaluator: Evaluator | None,
    earlier: Motion | None,
) -> Steps[tuple[Part, ...]]:
    """Curves for all free channels. `earlier` is how the others play, if not as in the source."""
    motion, stepped = analysis.motion, stepped_parts(analysis.motion, analysis.stepped)
    moving, poses = analysis.moving, choice.frames
    if options.layered:
        parts = [calm_poses(analysis, poses)]
    elif not (choice.planner and len(moving)):
        parts = [through_poses(motion, moving, poses[[0, -1]] if stepped else poses)]
    elif options.by_tolerance:
        goal = yield from goal_for(analysis, choice, options, moving, earlier)
        plan, playback = first_plan(analysis, choice, options, goal), None
        if evaluator and analysis.world is not None:
            goal, effects = with_effects(analysis, choice, options, goal)
            playback = yield from _playback(analysis, options, goal, evaluator, stepped)
            playback = replace(playback, effects=effects)
        parts, poses = yield from by_tolerance(goal, plan, playback)
        if not goal.whole_body:
            parts.insert(0, through_poses(motion, moving[:0], poses))
    else:
        goal = yield from goal_for(analysis, choice, options, moving, earlier)
        parts = [Part(moving, (yield from by_count(goal, poses, choice.planner)).curves)]
    parts = _with_still_channels(analysis, parts, options)
    return (*(with_steps(motion, part) for part in parts), *stepped)


def _playback(
    analysis: Analysis, options: Options, goal: Goal, evaluator: Evaluator, stepped: list[Part]
) -> Steps[Playback]:
    assert analysis.world is not None
    # The still channels go first, since a file's player sets whole properties.
    others = [dense(goal.motion.during(np.array([0, -1])), _still_channels(analysis)), *stepped]
    sources = [*others, dense(goal.motion, goal.moving)]
    is_partial = options.selected_only or (options.frame_start, options.frame_end) != (None, None)
    world = yield from baseline(goal, evaluator, sources, analysis.world, is_partial)
    return Playback(evaluator, others, world)


def _still_channels(analysis: Analysis) -> Array:
    free = np.flatnonzero(analysis.motion.free)
    return np.setdiff1d(free, np.union1d(analysis.moving, analysis.stepped))


def _with_still_channels(analysis: Analysis, parts: list[Part], options: Options) -> list[Part]:
    """They pass straight through the key poses, which the first part has."""
    motion, still = analysis.motion, _still_channels(analysis)
    parts = parts.copy()
    # Beside a whole body a property is keyed as one, so its still components go with the others.
    for index in range(1, len(parts)) if options.breakdowns != "LIMBS" else ():
        belongs = np.isin(motion.properties[still], motion.properties[parts[index].channels])
        parts[index], still = with_still(motion, parts[index], still[belongs]), still[~belongs]
    return [with_still(motion, parts[0], still), *parts[1:]]


def with_still(motion: Motion, part: Part, still: Array) -> Part:
    channels, times = np.union1d(part.channels, still).astype(int), part.curves.times
    coefficients = np.zeros((len(times), 3, len(channels)))
    first, last = motion.values[:, [0, -1]][channels].T.astype(float)
    slopes = (last - first) / (np.ptp(motion.times) or 1)  # of the steady ones
    coefficients[:, VALUE] = first + np.outer(times - motion.times[0], slopes)
    coefficients[:, ::2] = slopes
    coefficients[..., np.searchsorted(channels, part.channels)] = part.curves.coefficients
    return Part(channels, Curves(times, coefficients))
