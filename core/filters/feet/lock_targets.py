"""Where a foot must be for its contacts to hold still.

Lengths are in rig sizes and times in seconds. Z is up, and time is the last axis.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from ...body.ground import STAIR
from ...body.slide import wander
from ...math.rotations import TINY, cross, exp, norm, rotated
from ...math.smoothing import whittaker
from ...steps import Array
from ..spread import smoothstep
from .limbs import STEP

EASE = 0.4  # over a longer one it fades out in this time
SETTLE = 0.12  # a foot gains and loses its speed in this time
NEARBY = 2.0  # if they are this near in time, since a capture's floor is seldom level
SINKS = 0.002  # a sole gives this much
DEEPEST = 0.05  # a foot that goes further below its contacts has left their floor
RELEASE = 0.2  # around a contact, the floor under the toes falls away that far in this time
SUPPLE = 0.025  # in the air, no joint is corrected more quickly than this
SHORTEST_ARM = 0.02
STEEPEST = np.radians(20)  # a foot that would have to tilt further has no flat sole, as a paw
UP = np.array([[0.0], [0.0], [1.0]])


@dataclass(frozen=True)
class Foot:
    points: Array  # (n, 3, T) over the ground: the end of the limb, and then its heads and tails
    spans: list[slice]  # the rows of its contacts
    rolls: bool  # whether it can be turned
    is_leg: bool
    toes: tuple[int, ...] = ()  # the points that bend out of the floor, and need no lift

    @property
    def flattest(self) -> Array:
        """For each contact, the row on which most of the sole is down."""
        lowest = self.points[:, 2].min(0)
        heights, found = self.points[:, 2].mean(0) - lowest / 2, []
        for span in self.spans:
            # A toe that flaps through the floor says nothing of where the sole is.
            astray = np.abs(lowest[span] - np.median(lowest[span])) > STAIR / 2
            found.append(span.start + (heights[span] + astray).argmin())
        return np.array(found)


@dataclass(frozen=True)
class FootCorrection:
    shift: Array  # (3, T), of the limb's end
    turn: Array  # (4, T), about that
    pivot: Array  # (3, T): from the end to the point that stays put
    planted: Array  # (T,): 1 in a contact, and fading to 0 around it
    floor: Array  # (T,), that the toes bend on


def floor_levels(feet: list[Foot], seconds: Array) -> list[Array]:
    """For each foot, the height of the floor under each contact. Legs share their floors."""
    rows = [np.array([(span.start + span.stop) // 2 for span in foot.spans]) for foot in feet]
    soles = [np.array([np.median(f.points[:, 2, span].min(0)) for span in f.spans]) for f in feet]
    found = []
    for index, foot in enumerate(feet):
        shared = [i for i, each in enumerate(feet) if i == index or (each.is_leg and foot.is_leg)]
        heights = np.concatenate([soles[i] for i in shared])
        times = seconds[np.concatenate([rows[i] for i in shared])]
        near = np.abs(heights - soles[index][:, None]) < STAIR
        near &= np.abs(times - seconds[rows[index], None]) < NEARBY
        found.append(np.array([np.median(heights[own]) for own in near]))
    return found


def foot_correction(foot: Foot, levels: Array, seconds: Array, rate: float) -> FootCorrection:
    """One point of the sole stays put through each contact, and the foot rolls about it."""
    offsets = np.zeros((9, len(seconds)))  # a shift, the logarithm of a turn, and the pivot
    settle, floor = np.zeros(len(seconds)), np.full(len(seconds), -np.inf)
    for span, flat, level in zip(foot.spans, foot.flattest, levels, strict=True):
        offsets[:, span] = _held(foot.points[..., span], foot.points[..., flat], level, foot.rolls)
        # A gallop's paw is too quick for a walk's time, and would be flung past its place.
        settle[span], floor[span] = np.clip(np.ptp(seconds[span]) / 2, SUPPLE, SETTLE), level
    down = settle > 0
    planted = down.astype(float)
    ends = [None, *(span.stop - 1 for span in foot.spans)]
    gaps = [
        (slice(0 if last is None else last + 1, first), last, first)
        for last, first in zip(ends, [*(span.start for span in foot.spans), None], strict=True)
    ]
    for gap, last, first in gaps:
        offsets[:, gap], planted[gap] = _carried(offsets, settle, seconds, gap, last, first)
        if foot.is_leg and last is not None and first is not None:
            floor[gap] = min(floor[last], floor[first])

    shift, turn = offsets[:3], exp(offsets[3:6])
    rigid = np.delete(foot.points, list(foot.toes), 0)
    arms = [rotated(turn, point - foot.points[0])[2] for point in rigid]
    depth = floor - SINKS - (foot.points[0, 2] + shift[2] + np.min(arms, 0))
    depth = np.minimum(depth, 2 * DEEPEST - depth).clip(0)
    # Nothing may change at once where a contact ends. The toes' floor falls away, and what had sunk
    # into it is lifted out little by little.
    sunk = depth * down
    for gap, last, first in gaps:
        for row in (edge for edge in (last, first) if edge is not None):
            away = np.abs(seconds[gap] - seconds[row]) / RELEASE
            sunk[gap] = np.maximum(sunk[gap], sunk[row] * smoothstep(1 - away))
            floor[gap] = np.maximum(floor[gap], floor[row] - DEEPEST * away**2)
    depth = (depth - sunk).clip(0)
    width = round(SETTLE * rate) | 1
    rounded = uniform_filter1d(maximum_filter1d(depth, width), width)
    shift[2] += np.maximum(depth, rounded * (1 - planted))
    return FootCorrection(shift, turn, offsets[6:], planted, floor)


def smoothed_in_air(changes: Array, down: Array, rate: float) -> Array:
    """(C, T) changes to a limb's channels: the same while it is down, and smooth in the air.

    Near full length, a knee turns far for a small change of reach, and would pop.
    """
    stiffness = (SUPPLE * rate) ** 4
    return whittaker(changes, np.where(down, 1e9 * (1 + stiffness), 1), stiffness)


def lifting_turn(arm: Array, least: Array | float) -> Array:
    """(3, T): the logarithm of the least turn that makes a vector rise by so much or more."""
    length = norm(arm) + TINY
    angle = np.arcsin((least / length).clip(-1, 1)) - np.arcsin((arm[2] / length).clip(-1, 1))
    axis = cross(arm, UP + 0 * arm)
    return np.asarray(axis / (norm(axis) + SHORTEST_ARM / 10) * angle.clip(0) / 2)


def _held(points: Array, resting: Array, level: float, rolls: bool) -> Array:
    """(9, T) offsets during one contact. `resting` has the (n, 3) points flat on the floor."""
    anchor, other = int(wander(points).argmin()) if rolls else 0, 0
    height = np.median(points[anchor, 2]) - np.median(points[:, 2].min(0))
    place = np.append(points[anchor, :2].mean(1), level + height)[:, None]
    if rolls and norm(resting[anchor] - resting[0]) < SHORTEST_ARM:
        other = int(norm(resting - resting[0], 1).argmax())
    arm = points[other] - points[anchor]
    lowest = resting[other, 2] - resting[anchor, 2]
    if not other:  # a paw is never flat, and its ankle may stay as low as it mostly is
        lowest = min(lowest, np.median(arm[2]))
    tilt = lifting_turn(arm, lowest - SINKS)
    tilt *= np.minimum(STEEPEST / (2 * norm(tilt) + TINY), 1)
    end = place + rotated(exp(tilt), points[0] - points[anchor])
    return np.concatenate([end - points[0], tilt, place - end])


def _carried(
    offsets: Array, settle: Array, seconds: Array, gap: slice, last: int | None, first: int | None
) -> tuple[Array, Array]:
    """Between two contacts' rows: offsets that meet both at their speed, and how planted it is.

    `settle` is the time that this takes for each row of a contact, and 0 in the air.
    """
    times = seconds[gap]
    length = seconds[-1 if first is None else first] - seconds[last or 0] + TINY
    found, planted = np.zeros((len(offsets), len(times))), np.zeros(len(times))
    for row, inward in ((last, -1), (first, 1)):
        if row is None:
            continue
        away = np.abs(times - seconds[row])
        share = smoothstep(1 - away / (length if length <= STEP else EASE))
        if length <= STEP and None in (last, first):  # the clip's end cuts the step short
            share = np.ones(len(times))
        found += share * offsets[:, row, None]
        settling = (1 - away / min(settle[row], length)).clip(0)
        if 0 <= (inner := row + inward) < len(settle) and settle[inner]:
            speed = (offsets[:, row] - offsets[:, inner]) / abs(seconds[row] - seconds[inner])
            found += speed[:, None] * away * settling**2
        planted = np.maximum(planted, smoothstep(settling))
    return found, planted
