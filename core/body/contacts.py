"""When each foot or hand bears on something: a floor, a stair, a treadmill or a rail.

Lengths are in rig sizes and times in seconds. Speeds are judged against the clip's own, so a scene
at the wrong frame rate finds the same steps.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import minimum_filter1d

from ..errors import KeyposeError
from ..math.peaks import runs, summits
from ..math.rotations import norm
from ..math.time_map import TimeMap
from ..model.kinematics import heads_and_tails
from ..model.motion import SAME_FRAME, Motion
from ..model.rest import rest_world
from ..model.rig import Rig
from ..spans import parse_spans
from ..steps import Array, Steps
from .anatomy import Anatomy, anatomy
from .ground import TREADMILL, Ground, jitter_blur, legs, places_and_velocities, points_of

STAGE = "Finding the contacts"

RESTING = 0.06  # a limb that moves at this share of a brisk swing is at rest
RESTING_BOUNDS = 0.01, 0.15  # that speed is kept within these, for idles and sprints
SLIDING = 0.3  # of the hips' speed: a retargeted foot slides so much and still bears weight
LEAVING = 1.6  # a contact lasts until the speed is this many times that of rest
LOW = 0.04  # a foot that bears weight is at some time this near to the lowest limb at rest
NEAR_FLOOR = 0.15  # and this near to the lowest of all, which may be toes that point down
LEANED_ON = 0.1  # the hips move this far past a hand that holds on to something higher
WOBBLE = 0.02  # a limb that leaves by less than this has made no step
UNEVEN = 0.2, 4  # keyed by hand, a foot rides it at anything between these shares of its speed
KEEPING_UP = 0.7  # but reaches this share at some time, as a tail does not
ROLLING = 0.2  # and so little does it count if it rises as it rolls
BRIEFEST = 0.04
STANDING = 0.1  # a paw that moves this share of the hips' sway stands, wherever its bone ends
SHUFFLE = 0.1  # the only foot on the ground has made no step if it drifts less, without a hop
HOP, LANDED = 0.15, 0.06  # a foot that falls and rises so far lands, for this share of the fall
BRAKED = 0.4  # if it slows to this share of a brisk swing
FLOOR_SECONDS = 3.0


@dataclass(frozen=True)
class Contact:
    joint: int  # the end of a limb
    start: float  # frames
    end: float

    def rows(self, times: Array) -> slice:
        first, stop = np.searchsorted(times, (self.start - SAME_FRAME, self.end + SAME_FRAME))
        return slice(int(first), int(stop))


def detect_contacts(
    samples: Motion, body: Anatomy, under: Ground, ends: Array
) -> Steps[tuple[Contact, ...]]:
    """For the (J, 2, 3, T) paths of the heads and tails."""
    rig, seconds = samples.rig, samples.times / samples.fps
    if len(seconds) < 3 or not body.limbs:
        return ()
    paths = [under.upright(points_of(rig, limb.end, ends)) for limb in body.limbs]
    blur = jitter_blur(np.concatenate(paths), samples.rate)
    yield STAGE
    places, velocities = zip(
        *(places_and_velocities(own, samples, blur) for own in paths), strict=True
    )
    hips, hips_velocity = places_and_velocities(under.upright(ends[body.hips, 0]), samples, blur)
    yield STAGE
    ground, feet = under.velocity, [limb.end for limb in legs(rig, body, ends)]
    speeds = np.array([norm(_slip(velocity, ground), 1).min(0) for velocity in velocities])
    heights = np.array([place[:, 2].min(0) for place in places])
    lowest = heights.min(0)
    near_floor = heights - lowest < NEAR_FLOOR
    brisk = np.percentile(speeds[near_floor.any(1)], 90)
    sliding = SLIDING * norm((hips_velocity - ground)[:2])
    resting = np.clip(RESTING * brisk, *RESTING_BOUNDS) + sliding
    if under.travel.any():  # a capture that cannot follow the hips follows the feet only roughly
        resting = np.maximum(resting, RESTING_BOUNDS[1])
    low = near_floor & (heights - np.where(speeds < resting, heights, np.inf).min(0) < LOW)
    tracks = [place - ground * seconds for place in places]
    if norm(ground) > TREADMILL:
        # To move with the ground is proof enough, however high a wrist is, until it swings forward.
        steps = np.outer((1, 1, ROLLING), np.gradient(seconds))
        tracks = [np.cumsum(_slip(velocity, ground) * steps, -1) for velocity in velocities]
        along = np.array([(velocity * ground).sum(1).min(0) for velocity in velocities])
        low = near_floor & (along > KEEPING_UP * norm(ground) ** 2)

    onward = (hips - ground * seconds)[:2]
    floor = minimum_filter1d(lowest, round(FLOOR_SECONDS * samples.rate) | 1)
    found = []
    for limb, place, track, speed, height, is_low in zip(
        body.limbs, places, tracks, speeds, heights, low, strict=True
    ):
        yield STAGE
        spans = [
            (first, stop)
            for first, stop in runs(speed < LEAVING * resting).tolist()
            if (speed[first:stop] < resting[first:stop]).any()
            and not _is_apex(height, onward, first, stop)
        ]
        alone = (heights < height + LOW).sum(0) == 1
        own = []
        for first, stop in _joined(spans, track, alone):
            during, lasts = slice(first, stop), seconds[stop - 1] - seconds[first]
            moves, sway = np.ptp(place[..., during], axis=-1), np.ptp(hips[:, during], axis=-1)
            leaned_on = moves.max(1).min() < WOBBLE / 2 and sway.max() > LEANED_ON
            stands = moves.max() < STANDING * sway.max() and sway.max() > WOBBLE / 4
            stands &= (height[during] - lowest[during]).max() < NEAR_FLOOR
            if lasts >= BRIEFEST and (is_low[during].any() or leaned_on or stands):
                own.append((first, stop))
        if limb.end in feet:
            lands = alone & (height - floor < NEAR_FLOOR) & (speed < BRAKED * brisk)
            own += _landings(height, lands, own)
        found += [Contact(limb.end, *samples.times[[a, b - 1]].tolist()) for a, b in own]
    return tuple(sorted(found, key=lambda contact: contact.start))


def contact_frames(found: tuple[Contact, ...], times: Array) -> Array:
    """The whole frames on which a limb touches down or lifts off, between the clip's ends."""
    frames = np.unique(np.round([(contact.start, contact.end) for contact in found]))
    return frames[(frames > times[0]) & (frames < times[-1])]


