"""A clip for a game: one closed cycle, and its travel where the options want it."""

from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from ...body.body import find_body
from ...body.contacts import Contact, on_samples, with_spans
from ...body.player import Player
from ...body.slide import trimmed_contacts
from ...body.travel import Travel, is_body, travel_of, varying
from ...errors import KeyposeError
from ...model.kinematics import heads_and_tails
from ...model.motion import SAME_FRAME, Motion
from ...model.report import Cycle, CycleSpan
from ...model.rig import LOCATION
from ...model.seam import CLOSED, Seam, continued, sealed, seam_of, windings
from ...options import Options
from ...spans import by_bone, parse_spans, spans_text
from ...steps import Array, Steps
from ..carry import with_props_in_hand
from ..feet.lock import lock_feet
from ..feet.loop_slide import without_loop_slide
from ..root_motion import (
    clear_of_gimbal_lock,
    smooth_trajectory,
    straight_trajectory,
    with_root_motion,
)
from .closing import blend_seam, check_can_close, close_cycle
from .cycles import OFFERED, ONWARDS, SHORTEST, find_cycles, measure_cycle

ONE_CYCLE = 0.9  # a closed source whose best cycle is this share of it is that cycle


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
    """`raw` is the motion before it was cleaned."""
    span = options.frame_start, options.frame_end
    motion, raw = cut(motion, *span), cut(raw, *span)
    world, seam = play(motion), seam_of(motion, sensitivities)
    yield "Finding the cycle"
    travel = travel_of(motion, world, play)
    found = yield from _cycles(motion, world, travel, sensitivities, seam is not None)
    own = measure_cycle(motion, world, travel, 0, -1)
    in_place, extracts = options.root_motion == "IN_PLACE", options.root_motion == "EXTRACT"

    if options.loop:
        own = _chosen(found, own, len(motion.times), options.cycle)
        motion, raw = cut(motion, own.start, own.end), cut(raw, own.start, own.end)
        seam = seam_of(motion, sensitivities)
    captured = None
    if options.loop and seam is None:
        check_can_close(motion, sensitivities)
        moving = travel.bases[varying(motion)[travel.bases]]
        if len(moving) and not (in_place or extracts):  # the source's root keeps the travel
            travel, extracts = replace(travel, root=int(moving[0])), True
        captured = play(motion)
        motion, seam = yield from close_cycle(motion, captured, travel, play)
    contacts = None
    if is_body(motion):
        motion, contacts = yield from _planted(motion, seam, captured, play, options)
    if seam and captured is not None and motion.rig.props:
        motion = blend_seam((yield from with_props_in_hand(motion, captured, travel, play)), seam)

    moves_root = is_body(motion) and (in_place or extracts)
    if moves_root:
        world = play(motion)
        if seam:
            track = straight_trajectory(motion, world, travel)
        else:
            stride = found[0].end - found[0].start if found else None
            track = smooth_trajectory(motion, world, travel, stride)
        if not in_place:
            track = clear_of_gimbal_lock(motion, world, travel, track)
        motion = yield from with_root_motion(motion, world, travel, play, track, in_place)
        raw = yield from with_root_motion(raw, play(raw), travel, play, track, in_place)
        seam = seam and _seam_with_root(motion, sensitivities, travel.root if extracts else -1)
    if seam:
        motion = sealed(motion, seam)
    root = motion.rig.names[travel.root] if moves_root and extracts else ""
    course = CycleSpan(**asdict(own), is_loop=options.loop, root=root, cycles=found)
    return GameClip(motion, replace(raw, free=raw.free | motion.free), seam, contacts, course)


