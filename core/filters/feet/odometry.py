"""Travel from Feet: gives a motion that is in place the travel that keeps its planted feet still.

This is leg odometry. The ground's velocity is a robust, smooth fit to the velocities of the lowest
points, and the body moves against it. Lengths are in rig sizes and times in seconds.
"""

import numpy as np
from scipy.ndimage import grey_opening, median_filter

from ...body.body import body_of
from ...body.contacts import LOW
from ...body.floor import FLIGHT
from ...body.ground import BEARING, IN_PLACE, SWAY, paired, points_of
from ...body.travel import NOWHERE
from ...math.rotations import TINY, norm
from ...math.smoothing import whittaker
from ...model.evaluator import Player
from ...model.kinematics import heads_and_tails
from ...model.motion import Motion
from ...model.seam import Seam, continued
from ...steps import Array
from ..carry import GroundMove

STANCE = 0.3  # the window of the median that gives the first estimate
# A point is slipping if its speed over the ground is this much, plus this share of the body's.
SLIP, SLIP_SHARE = 0.05, 0.15
ROUNDS = 4  # of reweighting


def travel_from_feet(motion: Motion, seam: Seam | None, play: Player) -> GroundMove:
    """The move that adds the travel, unless the body has its own.

    A loop plays three laps, so that its speed repeats too.
    """
    samples, zeros = motion.samples, np.zeros(len(motion.times))
    laps = continued(samples, seam, len(samples.times) - 1) if seam else samples
    ends = heads_and_tails(play(laps), motion.rig.tails)
    body = body_of(laps, ends)
    limbs = paired(motion.rig, body.anatomy.limbs) or body.anatomy.limbs
    hips = body.ground.axes[:2] @ ends[body.anatomy.hips, 0]
    if not limbs or len(samples.times) < 3 or np.ptp(hips, axis=1).max() >= IN_PLACE:
        return GroundMove(zeros, zeros, zeros, zeros)
    paths = [body.ground.axes @ points_of(motion.rig, limb.end, ends) for limb in limbs]
    points = np.concatenate(paths)
    durations = np.diff(laps.times) / motion.fps
    heights = _heights(paths, laps.rate)
    heights = (heights[:, 1:] + heights[:, :-1]) / 2
    ground = _ground_velocity(np.diff(points[:, :2].astype(float)) / durations, heights, laps.rate)
    path = np.append(0, np.cumsum(-(ground[0] + 1j * ground[1]) * durations))
    path = np.interp(motion.times, laps.times, path)
    path -= path[0]
    if seam and abs(path[-1]) < NOWHERE:  # an idle must not creep away
        path -= path[-1] * (motion.times - motion.times[0]) / np.ptp(motion.times)
    return GroundMove(zeros, path, zeros, zeros)


def _heights(paths: list[Array], rate: float) -> Array:
    """(n, T): how high the points are above the floor. A capture's feet may each have their own."""
    window = round(2 * FLIGHT * rate) | 1
    floors = np.array([grey_opening(path[:, 2].min(0), window) for path in paths])
    floors = np.minimum(floors, floors.min(0) + LOW)
    return np.concatenate([path[:, 2] - floor for path, floor in zip(paths, floors, strict=True)])


def _ground_velocity(velocities: Array, heights: Array, rate: float) -> Array:
    """(2, T), from the (n, 2, T) velocities and (n, T) heights of the hands' and feet's points."""
    lowest, rows = heights.min(0), np.arange(heights.shape[1])
    down = np.flatnonzero(lowest < lowest.min() + LOW / 2)
    lowest_velocity = velocities[heights.argmin(0)[down], :, down].T
    medians = median_filter(lowest_velocity, (1, round(STANCE * rate) | 1), mode="reflect")
    ground = np.array([np.interp(rows, down, median) for median in medians])
    # In the air no point bears weight, and the smoother bridges the gap.
    bearing = np.exp((lowest - heights) / BEARING - (lowest / LOW) ** 2)
    for _ in range(ROUNDS):
        slips = norm(velocities - ground, 1) / (SLIP + SLIP_SHARE * norm(ground))
        weights = bearing / (1 + slips**2) ** 2
        total = weights.sum(0) + TINY
        means = (weights[:, None] * velocities).sum(0) / total
        ground = whittaker(means, total, 0, (SWAY * rate) ** 2)
    return ground
