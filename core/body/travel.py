"""Which joints take a body over the ground, where it goes and which way it faces.

Lengths are in rig sizes. A place on the ground is a complex number, and a heading its angle.
"""

from dataclasses import dataclass

import numpy as np

from ..math.rotations import TINY, conjugate, cross, from_matrix, multiply, norm, rotated
from ..model.kinematics import AXES, HEAD, heads_and_tails
from ..model.motion import Motion
from ..model.promise import ROUNDING
from ..model.rest import rest_world
from ..model.rig import LOCATION, ROTATION
from ..steps import Array
from .body import body_of
from .nudging import AGREEMENT, head_moves
from .player import Player

NOWHERE = 0.05  # a cycle that travels less than this only drifts
UPRIGHT = 0.5  # the squared cosine of half a tilt: past a right angle, a body faces nowhere
EVEN = 1e-3  # two scales that differ by a smaller share are the same
LEVEL = 0.01  # radians: a root bone tilts no more


@dataclass(frozen=True)
class Travel:
    axes: Array  # (3, 3): turns the world so that Z is up
    hips: int
    root: int  # the root bone, or else the object or its vehicle
    bases: Array  # the joints that the body stands on: the object, and any root bones
    movers: Array  # the hips, and the controls and objects that do not hang from them

    def places(self, world: Array, joint: int) -> tuple[Array, Array]:
        """(T,): where a joint is on the ground, and how high."""
        x, y, height = self.axes @ world[joint, HEAD].astype(float)
        return x + 1j * y, height

    def is_round(self, world: Array) -> bool:
        """Whether the root is scaled alike all round the vertical, so that a turn bends nothing."""
        axes = self.axes @ world[self.root, AXES, :, 0].T
        shape = axes @ axes.T
        return bool(np.abs(shape[:2] / shape[0, 0] - np.eye(2, 3)).max() < EVEN)

    def headings(self, motion: Motion, world: Array, joint: int) -> Array:
        """(T,): how far a joint has turned about the vertical from its rest pose, unwrapped."""
        up, turns = self.axes[2, :, None].astype(float), _turns(motion, world, joint)
        # A skeleton may rest on its back, so tilts count from the way that it is usually held.
        usual = rotated(conjugate(turns), up).mean(1, keepdims=True)
        righting = np.concatenate([norm(usual)[None] + up.T @ usual + TINY, cross(usual, up)])
        turns = multiply(turns, conjugate(righting / norm(righting)))
        facing = (turns[0] + 1j * (self.axes[2] @ turns[1:])) ** 2
        known = np.abs(facing) >= min(UPRIGHT, np.abs(facing).max())
        return np.interp(motion.times, motion.times[known], np.unwrap(np.angle(facing[known])))


def is_body(motion: Motion) -> bool:
    return bool(motion.rig.measured.any())


def travel_of(motion: Motion, world: Array, play: Player) -> Travel:
    """Names play no part. A root bone carries the hips, and is still or lies level below them."""
    rig, varies = motion.rig, varying(motion)
    if not is_body(motion):
        return Travel(np.eye(3), 0, 0, np.zeros(0, int), np.flatnonzero(varies[:1]))
    ends = heads_and_tails(world, rig.tails)
    body = body_of(motion, ends)
    hips, axes, carries = body.anatomy.hips, body.ground.axes, _carries(motion, world, play)

    heights = np.median(axes[2] @ world[:, HEAD], axis=1)
    lowest = (axes[2] @ ends[rig.measured]).min((0, 1))
    is_low = 2 * heights < heights[hips] + np.median(lowest)
    is_base = carries[:, hips] & (np.arange(len(rig)) != hips) & ~rig.is_external
    for joint in np.flatnonzero(is_base)[1:].tolist():
        ups = rotated(conjugate(from_matrix(world[joint, AXES])), axes[2, :, None])
        is_level = np.ptp(ups, axis=1).max() < LEVEL
        is_base[joint] = is_level and (is_low[joint] or not varies[joint])
    others = carries & ~np.eye(len(rig), dtype=bool)
    is_base &= ~others[varies & ~is_base].any(0)
    roots = is_base & (rig.parents == 0)
    root = int(np.argmax(roots * carries.sum(1)))

    # A foot's control holds it in place even if it never moves.
    is_placed = placed_joints(motion)
    moves = varies | (is_placed & carries[:, rig.measured & ~rig.predicted].any(1))
    moves[hips] = True
    moves &= (rig.predicted | is_placed) & ~is_base
    moves |= rig.is_external
    movers = np.flatnonzero(moves & ~others[moves].any(0))
    root = next((joint for joint in movers.tolist() if others[joint, 0]), root)
    return Travel(axes, hips, root, np.flatnonzero(is_base), movers)


def varying(motion: Motion) -> Array:
    """(J,): the joints whose location or rotation changes."""
    moves = (motion.components < ROTATION.stop) & (np.ptp(motion.values, axis=1) > ROUNDING)
    return np.isin(np.arange(len(motion.rig)), motion.joints[moves])


def placed_joints(motion: Motion) -> Array:
    """(J,): the joints whose location has curves."""
    keyed = (motion.components < LOCATION.stop) & ~motion.is_spare
    return np.isin(np.arange(len(motion.rig)), motion.joints[keyed]) & ~motion.rig.connected


def _carries(motion: Motion, world: Array, play: Player) -> Array:
    """(J, J): whether the column's joint goes along with the row's, by constraints too."""
    rig = motion.rig
    carries = rig.subtree > 0
    carries[0, rig.is_external & ~rig.predicted] = False
    tried = np.flatnonzero(placed_joints(motion) | (rig.parents == 0))
    if not rig.predicted.all():
        moves = head_moves(motion.freed(tried), world[..., :1], tried.tolist(), play)
        own = moves[tried, :, np.arange(len(tried))].T
        carries[tried] |= (norm(moves - own, 1) < AGREEMENT * norm(own)).T
    return carries


def _turns(motion: Motion, world: Array, joint: int) -> Array:
    """(4, T): in the world, from the joint's rest pose."""
    rest = from_matrix(rest_world(motion.rig)[joint, AXES])
    return multiply(from_matrix(world[joint, AXES]), conjugate(rest))
