"""Contact detection: when each foot or hand rests on a floor, a stair, a treadmill or a rail.

The method is speed and height thresholding with hysteresis, on smoothed paths relative to the
ground. The paths of the bones go in, and spans of frames come out. Lengths are in rig sizes and
times in seconds. The speed threshold follows the clip's own speeds, so a scene at the wrong frame
rate gives the same contacts. `survey.py` has the promise's stricter tests, for single points.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import KeyposeError
from ..math.peaks import runs, summits
from ..math.rotations import norm
from ..math.time_map import TimeMap
from ..model.kinematics import heads_and_tails
from ..model.motion import SAME_FRAME, Motion
from ..model.rest import rest_world
from ..model.rig import Rig
from ..spans import merged, parse_spans
from ..steps import Array, Steps
from .anatomy import Anatomy, anatomy
from .ground import TREADMILL, Ground, jitter_blur, legs, places_and_velocities, points_of

STAGE = "Finding the contacts"

RESTING = 0.06  # a limb is at rest below this share of the clip's 90th percentile of speed
RESTING_BOUNDS = 0.01, 0.15  # the bounds of that threshold, for idles and sprints
SLIDING = 0.3  # the threshold grows by this share of the hips' speed, as retargeted feet slide
LEAVING = 1.6  # hysteresis: a contact lasts until the speed is this many times the threshold
LOW = 0.04  # a supporting foot comes this near to the height of the lowest resting limb
NEAR_FLOOR = 0.15  # and this near to the lowest point of any limb
LEANED_ON = 0.1  # a still hand at any height is a contact if the hips move this far meanwhile
WOBBLE = 0.02  # a limb that moves less than this between two contacts has made no step
BELT_SHARES = 0.2, 4  # a hand-keyed foot rides a treadmill at between these shares of its speed
KEEPING_UP = 0.7  # a foot reaches this share of a treadmill's speed, which a tail does not
BRIEFEST = 0.04  # the shortest contact
SHUFFLE = 0.1  # the only foot on the ground may drift this far within one contact
HOP = 0.15  # a foot that falls and then rises this far has landed, even if it never rests
LANDED = 0.06  # that contact lasts while the foot is within this share of the fall from the bottom
BRAKED = 0.4  # and the foot must slow to this share of the 90th percentile of speed


@dataclass(frozen=True)
class Contact:
    joint: int  # the end of a limb
    start: float  # frames
    end: float

    def rows(self, times: Array) -> slice:
        first, stop = np.searchsorted(times, (self.start - SAME_FRAME, self.end + SAME_FRAME))
        return slice(int(first), int(stop))


def detect_contacts(
    samples: Motion, body: Anatomy, ground: Ground, ends: Array
) -> Steps[tuple[Contact, ...]]:
    """The contacts in order of time, given the (J, 2, 3, T) paths of the heads and tails."""
    rig, seconds = samples.rig, samples.times / samples.fps
    if len(seconds) < 3 or not body.limbs:
        return ()
    paths = [ground.upright(points_of(rig, limb.end, ends)) for limb in body.limbs]
    blur = jitter_blur(np.concatenate(paths), samples.rate)
    yield STAGE
    places, velocities = zip(
        *(places_and_velocities(path, samples, blur) for path in paths), strict=True
    )
    hips, hips_velocity = places_and_velocities(ground.upright(ends[body.hips, 0]), samples, blur)
    yield STAGE
    belt, feet = ground.velocity, [limb.end for limb in legs(rig, body, ends)]
    # A limb's speed is that of its slowest point, and its height that of its lowest.
    speeds = np.array([norm(_slip(velocity, belt), 1).min(0) for velocity in velocities])
    heights = np.array([place[:, 2].min(0) for place in places])
    near_floor = heights - heights.min(0) < NEAR_FLOOR
    swing_speed = np.percentile(speeds[near_floor.any(1)], 90)
    sliding = SLIDING * norm((hips_velocity - belt)[:2])
    threshold = np.clip(RESTING * swing_speed, *RESTING_BOUNDS) + sliding
    if ground.travel.any():  # captures with pinned hips have noisy feet too
        threshold = np.maximum(threshold, RESTING_BOUNDS[1])
    low = near_floor & (heights - np.where(speeds < threshold, heights, np.inf).min(0) < LOW)
    if norm(belt) > TREADMILL:
        # On a treadmill, a limb near the floor that moves with the belt is down, even if it is not
        # the lowest.
        along = np.array([(velocity * belt).sum(1).min(0) for velocity in velocities])
        low = near_floor & (along > KEEPING_UP * norm(belt) ** 2)

    hips_over_ground = (hips - belt * seconds)[:2]
    contacts = []
    for limb, place, speed, height, is_low in zip(
        body.limbs, places, speeds, heights, low, strict=True
    ):
        yield STAGE
        spans = [
            (first, stop)
            for first, stop in runs(speed < LEAVING * threshold).tolist()
            if (speed[first:stop] < threshold[first:stop]).any()
            and not _is_apex(height, hips_over_ground, first, stop)
        ]
        alone = (heights < height + LOW).sum(0) == 1
        accepted = []
        for first, stop in _joined(spans, place - belt * seconds, alone):
            during, duration = slice(first, stop), seconds[stop - 1] - seconds[first]
            moves, sway = np.ptp(place[..., during], axis=-1), np.ptp(hips[:, during], axis=-1)
            leaned_on = moves.max(1).min() < WOBBLE / 2 and sway.max() > LEANED_ON
            if duration >= BRIEFEST and (is_low[during].any() or leaned_on):
                accepted.append((first, stop))
        if limb.end in feet:
            lands = alone & (speed < BRAKED * swing_speed)
            accepted += _landings(height, lands, accepted)
        contacts += [Contact(limb.end, *samples.times[[a, b - 1]].tolist()) for a, b in accepted]
    return tuple(sorted(contacts, key=lambda contact: contact.start))


def contact_frames(contacts: tuple[Contact, ...], times: Array) -> Array:
    """The whole frames on which a limb touches down or lifts off, between the clip's ends."""
    frames = np.unique(np.round([(contact.start, contact.end) for contact in contacts]))
    return frames[(frames > times[0]) & (frames < times[-1])]


