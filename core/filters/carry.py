"""Moves a whole body over the ground, for loops and root motion.

A rigid move for each frame goes in. It is applied to the hips and to every control or prop that
does not hang from them, and the result is checked by playing it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..body.nudging import SHIFT
from ..body.posing import shift_joint, turn_joint, with_channels
from ..body.travel import Travel, placed_joints, varying
from ..errors import KeyposeError
from ..math.rotations import TINY, conjugate, from_matrix, log, multiply, norm
from ..model.edits import Edits
from ..model.evaluator import Player
from ..model.kinematics import AXES, HEAD
from ..model.motion import Motion
from ..model.rig import LOCATION, ROTATION
from ..model.unwrap import unwrapped
from ..steps import Array, Steps

ROUNDS = 3  # a plain skeleton needs one; uneven scales need more
REACHED = 1e-5  # an error below this ends the iteration, in rig sizes and radians
SHEARED = 1e-4  # axes with a larger cosine between them are not perpendicular
LEFT_BEHIND = 0.005  # in rig sizes: a joint this far from its target has not followed the body
GRIPPED = 0.1  # in rig sizes, about a hand's length: a prop that strays less from a bone is held


@dataclass(frozen=True)
class GroundMove:
    """For each frame: turn about the vertical through `start`, move that to `end`, and rise."""

    start: Array  # (T,) points on the ground, as x + iy
    end: Array
    turn: Array  # (T,), in radians
    rise: Array

    def of(self, world: Array, axes: Array) -> Array:
        """(n, 4, 3, T) transforms, moved. `axes` turn the world so that Z is up."""
        x, y, z = np.moveaxis(axes @ world.astype(float), 2, 0)
        horizontal = x + 1j * y
        horizontal[:, HEAD] -= self.start
        horizontal *= np.exp(1j * self.turn)
        horizontal[:, HEAD] += self.end
        z[:, HEAD] += self.rise
        return np.asarray(axes.T @ np.stack([horizontal.real, horizontal.imag, z], 2))


def with_spare_channels(motion: Motion) -> Motion:
    """Adds location and rotation channels for the joints that may have to move the body.

    The source has no curves for these spare channels. They stay fixed until a filter frees them.
    """
    rig, varies = motion.rig, varying(motion)
    # The animated joints with no animated bone above them.
    is_topmost = varies & (varies[1:] @ rig.subtree[1:] == 1)
    wanted = (
        placed_joints(motion) | is_topmost | (rig.parents <= 0) | (rig.parents[rig.parents] == 0)
    )
    # The children of a still trunk, which may turn out to be a chain of root bones.
    is_trunk = (varies[1:] @ rig.subtree[1:] == 0) & (2 * rig.subtree.sum(1) >= len(rig))
    wanted |= is_trunk[rig.parents] & rig.predicted
    joints = np.flatnonzero(wanted if rig.measured.any() else varies[:1]).tolist()
    widened, count = with_channels(motion, joints, joints), len(motion.free)
    order = np.lexsort((widened.components, widened.joints))

    def renumbered(by_channel: Mapping[int, Any]) -> dict[int, Any]:
        return {new: by_channel[old] for new, old in enumerate(order.tolist()) if old in by_channel}

    ids = (*(motion.ids or range(count)), *widened.ids[len(motion.ids) :])
    return replace(
        motion,
        joints=widened.joints[order],
        components=widened.components[order],
        values=widened.values[order],
        free=widened.free[order] & (order < count),
        ids=tuple(ids[old] for old in order),
        numbers=renumbered(motion.numbers),
        holds=renumbered(motion.holds),
        missing=renumbered(motion.missing),
        added=frozenset(ids[count:]),
    )


def match_spare_channels(motion: Motion, edits: Edits) -> tuple[Motion, Edits]:
    """Matches the spare channels with the curves that an edited result already has for them.

    Those channels become free, and keep the user's edits but not the old curves.
    """
    rows = np.flatnonzero(motion.is_added).tolist()
    added = {motion.ids[row]: (motion.joints[row], motion.components[row]) for row in rows}
    places = dict(sorted({**added, **edits.places}.items(), key=lambda item: item[1]))
    user_curves = {place: keys for place, keys in edits.user_curves.items() if place not in added}
    is_keyed = np.array([channel_id in edits.places for channel_id in motion.ids])
    free = motion.free | (motion.is_added & is_keyed)
    return replace(motion, free=free), replace(edits, places=places, user_curves=user_curves)


def move_body(
    motion: Motion,
    world: Array,
    travel: Travel,
    play: Player,
    body: GroundMove | None,
    root: GroundMove | None,
) -> Steps[tuple[Motion, Array]]:
    """Moves the body, the root or both. Returns the motion and its world transforms.

    The object and the root bones are first frozen in their first pose. `root` then moves the root
    from there, and `body` moves the body from where `world` has it.
    """
    rig, movers, dragged = motion.rig, travel.movers, np.zeros(0, int)
    wanted = body.of(world, travel.axes) if body else world
    frozen = (
        np.isin(motion.joints, travel.bases) & (motion.components < ROTATION.stop) & motion.free
    )
    values = np.where(frozen[:, None], motion.values[:, :1], motion.values)
    current_world = world if np.array_equal(values, motion.values) else None
    motion = replace(motion, values=values)
    current_world = play(motion) if current_world is None else current_world
    if root:
        joint = np.array([travel.root])
        motion, current_world = yield from _placed(
            motion, current_world, joint, root.of(current_world[joint], travel.axes), play
        )
        dragged = _dragged(motion, current_world, wanted, travel)
        motion, current_world = yield from _placed(
            motion, current_world, dragged, wanted[dragged], play
        )
    motion, current_world = yield from _placed(motion, current_world, movers, wanted[movers], play)
    # Props that are held for only part of the clip.
    for prop in rig.props if travel.is_round(world) else ():
        if norm(current_world[prop, HEAD] - wanted[prop, HEAD]).max() > LEFT_BEHIND:
            motion, current_world = yield from _placed(
                motion, current_world, np.array([prop]), wanted[[prop]], play
            )

    must_follow = np.ptp(world[:, HEAD], axis=2).max(1) > LEFT_BEHIND
    must_follow &= rig.measured | rig.is_external
    must_follow &= rig.subtree[movers].any(0) | ~rig.predicted
    must_follow[travel.bases] = False
    if not travel.is_round(world):  # such a body changes its shape as it turns
        must_follow &= np.isin(np.arange(len(rig)), movers)
    misses = norm(current_world[:, HEAD] - wanted[:, HEAD], 1).max(1) * must_follow
    if misses.max() > LEFT_BEHIND:
        raise KeyposeError(
            '"{}" cannot move along with the body: unlock its curves, or bake what holds it',
            rig.names[int(np.argmax(misses > LEFT_BEHIND))],
        )
    holds = {row: spans for row, spans in motion.holds.items() if motion.joints[row] not in movers}
    moved = motion.free & np.isin(motion.joints, [travel.root, *dragged, *movers, *rig.props])
    return replace(
        motion, values=unwrapped(replace(motion, free=moved)).values, holds=holds
    ), current_world


def _dragged(motion: Motion, world: Array, wanted: Array, travel: Travel) -> Array:
    """The still bones beside the body that the root has taken along, such as unkeyed feet."""
    bones = still_beside(motion, travel)
    return np.asarray(
        bones[np.abs(world[bones] - wanted[bones]).max((1, 2, 3), initial=0) > REACHED]
    )


def still_beside(motion: Motion, travel: Travel) -> Array:
    """The bones that hang from a root beside the body, and are no movers."""
    rig = motion.rig
    is_beside = np.isin(rig.parents, travel.bases) & (rig.subtree[:, travel.hips] == 0)
    is_beside &= rig.predicted & ~rig.connected & ~rig.is_external
    is_beside[[*travel.bases, *travel.movers]] = False
    return np.flatnonzero(is_beside)


def with_props_in_hand(
    motion: Motion, captured: Array, travel: Travel, play: Player
) -> Steps[Motion]:
    """Puts each prop that stays near one bone in the `captured` transforms back on that bone."""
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
    is_orthogonal = np.abs((axes * np.roll(axes, 1, 1)).sum(2)).max(initial=0) < SHEARED
    if is_orthogonal and motion.rig.predicted[joints].all():
        for joint, shift in zip(joints.tolist(), shifts, strict=True):
            shift_joint(motion, world, joint, shift)
        return
    # A control's or sheared bone's location may act along any axes. So estimate the Jacobian by
    # finite differences, and invert it.
    channels, step = np.isin(motion.joints, joints) & motion.free, SHIFT * motion.rig.size
    rows = [channels & (motion.components == axis) for axis in range(LOCATION.stop)]
    tried = (replace(motion, values=motion.values + np.float32(step) * r[:, None]) for r in rows)
    moves = np.array([play(nudged)[joints, HEAD] - world[joints, HEAD] for nudged in tried], float)
    inverse = np.linalg.pinv(moves.transpose(1, 3, 2, 0), REACHED)
    for axis, changes in enumerate(np.einsum("jtai,jit->ajt", inverse, shifts) * step):
        motion.values[rows[axis]] += changes[np.searchsorted(joints, motion.joints[rows[axis]])]


def _placed(
    motion: Motion, world: Array, joints: Array, wanted: Array, play: Player
) -> Steps[tuple[Motion, Array]]:
    """Moves and turns the joints to the `wanted` (n, 4, 3, T) transforms, changing the values."""
    tolerance = REACHED * (1 + np.abs(wanted[:, HEAD]).max(initial=0))
    for _ in range(ROUNDS):
        before, shifts = motion.values.copy(), wanted[:, HEAD] - world[joints, HEAD]
        if (off := norm(shifts, 1).max(1) > tolerance).any():
            motion = motion.freed(joints[off], turning=False)
            shift_joints(motion, world, joints[off], shifts[off], play)
        for joint, transform in zip(joints.tolist(), wanted, strict=True):
            turn = multiply(
                from_matrix(transform[AXES]), conjugate(from_matrix(world[joint, AXES]))
            )
            if norm(log(turn)).max() > REACHED:
                motion = motion.freed([joint], moving=False)
                turn_joint(motion, world, joint, turn)
        if np.array_equal(before, motion.values):
            break
        yield "Moving the root"
        world = play(motion)
    return motion, world
