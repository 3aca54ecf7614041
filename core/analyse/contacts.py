"""When each foot or hand bears on something: a floor, a stair, a treadmill or a rail.

Lengths are in rig sizes and times in seconds. Speeds are judged against the clip's own, so a scene
at the wrong frame rate finds the same steps.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..model.motion import Motion
from ..model.rotations import norm
from ..steps import Array
from .anatomy import Anatomy
from .peaks import runs

BLUR = 0.02  # seconds; takes the jitter out of speeds, and leaves a sprinter's contact
RESTING = 0.06  # a limb that moves at this share of a brisk swing is at rest
RESTING_BOUNDS = 0.01, 0.15  # that speed is kept within these, for idles and sprints
SLIDING = 0.3  # of the hips' speed: a retargeted foot slides so much and still bears weight
LEAVING = 1.6  # a contact lasts until the speed is this many times that of rest
LOW = 0.04  # a foot that bears weight is at some time this near to the lowest limb at rest
NEAR_FLOOR = 0.15  # and this near to the lowest of all, which may be toes that point down
LEANED_ON = 0.1  # the hips move this far past a hand that holds on to something higher
WOBBLE = 0.02  # a limb that leaves by less than this has made no step
IN_PLACE = 0.5  # hips that stay within this go nowhere, so the ground may move instead
TREADMILL = 0.05  # the slowest ground that moves
UNEVEN = 0.2, 4  # keyed by hand, a foot rides it at anything between these shares of its speed
KEEPING_UP = 0.7  # but reaches this share at some time, as a tail does not
ROLLING = 0.2  # and so little does it count if it rises as it rolls
BRIEFEST = 0.04


@dataclass(frozen=True)
class Contact:
    joint: int  # the end of a limb
    start: float  # frames
    end: float


def contacts(samples: Motion, body: Anatomy, ends: Array) -> tuple[Contact, ...]:
    """For the (J, 2, 3, T) paths of the heads and tails."""
    rig, seconds = samples.rig, samples.times / samples.fps
    if len(seconds) < 3 or not body.limbs:
        return ()
    blur = BLUR * samples.rate

    def followed(paths: Array) -> tuple[Array, Array]:
        smooth = gaussian_filter1d(paths.reshape(-1, 3, len(seconds)), blur, mode="nearest")
        return smooth, np.gradient(smooth, seconds, axis=-1)

    owned = [(rig.subtree[limb.end] > 0) & rig.measured for limb in body.limbs]
    places, velocities = zip(*(followed(ends[joints]) for joints in owned), strict=True)
    [hips], [hips_velocity] = followed(ends[body.hips, 0])
    ground = _ground_velocity(np.concatenate(places), np.concatenate(velocities), hips)
    speeds = np.array([norm(_slip(velocity, ground), 1).min(0) for velocity in velocities])
    heights = np.array([place[:, 2].min(0) for place in places])
    near_floor = heights - heights.min(0) < NEAR_FLOOR
    brisk = np.percentile(speeds[near_floor.any(1)], 90)
    sliding = SLIDING * norm((hips_velocity - ground)[:2])
    resting = np.clip(RESTING * brisk, *RESTING_BOUNDS) + sliding
    low = near_floor & (heights - np.where(speeds < resting, heights, np.inf).min(0) < LOW)
    tracks = [place - ground * seconds for place in places]
    if norm(ground) > TREADMILL:
        # To move with the ground is proof enough, however high a wrist is, until it swings forward.
        steps = np.outer((1, 1, ROLLING), np.gradient(seconds))
        tracks = [np.cumsum(_slip(velocity, ground) * steps, -1) for velocity in velocities]
        along = np.array([(velocity * ground).sum(1).min(0) for velocity in velocities])
        low = near_floor & (along > KEEPING_UP * norm(ground) ** 2)

    found = []
    for limb, place, track, speed, height, is_low in zip(
        body.limbs, places, tracks, speeds, heights, low, strict=True
    ):
        spans = [
            (first, stop)
            for first, stop in runs(speed < LEAVING * resting).tolist()
            if (speed < resting)[first:stop].any() and not _is_apex(height, first, stop)
        ]
        for first, stop in _joined(spans, track):
            during, lasts = slice(first, stop), seconds[stop - 1] - seconds[first]
            held = np.ptp(place[..., during], axis=-1).max(1).min() < WOBBLE / 2
            leaned_on = held and np.ptp(hips[:, during], axis=-1).max() > LEANED_ON
            if lasts >= BRIEFEST and (is_low[during].any() or leaned_on):
                found.append(Contact(limb.end, *samples.times[[first, stop - 1]].tolist()))
    return tuple(sorted(found, key=lambda contact: contact.start))


def contact_frames(found: tuple[Contact, ...], times: Array) -> Array:
    """The whole frames on which a limb touches down or lifts off, between the clip's ends."""
    frames = np.unique(np.round([(contact.start, contact.end) for contact in found]))
    return frames[(frames > times[0]) & (frames < times[-1])]


def _ground_velocity(places: Array, velocities: Array, hips: Array) -> Array:
    """(3, 1): under a walk in place, the ground moves back as the lowest point mostly does."""
    ground = np.zeros((3, 1), places.dtype)
    if np.ptp(hips[:2], axis=1).max() < IN_PLACE:
        lowest, heights = places[:, 2].argmin(0), places[:, 2].min(0)
        down = np.flatnonzero(heights <= np.median(heights))
        ground[:2, 0] = np.median(velocities[lowest[down], :2, down], 0)
    return ground


def _slip(velocities: Array, ground: Array) -> Array:
    """(n, 3, T): how points move over the ground."""
    if norm(ground) <= TREADMILL:
        return velocities - ground
    shares = (velocities * ground).sum(1, keepdims=True) / norm(ground) ** 2
    return np.asarray(velocities - shares.clip(*UNEVEN) * ground)


def _is_apex(height: Array, first: int, stop: int) -> bool:
    """At the top of a jump a foot is still too, but it comes from below and goes back there."""
    reach = stop - first + 1
    before, after = height[max(first - reach, 0) : first + 1], height[stop - 1 : stop + reach]
    top = height[first:stop].max()
    return bool(
        all(side.max() <= top and side.min() < top - WOBBLE / 2 for side in (before, after))
    )


def _joined(spans: list[tuple[int, int]], places: Array) -> list[tuple[int, int]]:
    """One step is one span, however the foot rocks or the capture shakes."""
    joined = spans[:1]
    for first, stop in spans[1:]:
        between = places[..., joined[-1][1] - 1 : first + 1]
        if norm(np.ptp(between, axis=-1), 1).min() < WOBBLE:
            joined[-1] = joined[-1][0], stop
        else:
            joined.append((first, stop))
    return joined