def touching_limbs(rig: Rig, contacts: Iterable[Contact]) -> set[int]:
    """The ends of the legs, and of whatever else has a contact."""
    ends = heads_and_tails(rest_world(rig), rig.tails)
    feet = legs(rig, anatomy(rig, ends[..., 0]), ends)
    return {limb.end for limb in feet} | {contact.joint for contact in contacts}


def with_spans(
    detected: tuple[Contact, ...],
    spans: str,
    samples: Motion,
    body: Anatomy,
    time: TimeMap | None = None,
) -> tuple[Contact, ...]:
    """The detected contacts, with the user's `spans` in place of those of the limbs they name."""
    names = samples.rig.names
    joints, given = {names[limb.end]: limb.end for limb in body.limbs}, parse_spans(spans)
    if not joints:
        return detected
    if unknown := sorted(given.keys() - joints.keys()):
        raise KeyposeError('The contacts name "{}", which is no foot or hand', unknown[0])
    typed = [Contact(joints[name], *span) for name in given for span in given[name]]
    others = [contact for contact in detected if names[contact.joint] not in given]
    contacts = [*others, *on_samples(typed, samples.times, time)]
    return tuple(sorted(contacts, key=lambda contact: contact.start))


def on_samples(
    contacts: Iterable[Contact],
    times: Array,
    time: TimeMap | None,
    joint_times: Mapping[int, TimeMap] | None = None,
) -> tuple[Contact, ...]:
    """The source's contacts, mapped to a clip that may be cut and retimed, and snapped to times."""
    mapped = []
    for contact in contacts:
        shown = (joint_times or {}).get(contact.joint, time or TimeMap())
        spans = shown.spans(contact.start, contact.end)
        insides = [times[Contact(contact.joint, *span).rows(times)] for span in spans]
        mapped += [Contact(contact.joint, *at[[0, -1]].tolist()) for at in insides if len(at)]
    return tuple(mapped)


def repeated(contacts: Sequence[Contact], period: float, laps: int) -> tuple[Contact, ...]:
    """The contacts with so many laps before and after. Those that meet at the seam are merged."""
    return tuple(
        Contact(joint, *span)
        for joint in {contact.joint for contact in contacts}
        for span in merged(
            (round(contact.start + lap, 4), round(contact.end + lap, 4))
            for contact in contacts
            if contact.joint == joint
            for lap in (period * np.arange(-laps, laps + 1)).tolist()
        )
    )


def _landings(height: Array, lands: Array, known: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The rows of hops not yet `known`. Video capture smooths a hop, so the foot never rests."""
    return [
        (first, last + 1)
        for first, lowest, last in summits(-height, HOP, LANDED)
        if lands[lowest]
        and last > first
        and not any(start <= last + 1 and stop >= first for start, stop in known)
    ]


def _slip(velocities: Array, belt: Array) -> Array:
    """(n, 3, T): the velocities of points relative to the ground, which moves at `belt`."""
    if norm(belt) <= TREADMILL:
        return velocities - belt
    shares = (velocities * belt).sum(1, keepdims=True) / norm(belt) ** 2
    return np.asarray(velocities - shares.clip(*BELT_SHARES) * belt)


def _is_apex(height: Array, hips: Array, first: int, stop: int) -> bool:
    """Whether a still span is the top of a jump: the foot comes from below and goes back down.

    Toes that dip during a swing look the same, but then the (2, T) hips travel meanwhile.
    """
    if norm(hips[:, stop - 1] - hips[:, first]) > LEANED_ON:
        return False
    width = stop - first + 1
    before, after = height[max(first - width, 0) : first + 1], height[stop - 1 : stop + width]
    top = height[first:stop].max()
    return bool(
        all(side.max() <= top and side.min() < top - WOBBLE / 2 for side in (before, after))
    )


def _joined(spans: list[tuple[int, int]], places: Array, alone: Array) -> list[tuple[int, int]]:
    """Merges spans between which the foot only rocks or jitters, so that one step is one span."""
    joined = spans[:1]
    for first, stop in spans[1:]:
        gap = slice(joined[-1][1] - 1, first + 1)
        moved, height = norm(np.ptp(places[..., gap], axis=-1), 1).min(), places[:, 2, gap].min(0)
        shuffles = moved < SHUFFLE and alone[gap].all() and np.ptp(height) < LOW
        if moved < WOBBLE or shuffles:
            joined[-1] = joined[-1][0], stop
        else:
            joined.append((first, stop))
    return joined
