"""Finds the controls that place a hand or foot on a rig with constraints.

Each candidate bone is shifted and turned a little (`nudging.py`). One that the end follows is an IK
control, and those that swing the end from the hip or knee are FK controls.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..math.rotations import conjugate, exp, log, multiply, norm
from ..model.evaluator import Player
from ..model.kinematics import HEAD
from ..model.motion import Motion
from ..model.rig import LOCATION
from ..steps import Array
from .anatomy import SAME_PLACE
from .chains import Chain
from .ik import end_of
from .nudging import AGREEMENT, ASKEW, SHIFT, TURN, Nudge, head_moves, play_nudged
from .posing import shift_joint, turn_joint, with_channels

NOTICED = 0.02  # a joint has moved if it moves by this share of a nudge
BODY = 0.4  # the hips carry at least this share of the bones, which one limb does not


def find_controls(
    pose: Motion, chain: Chain, candidates: Sequence[int], play: Player
) -> Chain | None:
    """The chain with the controls that work in this one pose. Earlier candidates are preferred."""
    rig, world = pose.rig, play(pose)
    limb_heads = world[[*chain.pivots, chain.end], HEAD, :, 0]
    distances = norm(world[:, HEAD, None, :, 0] - limb_heads, 2)
    keyed = set(pose.joints.tolist())
    tried = [joint for joint in candidates if joint in keyed or distances[joint].min() < SAME_PLACE]
    if not tried:
        return None
    place, orientation = end_of(chain, rig, world)
    inward = limb_heads[0, :, None] - place  # a straight limb can only follow towards its hip
    shift, turn = inward * SHIFT / norm(inward), exp(ASKEW * TURN / 2)
    nudges: list[Nudge] = []
    for joint in tried:  # so even columns show shifts, and odd columns turns
        nudges += [(shift_joint, joint, shift), (turn_joint, joint, turn)]
    played = play_nudged(with_channels(pose, tried, tried), world, nudges, play)

    places, orientations = end_of(chain, rig, played)
    pivot_moves = (
        norm(played[list(chain.pivots), HEAD] - limb_heads[:-1, :, None], 1) > NOTICED * SHIFT
    )
    turn_errors = 2 * norm(
        log(multiply(conjugate(turn), multiply(orientations, conjugate(orientation))))
    )
    # For each candidate: does the end follow its shift, follow its turn, or move when it turns?
    follows = norm(places - place - shift)[::2] < AGREEMENT * SHIFT
    turns = (turn_errors[1::2] < AGREEMENT * TURN) & ~pivot_moves[0, 1::2]
    carries = norm(places - place)[1::2] > NOTICED * SHIFT

    def first(chosen: Array) -> int | None:
        return tried[chosen.argmax()] if chosen.any() else None

    # A tweak bone moves the foot too, but stretches the shin and leaves the knee where it is.
    mover = first(follows & ~pivot_moves[0, ::2] & pivot_moves[1:, ::2].any(0))
    turner = None if chain.tip else first(turns & ~carries)
    if mover is not None:
        also_turns = turns[tried.index(mover)] and not chain.tip
        return replace(chain, mover=mover, turner=mover if also_turns else turner)
    pivots = [
        first(turns & carries & (distance < SAME_PLACE)) for distance in distances[tried, :-1].T
    ]
    fk_controls = tuple(joint for joint in pivots if joint is not None)
    return replace(chain, pivots=fk_controls, turner=turner) if fk_controls else None


def find_hips_control(pose: Motion, limbs: Sequence[Chain], play: Player) -> int | None:
    """The last joint with curves for its location that carries all the limbs along."""
    location_joints = pose.joints[pose.free & (pose.components < LOCATION.stop)]
    joints, counts = np.unique(location_joints, return_counts=True)
    tried = joints[(counts == LOCATION.stop) & ~pose.rig.connected[joints]].tolist()
    if not tried:
        return None
    moves = head_moves(pose, play(pose), tried, play)
    follows = norm(moves - SHIFT * ASKEW, 1) < AGREEMENT * SHIFT
    carries = follows[[limb.pivots[0] for limb in limbs]].all(0)
    carries &= follows[pose.rig.measured].mean(0) > BODY
    return tried[np.flatnonzero(carries)[-1]] if carries.any() else None
