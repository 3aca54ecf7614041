"""Makes a clip for a game: runs the steps of Loop and Root Motion in order.

The motion is cut to its range, a cycle is chosen, moved to the origin and closed, the feet are
corrected, and the travel is removed or given to the root.
"""

from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ...body.body import body_of, find_body
from ...body.contacts import Contact, on_samples, with_spans
from ...body.slide import trimmed_contacts
from ...body.travel import Travel, is_body, travel_of, varying
from ...errors import KeyposeError
from ...model.evaluator import Player
from ...model.kinematics import heads_and_tails
from ...model.motion import SAME_FRAME, Motion
from ...model.report import Cycle, CycleSpan
from ...model.rig import LOCATION
from ...model.seam import CLOSED, Seam, continued, sealed, seam_of, windings
from ...options import Options, names_in
from ...spans import by_bone, parse_spans, spans_text
from ...steps import Array, Steps
from ..carry import move_body, still_beside, with_props_in_hand
from ..feet.lock import lock_feet
from ..feet.loop_slide import without_loop_slide
from ..feet.odometry import travel_from_feet
from ..origin import started_at_origin, without_first_sway
from ..root_motion import (
    clear_of_gimbal_lock,
    with_root_motion,
)
from ..trajectory import chosen_parts, goes_straight, smooth_trajectory, straight_trajectory
from .closing import blend_seam, check_can_close, close_cycle, straightening
from .cycles import OFFERED, ONE_CYCLE, ONWARDS, SHORTEST, find_cycles, measure_cycle
from .missing_frames import extended, most_missing
from .turning import STRAIGHT, around_bend, on_root, on_the_spot, turning_seam


class NothingRepeatsError(KeyposeError):
    """The motion has no cycle to loop."""


class GameClip(NamedTuple):
    motion: Motion
    raw: Motion  # over the same frames, and with the root in the same place
    seam: Seam | None
    contacts: tuple[Contact, ...] | None  # found while the body still travelled
    course: CycleSpan


