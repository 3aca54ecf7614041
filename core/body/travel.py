"""How a body travels: which joints move it over the ground, where it is and which way it faces.

Root motion and loops build on this. Lengths are in rig sizes. A place on the ground is a complex
number, and a heading is an angle about the vertical.
"""

from dataclasses import dataclass

import numpy as np

from ..math.rotations import TINY, conjugate, cross, from_matrix, multiply, norm, rotated
from ..model.evaluator import Player
from ..model.kinematics import AXES, HEAD, heads_and_tails
from ..model.motion import Motion
from ..model.promise import ROUNDING
from ..model.rest import rest_world
from ..model.rig import LOCATION, ROTATION
from ..steps import Array
from .body import body_of
from .nudging import AGREEMENT, head_moves

NOWHERE = 0.05  # a cycle that travels less than this counts as staying in place
UPRIGHT = 0.5  # cos² of half the tilt; a body tilted past a right angle has no heading
EVEN = 1e-3  # two scales that differ by a smaller share are the same
LEVEL = 0.01  # radians: the most that a root bone tilts


@dataclass(frozen=True)
class Travel:
    """The joints that carry a body over the ground. `travel_of` finds them."""

    axes: Array  # (3, 3): turns the world so that Z is up
    hips: int
    root: int  # the root bone, or else the object or its vehicle
    bases: Array  # the joints that carry the hips and are not body parts: object and root bones
    movers: Array  # the hips, and the controls and objects that do not hang from them

    def places(self, world: Array, joint: int) -> tuple[Array, Array]:
        """A joint's (T,) complex places on the ground and (T,) heights, from world transforms."""
        x, y, height = self.axes @ world[joint, HEAD].astype(float)
        return x + 1j * y, height

    def is_round(self, world: Array) -> bool:
        """Whether the root's scale is the same in all level directions, so a turn adds no shear."""
        axes = self.axes @ world[self.root, AXES, :, 0].T
        shape = axes @ axes.T
        return bool(np.abs(shape[:2] / shape[0, 0] - np.eye(2, 3)).max() < EVEN)

    def headings(self, motion: Motion, world: Array, joint: int) -> Array:
        """(T,): how far a joint has turned about the vertical from its rest pose, unwrapped."""
        up, turns = self.axes[2, :, None].astype(float), _turns(motion, world, joint)
        # The rest pose may lie on its back, so measure tilt from the joint's mean orientation.
        mean_up = rotated(conjugate(turns), up).mean(1, keepdims=True)
        # Right it by way of the nearest axis, or a rest pose on its side makes a lean into a turn.
        axes = np.vstack([self.axes[::-1], -self.axes[:2]]).astype(float)
        nearest = axes[(axes @ mean_up).argmax(), :, None]
        righting = multiply(_shortest_arc(nearest, up), _shortest_arc(mean_up, nearest))
        turns = multiply(turns, conjugate(righting))
        # The twist of a swing-twist decomposition about the vertical.
        facing = (turns[0] + 1j * (self.axes[2] @ turns[1:])) ** 2
        is_upright = np.abs(facing) >= min(UPRIGHT, np.abs(facing).max())
        return np.interp(
            motion.times, motion.times[is_upright], np.unwrap(np.angle(facing[is_upright]))
        )


def _shortest_arc(start: Array, end: Array) -> Array:
    """The (4, 1) quaternion that turns a (3, 1) direction to a unit one."""
    arc = np.concatenate([norm(start)[None] + end.T @ start + TINY, cross(start, end)])
    return np.asarray(arc / norm(arc))


def is_body(motion: Motion) -> bool:
    """Whether the motion is a skeleton's, and not that of a plain object or a camera."""
    return bool(motion.rig.measured.any())


