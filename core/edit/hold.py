"""Putting planted feet and hands back where the source has them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..body.chains import Chain, chains
from ..body.contacts import Contact
from ..body.controls import find_controls
from ..body.ik import EffectorTarget, solve_ik
from ..body.player import Player, forward_kinematics
from ..body.posing import rotation_of, set_rotation, with_channels
from ..filters.feet.hold_targets import hold_target, span_mask
from ..filters.feet.limbs import SETUPS, STEP, contact_rows
from ..math.peaks import runs
from ..math.rotations import conjugate, multiply, norm, slerp
from ..model.kinematics import AXES, HEAD, placed, with_unit_axes
from ..model.motion import Motion
from ..model.rig import LOCATION, NUMBER, ROTATION, SCALE, Rig
from ..steps import Array

HELD = 0.00097  # in rig sizes: 0.1 %, less rounding
SAME = 2e-5  # values that differ by less have not been edited
SIDE = 0.05  # the points that show a bone's orientation are this far from its head


@dataclass(frozen=True)
class Correction:
    """What has changed on one limb."""

    chain: Chain
    joints: list[int]  # those with new values
    changed: Array  # (T,)
    planted: Array  # (T,)
    errors: Array  # (T,), that remain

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
    count: int  # of the contacts that had moved
    misses: list[Contact]  # where a limb cannot reach


def hold(
    edited: Motion,
    source: Motion,
    contacts: Sequence[Contact],
    play: Player = forward_kinematics,
    candidates: Sequence[int] = (),
    selected: Array | None = None,
    unedited: Motion | None = None,
    loops: bool = False,
    again: bool = False,
) -> Held:
    """Both motions have the same times. `candidates` are the joints that may be a rig's controls.

    Given (J,) `selected` joints, only their limbs are held. Given the `unedited` fit of the source,
    only the contacts whose limb has moved since. `again` mends the small errors of an earlier hold,
    whose easing stays as it is.
    """
    rig, times = edited.rig, edited.times
    world, wanted = play(edited), play(source)
    fitted = play(unedited) if unedited else wanted
    corrections: list[Correction] = []
    count, misses, limit = 0, [], SAME if again else HELD
    for plain in chains(rig, world):
        spans = np.array([(s.start, s.stop) for s in contact_rows(contacts, plain.end, times)])
        if not len(spans):
            continue
        errors = end_errors(plain, rig, world, wanted)
        carried = norm(world[plain.root, HEAD] - fitted[plain.root, HEAD])
        edits = np.maximum(carried, end_errors(plain, rig, world, fitted))
        is_edited = _worst(edits, spans) > limit
        moved = is_edited & (_worst(errors, spans) > limit)
        if loops and (spans[0, 0], spans[-1, 1]) == (0, len(times)):  # one contact, cut by the seam
            moved[[0, -1]] = moved[[0, -1]].any()
        if selected is not None and not _is_selected(plain, edited, selected, play):
            continue
        count += int(moved.sum())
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
            rows = np.flatnonzero(changed)
            near, joints = _solved(edited, source, target, rows, world, play)
            after = play(near)
            left = errors.copy()
            left[rows] = end_errors(plain, rig, after, wanted[..., rows])
            # Controls that are switched off at a contact do nothing there, and stay as they are.
            useful = np.zeros(len(times), bool)
            useful[rows] = np.abs(after[plain.end] - world[plain.end][..., rows]).max((0, 1)) > 1e-5
            if rig.predicted[plain.end]:
                useful = changed
            edited = _merged(edited, near, rows, useful)
            world[..., useful], errors = after[..., useful[rows]], left
            planted = span_mask(spans, len(times))
            corrections.append(Correction(chain, joints, useful, planted, errors))
            moved &= _worst(errors, spans) > HELD
        missed = runs(span_mask(spans[is_edited], len(times)) & (errors > HELD))
        misses += [Contact(plain.end, *times[[a, b - 1]].tolist()) for a, b in missed]
    return Held(edited, corrections, count, misses)


def end_errors(chain: Chain, rig: Rig, world: Array, wanted: Array) -> Array:
    """(T,): how far a hand or foot, with its fingers or toes, is from where it is wanted."""
    if chain.tip:
        return norm(placed(world[[chain.end]] - wanted[[chain.end]], rig.tails[[chain.end]])[0])
    return point_errors(rig, [chain.end, *_digits(chain, rig)], world, wanted, SIDE)


def point_errors(rig: Rig, joints: list[int], world: Array, wanted: Array, side: float) -> Array:
    """(T,): the worst among the joints' heads, their tails, and points beside their heads."""
    gaps = world[joints] - wanted[joints]
    turns = (with_unit_axes(world[joints]) - with_unit_axes(wanted[joints]))[:, AXES]
    heads = gaps[:, HEAD, None]
    points = [heads, placed(gaps, rig.tails[joints])[:, None], heads + side * turns]
    return np.asarray(norm(np.concatenate(points, 1), 2).max((0, 1)))


