"""Removes the foot slide that closing a cycle added, and leaves the capture's own slide.

Each foot's shift is a periodic, penalised least-squares curve. Its velocity cancels the added slide
during contacts, and its acceleration is penalised. IK then applies the shift.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import diags_array, eye_array, kron
from scipy.sparse.linalg import spsolve

from ...body.contacts import Contact
from ...body.ground import points_of
from ...body.ik import EffectorTarget, end_of, solve_ik
from ...body.slide import wander
from ...model.evaluator import Player
from ...model.kinematics import heads_and_tails
from ...model.motion import Motion
from ...steps import Array, Steps
from .limbs import planted_limbs, with_fixed_controls

STAGE = "Closing the loop"

SMOOTHING = 0.015  # as a share of the cycle: about how long the shift takes to change its speed
REGULARISATION = 0.01  # a weak pull towards zero, which centres the shift
AIR_WEIGHT = 0.01  # the weight of the shift's speed in the air, against 1 in a contact


def without_loop_slide(
    motion: Motion, captured: Array, contacts: Sequence[Contact], play: Player, lap_turn: Array
) -> Steps[Motion]:
    """In its contacts, each foot moves as in the `captured` transforms, up to a constant offset.

    `lap_turn` is the (3, 3) rotation from one lap to the next.
    """
    rig, world = motion.rig, play(motion)
    limbs = yield from planted_limbs(motion, world, contacts, play, STAGE)
    if not limbs:
        return motion
    closed_ends, captured_ends = (
        heads_and_tails(world, rig.tails),
        heads_and_tails(captured, rig.tails),
    )
    shifts = []
    for limb in limbs:
        paths = (
            points_of(rig, limb.chain.end, closed_ends),
            points_of(rig, limb.chain.end, captured_ends),
        )
        shifts.append(_correction(motion.times, *paths, limb.spans, lap_turn))
    solved = with_fixed_controls(motion, limbs, None)
    for setup in range(max(len(limb.setups) for limb in limbs)):
        targets = []
        for limb, shift in zip(limbs, shifts, strict=True):
            for chain in limb.setups[setup : setup + 1]:
                place, orientation = end_of(chain, rig, world)
                targets.append(EffectorTarget(chain, place + shift, orientation, 0 * motion.times))
        solved, _ = yield from solve_ik(solved, targets, play, stage=STAGE)
        yield STAGE
    return replace(motion, values=solved.values[: len(motion.values)])


def _correction(
    times: Array, closed: Array, captured: Array, spans: list[slice], lap_turn: Array
) -> Array:
    """(3, T): the smooth periodic shift that undoes the added slide of (n, 3, T) points."""
    count = len(times) - 1
    velocities, weights = np.zeros((3, count)), np.full(count, AIR_WEIGHT)
    for span in spans:
        stillest = wander(captured[..., span]).argmin()
        slide = (closed - captured)[stillest, :, span]
        inner = slice(span.start, span.stop - 1)
        velocities[:, inner], weights[inner] = -np.diff(slide), 1
    # The unknowns are the three axes of each frame in turn. The last frame leads to the next lap.
    difference = eye_array(3 * count, k=3) - eye_array(3 * count)
    difference += kron(eye_array(count, k=1 - count), lap_turn)
    weights = weights.repeat(3)
    second_difference = difference @ difference * (SMOOTHING * count)
    system = (
        difference.T @ diags_array(weights) @ difference + second_difference.T @ second_difference
    )
    system += eye_array(3 * count) * REGULARISATION / count**2
    shift = spsolve(system.tocsc(), difference.T @ (weights * velocities.T.ravel()))
    shift = shift.reshape(count, 3).T
    return np.hstack([shift, lap_turn @ shift[:, :1]])