def travel_of(motion: Motion, world: Array, play: Player) -> Travel:
    """Finds the root and the joints that move the body, without using names.

    A root bone is one that carries the hips, stays level, and is either still or near the ground.
    """
    rig, varies = motion.rig, varying(motion)
    if not is_body(motion):
        return Travel(np.eye(3), 0, 0, np.zeros(0, int), np.flatnonzero(varies[:1]))
    ends = heads_and_tails(world, rig.tails)
    body = body_of(motion, ends)
    hips, axes, carries = (
        _hips(motion, body.anatomy.hips),
        body.ground.axes,
        _carries(motion, world, play),
    )

    # The bases: joints that carry the hips, pass as root bones, and ride on no moving body part.
    heights = np.median(axes[2] @ world[:, HEAD], axis=1)
    lowest = (axes[2] @ ends[rig.measured]).min((0, 1))
    is_low = 2 * heights < heights[hips] + np.median(lowest)
    is_base = carries[:, hips] & (np.arange(len(rig)) != hips) & ~rig.is_external
    for joint in np.flatnonzero(is_base)[1:].tolist():
        ups = rotated(conjugate(from_matrix(world[joint, AXES])), axes[2, :, None])
        is_level = np.ptp(ups, axis=1).max() < LEVEL
        is_base[joint] = is_level and (is_low[joint] or not varies[joint])
    carries_other = carries & ~np.eye(len(rig), dtype=bool)
    is_base &= ~carries_other[varies & ~is_base].any(0)
    # The root is the top-level base that carries the most joints.
    roots = is_base & (rig.parents == 0)
    root = int(np.argmax(roots * carries.sum(1)))

    # The movers: the topmost joints that must travel.
    # A foot's IK control holds the foot in place, so it must travel too, even if it never moves.
    is_placed = placed_joints(motion)
    travels = varies | (is_placed & carries[:, rig.measured & ~rig.predicted].any(1))
    travels[hips] = True
    travels &= (rig.predicted | is_placed) & ~is_base
    travels |= rig.is_external
    movers = np.flatnonzero(travels & ~carries_other[travels].any(0))
    # A mover that carries the object itself is a vehicle, and becomes the root.
    root = next((joint for joint in movers.tolist() if carries_other[joint, 0]), root)
    return Travel(axes, hips, root, np.flatnonzero(is_base), movers)


def _hips(motion: Motion, fork: int) -> int:
    """The skeleton's first fork, unless that is a still root from which IK helpers branch off."""
    rig = motion.rig
    moves = (motion.components < LOCATION.stop) & (np.ptp(motion.values, axis=1) > ROUNDING)
    carries_most = 2 * rig.subtree @ rig.measured > rig.measured.sum()
    travels = np.isin(np.arange(len(rig)), motion.joints[moves]) & carries_most & rig.measured
    travels &= (rig.subtree[fork] > 0) & ~rig.connected
    return int(travels.argmax()) if travels.any() and not varying(motion)[fork] else fork


def varying(motion: Motion) -> Array:
    """(J,): the joints whose location or rotation changes."""
    moves = (motion.components < ROTATION.stop) & (np.ptp(motion.values, axis=1) > ROUNDING)
    return np.isin(np.arange(len(motion.rig)), motion.joints[moves])


def placed_joints(motion: Motion) -> Array:
    """(J,): the joints whose location has curves."""
    keyed = (motion.components < LOCATION.stop) & ~motion.is_added
    return np.isin(np.arange(len(motion.rig)), motion.joints[keyed]) & ~motion.rig.connected


def _carries(motion: Motion, world: Array, play: Player) -> Array:
    """(J, J): whether moving the row's joint moves the column's, as a child or by constraints.

    Constraints are detected by nudging each joint and seeing which others follow.
    """
    rig = motion.rig
    carries = rig.subtree > 0
    carries[0, rig.is_external & ~rig.predicted] = False
    nudged = np.flatnonzero(placed_joints(motion) | (rig.parents == 0))
    if not rig.predicted.all():
        moves = head_moves(motion.freed(nudged), world[..., :1], nudged.tolist(), play)
        nudges = moves[nudged, :, np.arange(len(nudged))].T
        carries[nudged] |= (norm(moves - nudges, 1) < AGREEMENT * norm(nudges)).T
    return carries


def _turns(motion: Motion, world: Array, joint: int) -> Array:
    """(4, T): a joint's rotation in the world, relative to its rest pose."""
    rest = from_matrix(rest_world(motion.rig)[joint, AXES])
    return multiply(from_matrix(world[joint, AXES]), conjugate(rest))
