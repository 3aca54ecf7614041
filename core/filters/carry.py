"""Carrying a whole body over the ground, by the joints that move it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..body.nudging import SHIFT
from ..body.player import Player
from ..body.posing import shift_joint, turn_joint, with_channels
from ..body.travel import Travel, placed_joints, varying
from ..errors import KeyposeError
from ..math.rotations import TINY, conjugate, from_matrix, log, multiply, norm
from ..model.edits import Edits
from ..model.kinematics import AXES, HEAD
from ..model.motion import Motion
from ..model.rig import LOCATION, ROTATION
from ..model.unwrap import unwrapped
from ..steps import Array, Steps

ROUNDS = 3  # a plain skeleton needs one; uneven scales need more
THERE = 1e-5  # in rig sizes and radians
SHEARED = 1e-4  # the cosine between two axes
LEFT_BEHIND = 0.005  # in rig sizes
GRIPPED = 0.1  # in rig sizes, about a hand's length: a prop that strays less from a bone is held


@dataclass(frozen=True)
class GroundMove:
    """Over time: turn about the vertical through one place, and put that on another."""

    start: Array
    end: Array
    turn: Array
    rise: Array

    def of(self, world: Array, axes: Array) -> Array:
        """(n, 4, 3, T) transforms, moved. `axes` turn the world so that Z is up."""
        x, y, z = np.moveaxis(axes @ world.astype(float), 2, 0)
        level = x + 1j * y
        level[:, HEAD] -= self.start
        level *= np.exp(1j * self.turn)
        level[:, HEAD] += self.end
        z[:, HEAD] += self.rise
        return np.asarray(axes.T @ np.stack([level.real, level.imag, z], 2))


def with_spares(motion: Motion) -> Motion:
    """With channels for whatever may have to carry the body, though the source has no curves."""
    rig, varies = motion.rig, varying(motion)
    is_first = varies & (varies[1:] @ rig.subtree[1:] == 1)
    wanted = placed_joints(motion) | is_first | (rig.parents <= 0) | (rig.parents[rig.parents] == 0)
    joints = np.flatnonzero(wanted if rig.measured.any() else varies[:1]).tolist()
    wide, count = with_channels(motion, joints, joints), len(motion.free)
    order = np.lexsort((wide.components, wide.joints))

    def renumbered(by_channel: Mapping[int, Any]) -> dict[int, Any]:
        return {new: by_channel[old] for new, old in enumerate(order.tolist()) if old in by_channel}

    ids = (*(motion.ids or range(count)), *wide.ids[len(motion.ids) :])
    return replace(
        motion,
        joints=wide.joints[order],
        components=wide.components[order],
        values=wide.values[order],
        free=wide.free[order] & (order < count),
        ids=tuple(ids[old] for old in order),
        numbers=renumbered(motion.numbers),
        steps=renumbered(motion.steps),
        missing=renumbered(motion.missing),
        spares=frozenset(ids[count:]),
    )


def sharing_spares(motion: Motion, edits: Edits) -> tuple[Motion, Edits]:
    """Where an edited result has curves for spare channels, only the edits to them are kept."""
    rows = np.flatnonzero(motion.is_spare).tolist()
    spares = {motion.ids[row]: (motion.joints[row], motion.components[row]) for row in rows}
    places = dict(sorted({**spares, **edits.places}.items(), key=lambda item: item[1]))
    own = {place: keys for place, keys in edits.own.items() if place not in spares}
    is_keyed = np.array([each in edits.places for each in motion.ids])
    free = motion.free | (motion.is_spare & is_keyed)
    return replace(motion, free=free), replace(edits, places=places, own=own)


def move_body(
    motion: Motion,
    world: Array,
    travel: Travel,
    play: Player,
    body: GroundMove | None,
    root: GroundMove | None,
) -> Steps[tuple[Motion, Array]]:
    """The motion and its world transforms, with the body moved from where it is.

    The joints that it stands on hold their first pose, from which the root is moved.
    """
    rig, movers = motion.rig, travel.movers
    wanted = body.of(world, travel.axes) if body else world
    held = np.isin(motion.joints, travel.bases) & (motion.components < ROTATION.stop) & motion.free
    values = np.where(held[:, None], motion.values[:, :1], motion.values)
    now = world if np.array_equal(values, motion.values) else None
    motion = replace(motion, values=values)
    now = play(motion) if now is None else now
    if root:
        joint = np.array([travel.root])
        motion, now = yield from _placed(motion, now, joint, root.of(now[joint], travel.axes), play)
    motion, now = yield from _placed(motion, now, movers, wanted[movers], play)
    for prop in rig.props if travel.is_round(world) else ():  # one that is only held for a while
        if norm(now[prop, HEAD] - wanted[prop, HEAD]).max() > LEFT_BEHIND:
            motion, now = yield from _placed(motion, now, np.array([prop]), wanted[[prop]], play)

    is_part = np.ptp(world[:, HEAD], axis=2).max(1) > LEFT_BEHIND
    is_part &= rig.measured | rig.is_external
    is_part &= rig.subtree[movers].any(0) | ~rig.predicted
    is_part[travel.bases] = False
    if not travel.is_round(world):  # such a body changes its shape as it turns
        is_part &= np.isin(np.arange(len(rig)), movers)
    misses = norm(now[:, HEAD] - wanted[:, HEAD], 1).max(1) * is_part
    if misses.max() > LEFT_BEHIND:
        raise KeyposeError(
            '"{}" cannot move along with the body: unlock its curves, or bake what holds it',
            rig.names[int(np.argmax(misses > LEFT_BEHIND))],
        )
    steps = {row: own for row, own in motion.steps.items() if motion.joints[row] not in movers}
    moved = motion.free & np.isin(motion.joints, [travel.root, *movers, *rig.props])
    return replace(motion, values=unwrapped(replace(motion, free=moved)).values, steps=steps), now


def with_props_in_hand(
    motion: Motion, captured: Array, travel: Travel, play: Player
) -> Steps[Motion]:
    """With each prop that is keyed to stay by a bone back by it, as in the `captured` world."""
    props, bones = np.intersect1d(travel.movers, motion.rig.props), motion.rig.measured
    if not len(props):
        return motion
    motion = replace(motion, values=motion.values.copy())
    world, before = play(motion), _matrices(captured)
    into_bones = np.linalg.pinv(before[bones])
    for prop in props.tolist():
        grips = into_bones @ before[prop]
        slips = np.linalg.norm(np.ptp(grips[..., :3, HEAD], axis=1), axis=1)
        slips *= norm(captured[bones, 0, :, 0], 1)
        if slips.min() < GRIPPED:
            wanted = _matrices(world[bones])[slips.argmin()] @ grips[slips.argmin()]
            wanted = wanted[None, :, :3].transpose(0, 3, 2, 1)
            motion, world = yield from _placed(motion, world, np.array([prop]), wanted, play)
    return motion


def _matrices(world: Array) -> Array:
    """(n, T, 4, 4) for (n, 4, 3, T) transforms."""
    matrices = np.tile(np.eye(4), (len(world), world.shape[-1], 1, 1))
    matrices[..., :3, :] = world.transpose(0, 3, 2, 1)
    return matrices


def shift_joints(motion: Motion, world: Array, joints: Array, shifts: Array, play: Player) -> None:
    """In place, move joints that do not carry each other by (n, 3, T) vectors of the world."""
    axes = world[joints][:, AXES]
    axes = axes / (norm(axes, 2)[:, :, None] + TINY)
    is_square = np.abs((axes * np.roll(axes, 1, 1)).sum(2)).max(initial=0) < SHEARED
    if is_square and motion.rig.predicted[joints].all():
        for joint, shift in zip(joints.tolist(), shifts, strict=True):
            shift_joint(motion, world, joint, shift)
        return
    # The location of a control or a sheared bone may count along any axes, so each is tried.
    own, step = np.isin(motion.joints, joints) & motion.free, SHIFT * motion.rig.size
    rows = [own & (motion.components == axis) for axis in range(LOCATION.stop)]
    tried = (replace(motion, values=motion.values + np.float32(step) * r[:, None]) for r in rows)
    moves = np.array([play(each)[joints, HEAD] - world[joints, HEAD] for each in tried], float)
    inverse = np.linalg.pinv(moves.transpose(1, 3, 2, 0), THERE)
    for axis, steps in enumerate(np.einsum("jtai,jit->ajt", inverse, shifts) * step):
        motion.values[rows[axis]] += steps[np.searchsorted(joints, motion.joints[rows[axis]])]


def _placed(
    motion: Motion, world: Array, joints: Array, wanted: Array, play: Player
) -> Steps[tuple[Motion, Array]]:
    """With some joints where (n, 4, 3, T) transforms have them. It changes the motion's values."""
    near = THERE * (1 + np.abs(wanted[:, HEAD]).max(initial=0))
    for _ in range(ROUNDS):
        before, shifts = motion.values.copy(), wanted[:, HEAD] - world[joints, HEAD]
        if (off := norm(shifts, 1).max(1) > near).any():
            motion = motion.freed(joints[off], turning=False)
            shift_joints(motion, world, joints[off], shifts[off], play)
        for joint, own in zip(joints.tolist(), wanted, strict=True):
            turn = multiply(from_matrix(own[AXES]), conjugate(from_matrix(world[joint, AXES])))
            if norm(log(turn)).max() > THERE:
                motion = motion.freed([joint], moving=False)
                turn_joint(motion, world, joint, turn)
        if np.array_equal(before, motion.values):
            break
        yield "Moving the root"
        world = play(motion)
    return motion, world
