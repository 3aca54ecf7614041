"""The goal of each part in turn. Those before it play as fitted, and those after as the source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..body.ground import bones_of
from ..body.response import predicted
from ..fit.goal import REGULARISATION_BY_COUNT, REGULARISATION_BY_TOLERANCE, Goal
from ..fit.rules import rules
from ..fit.timeline import timeline
from ..fit.vertices import telling_vertices
from ..math.curves import Part
from ..model.kinematics import Kinematics, world_of
from ..model.metric import Metric, on_channels, on_lengths
from ..model.motion import Motion
from ..model.promise import (
    LOCKED_SHARE,
    PERCENT,
    PLANTED_SHARE,
    PRECISION,
    RELOCKED_SHARE,
    still_limit,
)
from ..model.rig import NUMBER
from ..model.unwrap import unwrapped
from ..options import Options
from ..steps import Array, Steps
from .analyse import Analysis
from .choose import Choice

HELD_ERROR = 0.08  # percent: what Hold Contacts promises, less the error of its own solver
MARGIN = 0.997  # Blender plays the curves in single precision


@dataclass(frozen=True)
class FitContext:
    """What the goals of all parts have in common."""

    analysis: Analysis
    choice: Choice
    options: Options
    source: Motion  # on the timeline, with an earlier result's channels as that plays them
    original: Motion | None  # and without, if that differs

    @property
    def is_partial(self) -> bool:
        """Whether an earlier result may give the curves that get no new keys."""
        options = self.options
        return options.selected_only or (options.frame_start, options.frame_end) != (None, None)

    @classmethod
    def of(
        cls, analysis: Analysis, choice: Choice, options: Options, earlier: Motion | None
    ) -> Steps["FitContext"]:
        source = yield from timeline(analysis.motion, curved=not options.by_tolerance)
        if not earlier:
            return cls(analysis, choice, options, source, None)
        others = yield from timeline(unwrapped(earlier), curved=not options.by_tolerance)
        values = np.where(source.free[:, None], source.values, others.values)
        return cls(analysis, choice, options, replace(source, values=values), source)


class ParentTransforms(NamedTuple):
    """(asked, 4, 3, N): where an evaluator puts the joints that the plain ones hang from."""

    source: Array
    played: Array  # with the parts that have been fitted


def goal_for(
    context: FitContext,
    channels: Array,
    required: Array,
    fitted: Sequence[Part] = (),
    parent_transforms: ParentTransforms | None = None,
) -> Steps[Goal]:
    """For channels that must have keys on some frames, beside the parts fitted so far."""
    analysis, choice, options = context.analysis, context.choice, context.options
    source, original, rig, response = (
        context.source,
        context.original,
        context.source.rig,
        analysis.response,
    )
    if parent_transforms:
        response = predicted(source)
        response = replace(response, trusted=np.ones(len(rig), bool))
    is_evaluated = analysis.world is not None and not parent_transforms
    moved = np.any(response.moves[:, channels], 1)
    # Only the parts on the way to the moved joints matter, unless an evaluator has its own ways.
    related = (rig.subtree @ moved > 0) | is_evaluated
    is_first = not fitted
    fitted = [part for part in fitted if related[source.joints[part.channels]].any()]
    joints, kept = np.arange(len(rig)), np.arange(len(source.values))
    if not is_evaluated and (branch := _branch(source, channels, moved)):
        joints, kept = branch
        own = np.union1d(kept, np.flatnonzero(related[source.joints]))
        played, places = _playing(source, own, fitted), np.searchsorted(own, kept)
        played = _on_branch(played, joints, places, parent_transforms and parent_transforms.played)
        source = _on_branch(source, *branch, parent_transforms and parent_transforms.source)
        original = original and _on_branch(original, *branch, None)
    else:
        played = source.playing(fitted) if fitted else source
        if is_evaluated:
            source, original = played, None if fitted else original
    moving, kinematics = np.searchsorted(kept, channels), Kinematics(played.rig, played)

    rounding = PRECISION * max(analysis.survey.extent, 1) / PERCENT
    distance = max(MARGIN * choice.distance - rounding, choice.distance / 2)
    tolerance = MARGIN * options.tolerance if options.by_tolerance else 1
    details = analysis.details[channels] if options.by_tolerance else None
    counted = (moved & rig.seen & response.trusted)[joints] & played.rig.seen
    vertices = telling_vertices(played, moving)
    metric = Metric.of(
        played,
        moving,
        counted,
        details,
        fitted=np.flatnonzero((played.values != (original or source).values).any(1)),
        rigid_lengths=kinematics.rigid_lengths,
        vertices=slice(None) if vertices is None else vertices,
    )
    with np.errstate(divide="ignore"):
        unpredicted = distance * PERCENT / response.side_effects[channels]
    metric = metric.within(tolerance, distance)
    lengths = on_lengths(played, moving)
    metric = metric.adding(on_channels("SIDE_EFFECTS", unpredicted), lengths)
    whole = None
    if is_evaluated or vertices is not None:
        whole = Metric.of(played, moving, played.rig.seen, details).within(tolerance, distance)
        whole = whole.adding(lengths)

    sensitivities = (analysis.weights[channels] / (distance * PERCENT)).astype(np.float32)
    seam = analysis.seam and analysis.seam.of(channels)
    return Goal.of(
        (yield from rules(played, moving, sensitivities, seam, options)),
        metric,
        sensitivities,
        source=source,
        kinematics=kinematics,
        whole_metric=whole,
        tightness=_tightness(analysis, choice, options, played.is_sample, joints),
        required=np.isin(played.times, required),
        exact=np.isin(played.times, choice.exact),
        whole_body=is_first and not (options.by_tolerance and options.breakdowns == "LIMBS"),
        regularisation=REGULARISATION_BY_TOLERANCE
        if options.by_tolerance
        else REGULARISATION_BY_COUNT,
        original=original,
    )


def is_plain_branch(context: FitContext, channels: Array) -> bool:
    """Whether our kinematics can fit the channels, given the `ParentTransforms`."""
    motion, asked = context.source, context.source.rig.asked
    if asked is None or context.is_partial or asked[motion.joints[channels]].any():
        return False
    branch = _branch(motion, channels, np.any(predicted(motion).moves[:, channels], 1))
    return branch is not None and not asked[branch[0][1:]].any()


def _playing(motion: Motion, channels: Array, parts: Sequence[Part]) -> Motion:
    """Only these channels, as the parts play them."""
    some = []
    for part in parts:
        own = np.isin(part.channels, channels)
        some += [Part(np.searchsorted(channels, part.channels[own]), part.curves.columns(own))]
    whole = np.arange(len(motion.rig))
    return replace(motion.branch(whole, channels), rig=motion.rig).playing(some)


def _on_branch(motion: Motion, joints: Array, channels: Array, posed: Array | None) -> Motion:
    """`posed` are the world transforms of the joints that an evaluator is asked for."""
    rig, top = motion.rig, joints[0]
    if posed is None or rig.asked is None:
        return motion.branch(joints, channels, world_of(motion, top))
    above = rig.subtree[:, top] > 0
    anchor = np.flatnonzero(above & rig.asked)[-1]
    line = np.append(anchor, np.flatnonzero(above & ~rig.asked))
    own = np.flatnonzero(np.isin(motion.joints, line[1:]))
    down = motion.branch(line, own, posed[rig.asked[:anchor].sum()])
    return motion.branch(joints, channels, Kinematics(down.rig).of(down).world[-1])


def _branch(motion: Motion, channels: Array, moved: Array) -> tuple[Array, Array] | None:
    """The joints and channels that a small goal needs, below the joint that they hang from."""
    inside, owners = motion.rig.subtree > 0, motion.joints[channels]
    if (motion.components[channels] == NUMBER).all():
        return np.zeros(1, int), channels
    common = np.flatnonzero(inside[:, owners].all(1) & ~np.isin(np.arange(len(inside)), owners))
    if not len(common) or 2 * moved.sum() > motion.rig.seen.sum():
        return None
    joints = np.flatnonzero(inside[common[-1]] & (inside @ moved | inside[:, owners].any(1)))
    return joints, np.flatnonzero(np.isin(motion.joints, joints[1:]))


def _tightness(
    analysis: Analysis, choice: Choice, options: Options, is_sample: Array, joints: Array
) -> Array:
    """(joints, 2, N)"""
    tightness_by_end = np.ones((len(joints), 2, len(is_sample)), np.uint8)
    before = np.cumsum(is_sample) - 1

    def throughout(samples: Array) -> Array:
        """Between two samples, what holds on both."""
        own = samples[joints]
        return own[..., before] & own[..., np.where(is_sample, before, before + 1)]

    if options.by_tolerance:
        survey = analysis.survey
        tightness_by_end[..., is_sample] = np.where(survey.planted[joints], 1 / PLANTED_SHARE, 1)
        # It can stray to opposite sides, and along several axes.
        limit = still_limit(options.tolerance) / np.sqrt(2)
        still = throughout(survey.still)
        np.maximum(
            tightness_by_end,
            still * np.uint8(np.ceil(choice.distance / limit)),
            out=tightness_by_end,
        )
        if analysis.locked is not None:  # the source does not stray there, and leaves all the limit
            share = LOCKED_SHARE if analysis.options.lock_feet else RELOCKED_SHARE
            tightness = np.ceil(choice.distance / (share * options.tolerance))
            tightness_by_end[throughout(analysis.locked)] = tightness
        if analysis.held:
            held, samples = np.zeros(survey.still.shape, bool), analysis.samples
            for contact in analysis.held:
                held[bones_of(samples.rig, contact.joint), :, contact.rows(samples.times)] = True
            tightness = min(np.ceil(choice.distance / HELD_ERROR), np.iinfo(np.uint8).max)
            np.maximum(
                tightness_by_end, throughout(held) * np.uint8(tightness), out=tightness_by_end
            )
    return tightness_by_end
