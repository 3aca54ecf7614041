"""How far the stillest head or tail of a hand or foot wanders during a contact, in rig sizes."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..math.rotations import TINY, norm
from ..model.motion import Motion
from ..steps import Array
from .body import Body
from .contacts import Contact
from .ground import Ground, bones_of, places_and_velocities, points_of

GIVE = 0.1  # of the hips' travel: a foot rolls so far even in a clean capture
SLIDING = 0.012  # and slides if it goes this much further
FIRM = 0.015  # a point has landed when it is this near to its place, steady sliding aside
ROLL, ROLL_SHARE = 0.2, 0.3  # a strike or a push lasts at most so many seconds, and this share
LOCKED = 0.001  # a point that wanders less has been locked
SAME = 1e-5  # a tail and the next bone's head are one point


def wander(paths: Array) -> Array:
    """(...): the diagonal of the box around (..., 3, T) paths."""
    return norm(np.ptp(paths, axis=-1), -1)


def trimmed_contacts(body: Body) -> tuple[Contact, ...]:
    """The contacts without the heel's strike and the toe's push, which no one point sits out."""
    samples, ground, ends = body.samples, body.ground, body.ends
    listed, belt = [], ground.belt(samples)
    for contact in body.contacts:
        rows = contact.rows(samples.times)
        times = samples.times[rows]
        if len(times) > 2:
            paths = ground.axes @ points_of(samples.rig, contact.joint, ends[..., rows])
            paths = paths + ground.travel[:, rows] - belt[:, rows]
            drift = np.median(np.diff(paths[:, :2]) / np.diff(times), -1, keepdims=True)
            paths[:, :2] -= drift * (times - times[0])
            near = norm(paths - np.median(paths, -1, keepdims=True), 1) < FIRM
            most = min(int(ROLL_SHARE * len(times)), round(ROLL * samples.rate))
            near[:, most : len(times) - most] = True
            before, after = near.argmax(1), near[:, ::-1].argmax(1)
            best = (before + after).argmin()
            times = times[before[best] : len(times) - after[best]]
        listed.append(Contact(contact.joint, *times[[0, -1]].tolist()))
    return tuple(listed)


def is_sliding(body: Body) -> bool:
    """Judged by the middle half of each contact, where no foot should move."""
    samples, ground, ends, feet = body.samples, body.ground, body.ends, body.feet
    middles = [
        Contact(contact.joint, *np.linspace(contact.start, contact.end, 5)[1::2].tolist())
        for contact in body.contacts
    ]
    hips = ground.axes @ ends[body.anatomy.hips, 0] - ground.belt(samples)
    if _is_dragged(body, hips, [contact for contact in middles if contact.joint in feet]):
        return True
    excess = [
        far.min() - GIVE * wander(hips[:2, rows])
        for _, rows, far in _wanders(samples, ground, ends, middles)
    ]
    return bool(feet and excess and np.median(excess) > SLIDING)


def _is_dragged(body: Body, hips: Array, found: Sequence[Contact]) -> bool:
    """Whether the feet go along with the (3, T) hips, or against them, as after retargeting.

    However a foot rolls, its lowest point is at rest.
    """
    if not found:
        return False
    samples, ground, ends = body.samples, body.ground, body.ends
    belt, pace = ground.belt(samples), places_and_velocities(hips, samples)[1][:2]
    shares, weights, furthest = [], [], 0.0
    soles = {
        joint: places_and_velocities(
            ground.axes @ points_of(samples.rig, joint, ends) - belt, samples
        )
        for joint in {each.joint for each in found}
    }
    for contact in found:
        rows = np.arange(len(samples.times))[contact.rows(samples.times)]
        places, velocities = soles[contact.joint]
        if len(rows) and len(places):
            slip, speed = velocities[places[:, 2, rows].argmin(0), :2, rows].T, norm(pace[:, rows])
            shares += list((slip * pace[:, rows]).sum(0) / (speed**2 + TINY))
            weights += list(speed)
            furthest = max(furthest, float(wander(hips[:2, rows])))
    if not furthest:
        return False
    order = np.argsort(shares)
    below = np.cumsum(np.take(weights, order))
    share = abs(shares[order[np.searchsorted(below, below[-1] / 2)]])
    return bool(share > GIVE and share * furthest > SLIDING / 2)


def locked_points(
    samples: Motion, ground: Ground, ends: Array, found: Sequence[Contact], within: float = LOCKED
) -> Array:
    """(J, 2, T): one point of each contact that does not slide."""
    locked = np.zeros(ends[:, :, 0].shape, bool)
    for bones, rows, far in _wanders(samples, ground, ends, found):
        if far.min() < within:
            places = ends[bones, ..., rows.start]
            stillest = places.reshape(-1, 3)[far.argmin()]
            locked[bones, :, rows] |= (norm(places - stillest, 2) < SAME)[..., None]
    return locked


def _wanders(
    samples: Motion, ground: Ground, ends: Array, found: Sequence[Contact]
) -> Iterator[tuple[Array, slice, Array]]:
    """For each contact: its bones, its rows, and how far their (n, 2) heads and tails wander."""
    belt = ground.belt(samples)
    for contact in found:
        bones, rows = bones_of(samples.rig, contact.joint), contact.rows(samples.times)
        if rows.stop > rows.start and len(bones):
            yield bones, rows, wander(ground.axes @ ends[bones, ..., rows] - belt[:, rows])