def game_clip(
    motion: Motion, raw: Motion, sensitivities: Array, play: Player, options: Options
) -> Steps[GameClip]:
    """Applies the loop, foot lock and root motion options. `raw` is the motion before cleaning."""
    frame_range = options.frame_start, options.frame_end
    motion, raw = cut(motion, *frame_range), cut(raw, *frame_range)
    world, seam = play(motion), seam_of(motion, sensitivities)
    yield "Finding the cycle"
    travel = travel_of(motion, world, play)
    if options.travel_from_feet and is_body(motion):
        move = travel_from_feet(motion, seam, play)
        if move.end.any():  # controls that stood still beside the body must now keep up with it
            travel = replace(travel, movers=np.union1d(travel.movers, still_beside(motion, travel)))
        motion, world = yield from move_body(motion, world, travel, play, move, None)
        raw, _ = yield from move_body(raw, play(raw), travel, play, move, None)
        seam = seam and _seam_with_root(motion, sensitivities, -1)
    cycles = yield from _offered_cycles(motion, world, travel, sensitivities, seam is not None)
    cycle = measure_cycle(motion, world, travel, 0, -1)
    in_place, extracts = options.root_motion == "IN_PLACE", options.root_motion == "EXTRACT"

    if options.loop:
        cycle = _chosen(cycles, cycle, len(motion.times), options.cycle)
        # Shape keys that lack their character's last frames are completed like it.
        lacking = (options.frame_end or cycle.end) - cycle.end
        if not is_body(motion) and 0 < lacking <= most_missing(len(motion.times), motion.fps):
            cycle = replace(cycle, end=cycle.end + round(lacking))
        motion, raw = (extended(cut(m, cycle.start, cycle.end), cycle.end) for m in (motion, raw))
        seam = seam_of(motion, sensitivities)
    turn = np.angle(np.exp(1j * np.radians(cycle.turn)))
    turns = options.loop and options.keep_turn and seam is None and abs(turn) > STRAIGHT
    turns = turns and is_body(motion) and travel.is_round(world)
    if options.from_origin:
        motion, raw = yield from started_at_origin(motion, raw, travel, play, options, turn * turns)
        seam = seam and seam_of(motion, sensitivities)
    captured, lap_turn = None, np.eye(3)
    if options.loop and seam is None:
        check_can_close(motion, sensitivities)
        moving = travel.bases[varying(motion)[travel.bases]]
        if len(moving) and not (in_place or extracts):  # the source's root keeps the travel
            travel, extracts = replace(travel, root=int(moving[0])), True
        captured = play(motion)
        straightened = straightening(motion, captured, travel)
        motion, seam = yield from close_cycle(motion, captured, travel, play)
        if turns:
            motion, arc = yield from around_bend(motion, travel, play, straightened, options)
            raw = yield from on_root(raw, play(raw), travel, play, arc)
            seam = turning_seam(motion, sensitivities, travel, turn, play)
            lap_turn = Rotation.from_rotvec(turn * travel.axes[2]).as_matrix()
    contacts = None
    if is_body(motion):
        motion, contacts = yield from _with_feet_corrected(
            motion, seam, captured, lap_turn, play, options
        )
    if seam and captured is not None and motion.rig.props:
        motion = blend_seam((yield from with_props_in_hand(motion, captured, travel, play)), seam)

    if turns and in_place:
        motion, raw = on_the_spot(motion, travel.root), on_the_spot(raw, travel.root)
        seam = turning_seam(motion, sensitivities, travel, turn, play)
    moves_root = is_body(motion) and (in_place or extracts) and not turns
    if moves_root:
        world = play(motion)
        if seam and goes_straight(motion, world, travel, options.loop):
            trajectory = straight_trajectory(motion, world, travel)
        else:
            ends = heads_and_tails(world[..., motion.is_sample], motion.rig.tails)
            body = body_of(motion.samples, ends, contacts or ())
            gait = cycles[0] if cycles and not seam else None  # a seam's ends must stay alike
            trajectory = smooth_trajectory(motion, world, travel, body, gait)
            if gait and extracts and options.from_origin:
                moved = without_first_sway(motion, raw, travel, play, trajectory, options)
                motion, raw, trajectory = yield from moved
                world = play(motion)
        trajectory = chosen_parts(trajectory, motion, world, travel, options)
        if not in_place:
            trajectory = clear_of_gimbal_lock(motion, world, travel, trajectory)
        motion = yield from with_root_motion(motion, world, travel, play, trajectory, in_place)
        raw = yield from with_root_motion(raw, play(raw), travel, play, trajectory, in_place)
        seam = seam and _seam_with_root(motion, sensitivities, travel.root if extracts else -1)
    if seam:
        motion = sealed(motion, seam)
    root = motion.rig.names[travel.root] if turns or (moves_root and extracts) else ""
    asked = {name: getattr(options, name) for name in names_in("LOOP")}
    cycle_span = CycleSpan(
        **asdict(cycle), is_loop=options.loop, root=root, cycles=cycles, options=asked
    )
    return GameClip(motion, replace(raw, free=raw.free | motion.free), seam, contacts, cycle_span)


def cut(motion: Motion, start: float | None, end: float | None) -> Motion:
    """The motion from one frame to another, as a clip of its own with samples on both ends."""
    first = 0 if start is None else int(motion.rows(np.array(start - SAME_FRAME)))
    stop = None if end is None else int(motion.rows(np.array(end + SAME_FRAME)))
    part = motion.during(slice(first, stop))
    if not len(part.times):
        raise KeyposeError("The range misses the action's frames, {} to {}", *motion.times[[0, -1]])
    is_sample, ends = part.is_sample.copy(), part.times[[0, -1]]
    is_sample[[0, -1]] = True
    holds = {row: spans.clip(*ends) for row, spans in part.holds.items()}
    holds = {row: spans[spans[:, 1] > spans[:, 0]] for row, spans in holds.items()}
    holds = {row: spans for row, spans in holds.items() if len(spans)}
    return replace(part, is_sample=is_sample, holds=holds, key_times=part.times[is_sample])


