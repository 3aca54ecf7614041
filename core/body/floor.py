"""The height of the floor under a body: how it rises on a climb, and how a capture drifts off it.

Both are read from the contacts, so a jump, a crouch or lying down changes neither. Lengths are in
rig sizes and times in seconds.
"""

from math import ceil

import numpy as np
from scipy.ndimage import grey_opening

from ..math.peaks import runs
from ..math.rotations import TINY, norm
from ..math.smoothing import whittaker
from ..model.kinematics import heads_and_tails
from ..model.rig import Rig
from ..steps import Array
from .body import Body
from .ground import STAIR, SWAY, places_and_velocities, points_of

FLIGHT = 1.0  # the longest that a jump stays in the air
LASTING = 0.08  # the least rise that is a climb: less than a stair, more than a body's thickness
READING = 0.5  # a long contact gives one reading of the floor in this time
DRIFTING = 0.04  # the highest speed of a drift
DRIFT_TIME = 0.25  # the time scale on which the drift is smoothed
LEVEL = 0.03  # readings of one level floor vary by this much, as the feet tilt


def floor_heights(body: Body) -> Array:
    """(T,): the height of the body's lowest point while it is supported, and a line in between."""
    samples = body.samples
    lowest = _lowest(samples.rig, body.anatomy.hips, body.ends, body.ground.axes[2])
    is_supported, flight = np.zeros(len(lowest), bool), round(FLIGHT * samples.rate) | 1
    for contact in body.contacts:
        is_supported[contact.rows(samples.times)] = True
    # A start or an end that outlasts a jump has some support that was not detected.
    for first, stop in runs(~is_supported).tolist():
        is_supported[first:stop] = stop - first > flight and (first == 0 or stop == len(lowest))
    if not is_supported.any():
        return np.full(len(lowest), lowest.min())
    rows = np.flatnonzero(is_supported)
    floor = np.interp(samples.times, samples.times[rows], lowest[rows])
    # Before the first support and after the last, a climb goes on as far as the body does.
    first, last, onwards = rows[0], rows[-1], floor.copy()
    if (reach := min(flight, last - first)) > flight / 2:
        onwards[:first] -= (floor[first + reach] - floor[first]) * np.arange(first, 0, -1) / reach
        onwards[last:] += (floor[last] - floor[last - reach]) * np.arange(len(floor) - last) / reach
    floor = np.median([floor, onwards, lowest], 0)
    # A morphological opening removes the rises that do not last, and keeps slopes and steps.
    return np.asarray(grey_opening(np.pad(floor, flight, "edge"), flight)[flight:-flight])


def climbs(body: Body, floor: Array) -> bool:
    """Whether the floor and the hips go up or down together. Feet put up on a stool do not."""
    hips = body.ground.axes[2] @ body.ends[body.anatomy.hips, 0]
    rises = floor - floor[0]
    return bool((_agree(rises, hips - hips[0]) & (np.abs(rises) > LASTING)).any())


def cycle_rise(rig: Rig, world: Array, hips: int, up: Array) -> float:
    """How far a cycle climbs. Hips that end higher or lower over the same floor do not."""
    ends = heads_and_tails(world[..., [0, -1]], rig.tails)
    rise = np.diff(up @ ends[hips, 0])
    if rig.measured.any() and not _agree(rise, np.diff(_lowest(rig, hips, ends, up))).all():
        return 0.0
    return float(rise[0]) if abs(rise[0]) > STAIR else 0.0


def floor_drift(body: Body) -> Array:
    """(T,): how far a capture has slowly risen from its floor, or zeros if it stays level.

    Each reading is matched to the nearest floor so far, and the drift is the smoothed remainder.
    """
    count, rate = len(body.samples.times), body.samples.rate
    readings = sorted(reading for foot in body.feet for reading in _readings(body, foot))
    remainders, weights = np.zeros((2, count))
    floors, latest = [height for _, height, _ in readings[:1]], 0.0
    for row, height, is_step in readings:
        misses = height - latest - np.array(floors)
        miss = misses[np.abs(misses).argmin()]
        if abs(miss) > (LEVEL / 2 if is_step else STAIR):
            floors.append(height - latest)
        elif not is_step:
            remainders[row], weights[row] = latest + miss, READING * rate
            latest += miss / 2
    drift = whittaker(remainders, weights + TINY, 0, (DRIFT_TIME * rate) ** 2)
    # Tiptoes and restless feet scatter the readings. A drift must stand out from that.
    if not weights.any() or np.ptp(drift) < LEVEL + 2 * (remainders - drift)[weights > 0].std():
        return np.zeros(count)
    # A body that ends on the floor that it started on must still do so.
    if abs(readings[-1][1] - floors[0]) < LEVEL / 2 < abs(drift[-1] - drift[0]) / 2:
        return np.zeros(count)
    # A capture that starts below the ground plane and rises is not held down there.
    return np.asarray(drift - max(drift[0], min(-floors[0], drift.max())))


def _lowest(rig: Rig, hips: int, ends: Array, up: Array) -> Array:
    """(T,): the height of the body's lowest point. A root bone is no part of the body."""
    bones = rig.measured & (rig.subtree[:, hips] == 0)
    bones[hips] = True
    return np.asarray((up @ ends[bones]).min((0, 1)), float)


def _agree(rises: Array, others: Array) -> Array:
    return np.asarray(np.abs(others - rises) < np.abs(rises) / 2)


def _readings(body: Body, foot: int) -> list[tuple[int, float, bool]]:
    """Rows on which a foot is down, its sole's height there, and whether that is a step away."""
    samples, axes = body.samples, body.ground.axes
    points = axes @ points_of(samples.rig, foot, body.ends)
    sole, lowest = points[:, 2].min(0), _lowest(samples.rig, body.anatomy.hips, body.ends, axes[2])
    # A drift can hide the contacts of a body that stands, since its feet never rest.
    speeds = norm(places_and_velocities(points, samples, SWAY)[1], 1).min(0)
    is_down = (speeds < DRIFTING) & (sole - lowest < LEVEL)
    for contact in body.contacts:
        is_down[contact.rows(samples.times)] |= contact.joint == foot
    readings: list[tuple[int, float, bool]] = []
    for first, stop in runs(is_down).tolist():
        parts = max((stop - first) // ceil(READING * samples.rate), 1)
        for rows in np.array_split(np.arange(first, stop), parts):
            height = float(np.median(sole[rows]))
            is_step = bool(readings) and abs(height - readings[-1][1]) > STAIR
            readings.append((int(rows.mean()), height, is_step))
    return readings
