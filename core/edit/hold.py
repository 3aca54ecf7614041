"""Hold Contacts: after an edit, puts planted feet and hands back where the source has them.

The edited motion, the source and its contacts go in. Each limb whose contact has moved is solved by
IK towards the target of `filters/feet/hold_targets.py`. The corrected motion comes out, with a
record of what changed on each limb.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..body.chains import Chain, chains
from ..body.contacts import Contact
from ..body.controls import find_controls
from ..body.ik import EffectorTarget, solve_ik
from ..body.posing import rotation_of, set_rotation, with_channels
from ..filters.feet.clearance import floor_under
from ..filters.feet.gaps import STEP, gaps_between
from ..filters.feet.hold_targets import hold_target, span_mask
from ..filters.feet.limbs import SETUPS, contact_rows
from ..math.peaks import runs
from ..math.rotations import conjugate, multiply, norm, slerp
from ..model.evaluator import Player, kinematic_playback
from ..model.kinematics import AXES, HEAD, placed, with_unit_axes
from ..model.motion import Motion
from ..model.rig import LOCATION, NUMBER, ROTATION, SCALE, Rig
from ..steps import Array, finish
from .moved_contacts import ContactMove, with_moved_contacts

HELD = 0.00097  # in rig sizes: the promised 0.1 %, less a margin for rounding
SUNK = 0.005  # a step that goes less deep is left, as its keys are only fitted to about that
SAME = 2e-5  # values that differ by less have not been edited
SIDE = 0.05  # the points that show a bone's orientation are this far from its head


@dataclass(frozen=True)
class Correction:
    """What has changed on one limb."""

    chain: Chain
    joints: list[int]  # those with new values
    changed: Array  # (T,): the rows with new values
    planted: Array  # (T,): the rows of the limb's contacts
    errors: Array  # (T,): the errors that remain

    def channels(self, motion: Motion) -> Array:
        chain = self.chain
        turning = [j for j in self.joints if j != chain.mover or j == chain.turner]
        moved = (motion.joints == chain.mover) & (motion.components < LOCATION.stop)
        turned = np.isin(motion.joints, turning) & motion.is_rotation
        return np.flatnonzero((moved | turned) & motion.free)


@dataclass(frozen=True)
class Held:
    motion: Motion
    corrections: list[Correction]
    count: int  # how many contacts had moved
    misses: list[Contact]  # where a limb cannot reach


def hold(
    edited: Motion,
    source: Motion,
    contacts: Sequence[Contact],
    play: Player = kinematic_playback,
    candidates: Sequence[int] = (),
    selected: Array | None = None,
    unedited: Motion | None = None,
    loops: bool = False,
    again: bool = False,
    moves: Sequence[ContactMove] = (),
) -> Held:
    """Restores the contacts that have moved. Both motions have the same times.

    `candidates` are the joints that may be a rig's controls. With (J,) `selected` joints, only
    their limbs are held. With the `unedited` fit of the source, only contacts whose limb has moved
    since that fit are held. `again` corrects the small errors of an earlier hold, and keeps its
    easing. The contacts that have `moves` are held in their new places.
    """
    rig, times = edited.rig, edited.times
    world, in_source = play(edited), play(source)
    in_fit = play(unedited) if unedited else in_source
    corrections: list[Correction] = []
    count, misses, limit = 0, [], SAME if again else HELD
    for plain in chains(rig, world):
        spans = np.array([(s.start, s.stop) for s in contact_rows(contacts, plain.end, times)])
        if not len(spans):
            continue
        wanted, fitted = (
            with_moved_contacts(poses, in_source, edited, plain, spans, moves, loops)
            for poses in (in_source, in_fit)
        )
        # A contact has moved if it is off the source's place, and the user's edits caused that.
        errors = end_errors(plain, rig, world, wanted)
        root_moves = norm(world[plain.root, HEAD] - fitted[plain.root, HEAD])
        edits = np.maximum(root_moves, end_errors(plain, rig, world, fitted))
        is_edited = _span_maxima(edits, spans) > limit
        moved = is_edited & (_span_maxima(errors, spans) > limit)
        gaps = gaps_between(span_mask(spans, len(times)), times / edited.fps, loops)
        floor = None if again else floor_under(plain, source, wanted, gaps)
        if floor:  # a step through the floor is mended with the contacts at its ends
            is_sunk = floor.depths(world) - floor.depths(fitted) > SUNK
            moved |= _span_maxima(np.isin(np.arange(len(times)), gaps.edges[:, is_sunk]), spans)
        if loops and (spans[0, 0], spans[-1, 1]) == (0, len(times)):  # one contact, cut by the seam
            moved[[0, -1]] = moved[[0, -1]].any()
        if selected is not None and not _is_selected(plain, edited, selected, play):
            continue
        count += int(moved.sum())
        # Solve once for each set of controls, starting with the one in use at the worst error.
        for _ in range(1 if rig.predicted[plain.end] else SETUPS):
            if not moved.any():
                break
            chain: Chain | None = plain
            if not rig.predicted[plain.end]:
                row = np.where(span_mask(spans[moved], len(times)), errors, 0).argmax()
                chain = find_controls(edited.during(np.array([row])), plain, candidates, play)
            if chain is None or any(chain == earlier.chain for earlier in corrections):
                break
            target, changed = hold_target(chain, edited, world, wanted, spans, moved, loops, again)
            if floor:
                target, lift = floor.lifted(target, world)
                changed |= (lift > HELD) & span_mask(spans[moved], len(times))[gaps.edges].any(0)
            rows = np.flatnonzero(changed)
            solved, joints = _solved(edited, source, target, rows, world, play)
            after = play(solved)
            remaining = errors.copy()
            remaining[rows] = end_errors(plain, rig, after, wanted[..., rows])
            # Controls that are switched off at a contact do nothing there, and stay as they are.
            effective = np.zeros(len(times), bool)
            effective[rows] = (
                np.abs(after[plain.end] - world[plain.end][..., rows]).max((0, 1)) > 1e-5
            )
            if rig.predicted[plain.end]:
                effective = changed
            edited = merged(edited, solved, rows, effective)
            world[..., effective], errors = after[..., effective[rows]], remaining
            planted = span_mask(spans, len(times))
            corrections.append(Correction(chain, joints, effective, planted, errors))
            moved &= _span_maxima(errors, spans) > HELD
        missed = runs(span_mask(spans[is_edited], len(times)) & (errors > HELD))
        misses += [Contact(plain.end, *times[[a, b - 1]].tolist()) for a, b in missed]
    return Held(edited, corrections, count, misses)


def end_errors(chain: Chain, rig: Rig, world: Array, wanted: Array) -> Array:
    """(T,): how far a hand or foot, with its fingers or toes, is from where it is wanted."""
    if chain.tip:
        return norm(placed(world[[chain.end]] - wanted[[chain.end]], rig.tails[[chain.end]])[0])
    # The worst among the heads, the tails, and points beside the heads.
    joints = [chain.end, *_digits(chain, rig)]
    gaps = world[joints] - wanted[joints]
    turns = (with_unit_axes(world[joints]) - with_unit_axes(wanted[joints]))[:, AXES]
    heads = gaps[:, HEAD, None]
    points = [heads, placed(gaps, rig.tails[joints])[:, None], heads + SIDE * turns]
    return np.asarray(norm(np.concatenate(points, 1), 2).max((0, 1)))


def _is_selected(chain: Chain, motion: Motion, selected: Array, play: Player) -> bool:
    """Whether one of the limb's bones or controls is selected."""
    if selected[motion.rig.subtree[chain.root] > 0].any():
        return True
    if motion.rig.predicted[chain.end]:
        return False
    chosen = np.flatnonzero(selected).tolist()
    return find_controls(motion.during(slice(1)), chain, chosen, play) is not None