def _offered_cycles(
    motion: Motion, world: Array, travel: Travel, sensitivities: Array, is_closed: bool
) -> Steps[list[Cycle]]:
    """The cycles to choose from, best first. They start and end on whole frames."""
    rows = np.flatnonzero(motion.times == motion.times.round())
    cycles = yield from find_cycles(motion, world, travel, sensitivities, rows)
    shorter = [
        cycle for cycle in cycles if cycle.end - cycle.start <= ONE_CYCLE * np.ptp(motion.times)
    ]
    is_closed |= any(cycle.end - cycle.start == np.ptp(motion.times) for cycle in cycles)
    if not is_closed or (shorter and _recurs(shorter[0], shorter)):
        return cycles
    # A source that is a loop already is preferred to a part of it that happens to close.
    return [measure_cycle(motion, world, travel, 0, -1), *shorter][:OFFERED]


def _recurs(cycle: Cycle, cycles: list[Cycle]) -> bool:
    """Whether another cycle of about the same length starts at least half a cycle away."""
    length = cycle.end - cycle.start
    alike = (other for other in cycles if abs(other.end - other.start - length) < ONWARDS * length)
    return any(2 * abs(other.start - cycle.start) >= length for other in alike)


def _with_feet_corrected(
    motion: Motion,
    seam: Seam | None,
    captured: Array | None,
    lap_turn: Array,
    play: Player,
    options: Options,
) -> Steps[tuple[Motion, tuple[Contact, ...]]]:
    """The motion and its contacts. `captured` has the transforms before the loop was closed."""
    contacts = yield from _contacts(motion, seam, play, options.contacts)
    if seam and captured is not None:
        restored = yield from without_loop_slide(motion, captured, contacts, play, lap_turn)
        if restored is not motion:
            motion = blend_seam(restored, seam)
    if not options.lock_feet:
        return motion, contacts
    spans = by_bone(
        (motion.rig.names[contact.joint], contact.start, contact.end) for contact in contacts
    )
    text = spans_text(parse_spans(options.contacts) | spans)
    return (yield from lock_feet(motion, seam, play, text))


def _contacts(
    motion: Motion, seam: Seam | None, play: Player, spans: str
) -> Steps[tuple[Contact, ...]]:
    """The contacts, with the user's `spans`. A loop plays three laps, so its seam cuts none."""
    samples = motion.samples
    laps = continued(samples, seam, len(samples.times) - 1) if seam else samples
    ends = heads_and_tails(play(laps), motion.rig.tails)
    body = yield from find_body(laps, ends)
    return with_spans(
        on_samples((yield from trimmed_contacts(body)), samples.times, None),
        spans,
        samples,
        body.anatomy,
    )


def _chosen(cycles: list[Cycle], whole: Cycle, frames: int, number: int) -> Cycle:
    """The cycle with this number, counted from 1. Number 0 is the whole range."""
    if frames <= SHORTEST:
        raise NothingRepeatsError("A loop needs more than {} frames", SHORTEST)
    if not number:
        return whole
    if not cycles:
        raise NothingRepeatsError(
            "Nothing repeats from frame {} to {}. Switch Loop off, or set Cycle to 0 to close it",
            whole.start,
            whole.end,
        )
    if number > len(cycles):
        raise KeyposeError("There is no cycle {}: set Cycle to {} or less", number, len(cycles))
    return cycles[number - 1]


def _seam_with_root(motion: Motion, sensitivities: Array, root: int) -> Seam:
    """The seam after root motion, when only the root and what does not hang from it travel."""
    signs, offsets = windings(motion)
    travelled = motion.values[:, -1] - motion.values[:, 0]
    travels = (motion.joints == root) | (motion.free & (np.abs(travelled) * sensitivities > CLOSED))
    travels[list(motion.holds)] = False
    return Seam(signs, np.where(travels & (motion.components < LOCATION.stop), travelled, offsets))
