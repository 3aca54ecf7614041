"""Contacts that Move Limb has put somewhere else, and how a move eases in and out.

A moved contact is the source's contact plus a constant offset. The offset fades through the steps
on each side, and is zero in the limb's other contacts.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..body.chains import Chain
from ..body.ik import end_of
from ..filters.feet.gaps import STEP, gaps_between
from ..filters.feet.hold_targets import span_mask
from ..filters.spread import smoothstep
from ..math.rotations import TINY
from ..math.time_map import Timing
from ..model.edits import MovedContact
from ..model.kinematics import AXES, HEAD
from ..model.motion import Motion
from ..steps import Array


@dataclass(frozen=True)
class ContactMove:
    """A `MovedContact` on a rig, and in the result's time."""

    joint: int
    frame: float
    offset: Array  # (3,)


def contact_moves(
    stored: Iterable[MovedContact], names: Sequence[str], timing: Timing
) -> list[ContactMove]:
    return [
        ContactMove(names.index(bone, 1), float(frame), np.array(offset))
        for bone, source_frame, offset, showing in stored
        if bone in names[1:]
        for frame in timing.of(bone).showings(np.array([source_frame]))[: showing + 1][-1:]
    ]


def eased_offsets(
    offsets: Array, fixed: Array, seconds: Array, falloff: Array, step: float, loops: bool
) -> Array:
    """(n, T): the offsets of the (T,) `fixed` rows, faded out between those rows.

    A gap of up to `step` seconds is used whole. In a longer one an offset fades over `falloff`:
    the seconds before its rows, and those after them.
    """
    gaps = gaps_between(fixed, seconds, loops)
    length = gaps.away.sum(0)
    ease = np.where(length <= step, length, np.minimum(length, falloff[::-1, None]))
    weights = smoothstep(1 - gaps.away / ease.clip(TINY))
    return np.asarray((offsets[:, gaps.edges] * weights).sum(1) / weights.sum(0).clip(1))


def with_moved_contacts(
    world: Array,
    source: Array,
    motion: Motion,
    chain: Chain,
    spans: Array,
    moves: Sequence[ContactMove],
    loops: bool,
) -> Array:
    """The (J, 4, 3, T) transforms, with this limb's hand or foot where its contacts were moved to.

    The new places count from the `source` transforms. `spans` are the rows of all its contacts.
    """
    rig, times = motion.rig, motion.times
    offsets = np.zeros((3, len(times)))
    for move in moves:
        if move.joint == chain.end and times[0] - 1 < move.frame < times[-1] + 1:
            row = int(np.abs(times - move.frame).argmin())
            origin, now = (end_of(chain, rig, poses[..., [row]])[0] for poses in (source, world))
            place = origin + (move.offset @ source[0, AXES, :, row])[:, None]
            offsets[:, contact_at(spans, row, len(times), loops)] = place - now
    if not offsets.any():
        return world
    planted, falloff = span_mask(spans, len(times)), np.full(2, STEP / 2)
    moved = world.copy()
    moved[rig.subtree[chain.end] > 0, HEAD] += eased_offsets(
        offsets, planted, times / motion.fps, falloff, STEP, loops
    )
    return moved


def contact_at(spans: Array, row: int, length: int, loops: bool) -> Array:
    """(length,): the rows of the contact around this row, if any. A loop's seam may cut it."""
    planted = span_mask(spans, length)
    labels = np.cumsum(np.diff(planted, prepend=False) & planted) * planted
    same = labels[[row]]
    if loops and labels[row] in labels[[0, -1]]:
        same = labels[[0, -1]]
    return np.asarray(np.isin(labels, same) & planted & planted[row])
