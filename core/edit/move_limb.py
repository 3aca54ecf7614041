"""Move Limb: adds an offset to the path of a hand or foot, and solves its limb by IK.

This is motion warping of the end effector. The offset is whole on one frame, or through the contact
that holds that frame, and eases out on both sides. The hand or foot keeps its orientation.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..body.chains import Chain, chains
from ..body.controls import find_controls
from ..body.ik import EffectorTarget, end_of, solve_ik, with_controls
from ..body.posing import shift_joint
from ..filters.feet.gaps import STEP
from ..filters.feet.hold_targets import EASE, span_mask
from ..math.rotations import norm
from ..model.evaluator import Player
from ..model.kinematics import HEAD
from ..model.motion import Motion
from ..steps import Array, finish
from .hold import Correction, merged
from .moved_contacts import contact_at, eased_offsets

SURVEYED = 24  # this many poses of a clip show where its limbs bend


@dataclass(frozen=True)
class Influence:
    """Where in time a move acts. All are (T,)."""

    weights: Array
    whole: Array  # the rows that take the whole offset
    planted: Array  # the rows of all the limb's contacts


def limbs_of(motion: Motion, play: Player) -> list[Chain]:
    rows = np.unique(np.linspace(0, len(motion.times) - 1, SURVEYED).astype(int))
    return chains(motion.rig, play(motion.during(rows)))


def limb_with(
    joint: int, limbs: Sequence[Chain], pose: Motion, candidates: Sequence[int], play: Player
) -> Chain | None:
    """The limb that the joint is part of or controls, with the controls that work in this pose."""
    rig, heads = pose.rig, play(pose)[:, HEAD, :, 0]
    holding = [limb for limb in limbs if rig.subtree[limb.root, joint]]
    constrained = [limb for limb in limbs if not rig.predicted[limb.end]]
    constrained.sort(key=lambda limb: float(norm(heads[limb.end] - heads[joint])))
    for limb in holding or constrained:
        chain = limb if rig.predicted[limb.end] else find_controls(pose, limb, candidates, play)
        if chain and (holding or joint in chain.controls):
            return chain
    return None


def influence(
    motion: Motion, row: int, spans: Array, falloff: tuple[float, float], loops: bool
) -> Influence:
    """`spans` are the rows of the limb's contacts, and `falloff` the frames before and after."""
    length, seconds = len(motion.times), np.array(falloff) / motion.fps
    planted, whole, step = span_mask(spans, length), contact_at(spans, row, length, loops), STEP
    if whole.any():
        seconds = seconds.clip(EASE)
    else:
        whole[row], step = True, 0
    if loops:  # both ends are one pose
        whole[[0, -1]] = whole[[0, -1]].any()
    times = motion.times / motion.fps
    [weights] = eased_offsets(1.0 * whole[None], planted | whole, times, seconds, step, loops)
    return Influence(weights, whole, planted)


def displaced(
    motion: Motion, chain: Chain, offsets: Array, firmness: Array, play: Player
) -> tuple[Motion, Array]:
    """The motion with the limb's end moved by (3, T) offsets, and the (3, T) way left to go.

    `firmness` is 1 where the end must be exact, and less where smoothness comes first.
    """
    world = play(motion)
    place, orientation = end_of(chain, motion.rig, world)
    target = EffectorTarget(chain, place + offsets, orientation, firmness)
    if chain.mover is not None:  # a control goes all the way, even where its limb cannot follow
        motion = with_controls(motion, [chain])
        shift_joint(motion, world, chain.mover, offsets)
        world = play(motion)
    solved, _ = finish(solve_ik(motion, [target], play, world=world))
    return solved, target.place - end_of(chain, motion.rig, play(solved))[0]


def move_limb(
    motion: Motion, chain: Chain, offset: Array, extent: Influence, play: Player
) -> tuple[Motion, Correction]:
    """The motion with the (3,) offset, in rig sizes, and what has changed on the limb."""
    changed = extent.weights > 0
    rows, errors = np.flatnonzero(changed), np.zeros(len(changed))
    weights = extent.weights[rows]
    solved, missing = displaced(
        motion.during(rows), chain, np.outer(offset, weights), weights, play
    )
    errors[rows] = norm(missing)
    correction = Correction(chain, chain.controls, changed, extent.whole | extent.planted, errors)
    return merged(motion, solved, rows, changed), correction