def cut(motion: Motion, start: float | None, end: float | None) -> Motion:
    """From one frame to another, as if there were no more of it."""
    first = 0 if start is None else int(motion.rows(np.array(start - SAME_FRAME)))
    stop = None if end is None else int(motion.rows(np.array(end + SAME_FRAME)))
    part = motion.during(slice(first, stop))
    if not len(part.times):
        raise KeyposeError("The range misses the action's frames, {} to {}", *motion.times[[0, -1]])
    is_sample, ends = part.is_sample.copy(), part.times[[0, -1]]
    is_sample[[0, -1]] = True
    steps = {row: spans.clip(*ends) for row, spans in part.steps.items()}
    steps = {row: spans[spans[:, 1] > spans[:, 0]] for row, spans in steps.items()}
    steps = {row: spans for row, spans in steps.items() if len(spans)}
    return replace(part, is_sample=is_sample, steps=steps, key_times=part.times[is_sample])


def _cycles(
    motion: Motion, world: Array, travel: Travel, sensitivities: Array, is_closed: bool
) -> Steps[list[Cycle]]:
    """On whole frames, where a user can key both ends."""
    rows = np.flatnonzero(motion.times == motion.times.round())
    found = yield from find_cycles(motion, world, travel, sensitivities, rows)
    parts = [each for each in found if each.end - each.start <= ONE_CYCLE * np.ptp(motion.times)]
    is_closed |= any(each.end - each.start == np.ptp(motion.times) for each in found)
    if not is_closed or (parts and _recurs(parts[0], parts)):
        return found
    # A loop that someone made comes before a part of it that only happens to close.
    return [measure_cycle(motion, world, travel, 0, -1), *parts][:OFFERED]


def _recurs(cycle: Cycle, found: list[Cycle]) -> bool:
    """Whether one of much the same length starts at least half of it away."""
    length = cycle.end - cycle.start
    alike = (each for each in found if abs(each.end - each.start - length) < ONWARDS * length)
    return any(2 * abs(each.start - cycle.start) >= length for each in alike)


def _planted(
    motion: Motion, seam: Seam | None, captured: Array | None, play: Player, options: Options
) -> Steps[tuple[Motion, tuple[Contact, ...]]]:
    """With its contacts. `captured` is the world from before the loop was closed."""
    found = yield from _contacts(motion, seam, play, options.contacts)
    if seam and captured is not None:
        restored = yield from without_loop_slide(motion, captured, found, play)
        if restored is not motion:
            motion = blend_seam(restored, seam)
    if not options.lock_feet:
        return motion, found
    spans = by_bone(
        (motion.rig.names[contact.joint], contact.start, contact.end) for contact in found
    )
    text = spans_text(parse_spans(options.contacts) | spans)
    return (yield from lock_feet(motion, seam, play, text))


def _contacts(
    motion: Motion, seam: Seam | None, play: Player, spans: str
) -> Steps[tuple[Contact, ...]]:
    """With the user's `spans`. A loop's are from the middle of three laps: the seam cuts none."""
    samples = motion.samples
    laps = continued(samples, seam, len(samples.times) - 1) if seam else samples
    ends = heads_and_tails(play(laps), motion.rig.tails)
    body = yield from find_body(laps, ends)
    return with_spans(
        on_samples(trimmed_contacts(body), samples.times, None), spans, samples, body.anatomy
    )


def _chosen(found: list[Cycle], whole: Cycle, frames: int, number: int) -> Cycle:
    if frames <= SHORTEST:
        raise NothingRepeatsError("A loop needs more than {} frames", SHORTEST)
    if not number:
        return whole
    if not found:
        raise NothingRepeatsError(
            "Nothing repeats from frame {} to {}. Switch Loop off, or set Cycle to 0 to close it",
            whole.start,
            whole.end,
        )
    if number > len(found):
        raise KeyposeError("There is no cycle {}: set Cycle to {} or less", number, len(found))
    return found[number - 1]


def _seam_with_root(motion: Motion, sensitivities: Array, root: int) -> Seam:
    """Of a closed motion in which only the root travels, and what does not hang from it."""
    signs, offsets = windings(motion)
    gone = motion.values[:, -1] - motion.values[:, 0]
    travels = (motion.joints == root) | (motion.free & (np.abs(gone) * sensitivities > CLOSED))
    travels[list(motion.steps)] = False
    return Seam(signs, np.where(travels & (motion.components < LOCATION.stop), gone, offsets))
