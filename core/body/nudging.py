"""Finding out what a joint moves on a rig with constraints, by finite differences.

One pose is copied once for each nudge, and all the copies are played in a single call.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ..model.evaluator import Player
from ..model.kinematics import HEAD
from ..model.motion import Motion
from ..steps import Array
from .posing import shift_joint

SHIFT, TURN = 0.02, 0.1  # the size of a nudge, in rig sizes and radians
AGREEMENT = 0.3  # a joint follows a nudge if it misses by less than this share of it
ASKEW = np.array([[0.48], [0.6], [0.64]])  # an axis that no bone is likely to lie along

# `shift_joint` or `turn_joint`, the joint, and the shift or turn.
Nudge = tuple[Callable[[Motion, Array, int, Array], None], int, Array]


def play_nudged(pose: Motion, world: Array, nudges: Sequence[Nudge], play: Player) -> Array:
    """(J, 4, 3, nudges): the world transforms after each nudge. `world` has those before."""
    copies = pose.during(np.zeros(len(nudges), int))
    for column, (apply, joint, amount) in enumerate(nudges):
        apply(copies.during(slice(column, column + 1)), world, joint, amount)
    return play(copies)


def head_moves(pose: Motion, world: Array, joints: Sequence[int], play: Player) -> Array:
    """(J, 3, joints): how every head moves when one of the joints is shifted along `ASKEW`."""
    nudges = [(shift_joint, joint, SHIFT * ASKEW) for joint in joints]
    return np.asarray(play_nudged(pose, world, nudges, play)[:, HEAD] - world[:, HEAD])