def _digits(chain: Chain, rig: Rig) -> list[int]:
    """The fingers or toes that forward kinematics can play."""
    below = np.flatnonzero((rig.subtree[chain.end] > 0) & rig.predicted)
    return [int(joint) for joint in below if joint != chain.end]


def _span_maxima(errors: Array, spans: Array) -> Array:
    return np.array([errors[first:stop].max() for first, stop in spans])


def _solved(
    edited: Motion, source: Motion, target: EffectorTarget, rows: Array, world: Array, play: Player
) -> tuple[Motion, list[int]]:
    """Some rows of the motion with the limb on its target, and the joints that this changes."""
    chain, target = target.chain, target.during(rows)
    solved, _ = finish(solve_ik(edited.during(rows), [target], play, world=world.take(rows, -1)))
    digits = sorted(set(_digits(chain, edited.rig)) & set(edited.joints.tolist()))
    solved, source = with_channels(solved, digits, ()), source.during(rows)
    for joint in digits:
        turn = slerp(rotation_of(solved, joint), rotation_of(source, joint), target.planted)
        set_rotation(solved, joint, turn)
    return solved, chain.controls + digits


def merged(whole: Motion, excerpt: Motion, rows: Array, taken: Array) -> Motion:
    """The whole motion with the excerpt's channels, and its values on the rows that are taken."""
    added = slice(len(whole.values), None)
    still = whole.rig.still[excerpt.components[added], excerpt.joints[added], None]
    values = np.concatenate([whole.values, still.repeat(len(whole.times), 1)])
    values[:, taken] = excerpt.values[:, taken[rows]]
    return replace(excerpt, times=whole.times, is_sample=whole.is_sample, values=values)


