"""A clip for a game: one closed cycle, and its travel where the options want it."""

from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from ...body.contacts import Contact
from ...body.ik import Player
from ...body.travel import Travel, is_body, travel_of, varying
from ...errors import KeyposeError
from ...model.motion import SAME_FRAME, Motion
from ...model.report import Cycle, CycleSpan
from ...model.rig import LOCATION
from ...model.seam import CLOSED, Seam, sealed, seam_of, windings
from ...options import Options
from ...spans import by_bone, parse_spans, spans_text
from ...steps import Array, Steps
from ..carry import in_hand
from ..feet.footing import firm_contacts, replanted
from ..feet.lock import locked
from ..root_motion import clear_of_gimbal_lock, rooted, smooth_track, straight_track
from .closing import check_free, closed, joined
from .cycles import OFFERED, ONWARDS, SHORTEST, cycles, described

ONE_CYCLE = 0.9  # a closed source whose best cycle is this share of it is that cycle


class NothingRepeatsError(KeyposeError):
    """The motion has no cycle to loop."""


class Shaped(NamedTuple):
    motion: Motion
    raw: Motion  # over the same frames, and with the root in the same place
    seam: Seam | None
    contacts: tuple[Contact, ...] | None  # found while the body still travelled
    course: CycleSpan


def shaped(
    motion: Motion, raw: Motion, sensitivities: Array, play: Player, options: Options
) -> Steps[Shaped]:
    """`raw` is the motion before it was cleaned."""
    span = options.frame_start, options.frame_end
    motion, raw = cut(motion, *span), cut(raw, *span)
    world, seam = play(motion), seam_of(motion, sensitivities)
    yield "Finding the cycle"
    travel = travel_of(motion, world, play)
    found = yield from _cycles(motion, world, travel, sensitivities, seam is not None)
    own = described(motion, world, travel, 0, -1)
    in_place, extracts = (options.root_motion == each for each in ("IN_PLACE", "EXTRACT"))

    if options.loop:
        own = _chosen(found, own, len(motion.times), options.cycle)
        motion, raw = cut(motion, own.start, own.end), cut(raw, own.start, own.end)
        seam = seam_of(motion, sensitivities)
    captured = None
    if options.loop and seam is None:
        check_free(motion, sensitivities)
        moving = travel.bases[varying(motion)[travel.bases]]
        if len(moving) and not (in_place or extracts):  # the source's root keeps the travel
            travel, extracts = replace(travel, root=int(moving[0])), True
        captured = play(motion)
        motion, seam = yield from closed(motion, captured, travel, play)
    contacts = None
    if is_body(motion):
        motion, contacts = yield from _planted(motion, seam, captured, play, options)
    if seam and captured is not None and motion.rig.props:
        motion = joined((yield from in_hand(motion, captured, travel, play)), seam)

    moves_root = is_body(motion) and (in_place or extracts)
    if moves_root:
        world = play(motion)
        if seam:
            track = straight_track(motion, world, travel)
        else:
            stride = found[0].end - found[0].start if found else None
            track = smooth_track(motion, world, travel, stride)
        if not in_place:
            track = clear_of_gimbal_lock(motion, world, travel, track)
        motion = yield from rooted(motion, world, travel, play, track, in_place)
        raw = yield from rooted(raw, play(raw), travel, play, track, in_place)
        seam = seam and _seam_with_root(motion, sensitivities, travel.root if extracts else -1)
    if seam:
        motion = sealed(motion, seam)
    root = motion.rig.names[travel.root] if moves_root and extracts else ""
    course = CycleSpan(**asdict(own), is_loop=options.loop, root=root, cycles=found)
    return Shaped(motion, replace(raw, free=raw.free | motion.free), seam, contacts, course)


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
    found = yield from cycles(motion, world, travel, sensitivities, rows)
    parts = [each for each in found if each.end - each.start <= ONE_CYCLE * np.ptp(motion.times)]
    is_closed |= any(each.end - each.start == np.ptp(motion.times) for each in found)
    if not is_closed or (parts and _recurs(parts[0], parts)):
        return found
    # A loop that someone made comes before a part of it that only happens to close.
    return [described(motion, world, travel, 0, -1), *parts][:OFFERED]


def _recurs(cycle: Cycle, found: list[Cycle]) -> bool:
    """Whether one of much the same length starts at least half of it away."""
    length = cycle.end - cycle.start
    alike = (each for each in found if abs(each.end - each.start - length) < ONWARDS * length)
    return any(2 * abs(each.start - cycle.start) >= length for each in alike)


def _planted(
    motion: Motion, seam: Seam | None, captured: Array | None, play: Player, options: Options
) -> Steps[tuple[Motion, tuple[Contact, ...]]]:
    """With its contacts. `captured` is the world from before the loop was closed."""
    found, names = (
        (yield from firm_contacts(motion, seam, play, options.contacts)),
        motion.rig.names,
    )
    if seam and captured is not None:
        motion = yield from replanted(motion, seam, captured, found, play)
    if not options.lock_feet:
        return motion, found
    spans = by_bone((names[each.joint], each.start, each.end) for each in found)
    return (
        yield from locked(motion, seam, play, spans_text(parse_spans(options.contacts) | spans))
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
