"""Taking back the slide that closing a cycle gave its planted feet, and no more than that."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import diags_array, eye_array
from scipy.sparse.linalg import spsolve

from ...body.body import find_body
from ...body.chains import chains
from ...body.contacts import Contact, on_samples, with_spans
from ...body.ground import points_of
from ...body.ik import EffectorTarget, Player, end_of, reach
from ...body.slide import firm, wander
from ...model.kinematics import heads_and_tails
from ...model.motion import Motion
from ...model.seam import Seam, continued
from ...steps import Array, Steps
from ..loop.closing import joined
from .lock import limb_setups, with_fixed_controls

SUPPLE = 0.015  # of the cycle: a correction gains and loses its speed in about this time
HOME = 0.01  # it is drawn towards zero just enough to share it between both ends of a contact
LOOSE = 0.01  # how much a foot's speed counts in the air


def firm_contacts(
    motion: Motion, seam: Seam | None, play: Player, spans: str
) -> Steps[tuple[Contact, ...]]:
    """With the user's `spans`. A loop's are from the middle of three laps: the seam cuts none."""
    samples = motion.samples
    laps = continued(samples, seam, len(samples.times) - 1) if seam else samples
    ends = heads_and_tails(play(laps), motion.rig.tails)
    body = yield from find_body(laps, ends)
    return with_spans(on_samples(firm(body), samples.times, None), spans, samples, body.anatomy)


def replanted(
    motion: Motion,
    seam: Seam,
    captured: Array,
    found: Sequence[Contact],
    play: Player,
) -> Steps[Motion]:
    """In its contacts each foot moves as in the `captured` world transforms, but for a shift."""
    rig, world = motion.rig, play(motion)
    now, before = (heads_and_tails(each, rig.tails) for each in (world, captured))
    limbs = []
    for plain in chains(rig, world):
        spans = [each.rows(motion.times) for each in found if each.joint == plain.end]
        if spans and (setups := limb_setups(motion, plain, spans, play)):
            paths = points_of(rig, plain.end, now), points_of(rig, plain.end, before)
            shift = _correction(motion.times, *paths, spans)
            limbs.append((setups, shift))
        yield "Closing the loop"
    if not limbs:
        return motion
    solved = with_fixed_controls(motion, [each for setups, _ in limbs for each in setups], None)
    for turn in range(max(len(setups) for setups, _ in limbs)):
        targets = []
        for setups, shift in limbs:
            for chain in setups[turn : turn + 1]:
                place, orientation = end_of(chain, rig, world)
                targets.append(EffectorTarget(chain, place + shift, orientation, 0 * motion.times))
        solved, _ = reach(solved, targets, play)
        yield "Closing the loop"
    return joined(replace(motion, values=solved.values[: len(motion.values)]), seam)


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
