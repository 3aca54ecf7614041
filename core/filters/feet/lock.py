"""Lock Feet: removes foot slide by holding every contact still.

This is footskate clean-up by IK. Contacts are detected, `lock_targets.py` says where each foot must
be, and the legs and hips are solved to put it there. The corrections are then smoothed in the air,
and the toes are bent out of the floor.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...body.body import find_body
from ...body.chains import Chain
from ...body.contacts import Contact, repeated, with_spans
from ...body.controls import find_hips_control
from ...body.ground import Ground, bones_of, ground_of, paired, points_of
from ...body.ik import STAGE, EffectorTarget, end_of, solve_ik
from ...body.posing import rotation_of, set_rotation, shift_joint, turn_joint
from ...body.slide import trimmed_contacts
from ...math.rotations import (
    QUATERNION,
    TINY,
    conjugate,
    continuous,
    exp,
    from_matrix,
    log,
    multiply,
    norm,
    rotated,
)
from ...model.evaluator import Player, in_steps, kinematic_playback
from ...model.kinematics import AXES, HEAD, ends_in_steps, placed
from ...model.motion import Motion
from ...model.seam import Seam, continued
from ...steps import Array, Steps
from ..spread import smoothstep
from .limbs import PlantedLimb, planted_limbs, with_fixed_controls
from .lock_targets import (
    SETTLE,
    SINKS,
    Foot,
    FootCorrection,
    floor_levels,
    foot_correction,
    lifting_turn,
    smoothed_in_air,
)

# A range adjoins other keys if they go on for more frames than this, as a T-pose does not.
JOINS = 1.5
AROUND = 3.0  # seconds of a loop that are solved past each of its ends
ANKLE_TURN = np.radians(25)  # the furthest that an ankle is turned from the capture's angle
# A toe within this angle of the vertical is on tiptoe, and is bent less.
UPRIGHT = np.sin(np.radians(30))


def lock_feet(
    motion: Motion, seam: Seam | None = None, play: Player = kinematic_playback, spans: str = ""
) -> Steps[tuple[Motion, tuple[Contact, ...]]]:
    """The motion with the same channels, and its contacts. With a seam, the loop stays closed.

    `spans` are the user's own contacts, as in the options.
    """
    rig, length = motion.rig, len(motion.times)
    world = yield from in_steps(play, motion, STAGE)
    ends = yield from ends_in_steps(world, rig.tails, STAGE)
    sampled = ends if motion.is_sample.all() else ends[..., motion.is_sample]
    body = yield from find_body(motion.samples, sampled)
    # Only paired limbs are locked. A head rolls on the floor, and locking it would twist the neck.
    hands_and_feet = [limb.end for limb in paired(rig, body.anatomy.limbs) or body.anatomy.limbs]
    body = replace(
        body,
        contacts=tuple(contact for contact in body.contacts if contact.joint in hands_and_feet),
    )
    contacts = with_spans((yield from trimmed_contacts(body)), spans, body.samples, body.anatomy)
    if not contacts or length < 3:
        return motion, contacts
    yield STAGE

    ground, extended, lap_contacts, margin = (
        ground_of(motion, body.anatomy, ends),
        motion,
        contacts,
        0,
    )
    # A loop is solved with extra laps on both sides, so that the correction repeats too.
    if seam:
        margin = round(AROUND * motion.rate)
        extended = continued(motion, seam, margin)
        lap_contacts = repeated(contacts, np.ptp(motion.times), margin // (length - 1) + 1)
        world = yield from in_steps(play, extended, STAGE)
        ground = replace(ground, travel=np.zeros((3, len(extended.times))))
    solved = yield from _solved(extended, world, ground, lap_contacts, body.feet, play)
    values = solved.values[: len(motion.values), margin : margin + length].copy()
    if seam:
        gap = values[:, 0] * seam.signs + seam.offsets - values[:, -1]
        changed = (values != motion.values).any(1)
        values += np.outer(gap * changed, np.linspace(0, 1, length))
    if (share := _fade_at_range_ends(motion)).min() < 1:
        values = (motion.values + share * (values - motion.values)).astype(np.float32)
    return replace(motion, values=values), contacts


def adjoins_other_keys(motion: Motion) -> bool:
    """Whether the motion is a range of a clip that goes on beside it."""
    return bool(_fade_at_range_ends(motion).min() < 1)


def _fade_at_range_ends(motion: Motion) -> Array:
    """(T,): the correction's weight, which fades to 0 where the range adjoins untouched frames."""
    share, times = np.ones(len(motion.times)), motion.times
    keys = times if motion.key_times is None else motion.key_times
    for beyond, inward in (
        (times[0] - keys[0], times - times[0]),
        (keys[-1] - times[-1], times[-1] - times),
    ):
        if beyond > JOINS:
            share *= smoothstep(inward / motion.fps / SETTLE)
    return share


