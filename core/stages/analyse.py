"""Stage 2: all that is learnt from a motion once, whatever count or tolerance comes later."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .. import lds
from ..body.body import body_of, find_body
from ..body.contacts import Contact, with_spans
from ..body.events import Event, events, loop_events
from ..body.response import Response, predicted, probe
from ..body.slide import LOCKED, is_sliding, locked_points
from ..body.survey import Survey, survey
from ..fit.costs import Costs, segment_costs
from ..fit.parts import (
    detail_limits,
    divided,
    divided_by_keys,
    steady_channels,
    stepped_channels,
    swinging_parts,
)
from ..fit.paths import Weighting, curve_paths, seen_paths
from ..model.edits import Edits
from ..model.evaluator import Evaluator, over, play
from ..model.kinematics import AXES, Kinematics, heads_and_tails, with_unit_axes, world_of
from ..model.motion import Motion
from ..model.promise import PERCENT, TURN
from ..model.report import CycleSpan, Repair
from ..model.rig import LOCATION, NUMBER
from ..model.sensitivity import radians_per_unit
from ..options import ALTERING, Options
from ..steps import Array, Steps, finish
from ..summary.pose_vectors import pose_vectors

if TYPE_CHECKING:
    from ..model.seam import Seam
    from .prepare import Prepared

STATES, ROUNDS = 8, 1  # of the LDS that chooses main poses: more of either changes few of them
SHAPING = (
    "method",
    "by_tolerance",
    "layered",
    "breakdowns",
    "state_dim",
    "frame_start",
    "frame_end",
    "selected_only",
    "denoise_strength",
    "contacts",
    "cycle",
    "root_forward",
    "root_sideways",
    "root_up",
    "root_turn",
    *ALTERING,
    "keep_turn",
    "face_forward",
)


@dataclass(frozen=True)
class Analysis:
    options: Options  # those that it was made for
    motion: Motion
    samples: Motion  # the same without the frames between samples
    t_pose: Motion | None
    seam: Seam | None
    kinematics: Kinematics
    world: Array | None  # (J, 4, 3, samples), as an evaluator played them, if there is one
    survey: Survey
    response: Response
    weights: Array  # (C,), in rig sizes: how much of the promise a unit of each channel uses
    details: Array  # (C,), the limits of the small parts' channels
    moving: Array  # the channels to fit
    stepped: Array  # and those that keep their constant keys
    parts: Array  # (moving,), which of them share their key frames
    limb_parts: dict[int, int]  # by the end of each limb, the part that swings it
    costs: Costs | None  # linear keys do without, and so does Summary if it is given a count
    states: Array  # (T, d), of the LDS
    contacts: tuple[Contact, ...]
    locked: Array | None  # (J, 2, samples): the heads and tails that Lock Feet holds still
    held: tuple[Contact, ...]  # by Hold Contacts
    is_sliding: bool  # and was left so
    events: tuple[Event, ...]
    edits: Edits | None  # the user's, which the motion has
    raw: Motion | None  # the samples before the options altered them, if they did
    raw_world: Array | None  # as `world`, for those
    repairs: tuple[Repair, ...]
    is_noisy: bool
    course: CycleSpan | None

    def suits(self, options: Options, edits: Edits | None = None) -> bool:
        """Whether an analysis for those options and edits would be this one."""
        alike = all(getattr(options, name) == getattr(self.options, name) for name in SHAPING)
        alike &= not options.denoise or self.is_noisy or options.leeway == self.options.leeway
        alike &= (edits and edits.checksum) == (self.edits and self.edits.checksum)
        new_pins = list(set(options.pins) - set(self.options.pins))
        complete = bool(self.costs) or not _needs_costs(options)
        return alike and complete and bool(np.isin(new_pins, self.samples.times).all())


def analyse(
    prepared: Prepared, options: Options, evaluator: Evaluator | None, for_lines: bool = False
) -> Steps[Analysis]:
    """Linear keys have no key poses, so `for_lines` leaves out what only chooses those."""
    motion, samples, sensitivities = (
        prepared.motion,
        prepared.motion.samples,
        prepared.sensitivities,
    )
    rig, kinematics = motion.rig, Kinematics(motion.rig, motion)
    stepped = stepped_channels(motion) & options.by_tolerance  # a count rekeys them too
    moving = np.flatnonzero(motion.free & ~stepped & ~steady_channels(motion))

    raw = prepared.raw and prepared.raw.samples
    world, raw_world, response = None, None, predicted(motion)
    if evaluator:
        world = yield from play(evaluator, None, samples)
        if raw:
            raw_world = yield from play(over(evaluator, raw), None, raw)
        fitted = options.method == "PLAYBACK" and not options.layered
        if fitted and len(moving) and not rig.predicted.all():
            response = yield from probe(evaluator, samples, world, moving, sensitivities)

    def transforms(chunk: slice) -> Array:
        return kinematics.of(samples.during(chunk)).world if world is None else world[..., chunk]

    surveyed, ends = yield from survey(transforms, samples)
    surveyed = replace(
        surveyed, travel=max(surveyed.travel, _unseen_travel(motion, sensitivities, moving))
    )
    yield "Finding the contacts"
    body, locked = (yield from find_body(samples, ends, prepared.contacts)), None
    details = detail_limits(motion, body.anatomy, response, sensitivities)
    if prepared.contacts is None:
        time = prepared.edits.times if prepared.edits else None
        contacts = with_spans(body.contacts, options.contacts, samples, body.anatomy, time)
        body = replace(body, contacts=contacts)
    elif options.lock_feet:
        # In place, the ground's speed is only estimated, so even a locked point seems to wander.
        within = np.inf if options.root_motion == "IN_PLACE" else LOCKED
        locked = yield from locked_points(body, within)
    may_slide = locked is None and options.root_motion != "IN_PLACE"
    yield "Finding the contacts"
    slides = may_slide and (yield from is_sliding(body))
    is_ignored = rig.connected[motion.joints] & (motion.components < LOCATION.stop)
    weights = np.maximum(sensitivities * ~is_ignored, response.side_effects)
    parts, limb_parts, angles = np.zeros(len(moving), int), dict[int, int](), np.zeros_like(weights)
    states = np.zeros((len(motion.times), 0))
    moments: tuple[Event, ...] = ()
    if options.has_main_poses:
        angles = np.maximum(PERCENT / details, _turn_weights(motion, response))
    if options.method == "SUMMARY":
        vectors = yield from pose_vectors(motion, sensitivities)
        states = yield from lds.states(vectors, options.state_dim)
    elif options.has_main_poses and not for_lines:
        large = moving[np.isinf(details[moving]) & response.moves[:, moving].any(0)]
        carrying = np.isin(np.arange(len(sensitivities)), large if len(large) else moving)
        states = yield from _main_states(replace(motion, free=carrying), weights, options)
        if world is None:
            hips = yield from world_of(samples, body.anatomy.hips, "Choosing the main poses")
        else:
            hips = world[body.anatomy.hips]
        axes = with_unit_axes(hips[None])[0, AXES]
        moments = yield from (loop_events if options.loop else events)(
            samples, body.anatomy, body.contacts, ends, axes, states[motion.is_sample]
        )
        if not options.layered:
            parts = divided(
                motion,
                moving,
                body.anatomy,
                response,
                np.maximum(weights, angles),
                options.breakdowns,
            )
            parts = divided_by_keys(motion, moving, parts) if options.by_limb else parts
            limb_parts = swinging_parts(motion, moving, body.anatomy, response, weights, parts)

    costs = None
    if _needs_costs(options) and not for_lines:
        # Beside a whole body, small parts only add keys of their own.
        planned = moving if options.breakdowns == "LIMBS" else moving[parts == 0]
        yield "Segmenting"
        weighting = Weighting.of(surveyed, weights, angles, options.by_tolerance)
        seen = partial(seen_paths, samples, planned, weighting, response, ends)
        curves = partial(curve_paths, samples, planned, weighting)
        costs = yield from segment_costs(samples.times, seen, curves, options.by_tolerance)
    return Analysis(
        options=options,
        motion=motion,
        samples=samples,
        t_pose=prepared.t_pose,
        seam=prepared.seam,
        kinematics=kinematics,
        world=world,
        survey=surveyed,
        response=response,
        weights=np.maximum(weights, angles).astype(np.float32),
        details=details,
        moving=moving,
        stepped=np.flatnonzero(stepped),
        parts=parts,
        limb_parts=limb_parts,
        costs=costs,
        states=states,
        contacts=body.contacts,
        locked=locked,
        held=prepared.held,
        is_sliding=slides,
        events=moments,
        edits=prepared.edits,
        raw=raw,
        raw_world=raw_world,
        repairs=prepared.repairs,
        is_noisy=prepared.is_noisy,
        course=prepared.course,
    )


def as_locked(analysis: Analysis, planted: tuple[Contact, ...]) -> Analysis:
    """For a motion in which Lock Feet has held these contacts already."""
    samples = analysis.samples
    world = Kinematics(samples.rig).of(samples).world if analysis.world is None else analysis.world
    ends = heads_and_tails(world, samples.rig.tails)
    return replace(
        analysis,
        options=replace(analysis.options, lock_feet=True),
        contacts=planted,
        locked=finish(locked_points(body_of(samples, ends, planted), np.inf)),
        is_sliding=False,
    )


def _main_states(motion: Motion, weights: Array, options: Options) -> Steps[Array]:
    vectors = yield from pose_vectors(motion, weights, weighted=True)
    yield "Learning the motion"
    return (yield from lds.states(vectors, options.state_dim or STATES, ROUNDS))


def _needs_costs(options: Options) -> bool:
    return options.method == "PLAYBACK" or not options.count


def _unseen_travel(motion: Motion, sensitivities: Array, moving: Array) -> float:
    """A camera's pan moves no point, and nor do plain numbers where they are all that moves."""
    is_number = motion.components[moving] == NUMBER
    aims = motion.rig.subtree[motion.joints[moving]][:, list(motion.rig.cameras)].any(1)
    counted = moving[aims | is_number.all()]
    return float((np.ptp(motion.values[counted], axis=1) * sensitivities[counted]).max(initial=0))


def _turn_weights(motion: Motion, response: Response) -> Array:
    """However short a bone is, its angle has a limit."""
    turns = motion.is_rotation & response.moves[motion.rig.seen].any(0)
    return turns * radians_per_unit(motion.rig.modes)[motion.joints] * (PERCENT / TURN)
