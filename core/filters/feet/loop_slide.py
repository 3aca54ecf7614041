"""Taking back the slide that closing a cycle gave its planted feet, and no more than that."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import diags_array, eye_array
from scipy.sparse.linalg import spsolve

from ...body.contacts import Contact
from ...body.ground import points_of
from ...body.ik import EffectorTarget, end_of, solve_ik
from ...body.player import Player
from ...body.slide import wander
from ...model.kinematics import heads_and_tails
from ...model.motion import Motion
from ...steps import Array, Steps
from .limbs import planted_limbs, with_fixed_controls

STAGE = "Closing the loop"

SUPPLE = 0.015  # of the cycle: a correction gains and loses its speed in about this time
HOME = 0.01  # it is drawn towards zero just enough to share it between both ends of a contact
LOOSE = 0.01  # how much a foot's speed counts in the air


def without_loop_slide(
    motion: Motion, captured: Array, found: Sequence[Contact], play: Player
) -> Steps[Motion]:
    """In its contacts each foot moves as in the `captured` world transforms, but for a shift."""
    rig, world = motion.rig, play(motion)
    limbs = yield from planted_limbs(motion, world, found, play, STAGE)
    if not limbs:
        return motion
    now, before = heads_and_tails(world, rig.tails), heads_and_tails(captured, rig.tails)
    shifts = []
    for limb in limbs:
        paths = points_of(rig, limb.chain.end, now), points_of(rig, limb.chain.end, before)
        shifts.append(_correction(motion.times, *paths, limb.spans))
    solved = with_fixed_controls(motion, limbs, None)
    for setup in range(max(len(limb.setups) for limb in limbs)):
        targets = []
        for limb, shift in zip(limbs, shifts, strict=True):
            for chain in limb.setups[setup : setup + 1]:
                place, orientation = end_of(chain, rig, world)
                targets.append(EffectorTarget(chain, place + shift, orientation, 0 * motion.times))
        solved, _ = solve_ik(solved, targets, play)
        yield STAGE
    return replace(motion, values=solved.values[: len(motion.values)])


def _correction(times: Array, now: Array, before: Array, spans: list[slice]) -> Array:
    """(3, T): the least smooth shift of (n, 3, T) points that repeats and undoes their slide."""
    count = len(times) - 1
    steps, weights = np.zeros((3, count)), np.full(count, LOOSE)
    for span in spans:
        stillest = wander(before[..., span]).argmin()
        slide = (now - before)[stillest, :, span]
        inner = slice(span.start, span.stop - 1)
        steps[:, inner], weights[inner] = -np.diff(slide), 1
    change = eye_array(count, k=1) + eye_array(count, k=1 - count) - eye_array(count)
    bend = change @ change * (SUPPLE * count)
    system = change.T @ diags_array(weights) @ change + bend.T @ bend
    system += eye_array(count) * HOME / count**2
    shift = spsolve(system.tocsc(), change.T @ (weights * steps).T).T
    return np.hstack([shift, shift[:, :1]])
