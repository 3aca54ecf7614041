"""Locking feet: every contact is held still, and the legs and hips take up the difference."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...body.body import find_body
from ...body.chains import Chain, chains
from ...body.contacts import Contact, with_spans
from ...body.controls import controlled, moving_hips
from ...body.ground import Ground, bones_of, ground_of, paired, points_of
from ...body.ik import (
    EffectorTarget,
    Player,
    end_of,
    own_playback,
    reach,
    rotation_of,
    set_rotation,
    shift_joint,
    turn_joint,
    with_controls,
)
from ...body.slide import firm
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
from ...model.evaluator import Evaluator, dense
from ...model.kinematics import AXES, HEAD, heads_and_tails, placed
from ...model.motion import Motion
from ...model.rig import LOCATION
from ...model.seam import Seam, continued
from ...spans import merged
from ...steps import Array, Steps
from ..spread import smoothstep
from .plants import SETTLE, SINKS, Foot, Plant, eased, floors, plant, raising

JOINS = 1.5  # frames beyond a motion: more than a T-pose in front of it
AROUND = 3.0  # seconds of a loop that are solved past each of its ends
ANKLE_TURN = np.radians(25)  # from the capture's angle; a flat sole does not justify more
UPRIGHT = np.sin(np.radians(30))  # a toe within this of the vertical is stood on
SETUPS = 3  # a limb may switch between IK and FK, so its controls are sought this often


def locked(
    motion: Motion, seam: Seam | None = None, play: Player = own_playback, spans: str = ""
) -> Steps[tuple[Motion, tuple[Contact, ...]]]:
    """The motion with the same channels, and its contacts. With a seam, the loop stays closed.

    `spans` are the user's own contacts, as in the options.
    """
    rig, length = motion.rig, len(motion.times)
    world = play(motion)
    ends = heads_and_tails(world, rig.tails)
    body = yield from find_body(motion.samples, ends[..., motion.is_sample])
    # A head rolls over the floor, and to hold it would wring the neck.
    bearing = [limb.end for limb in paired(rig, body.anatomy.limbs) or body.anatomy.limbs]
    body = replace(
        body, contacts=tuple(contact for contact in body.contacts if contact.joint in bearing)
    )
    found = with_spans(firm(body), spans, body.samples, body.anatomy)
    if not found or length < 3:
        return motion, found
    yield "Locking the feet"

    ground, whole, listed, margin = ground_of(motion, body.anatomy, ends), motion, found, 0
    if seam:
        margin = round(AROUND * motion.rate)
        whole = continued(motion, seam, margin)
        listed = _laps(found, np.ptp(motion.times), margin // (length - 1) + 1)
        world, ground = play(whole), replace(ground, travel=np.zeros((3, len(whole.times))))
    solved = yield from _solved(whole, world, ground, listed, body.feet, play)
    values = solved.values[: len(motion.values), margin : margin + length].copy()
    if seam:
        gap = values[:, 0] * seam.signs + seam.offsets - values[:, -1]
        changed = (values != motion.values).any(1)
        values += np.outer(gap * changed, np.linspace(0, 1, length))
    if (share := _inside(motion)).min() < 1:
        values = (motion.values + share * (values - motion.values)).astype(np.float32)
    return replace(motion, values=values), found


def _inside(motion: Motion) -> Array:
    """(T,): 1, and fading to 0 where a range meets frames that stay as they are."""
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
    found: Sequence[Contact],
    leg_ends: list[int],
    play: Player,
) -> Steps[Motion]:
    rig, seconds = motion.rig, motion.times / motion.fps
    limbs: list[tuple[list[Chain], list[slice]]] = []
    for plain in chains(rig, world):
        rows = [each.rows(motion.times) for each in found if each.joint == plain.end]
        rows = [span for span in rows if span.stop > span.start]
        if rows and (setups := limb_setups(motion, plain, rows, play)):
            limbs.append((setups, rows))
    if not limbs:
        return motion
    hips = moving_hips(motion.during(slice(1)), [setups[0] for setups, _ in limbs], play)
    motion = with_fixed_controls(motion, [each for setups, _ in limbs for each in setups], hips)
    if hips is not None and ground.travel.any():
        shift_joint(motion, world, hips, ground.axes.T @ ground.travel)
        world = play(motion)
    yield "Locking the feet"

    ends, feet = heads_and_tails(world, rig.tails), []
    for [chain, *_], rows in limbs:
        points = np.concatenate([ends[[chain.end], chain.tip], points_of(rig, chain.end, ends)])
        points = ground.axes @ points.astype(float) - ground.belt(motion)
        bends = rig.subtree[_toes(motion, chain.end)][:, bones_of(rig, chain.end)].any(0)
        toes = tuple((1 + np.flatnonzero(bends.repeat(2))).tolist())
        feet.append(Foot(points, rows, chain.turner is not None, chain.end in leg_ends, toes))
    levels = zip(feet, floors(feet, seconds), strict=True)
    plants = [plant(foot, own, seconds, motion.rate) for foot, own in levels]
    targets = [
        [_target(chain, motion, world, ground, own) for chain in setups]
        for (setups, _), own in zip(limbs, plants, strict=True)
    ]
    before = motion
    for turn in range(max(map(len, targets))):
        yield "Locking the feet"
        some = [own[turn] for own in targets if turn < len(own)]
        motion, _ = reach(motion, some, play, None if turn else hips, None if turn else world)
        yield "Locking the feet"
        pivots = [p.pivot for p, own in zip(plants, targets, strict=True) if turn < len(own)]
        reached = play(motion)
        rolled = [
            _sparing_ankle(target, ground.axes.T @ pivot, world, reached)
            for target, pivot in zip(some, pivots, strict=True)
        ]
        if any(rolled):
            motion, _ = reach(motion, list(filter(None, rolled)), play, world=reached)
    yield "Locking the feet"
    for (setups, _), own in zip(limbs, plants, strict=True):
        for joint in {joint for chain in setups for joint in chain.controls} - {hips}:
            _ease(motion, before, joint, own.planted >= 1)
    world = own_playback(motion)
    for ([chain, *_], _), own in zip(limbs, plants, strict=True):
        _bend_toes(motion, world, ground, chain.end, own)
    return motion


def _ease(motion: Motion, before: Motion, joint: int, down: Array) -> None:
    """In place. A turn is eased as a whole, since near gimbal lock its Euler angles leap."""
    if (motion.values == before.values)[motion.joints == joint].all():
        return
    old = rotation_of(before, joint)
    turn = continuous(QUATERNION, multiply(conjugate(old), rotation_of(motion, joint)))
    turn = eased(turn, down, motion.rate)
    own = (motion.joints == joint) & motion.free
    changes = eased((motion.values - before.values)[own], down, motion.rate)
    motion.values[own] = before.values[own] + changes
    set_rotation(motion, joint, multiply(old, turn / norm(turn)))


def limb_setups(motion: Motion, plain: Chain, spans: list[slice], play: Player) -> list[Chain]:
    """The ways in which the limb is posed during its contacts, by controls that have curves."""
    turning = set(motion.joints[motion.free & motion.is_rotation].tolist())
    moving = set(motion.joints[motion.free & (motion.components < LOCATION.stop)].tolist())
    found: list[Chain | None] = [plain]
    if not motion.rig.predicted[plain.end]:
        tried = np.unique(np.linspace(0, len(spans) - 1, SETUPS).astype(int))
        poses = [motion.during(slice(spans[i].start, spans[i].start + 1)) for i in tried]
        found = [controlled(pose, plain, sorted(turning | moving), play) for pose in poses]
    return [
        chain if chain.turner in turning else replace(chain, turner=None)
        for chain in dict.fromkeys(found)
        if chain and (chain.mover in moving or turning.issuperset(chain.pivots))
    ]


def with_fixed_controls(motion: Motion, limbs: list[Chain], hips: int | None) -> Motion:
    """A copy in which the solver cannot change what has no curve."""
    wider = with_controls(motion, limbs, hips)
    return replace(wider, free=wider.free & (np.arange(len(wider.free)) < len(motion.free)))


def _target(
    chain: Chain, motion: Motion, world: Array, ground: Ground, own: Plant
) -> EffectorTarget:
    place, orientation = end_of(chain, motion.rig, world)
    turn = np.concatenate([own.turn[:1], ground.axes.T @ own.turn[1:]])
    place = place + ground.axes.T @ own.shift
    return EffectorTarget(chain, place, multiply(turn, orientation), own.planted)


def _sparing_ankle(
    target: EffectorTarget, pivot: Array, before: Array, after: Array
) -> EffectorTarget | None:
    """Where reaching it has strained the ankle, the foot rolls about its pivot with the shin."""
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
    """Those that can be bent."""
    rig = motion.rig
    toes = np.flatnonzero((rig.parents == foot) & rig.predicted & rig.measured)
    return list(map(int, np.intersect1d(toes, motion.joints[motion.free & motion.is_rotation])))


def _bend_toes(motion: Motion, world: Array, ground: Ground, foot: int, own: Plant) -> None:
    """In place, so that their tips stay out of the floor as the heel rises."""
    rig = motion.rig
    for toe in _toes(motion, foot):
        head = ground.axes @ world[toe, HEAD]
        tip = ground.axes @ placed(world[[toe]], rig.tails[[toe]])[0]
        turn = raising(tip - head, np.minimum(own.floor - SINKS - head[2], 0))
        # A toe that points straight down could bend either way, and would flip between them.
        clear = smoothstep(norm((tip - head)[:2]) / (UPRIGHT * norm(tip - head) + TINY))
        turn = eased(turn * clear, (own.planted >= 1) & (clear >= 1), motion.rate)
        if turn.any():
            turn_joint(motion, world, toe, exp(ground.axes.T @ turn))


def _laps(found: Sequence[Contact], period: float, laps: int) -> tuple[Contact, ...]:
    """With so many laps before and after. A contact that crosses the seam is one."""
    return tuple(
        Contact(joint, *span)
        for joint in {contact.joint for contact in found}
        for span in merged(
            (round(each.start + lap, 4), round(each.end + lap, 4))
            for each in found
            if each.joint == joint
            for lap in (period * np.arange(-laps, laps + 1)).tolist()
        )
    )


def player(evaluator: Evaluator | None, source: Motion) -> Player:
    return partial(_played, evaluator, len(source.values)) if evaluator else own_playback


def _played(evaluator: Evaluator, channels: int, motion: Motion) -> Array:
    """Any poses of the source's own channels. Those that share a time are played a frame apart."""
    if (np.diff(motion.times) <= 0).any():
        motion = replace(motion, times=motion.times[0] + np.arange(len(motion.times)))
    return evaluator([dense(motion, np.arange(channels))], motion.times)