def _is_selected(chain: Chain, motion: Motion, selected: Array, play: Player) -> bool:
    if selected[motion.rig.subtree[chain.root] > 0].any():
        return True
    if motion.rig.predicted[chain.end]:
        return False
    chosen = np.flatnonzero(selected).tolist()
    return find_controls(motion.during(slice(1)), chain, chosen, play) is not None


def _digits(chain: Chain, rig: Rig) -> list[int]:
    below = np.flatnonzero((rig.subtree[chain.end] > 0) & rig.predicted)
    return [int(joint) for joint in below if joint != chain.end]


def _worst(errors: Array, spans: Array) -> Array:
    return np.array([errors[first:stop].max() for first, stop in spans])


def _solved(
    edited: Motion, source: Motion, target: EffectorTarget, rows: Array, world: Array, play: Player
) -> tuple[Motion, list[int]]:
    """Some rows of the motion with the limb on its target, and the joints that this changes."""
    chain, target = target.chain, target.during(rows)
    near, _ = solve_ik(edited.during(rows), [target], play, world=world.take(rows, -1))
    digits = sorted(set(_digits(chain, edited.rig)) & set(edited.joints.tolist()))
    near, source = with_channels(near, digits, ()), source.during(rows)
    for joint in digits:
        turn = slerp(rotation_of(near, joint), rotation_of(source, joint), target.planted)
        set_rotation(near, joint, turn)
    return near, chain.controls + digits


def _merged(whole: Motion, near: Motion, rows: Array, taken: Array) -> Motion:
    """The whole motion with the channels of `near`, and its values on the rows that are taken."""
    added = slice(len(whole.values), None)
    still = whole.rig.still[near.components[added], near.joints[added], None]
    values = np.concatenate([whole.values, still.repeat(len(whole.times), 1)])
    values[:, taken] = near.values[:, taken[rows]]
    return replace(near, times=whole.times, is_sample=whole.is_sample, values=values)


def edited_rows(edited: Motion, source: Motion, contacts: Sequence[Contact]) -> Array:
    """The rows in and around the contacts during which the pose is not the source's."""
    rig, times = edited.rig, edited.times
    joints = np.unique(edited.joints)
    now, was = (each.pose(each.values)[:, joints] for each in (edited, source))
    differs = (np.abs(now[LOCATION] - was[LOCATION]) > SAME * rig.size / _unit(rig)).any((0, 1))
    differs |= (np.abs(now[SCALE] - was[SCALE]) > SAME).any((0, 1))
    numbers = edited.components == NUMBER
    differs |= (np.abs(edited.values[numbers] - source.values[numbers]) > SAME).any(0)
    for joint in joints[(np.abs(now[ROTATION] - was[ROTATION]) > SAME).any((0, 2))]:
        turn = multiply(rotation_of(edited, joint), conjugate(rotation_of(source, joint)))
        differs |= norm(turn[1:]) > SAME
    frames = np.array([(contact.start, contact.end) for contact in contacts])
    moved = _worst(np.append(differs, False), np.searchsorted(times, frames) + np.array([0, 1])) > 0
    around = frames[moved] + np.array([-1, 1]) * (STEP * edited.fps + 2)
    return np.flatnonzero(span_mask(np.searchsorted(times, around), len(times)))


def _unit(rig: Rig) -> float:
    """The length in the world of a bone's unit of location."""
    return float(norm(rig.offsets[0, :3, 0]) * np.abs(rig.still[SCALE, 0]).max())


def hold_edits(
    edited: Motion,
    source: Motion,
    contacts: Sequence[Contact],
    play: Player = forward_kinematics,
    candidates: Sequence[int] = (),
    selected: Array | None = None,
    unedited: Motion | None = None,
    loops: bool = False,
) -> Held:
    """As `hold`, for motions with the same channels, without playing what has not been edited."""
    if not len(rows := edited_rows(edited, unedited or source, contacts)):
        return Held(edited, [], 0, [])
    if loops:
        return hold(edited, source, contacts, play, candidates, selected, unedited, loops)
    near, fitted = edited.during(rows), unedited.during(rows) if unedited else None
    held = hold(near, source.during(rows), contacts, play, candidates, selected, fitted)

    def spread(series: Array) -> Array:
        whole = np.zeros(len(edited.times), series.dtype)
        whole[rows] = series
        return whole

    corrections = [
        Correction(each.chain, each.joints, *map(spread, (each.changed, each.planted, each.errors)))
        for each in held.corrections
    ]
    motion = _merged(edited, held.motion, rows, spread(np.ones(len(rows), bool)))
    return replace(held, motion=motion, corrections=corrections)
