"""The moments that an animator would key. Lengths are in rig sizes, and times in seconds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ..math.peaks import peaks, runs
from ..math.rotations import norm
from ..math.smoothing import smoothed
from ..model.motion import Motion
from ..steps import Array, Steps
from .anatomy import Anatomy
from .contacts import Contact, repeated

SWING = 0.095  # the prominence of an extreme: a tenth of the rig, less a margin for jitter
NEAR_EXTREME = 0.045  # of its prominence: a pose this near to an extreme reads as that extreme
LEAP = 0.04  # the prominence of a jump
NEAR_MIDDLE = 0.15  # the same share for the top of a jump and a passing pose, which are less sharp
NEAR_CONTACT = 0.05
LONGEST_STEP = 1.0
HOLD, NEAR_HOLD = 0.25, 0.05  # the shortest hold, and how near a pose must be to its end
HELD = 0.02  # of the whole motion, or of the rig's size if that is less


@dataclass(frozen=True)
class Event:
    # EXTREME, TOUCH_DOWN, LIFT_OFF, TAKE_OFF, PASSING, CROUCH, JUMP_TOP, HOLD_START or HOLD_END
    kind: str
    joint: int
    first: float  # any frame from here
    frame: float
    last: float  # to here shows it
    prominence: float = 0.0  # of its peak; for either end of a contact, the reach of the step


def events(
    samples: Motion,
    body: Anatomy,
    contacts: tuple[Contact, ...],
    ends: Array,
    hips_axes: Array,
    states: Array,
) -> Steps[tuple[Event, ...]]:
    """From the (J, 2, 3, T) heads and tails, the hips' (3, 3, T) axes and the (T, d) states."""
    times, hips = samples.times, ends[body.hips, 0]
    listed, frames = [*_holds(samples, body.hips, states)], times.tolist()
    yield "Choosing the main poses"

    def add(kind: str, joint: int, rows: tuple[int, int, int], prominence: float) -> None:
        first, frame, last = (frames[row] for row in rows)
        listed.append(Event(kind, joint, first, frame, last, prominence))

    for limb in body.limbs:
        path = ends[limb.end, limb.tip]
        if len(body.limbs) > 1:
            path = np.einsum("cit,it->ct", hips_axes, path - hips)
        swing = _along_main_axis(path)
        for sign in (1, -1):
            for rows, prominence in peaks(sign * swing, SWING, NEAR_EXTREME):
                add("EXTREME", limb.end, rows, prominence)
            yield "Choosing the main poses"

    down = {contact.joint: np.zeros(len(times), bool) for contact in contacts}
    for contact in contacts:
        down[contact.joint][contact.rows(times)] = True
    supports = np.sum([np.zeros(len(times), int), *down.values()], 0)
    for contact in contacts:
        supported = supports.take(samples.rows(np.array(contact.end)) + 1, mode="clip")
        kind = "LIFT_OFF" if supported else "TAKE_OFF"
        for name, frame, side in ("TOUCH_DOWN", contact.start, -1), (kind, contact.end, 1):
            event = _around(name, contact.joint, frame, NEAR_CONTACT, samples)
            row = min(int(samples.rows(np.array(frame))), len(times) - 1)
            swinging = slice(row, None, side)
            path = ends[contact.joint, 0, :, swinging]
            reach = _reach(path, down[contact.joint][swinging], samples.rate)
            listed.append(replace(event, prominence=reach))
        yield "Choosing the main poses"
    [height] = smoothed(hips[2:])
    for rows, prominence in peaks(-height, SWING, NEAR_MIDDLE):
        add("CROUCH", body.hips, rows, prominence)
    yield "Choosing the main poses"
    for rows, prominence in peaks(height, LEAP, NEAR_MIDDLE):
        if not supports[rows[1]]:
            add("JUMP_TOP", body.hips, rows, prominence)
    yield "Choosing the main poses"
    if len(feet := list(down)) == 2:
        stride = norm(smoothed(ends[feet[0], 0, :2] - ends[feet[1], 0, :2]))
        for rows, prominence in peaks(-stride, SWING, NEAR_MIDDLE):
            if supports[rows[1]] == 1:
                add("PASSING", feet[int(down[feet[0]][rows[1]])], rows, prominence)
    return tuple(event for event in listed if times[0] < event.frame < times[-1])


def loop_events(
    samples: Motion,
    body: Anatomy,
    contacts: tuple[Contact, ...],
    ends: Array,
    hips_axes: Array,
    states: Array,
) -> Steps[tuple[Event, ...]]:
    """The events of the middle one of three laps, so that the seam cuts no step short."""
    count, (start, end) = len(samples.times) - 1, samples.times[[0, -1]]
    laps, rows = np.divmod(np.arange(-count, 2 * count + 1), count)

    def lapped(series: Array) -> Array:
        return np.asarray(series[..., rows] + laps * (series[..., -1:] - series[..., :1]))

    listed = yield from events(
        replace(samples.during(rows), times=lapped(samples.times)),
        body,
        repeated(contacts, end - start, 1),
        lapped(ends),
        lapped(hips_axes),
        lapped(states.T).T,
    )
    return tuple(event for event in listed if start < event.frame < end)


def _along_main_axis(path: Array) -> Array:
    centred = smoothed(path - path.mean(1, keepdims=True))
    axis = np.linalg.eigh(np.einsum("it,jt->ij", centred, centred))[1][:, -1]
    return np.asarray(np.einsum("i,it->t", axis, centred))


def _reach(path: Array, is_down: Array, rate: float) -> float:
    """How far a (3, T) path gets from its start, before its next contact."""
    is_down = is_down[1 : round(LONGEST_STEP * rate)]
    length = 1 + int(np.append(is_down, True).argmax())
    return float(norm(path[:, : length + 1] - path[:, :1]).max())


def _around(kind: str, joint: int, frame: float, seconds: float, samples: Motion) -> Event:
    reach = seconds * samples.fps
    return Event(kind, joint, frame - reach, frame, frame + reach)


def _holds(samples: Motion, joint: int, states: Array) -> Iterator[Event]:
    """The states see the whole body at once, and little of its jitter."""
    times = samples.times
    width = round(HOLD * samples.rate) // 2 * 2 + 1
    if not 2 < width < len(times):
        return
    boxes = maximum_filter1d(states, width, 0) - minimum_filter1d(states, width, 0)
    calm = norm(boxes, 1) < HELD * min(float(norm(np.ptp(states, axis=0))), 1)
    speeds = norm(np.diff(states, axis=0), 1)
    for first, stop in runs(maximum_filter1d(calm, width)).tolist():
        # The slow ends of the moves on either side are no part of the hold.
        inside = speeds[first : stop - 1]
        resting = first + np.flatnonzero(inside <= 2 * np.median(inside) + 1e-3 * inside.max())
        yield _around("HOLD_START", joint, times[resting[0]], NEAR_HOLD, samples)
        yield _around("HOLD_END", joint, times[resting[-1] + 1], NEAR_HOLD, samples)