def edited_rows(edited: Motion, source: Motion, contacts: Sequence[Contact]) -> Array:
    """The rows in and around the contacts during which the pose is not the source's."""
    rig, times = edited.rig, edited.times
    joints = np.unique(edited.joints)
    now, was = (motion.pose(motion.values)[:, joints] for motion in (edited, source))
    differs = (np.abs(now[LOCATION] - was[LOCATION]) > SAME * rig.size / _unit(rig)).any((0, 1))
    differs |= (np.abs(now[SCALE] - was[SCALE]) > SAME).any((0, 1))
    numbers = edited.components == NUMBER
    differs |= (np.abs(edited.values[numbers] - source.values[numbers]) > SAME).any(0)
    for joint in joints[(np.abs(now[ROTATION] - was[ROTATION]) > SAME).any((0, 2))]:
        turn = multiply(rotation_of(edited, joint), conjugate(rotation_of(source, joint)))
        differs |= norm(turn[1:]) > SAME
    frames = np.array([(contact.start, contact.end) for contact in contacts])
    moved = (
        _span_maxima(np.append(differs, False), np.searchsorted(times, frames) + np.array([0, 1]))
        > 0
    )
    around = frames[moved] + np.array([-1, 1]) * (STEP * edited.fps + 2)
    return np.flatnonzero(span_mask(np.searchsorted(times, around), len(times)))


def _unit(rig: Rig) -> float:
    """The length in the world of a bone's unit of location."""
    return float(norm(rig.offsets[0, :3, 0]) * np.abs(rig.still[SCALE, 0]).max())


def hold_edits(
    edited: Motion,
    source: Motion,
    contacts: Sequence[Contact],
    play: Player = kinematic_playback,
    candidates: Sequence[int] = (),
    selected: Array | None = None,
    unedited: Motion | None = None,
    loops: bool = False,
    moves: Sequence[ContactMove] = (),
) -> Held:
    """Like `hold`, but plays only the edited rows. Both motions must have the same channels."""
    if not len(rows := edited_rows(edited, unedited or source, contacts)):
        return Held(edited, [], 0, [])
    if loops:
        return hold(
            edited, source, contacts, play, candidates, selected, unedited, loops, moves=moves
        )
    excerpt, fitted = edited.during(rows), unedited.during(rows) if unedited else None
    held = hold(
        excerpt, source.during(rows), contacts, play, candidates, selected, fitted, moves=moves
    )

    def spread(series: Array) -> Array:
        whole = np.zeros(len(edited.times), series.dtype)
        whole[rows] = series
        return whole

    corrections = [
        Correction(part.chain, part.joints, *map(spread, (part.changed, part.planted, part.errors)))
        for part in held.corrections
    ]
    motion = merged(edited, held.motion, rows, spread(np.ones(len(rows), bool)))
    return replace(held, motion=motion, corrections=corrections)
