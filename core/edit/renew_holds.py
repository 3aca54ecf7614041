"""Applies Hold Contacts again before a new fit.

The edits that held a foot also cancelled the old fit's error. The source does not have that error,
so the same edits on the source would leave the foot slightly off.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..body.contacts import Contact, on_samples
from ..body.ground import bones_of
from ..filters.edited import changed, with_user_curves
from ..math.rotations import norm
from ..math.time_map import Timing
from ..model.edits import Edits
from ..model.evaluator import Player
from ..model.kinematics import AXES, heads_and_tails
from ..model.motion import Motion
from .hold import hold
from .moved_contacts import ContactMove, contact_moves


def renew_holds(
    motion: Motion, raw: Motion | None, edits: Edits, play: Player, loops: bool
) -> tuple[Motion, tuple[Contact, ...]]:
    """The edited motion, and its held contacts. A foot that was moved since stays where it is."""
    holds, rig, undone = edits.holds, motion.rig, edits.undone()
    if holds is None:
        return motion, ()
    shown = with_user_curves(motion, replace(edits, user_curves=holds.playing))
    unedited = changed(motion, undone)
    # Hold Contacts aimed at one of these, depending on the clean-up that was on then.
    references = [unedited, changed(shown, undone), *([changed(raw, undone)] if raw else [])]
    worlds = [play(replace(motion, values=version.values)) for version in (shown, *references)]
    now, *reference_ends = (heads_and_tails(world, rig.tails) for world in worlds)
    moves = contact_moves(holds.moved, rig.names, Timing(edits.times))

    def is_in_place(contact: Contact) -> bool:
        bones, rows = bones_of(rig, contact.joint), contact.rows(motion.times)
        places, within = now[bones, ..., rows], holds.within
        for move in moves:
            if move.joint == contact.joint and contact.start - 1 < move.frame < contact.end + 1:
                row = np.abs(motion.times - move.frame).argmin()
                places = places - (move.offset @ worlds[0][0, AXES, :, row])[:, None]
                within += holds.fit_error  # a move takes the foot's fitted path along
        gaps = (norm(places - ends[bones, ..., rows], 2) for ends in reference_ends)
        return any(gap.max(initial=0) <= within for gap in gaps)

    marked = [Contact(rig.names.index(n), *span) for n, *span in holds.spans if n in rig.names]
    contacts = tuple(filter(is_in_place, on_samples(marked, motion.samples.times, edits.times)))
    return restored(motion, unedited, contacts, play, loops, moves), contacts


def restored(
    motion: Motion,
    wanted: Motion,
    contacts: tuple[Contact, ...],
    play: Player,
    loops: bool,
    moves: Sequence[ContactMove] = (),
) -> Motion:
    """The motion with contacts that are slightly off back where `wanted` has them."""
    if not contacts:
        return motion
    controls = np.unique(motion.joints[motion.free & (motion.joints > 0)]).tolist()
    held = hold(motion, wanted, contacts, play, controls, loops=loops, again=True, moves=moves)
    return replace(motion, values=held.motion.values[: len(motion.values)])
