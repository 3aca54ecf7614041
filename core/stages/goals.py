"""Builds an extraction's `Goal`: the limits of `model/promise.py`, on points and channels."""

from dataclasses import replace

import numpy as np

from ..body.ground import bones_of
from ..body.response import LEAST_EFFECT
from ..fit.goal import REGULARISATION_BY_COUNT, REGULARISATION_BY_TOLERANCE, Goal
from ..fit.plateaus import plateaus
from ..fit.rules import rules
from ..fit.timeline import timeline
from ..fit.tolerance.effects import Effects
from ..fit.vertices import telling_vertices
from ..model.kinematics import Kinematics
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
from ..model.unwrap import unwrapping
from ..options import Options
from ..steps import Array, Steps, chunks
from .analyse import Analysis
from .choose import Choice

HELD_ERROR = 0.08  # percent: what Hold Contacts promises, less the error of its own solver
MARGIN = 0.997  # Blender plays the curves in single precision


def goal_for(
    analysis: Analysis,
    choice: Choice,
    options: Options,
    channels: Array,
    earlier: Motion | None = None,
) -> Steps[Goal]:
    """The goal for fitting these channels, with the key poses that `choice` requires.

    `earlier` is an earlier result, whose curves stay on the channels that are not free. The goal's
    motion then takes the free channels from the source and the rest from `earlier`, and
    `Goal.original` keeps the unmixed source. Without `earlier`, the motion is the source.
    """
    motion = yield from timeline(analysis.motion, curved=not options.by_tolerance)
    unmixed_source, rig, response = None, motion.rig, analysis.response
    if earlier:
        earlier = yield from unwrapping(earlier)
        earlier_motion = yield from timeline(earlier, curved=not options.by_tolerance)
        values = np.where(motion.free[:, None], motion.values, earlier_motion.values)
        motion, unmixed_source = replace(motion, values=values), motion
    kinematics = Kinematics(rig, motion) if earlier else analysis.kinematics

    # Leave room for Blender's rounding, which grows with the distance from the origin.
    rounding = PRECISION * max(analysis.survey.extent, 1) / PERCENT
    distance = max(MARGIN * choice.distance - rounding, choice.distance / 2)
    tolerance = MARGIN * options.tolerance if options.by_tolerance else 1
    details = analysis.details[channels] if options.by_tolerance else None
    vertices = telling_vertices(motion, channels)
    # The channels that `earlier` plays differently from the source.
    changed_channels = (
        np.flatnonzero((motion.values != unmixed_source.values).any(1)) if unmixed_source else None
    )
    # The solver sees only the joints that our kinematics predicts, and a subset of the vertices.
    metric = Metric.of(
        motion,
        channels,
        response.moves[:, channels].any(1) & rig.seen & response.trusted,
        details,
        fitted=changed_channels,
        rigid_lengths=kinematics.rigid_lengths,
        vertices=slice(None) if vertices is None else vertices,
    )
    # For the other joints, limit each channel's change by how far it was seen to move them.
    with np.errstate(divide="ignore"):
        side_effects = on_channels(
            "SIDE_EFFECTS", distance * PERCENT / response.side_effects[channels]
        )
    lengths, whole_metric = on_lengths(motion, channels), None
    # The final check measures all joints and vertices.
    if analysis.world is not None or vertices is not None:
        whole_metric = Metric.of(motion, channels, rig.seen, details).within(tolerance, distance)

    sensitivities = (analysis.weights[channels] / (distance * PERCENT)).astype(np.float32)
    seam = analysis.seam and analysis.seam.of(channels)
    key_rules = yield from rules(motion, channels, sensitivities, seam, options)
    if options.by_limb:
        key_rules.flatten(plateaus(motion, channels, analysis.weights))
    tightness = yield from _tightness(analysis, choice, options, motion.is_sample)
    return Goal.of(
        key_rules,
        metric.within(tolerance, distance).adding(side_effects, lengths),
        sensitivities,
        kinematics=kinematics,
        whole_metric=whole_metric and whole_metric.adding(lengths),
        tightness=tightness,
        required=np.isin(motion.times, choice.required),
        exact=np.isin(motion.times, choice.exact),
        whole_body=not options.by_limb,
        regularisation=REGULARISATION_BY_TOLERANCE
        if options.by_tolerance
        else REGULARISATION_BY_COUNT,
        original=unmixed_source,
    )


def with_effects(
    analysis: Analysis, choice: Choice, options: Options, goal: Goal
) -> tuple[Goal, Effects | None]:
    """The goal with a closer model of its side effects, for a fit that playback will correct."""
    response, channels = analysis.response, goal.moving
    if response.effects is None or not response.effects[..., channels].any():
        return goal, None
    effects = Effects.of(goal, response, choice.distance, options.tolerance)
    least = np.minimum(response.side_effects[channels], LEAST_EFFECT) / (choice.distance * PERCENT)
    return replace(goal, metric=effects.in_metric(goal.metric, least)), effects


def _tightness(
    analysis: Analysis, choice: Choice, options: Options, is_sample: Array
) -> Steps[Array]:
    """(J, 2, N): how many times less than the other points each head and tail may stray."""
    survey, samples = analysis.survey, analysis.samples
    if not options.by_tolerance:
        return np.ones((len(samples.rig), 2, len(is_sample)), np.uint8)

    def factor_for(limit: Array | float) -> Array:
        return np.asarray(np.ceil(choice.distance / limit).clip(1, 255), np.uint8)

    factors = np.ones(survey.still.shape, np.uint8)
    wander = survey.wander[survey.still] / PERCENT
    factors[survey.still] = factor_for(still_limit(options.tolerance, wander))
    if analysis.locked is not None:  # locked points have no wander to take off their limit
        share = LOCKED_SHARE if analysis.options.lock_feet else RELOCKED_SHARE
        factors[analysis.locked] = factor_for(share * options.tolerance)
    for contact in analysis.held:
        place = bones_of(samples.rig, contact.joint), slice(None), contact.rows(samples.times)
        factors[place] = np.maximum(factors[place], factor_for(HELD_ERROR))
    # A row between two samples gets the smaller of their factors.
    before = np.cumsum(is_sample) - 1
    after = np.where(is_sample, before, before + 1)
    tightness = np.empty((*factors.shape[:2], len(is_sample)), np.uint8)
    for joints in chunks(len(factors), len(is_sample) // 8, at_least=1):
        yield "Fitting curves"
        of_joints = tightness[joints]
        of_joints[:] = np.minimum(factors[joints].take(before, -1), factors[joints].take(after, -1))
        planted = survey.planted[joints] * np.uint8(1 / PLANTED_SHARE)
        of_joints[..., is_sample] = np.maximum(factors[joints], planted)
    return tightness
