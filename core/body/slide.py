"""Measures foot slide: how far the stillest point of a hand or foot moves during a contact.

A foot may roll from heel to toe, so only its stillest head or tail counts. Lengths are in rig
sizes.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ..math.rotations import TINY, norm
from ..steps import Array, Steps, collected, finish
from .body import Body
from .contacts import STAGE, Contact
from .ground import bones_of, places_and_velocities, points_of

GIVE = 0.1  # even in a clean capture, a foot rolls by this share of the hips' travel
SLIDING = 0.012  # a foot that moves this much more than that slides
FIRM = 0.015  # a point has landed when it is this near to its median place, ignoring steady drift
ROLL = 0.2  # seconds: the longest heel strike or toe-off
ROLL_SHARE = 0.3  # and the largest share of a contact that either takes
LOCKED = 0.001  # a point that wanders less has been locked
SAME = 1e-5  # a tail and the next bone's head are one point


def wander(paths: Array) -> Array:
    """(...): the diagonal of the box around (..., 3, T) paths."""
    return norm(np.ptp(paths, axis=-1), -1)


def trimmed_contacts(body: Body) -> Steps[tuple[Contact, ...]]:
    """The contacts without heel strike and toe-off, so that one point is still throughout each."""
    samples, ground, ends = body.samples, body.ground, body.ends
    trimmed, belt = [], ground.belt(samples)
    for contact in body.contacts:
        rows = contact.rows(samples.times)
        times = samples.times[rows]
        if len(times) > 2:
            paths = ground.axes @ points_of(samples.rig, contact.joint, ends[..., rows])
            paths = paths + ground.travel[:, rows] - belt[:, rows]
            drift = np.median(np.diff(paths[:, :2]) / np.diff(times), -1, keepdims=True)
            paths[:, :2] -= drift * (times - times[0])
            has_landed = norm(paths - np.median(paths, -1, keepdims=True), 1) < FIRM
            longest_roll = min(int(ROLL_SHARE * len(times)), round(ROLL * samples.rate))
            has_landed[:, longest_roll : len(times) - longest_roll] = True
            before, after = has_landed.argmax(1), has_landed[:, ::-1].argmax(1)
            best = (before + after).argmin()
            times = times[before[best] : len(times) - after[best]]
        trimmed.append(Contact(contact.joint, *times[[0, -1]].tolist()))
        yield STAGE
    return tuple(trimmed)


def is_sliding(body: Body) -> Steps[bool]:
    """Whether the feet slide, judged by the middle half of each contact, where none should move."""
    samples, ground, ends, feet = body.samples, body.ground, body.ends, body.feet
    middles = [
        Contact(contact.joint, *np.linspace(contact.start, contact.end, 5)[1::2].tolist())
        for contact in body.contacts
    ]
    hips = ground.axes @ ends[body.anatomy.hips, 0] - ground.belt(samples)
    of_feet = [contact for contact in middles if contact.joint in feet]
    if (yield from _is_dragged(body, hips, of_feet)):
        return True
    excesses = (
        distances.min() - GIVE * wander(hips[:2, rows])
        for _, rows, distances in _wanders(body, middles)
    )
    excess = yield from collected(excesses, STAGE)
    return bool(feet and excess and np.median(excess) > SLIDING)


def _is_dragged(body: Body, hips: Array, contacts: Sequence[Contact]) -> Steps[bool]:
    """Whether the feet move with the (3, T) hips, or against them, as they do after retargeting.

    The lowest point of a rolling foot should be at rest. This takes the weighted median of its
    velocity as a share of the hips'.
    """
    if not contacts:
        return False
    samples, ground, ends = body.samples, body.ground, body.ends
    belt, hips_velocity = ground.belt(samples), places_and_velocities(hips, samples)[1][:2]
    shares, weights, furthest = [], [], 0.0
    soles = {
        joint: places_and_velocities(
            ground.axes @ points_of(samples.rig, joint, ends) - belt, samples
        )
        for joint in {contact.joint for contact in contacts}
    }
    for contact in contacts:
        yield STAGE
        rows = np.r_[contact.rows(samples.times)]
        places, velocities = soles[contact.joint]
        if len(rows) and len(places):
            slip, speed = (
                velocities[places[:, 2, rows].argmin(0), :2, rows].T,
                norm(hips_velocity[:, rows]),
            )
            shares += list((slip * hips_velocity[:, rows]).sum(0) / (speed**2 + TINY))
            weights += list(speed)
            furthest = max(furthest, float(wander(hips[:2, rows])))
    if not furthest:
        return False
    order = np.argsort(shares)
    cumulative = np.cumsum(np.take(weights, order))
    share = abs(shares[order[np.searchsorted(cumulative, cumulative[-1] / 2)]])
    return bool(share > GIVE and share * furthest > SLIDING / 2)


def locked_points(body: Body, within: float = LOCKED) -> Steps[Array]:
    """(J, 2, T): marks the stillest point of each contact, if it moves less than `within`."""
    ends = body.ends
    locked = np.zeros(ends[:, :, 0].shape, bool)
    for bones, rows, distances in _wanders(body, body.contacts):
        if distances.min() < within:
            places = ends[bones, ..., rows.start]
            # Of points that are equally still the first counts, whatever the rounding.
            stillest = places.reshape(-1, 3)[(distances < distances.min() + SAME).argmax()]
            locked[bones, :, rows] |= (norm(places - stillest, 2) < SAME)[..., None]
        yield STAGE
    return locked


def relocked_points(body: Body) -> Array:
    """The same for a fit of a locked motion. Any point that hardly moves may be the locked one."""
    locked = finish(locked_points(body, np.inf))
    for bones, rows, distances in _wanders(body, body.contacts):
        locked[bones, :, rows] |= (distances < LOCKED)[..., None]
    return locked


def _wanders(body: Body, contacts: Sequence[Contact]) -> Iterator[tuple[Array, slice, Array]]:
    """For each contact: its bones, its rows, and how far their (n, 2) heads and tails wander."""
    samples, ground, ends = body.samples, body.ground, body.ends
    belt = ground.belt(samples)
    for contact in contacts:
        bones, rows = bones_of(samples.rig, contact.joint), contact.rows(samples.times)
        if rows.stop > rows.start and len(bones):
            yield bones, rows, wander(ground.axes @ ends[bones, ..., rows] - belt[:, rows])