def touching_limbs(rig: Rig, found: Iterable[Contact]) -> set[int]:
    """The ends of the legs, and of whatever else has a contact."""
    ends = heads_and_tails(rest_world(rig), rig.tails)
    feet = legs(rig, anatomy(rig, ends[..., 0]), ends)
    return {limb.end for limb in feet} | {contact.joint for contact in found}


def with_spans(
    found: tuple[Contact, ...],
    spans: str,
    samples: Motion,
    body: Anatomy,
    time: TimeMap | None = None,
) -> tuple[Contact, ...]:
    """The user's own contacts take the place of those of the hands and feet that they name."""
    names = samples.rig.names
    joints, given = {names[limb.end]: limb.end for limb in body.limbs}, parse_spans(spans)
    if not joints:
        return found
    if unknown := sorted(given.keys() - joints.keys()):
        raise KeyposeError('The contacts name "{}", which is no foot or hand', unknown[0])
    own = [Contact(joints[name], *span) for name in given for span in given[name]]
    others = [contact for contact in found if names[contact.joint] not in given]
    listed = [*others, *on_samples(own, samples.times, time)]
    return tuple(sorted(listed, key=lambda contact: contact.start))


def on_samples(found: Iterable[Contact], times: Array, time: TimeMap | None) -> tuple[Contact, ...]:
    """The source's contacts, as far as a clip has them that may be cut and retimed."""
    listed = []
    for each in found:
        span = (time or TimeMap()).to_result(np.array([each.start, each.end]))
        if len(inside := times[Contact(each.joint, *span).rows(times)]):
            listed.append(Contact(each.joint, *inside[[0, -1]].tolist()))
    return tuple(listed)


def _landings(height: Array, lands: Array, known: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Video capture rounds off a hop, so that the foot turns round without coming to rest."""
    return [
        (first, last + 1)
        for first, lowest, last in summits(-height, HOP, LANDED)
        if lands[lowest]
        and last > first
        and not any(start <= last + 1 and stop >= first for start, stop in known)
    ]


def _slip(velocities: Array, ground: Array) -> Array:
    """(n, 3, T): how points move over the ground."""
    if norm(ground) <= TREADMILL:
        return velocities - ground
    shares = (velocities * ground).sum(1, keepdims=True) / norm(ground) ** 2
    return np.asarray(velocities - shares.clip(*UNEVEN) * ground)


def _is_apex(height: Array, hips: Array, first: int, stop: int) -> bool:
    """At the top of a jump a foot is still too, but it comes from below and goes back there.

    So does one whose toes dip as it swings, but there the (2, T) hips walk past it.
    """
    if norm(hips[:, stop - 1] - hips[:, first]) > LEANED_ON:
        return False
    reach = stop - first + 1
    before, after = height[max(first - reach, 0) : first + 1], height[stop - 1 : stop + reach]
    top = height[first:stop].max()
    return bool(
        all(side.max() <= top and side.min() < top - WOBBLE / 2 for side in (before, after))
    )


def _joined(spans: list[tuple[int, int]], places: Array, alone: Array) -> list[tuple[int, int]]:
    """One step is one span, however the foot rocks or the capture shakes."""
    joined = spans[:1]
    for first, stop in spans[1:]:
        gap = slice(joined[-1][1] - 1, first + 1)
        moved, height = norm(np.ptp(places[..., gap], axis=-1), 1).min(), places[:, 2, gap].min(0)
        hops = height.max() > height[[0, -1]].max() + WOBBLE / 2
        if moved < WOBBLE or (moved < SHUFFLE and alone[gap].all() and not hops):
            joined[-1] = joined[-1][0], stop
        else:
            joined.append((first, stop))
    return joined