def _solved(
    motion: Motion,
    world: Array,
    ground: Ground,
    contacts: Sequence[Contact],
    leg_ends: list[int],
    play: Player,
) -> Steps[Motion]:
    """The motion with its contacts held still. It may have more channels."""
    seconds = motion.times / motion.fps
    limbs = yield from planted_limbs(motion, world, contacts, play, STAGE)
    if not limbs:
        return motion
    hips = find_hips_control(motion.during(slice(1)), [limb.chain for limb in limbs], play)
    motion = with_fixed_controls(motion, limbs, hips)
    if hips is not None and ground.travel.any():
        shift_joint(motion, world, hips, ground.axes.T @ ground.travel)
        world = yield from in_steps(play, motion, STAGE)

    ends = yield from ends_in_steps(world, motion.rig.tails, STAGE)
    feet, corrections = [], []
    for limb in limbs:
        yield STAGE
        feet.append(_foot(motion, ends, ground, limb, leg_ends))
    for foot, levels in zip(feet, (yield from floor_levels(feet, seconds)), strict=True):
        yield STAGE
        corrections.append((yield from foot_correction(foot, levels, seconds, motion.rate)))
    corrected = list(zip(limbs, corrections, strict=True))
    before = motion
    for setup in range(max(len(limb.setups) for limb in limbs)):
        yield STAGE
        targets, pivots = [], []
        for limb, correction in corrected:
            if setup < len(limb.setups):
                targets.append(_target(limb.setups[setup], before, world, ground, correction))
                pivots.append(ground.axes.T @ correction.pivot)
        if setup == 0:  # the hips move only once
            motion, _ = yield from solve_ik(motion, targets, play, hips, world)
        else:
            motion, _ = yield from solve_ik(motion, targets, play)
        reached = yield from in_steps(play, motion, STAGE)
        rolled = []
        for target, pivot in zip(targets, pivots, strict=True):
            yield STAGE
            rolled.append(_sparing_ankle(target, pivot, world, reached))
        if any(rolled):
            motion, _ = yield from solve_ik(motion, list(filter(None, rolled)), play, world=reached)
    for limb, correction in corrected:
        for joint in {joint for chain in limb.setups for joint in chain.controls} - {hips}:
            yield STAGE
            _smooth_correction(motion, before, joint, correction.planted >= 1)
    world = yield from in_steps(kinematic_playback, motion, STAGE)
    for limb, correction in corrected:
        yield STAGE
        _bend_toes(motion, world, ground, limb.chain.end, correction)
    return motion


def _foot(
    motion: Motion, ends: Array, ground: Ground, limb: PlantedLimb, leg_ends: list[int]
) -> Foot:
    """The paths of a limb's hand or foot, relative to the ground."""
    rig, chain = motion.rig, limb.chain
    points = np.concatenate([ends[[chain.end], chain.tip], points_of(rig, chain.end, ends)])
    points = ground.axes @ points.astype(float) - ground.belt(motion)
    is_toe = rig.subtree[_toes(motion, chain.end)][:, bones_of(rig, chain.end)].any(0)
    toes = tuple((1 + np.flatnonzero(is_toe.repeat(2))).tolist())
    return Foot(points, limb.spans, chain.turner is not None, chain.end in leg_ends, toes)


def _smooth_correction(motion: Motion, before: Motion, joint: int, down: Array) -> None:
    """In place, smooth a joint's change from `before` on the rows where the foot is not `down`.

    Rotations are smoothed as quaternions, since Euler angles jump near gimbal lock.
    """
    of_joint = motion.joints == joint
    if np.array_equal(motion.values[of_joint], before.values[of_joint]):
        return
    old = rotation_of(before, joint)
    turn = continuous(QUATERNION, multiply(conjugate(old), rotation_of(motion, joint)))
    turn = smoothed_in_air(turn, down, motion.rate)
    channels = of_joint & motion.free
    changes = smoothed_in_air(motion.values[channels] - before.values[channels], down, motion.rate)
    motion.values[channels] = before.values[channels] + changes
    set_rotation(motion, joint, multiply(old, turn / norm(turn)))


def _target(
    chain: Chain, motion: Motion, world: Array, ground: Ground, correction: FootCorrection
) -> EffectorTarget:
    place, orientation = end_of(chain, motion.rig, world)
    turn = np.concatenate([correction.turn[:1], ground.axes.T @ correction.turn[1:]])
    place = place + ground.axes.T @ correction.shift
    return EffectorTarget(chain, place, multiply(turn, orientation), correction.planted)


def _sparing_ankle(
    target: EffectorTarget, pivot: Array, before: Array, after: Array
) -> EffectorTarget | None:
    """A target that rolls the foot about its pivot where the ankle is overbent, or else None."""
    chain = target.chain
    shin, foot = (
        multiply(from_matrix(after[joint, AXES]), conjugate(from_matrix(before[joint, AXES])))
        for joint in (chain.pivots[-1], chain.end)
    )
    strain = log(multiply(shin, conjugate(foot)))
    excess = (1 - ANKLE_TURN / (2 * norm(strain) + TINY)).clip(0)
    if chain.turner is None or not excess.any():
        return None
    roll = exp(strain * excess)
    place = target.place + pivot - rotated(roll, pivot)
    return replace(target, place=place, orientation=multiply(roll, target.orientation))


def _toes(motion: Motion, foot: int) -> list[int]:
    """The foot's toes that have rotation curves."""
    rig = motion.rig
    toes = np.flatnonzero((rig.parents == foot) & rig.predicted & rig.measured)
    return list(map(int, np.intersect1d(toes, motion.joints[motion.free & motion.is_rotation])))


def _bend_toes(
    motion: Motion, world: Array, ground: Ground, foot: int, correction: FootCorrection
) -> None:
    """In place, bend the toes so that their tips stay out of the floor as the heel rises."""
    rig = motion.rig
    for toe in _toes(motion, foot):
        head = ground.axes @ world[toe, HEAD]
        tip = ground.axes @ placed(world[[toe]], rig.tails[[toe]])[0]
        turn = lifting_turn(tip - head, np.minimum(correction.floor - SINKS - head[2], 0))
        # A toe that points straight down could bend either way, and would flip between them.
        clear = smoothstep(norm((tip - head)[:2]) / (UPRIGHT * norm(tip - head) + TINY))
        turn = smoothed_in_air(turn * clear, (correction.planted >= 1) & (clear >= 1), motion.rate)
        if turn.any():
            turn_joint(motion, world, toe, exp(ground.axes.T @ turn))
