"""Stage 4: curves on the key poses, which play like the motion. One part is fitted at a time."""

import numpy as np

from ..fit import search
from ..fit.planner import Planner
from ..fit.stepped import stepped_parts, with_steps
from ..fit.through import through_poses
from ..fit.verify import Verifier
from ..math.curves import VALUE, Curves, Part
from ..model.evaluator import Evaluator
from ..model.motion import Motion
from ..options import Options
from ..steps import Array, Steps
from .analyse import Analysis
from .choose import Choice, first_plan
from .evaluated_goals import EvaluatedGoals
from .goals import FitContext, goal_for
from .layer_poses import calm_poses


def fit(
    analysis: Analysis,
    choice: Choice,
    options: Options,
    evaluator: Evaluator | None,
    earlier: Motion | None,
) -> Steps[tuple[Part, ...]]:
    """Curves for all free channels. `earlier` is how the others play, if not as in the source."""
    motion, stepped = analysis.motion, stepped_parts(analysis.motion, analysis.stepped)
    if options.layered:
        parts = [calm_poses(analysis, choice.frames)]
    elif not (choice.planner and len(analysis.moving)):
        parts = [
            through_poses(
                motion, analysis.moving, choice.frames[[0, -1]] if stepped else choice.frames
            )
        ]
    elif options.by_tolerance:
        context = yield from FitContext.of(analysis, choice, options, earlier)
        parts = yield from _in_turn(context, evaluator, stepped)
    else:
        context = yield from FitContext.of(analysis, choice, options, earlier)
        goal = yield from goal_for(context, analysis.moving, choice.required)
        fitted_state = yield from search.by_count(goal, choice.frames, choice.planner)
        parts = [Part(analysis.moving, fitted_state.curves)]
    parts = _with_still_channels(analysis, parts, choice, options)
    return (*(with_steps(motion, part) for part in parts), *stepped)


def _in_turn(
    context: FitContext, evaluator: Evaluator | None, stepped: list[Part]
) -> Steps[list[Part]]:
    """From the hips outwards, so that each part can make up for those that it hangs from."""
    analysis, division = context.analysis, context.analysis.division
    parts: list[Part] = []
    is_evaluated = analysis.world is not None
    evaluated = EvaluatedGoals(context, evaluator, stepped) if evaluator and is_evaluated else None
    for number, channels in enumerate((*division.large, *division.small)):
        parts.append((yield from _part(context, number, channels, parts, evaluated)))
        if not number and division.legs_and_hips:
            parts = yield from _parted(context, parts[0], division.legs_and_hips)
    return parts


def _part(
    context: FitContext,
    number: int,
    channels: Array,
    fitted: list[Part],
    evaluated: EvaluatedGoals | None,
) -> Steps[Part]:
    analysis, choice = context.analysis, context.choice
    on_key_poses = fitted and context.options.breakdowns == "DETAILS"
    required = fitted[0].curves.times if on_key_poses else choice.required
    if not len(channels):
        return through_poses(context.source, channels, required)
    if evaluated:
        goal, verifier = yield from evaluated.goal_for(channels, required, fitted)
    else:
        goal = yield from goal_for(context, channels, required, fitted)
        verifier = Verifier(goal) if goal.whole_metric else None

    frames, planner = (required, None) if number else (choice.frames, choice.planner)
    if 0 < number < len(analysis.division.large):
        planner = Planner.through(analysis.costs[number], required, analysis.samples.times)
        planner = planner.favouring(np.concatenate([part.curves.times for part in fitted]))
        frames = yield from first_plan(planner, choice.distance)
    fitted_state = yield from search.by_tolerance(goal, frames, bool(planner), verifier)
    return Part(channels, fitted_state.curves)


def _parted(context: FitContext, together: Part, apart: list[Array]) -> Steps[list[Part]]:
    """Each of some parts that were fitted together drops the keys that it does not need."""
    times, coefficients = together.curves.times, together.curves.coefficients
    parts = [
        Part(members, Curves(times, coefficients[..., np.searchsorted(together.channels, members)]))
        for members in apart
    ]
    for number, part in enumerate(parts):
        goal = yield from goal_for(
            context, part.channels, context.choice.required, parts[:number] + parts[number + 1 :]
        )
        parts[number] = Part(
            part.channels, (yield from search.thinned_out(goal, part.curves)).curves
        )
    return parts


def _with_still_channels(
    analysis: Analysis, parts: list[Part], choice: Choice, options: Options
) -> list[Part]:
    """They pass straight through the key poses, or the main poses if each limb has its own keys."""
    motion = analysis.motion
    still = np.setdiff1d(np.flatnonzero(motion.free), [*analysis.moving, *analysis.stepped])
    by_limb = options.by_tolerance and options.breakdowns == "LIMBS" and not options.layered
    # A property is keyed as a whole, so a still component goes with its moving ones.
    properties = motion.properties
    joined_parts: list[Part] = []
    for part in parts[::-1]:
        members = np.isin(properties[still], properties[part.channels]) | (
            part is parts[0] and not by_limb
        )
        joined_parts.insert(0, joined(motion, part, still[members]))
        still = still[~members]
    if by_limb:
        joined_parts.insert(
            0, joined(motion, through_poses(motion, still[:0], choice.required), still)
        )
    return joined_parts


def joined(motion: Motion, part: Part, still: Array) -> Part:
    channels, times = np.union1d(part.channels, still).astype(int), part.curves.times
    coefficients = np.zeros((len(times), 3, len(channels)))
    first, last = motion.values[:, [0, -1]][channels].T.astype(float)
    slopes = (last - first) / (np.ptp(motion.times) or 1)  # of the steady ones
    coefficients[:, VALUE] = first + np.outer(times - motion.times[0], slopes)
    coefficients[:, ::2] = slopes
    coefficients[..., np.searchsorted(channels, part.channels)] = part.curves.coefficients
    return Part(channels, Curves(times, coefficients))
