"""The stretches after which a motion is back in the same pose at the same speed.

Each gap counts against how much the pose changes in between, and time is counted in cycles, so
neither the size of the motion nor the frame rate matters.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from ...body.travel import Travel, is_body
from ...math.rotations import norm
from ...math.smoothing import smoothed
from ...model.kinematics import heads_and_tails, placed
from ...model.motion import Motion, as_frames
from ...model.report import Cycle
from ...model.rig import NUMBER
from ...steps import Array, Steps, chunks

SHORTEST = 5  # frames
LONGEST = 5.0, 600  # seconds or frames, whichever is more: a scene may be at the wrong rate
COMPONENTS = 16  # of the poses: the rest is mostly jitter
SPEED = 0.1  # of the cycle: a gap in speed counts as the gap in pose that it opens in this time
RETURNS = 0.55  # a smaller gap ends a cycle, so that two are never taken for one
ALIKE = 0.35  # a motion that does not go on repeating must come back this near
FAINT = 0.002  # in rig sizes: added to each gap, so that a tremor never beats a stride
TURNING = 0.2  # a cycle that turns by a radian is as much worse as one with this gap
LONE = 0.2  # and so is an action that only ends as it began, like one kick
ONWARDS = 0.2  # of a cycle: a motion that repeats does so this much further too
APART = 0.25  # of a cycle: two that start nearer than this are the same
OFFERED = 5


def find_cycles(
    motion: Motion, world: Array, travel: Travel, sensitivities: Array, rows: Array
) -> Steps[list[Cycle]]:
    """The best few, in order, that start and end on these evenly spaced rows."""
    if len(rows) <= SHORTEST:
        return []
    headings = travel.headings(motion, world, travel.hips)[rows] * is_body(motion)
    poses, speeds = _features(
        motion.during(rows), world[..., rows], travel, headings, sensitivities
    )
    longest = min(max(round(LONGEST[0] * motion.fps), LONGEST[1]), len(rows) - 1)
    found = []
    for some in chunks(len(rows) - SHORTEST, longest):
        near = slice(some.start, some.stop + longest)
        found.append(_returns(poses[near], speeds[near], some.stop - some.start, longest))
        yield "Finding the cycle"
    lengths, gaps, spreads = map(np.concatenate, zip(*found, strict=True))
    starts = np.flatnonzero(gaps < RETURNS)
    is_lone = ~_goes_on(poses, starts, lengths, gaps, spreads)
    is_cycle = ~is_lone | (gaps[starts] < ALIKE)
    starts, is_lone = starts[is_cycle], is_lone[is_cycle]
    ends = starts + lengths[starts]
    turns = np.angle(np.exp(1j * (headings[ends] - headings[starts])))
    costs = gaps[starts] + TURNING * np.abs(turns) + LONE * is_lone

    best: list[Cycle] = []
    while len(best) < OFFERED and np.isfinite(costs).any():
        start, end = starts[costs.argmin()], ends[costs.argmin()]
        cycle = measure_cycle(motion, world, travel, rows[start], rows[end])
        best.append(replace(cycle, is_lone=bool(is_lone[costs.argmin()])))
        costs[np.abs(starts - start) < APART * (end - start)] = np.inf
    return best


def measure_cycle(motion: Motion, world: Array, travel: Travel, first: int, last: int) -> Cycle:
    """The figures of the motion from one row to another."""
    places, _ = travel.places(world[..., [first, last]], travel.hips)
    headings = travel.headings(motion, world, travel.hips)
    start, end = as_frames(motion.times[[first, last]])
    stride = float(abs(places[1] - places[0]) * motion.rig.size)
    turn = float(np.degrees(headings[last] - headings[first]))
    return Cycle(start, end, stride * motion.fps / ((end - start) or 1), stride, turn, False)


def _features(
    motion: Motion, world: Array, travel: Travel, headings: Array, sensitivities: Array
) -> tuple[Array, Array]:
    """(T, n) poses and their speeds. A body's are as seen from its hips, facing its way."""
    rig, frames = motion.rig, len(motion.times)
    if is_body(motion):
        ends = heads_and_tails(world[rig.measured], rig.tails[rig.measured]).reshape(-1, 3, frames)
        places, heights = travel.places(world, travel.hips)
        x, y, z = (travel.axes @ ends).swapaxes(0, 1)
        level = (x + 1j * y - places) * np.exp(-1j * headings)
        points = np.concatenate([level.real, level.imag, z - heights]) / np.sqrt(len(ends))
        steps = np.gradient(places) * np.exp(-1j * headings)
        pace = smoothed(np.array([steps.real, steps.imag, np.gradient(heights)]))
    else:
        corners = placed(world[rig.skin.joints], rig.skin.places).reshape(-1, frames)
        numbers = (motion.values * sensitivities[:, None])[motion.components == NUMBER]
        points = np.concatenate([corners / np.sqrt(max(len(corners) / 3, 1)), numbers])
        pace = np.zeros((0, frames))
    points = points - points.mean(1, keepdims=True, dtype=float)
    poses = smoothed(np.linalg.eigh(points @ points.T)[1][:, -COMPONENTS:].T @ points)
    return poses.T, np.concatenate([np.gradient(poses, axis=1, edge_order=2), pace]).T


def _returns(poses: Array, speeds: Array, count: int, longest: int) -> tuple[Array, Array, Array]:
    """For the first frames: after how many the motion is back, its gap, and its spread so far."""
    lengths, starts = np.arange(1, longest + 1), np.arange(count)[:, None]
    ends = (starts + lengths).clip(max=len(poses) - 1)
    apart, faster = (cdist(x[:count], x, "sqeuclidean")[starts, ends] for x in (poses, speeds))
    spread = np.sqrt(np.cumsum(apart, 1) / lengths)
    gaps = (np.sqrt(apart + faster * (SPEED * lengths) ** 2) + FAINT) / (spread + FAINT / 10)
    gaps[(starts + lengths >= len(poses)) | (lengths < SHORTEST)] = np.inf

    # The bottom of the first dip.
    near = gaps < RETURNS
    has_left = np.cumsum((np.cumsum(near, 1) > 0) & ~near, 1) > 0
    gaps[~near | has_left] = np.inf
    best = gaps.argmin(1)
    return lengths[best], gaps.min(1), spread[starts[:, 0], best]


def _goes_on(poses: Array, starts: Array, lengths: Array, gaps: Array, spreads: Array) -> Array:
    """Whether a different pose, a little earlier or later, starts a cycle of that length too."""
    found, own = np.zeros(len(starts), bool), lengths[starts]
    for share in (-ONWARDS, ONWARDS):
        other = (starts + np.round(share * own).astype(int)).clip(0, len(gaps) - 1)
        is_alike = (gaps[other] < RETURNS) & (np.abs(lengths[other] - own) < ONWARDS * own)
        found |= is_alike & (norm(poses[other] - poses[starts], 1) > ALIKE * spreads[starts])
    return found
