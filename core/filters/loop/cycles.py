"""Finds cycles: stretches after which a motion is back in the same pose at the same speed.

This is a search of the self-similarity matrix. Poses are taken relative to the hips and reduced by
PCA. From each frame, the first dip in the distance to later frames is a candidate. That distance,
the gap, is divided by how much the pose varies in between, so neither the size of the motion nor
the frame rate matters.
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
from .missing_frames import missing_frames

SHORTEST = 5  # frames
LONGEST = 5.0, 600  # seconds or frames, whichever is more: a scene may be at the wrong rate
COMPONENTS = 16  # the principal components that are kept; the rest is mostly jitter
SPEED = 0.1  # of the cycle: a gap in speed counts as the gap in pose that it opens in this time
RETURNS = 0.55  # the first gap below this ends a cycle, so that two are never taken for one
ALIKE = 0.35  # the largest gap of a cycle that does not go on repeating
FAINT = 0.002  # in rig sizes: added to each gap, so that a tremor never beats a stride
TURNING = 0.2  # the cost of a cycle for each radian that it turns
LONE = 0.2  # the cost of an action that only ends as it began, like a single kick
ONWARDS = 0.2  # a repeating motion also has a cycle that starts this share of one earlier or later
APART = 0.25  # of a cycle: two that start nearer than this are the same
NEARLY = 0.45  # the largest gap of a clip that is cut off in motion, about one cycle long
OFFERED = 5
ONE_CYCLE = 0.9  # a clip is one cycle if its best cycle is more than this share of it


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
    candidates = []
    for chunk in chunks(len(rows) - SHORTEST, longest):
        near = slice(chunk.start, chunk.stop + longest)
        candidates.append(_returns(poses[near], speeds[near], chunk.stop - chunk.start, longest))
        yield "Finding the cycle"
    lengths, gaps, spreads = map(np.concatenate, zip(*candidates, strict=True))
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

    whole = measure_cycle(motion, world, travel, rows[0], rows[-1])
    length = whole.end - whole.start
    shorter = [cycle for cycle in best if cycle.end - cycle.start <= ONE_CYCLE * length]
    if length <= longest and all(cycle.is_lone for cycle in shorter):
        count, gap = missing_frames(poses, motion.fps)
        if gap < NEARLY:
            growth = 1 + count / length
            stride, turn = whole.stride * growth, whole.turn * growth
            best = [replace(whole, end=whole.end + count, stride=stride, turn=turn), *shorter]
    return best[:OFFERED]


def measure_cycle(motion: Motion, world: Array, travel: Travel, first: int, last: int) -> Cycle:
    """The speed, stride and turn of the motion from one row to another."""
    places, _ = travel.places(world[..., [first, last]], travel.hips)
    headings = travel.headings(motion, world, travel.hips)
    start, end = as_frames(motion.times[[first, last]])
    stride = float(abs(places[1] - places[0]) * motion.rig.size)
    turn = float(np.degrees(headings[last] - headings[first]))
    return Cycle(start, end, stride * motion.fps / ((end - start) or 1), stride, turn, False)


def _features(
    motion: Motion, world: Array, travel: Travel, headings: Array, sensitivities: Array
) -> tuple[Array, Array]:
    """(T, n) poses and their speeds. A body's are relative to its hips' place and heading."""
    rig, frames = motion.rig, len(motion.times)
    if is_body(motion):
        ends = heads_and_tails(world[rig.measured], rig.tails[rig.measured]).reshape(-1, 3, frames)
        places, heights = travel.places(world, travel.hips)
        x, y, z = (travel.axes @ ends).swapaxes(0, 1)
        level = (x + 1j * y - places) * np.exp(-1j * headings)
        # A root bone or an IK helper that stays behind is no part of the pose.
        hangs_from_hips = np.repeat(rig.subtree[travel.hips, rig.measured] > 0, 2)
        follows = hangs_from_hips | (level.var(1) <= (x + 1j * y).var(1))
        level, z = level[follows], z[follows]
        points = np.concatenate([level.real, level.imag, z - heights]) / np.sqrt(len(level))
        velocities = np.gradient(places) * np.exp(-1j * headings)
        pace = smoothed(np.array([velocities.real, velocities.imag, np.gradient(heights)]))
    else:
        corners = placed(world[rig.skin.joints], rig.skin.places).reshape(-1, frames)
        numbers = (motion.values * sensitivities[:, None])[motion.components == NUMBER]
        points = np.concatenate([corners / np.sqrt(max(len(corners) / 3, 1)), numbers])
        pace = np.zeros((0, frames))
    points = points - points.mean(1, keepdims=True, dtype=float)
    poses = smoothed(np.linalg.eigh(points @ points.T)[1][:, -COMPONENTS:].T @ points)
    return poses.T, np.concatenate([np.gradient(poses, axis=1, edge_order=2), pace]).T


def _returns(poses: Array, speeds: Array, count: int, longest: int) -> tuple[Array, Array, Array]:
    """For each of the first `count` frames: its cycle's length, its gap, and the poses' spread."""
    lengths, starts = np.arange(1, longest + 1), np.arange(count)[:, None]
    ends = (starts + lengths).clip(max=len(poses) - 1)
    pose_gaps, speed_gaps = (
        cdist(x[:count], x, "sqeuclidean")[starts, ends] for x in (poses, speeds)
    )
    spread = np.sqrt(np.cumsum(pose_gaps, 1) / lengths)
    gaps = (np.sqrt(pose_gaps + speed_gaps * (SPEED * lengths) ** 2) + FAINT) / (
        spread + FAINT / 10
    )
    gaps[(starts + lengths >= len(poses)) | (lengths < SHORTEST)] = np.inf

    # The bottom of the first dip.
    near = gaps < RETURNS
    has_left = np.cumsum((np.cumsum(near, 1) > 0) & ~near, 1) > 0
    gaps[~near | has_left] = np.inf
    best = gaps.argmin(1)
    return lengths[best], gaps.min(1), spread[starts[:, 0], best]


def _goes_on(poses: Array, starts: Array, lengths: Array, gaps: Array, spreads: Array) -> Array:
    """Whether a different pose, a little earlier or later, starts a cycle of that length too."""
    repeats, start_lengths = np.zeros(len(starts), bool), lengths[starts]
    for share in (-ONWARDS, ONWARDS):
        other = (starts + np.round(share * start_lengths).astype(int)).clip(0, len(gaps) - 1)
        is_alike = (gaps[other] < RETURNS) & (
            np.abs(lengths[other] - start_lengths) < ONWARDS * start_lengths
        )
        repeats |= is_alike & (norm(poses[other] - poses[starts], 1) > ALIKE * spreads[starts])
    return repeats
