"""Where Lock Feet wants a foot.

In a contact, the stillest point of the sole is pinned to its mean place on the floor, and the foot
rolls about it. Between contacts the offsets are blended with matching speeds, and the foot is
lifted out of the floor. A `Foot` goes in, and a `FootCorrection` comes out. Lengths are in rig
sizes and times in seconds. Z is up, and time is the last axis.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from ...body.ground import STAIR
from ...body.ik import STAGE
from ...body.slide import wander
from ...math.rotations import TINY, cross, exp, norm, rotated
from ...math.smoothing import whittaker
from ...steps import Array, Steps, collected
from ..spread import smoothstep
from .gaps import Gaps, gaps_between

EASE = 0.4  # over a gap longer than a step, a correction fades out in this time
SETTLE = 0.12  # the time in which a correction's speed fades before and after a contact
NEARBY = 2.0  # only contacts this near in time share a floor, since a capture's is seldom level
SINKS = 0.002  # how far a sole may sink into the floor
DEEPEST = 0.05  # a foot that goes further below its contacts has left their floor
RELEASE = 0.2  # this long after a contact, the floor under the toes has dropped by `DEEPEST`
SMOOTHING = 0.025  # the time scale on which corrections are smoothed in the air
SHORTEST_ARM = 0.02  # points nearer together than this give the foot no direction
STEEPEST = np.radians(20)  # the most that a foot is tilted; one that needs more has no flat sole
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
        heights, rows = self.points[:, 2].mean(0) - lowest / 2, []
        for span in self.spans:
            # Skip the frames on which a noisy toe goes through the floor.
            astray = np.abs(lowest[span] - np.median(lowest[span])) > STAIR / 2
            rows.append(span.start + (heights[span] + astray).argmin())
        return np.array(rows)


@dataclass(frozen=True)
class FootCorrection:
    shift: Array  # (3, T), of the limb's end
    turn: Array  # (4, T), about the limb's end
    pivot: Array  # (3, T): from the end to the point that stays put
    planted: Array  # (T,): 1 in a contact, and fading to 0 around it
    floor: Array  # (T,): the height of the floor that the toes bend on


def floor_levels(feet: list[Foot], seconds: Array) -> Steps[list[Array]]:
    """For each foot, the height of the floor under each contact. Legs share their floors."""
    rows = [np.array([(span.start + span.stop) // 2 for span in foot.spans]) for foot in feet]
    soles, levels = [], []
    for foot in feet:
        medians = (np.median(foot.points[:, 2, span].min(0)) for span in foot.spans)
        soles.append(np.array((yield from collected(medians, STAGE))))
    for index, foot in enumerate(feet):
        shared = [i for i, other in enumerate(feet) if i == index or (other.is_leg and foot.is_leg)]
        heights = np.concatenate([soles[i] for i in shared])
        times = seconds[np.concatenate([rows[i] for i in shared])]
        floors = (
            np.median(heights[(np.abs(heights - sole) < STAIR) & (np.abs(times - time) < NEARBY)])
            for sole, time in zip(soles[index], seconds[rows[index]], strict=True)
        )
        levels.append(np.array((yield from collected(floors, STAGE))))
    return levels


def foot_correction(
    foot: Foot, levels: Array, seconds: Array, rate: float
) -> Steps[FootCorrection]:
    """The correction that pins one point of the sole in each contact.

    `levels` has the floor's height under each contact, and `rate` is in samples per second.
    """
    offsets = np.zeros((9, len(seconds)))  # a shift, the logarithm of a turn, and the pivot
    settle, floor = np.zeros(len(seconds)), np.full(len(seconds), -np.inf)
    for span, flat_row, level in zip(foot.spans, foot.flattest, levels, strict=True):
        offsets[:, span] = _contact_offsets(
            foot.points[..., span], foot.points[..., flat_row], level, foot.rolls
        )
        # A short contact, as in a gallop, settles sooner, or the paw would overshoot.
        settle[span], floor[span] = np.clip(np.ptp(seconds[span]) / 2, SMOOTHING, SETTLE), level
        yield STAGE
    down = settle > 0
    gaps = gaps_between(down, seconds)
    offsets, planted = _blended(offsets, settle, seconds, gaps)
    yield STAGE
    edge_floors = floor[gaps.edges]
    if foot.is_leg:
        floor = np.where(gaps.is_enclosed, edge_floors.min(0), floor)

    # Lift the foot where its rigid points would go through the floor.
    shift, turn = offsets[:3], exp(offsets[3:6])
    rigid = np.delete(foot.points, list(foot.toes), 0)
    arms = [rotated(turn, point - foot.points[0])[2] for point in rigid]
    depth = floor - SINKS - (foot.points[0, 2] + shift[2] + np.min(arms, 0))
    depth = np.minimum(depth, 2 * DEEPEST - depth).clip(0)
    # Avoid a jump at the ends of a contact: lower the floor gradually, and fade out the depth that
    # was allowed during the contact.
    released = gaps.away / RELEASE
    sunk = (depth[gaps.edges] * smoothstep(1 - released)).max(0)
    floor = np.maximum(floor, (edge_floors - DEEPEST * released**2).max(0))
    depth = (depth - sunk).clip(0)
    width = round(SETTLE * rate) | 1
    rounded = uniform_filter1d(maximum_filter1d(depth, width), width)
    shift[2] += np.maximum(depth, rounded * (1 - planted))
    return FootCorrection(shift, turn, offsets[6:], planted, floor)


def smoothed_in_air(changes: Array, down: Array, rate: float) -> Array:
    """Whittaker smoothing of (C, T) changes to a limb's channels, exact while the foot is down.

    Near full length a knee turns far for a small change of reach, and would otherwise pop.
    """
    stiffness = (SMOOTHING * rate) ** 4
    return whittaker(changes, np.where(down, 1e9 * (1 + stiffness), 1), stiffness)


def lifting_turn(arm: Array, least: Array | float) -> Array:
    """(3, T): the logarithm of the smallest rotation that lifts a vector's Z to `least` or more."""
    length = norm(arm) + TINY
    angle = np.arcsin((least / length).clip(-1, 1)) - np.arcsin((arm[2] / length).clip(-1, 1))
    axis = cross(arm, UP + 0 * arm)
    return np.asarray(axis / (norm(axis) + SHORTEST_ARM / 10) * angle.clip(0) / 2)


def _contact_offsets(points: Array, resting: Array, level: float, rolls: bool) -> Array:
    """(9, T) offsets during one contact. `resting` has the (n, 3) points flat on the floor."""
    anchor, lever = int(wander(points).argmin()) if rolls else 0, 0
    height = np.median(points[anchor, 2]) - np.median(points[:, 2].min(0))
    place = np.append(points[anchor, :2].mean(1), level + height)[:, None]
    if rolls and norm(resting[anchor] - resting[0]) < SHORTEST_ARM:
        lever = int(norm(resting - resting[0], 1).argmax())
    # Tilt the foot about its anchor if that lever would be lower than it is at rest.
    arm = points[lever] - points[anchor]
    lowest = resting[lever, 2] - resting[anchor, 2]
    if not lever:  # a paw is never flat, so its ankle may stay at its median height
        lowest = min(lowest, np.median(arm[2]))
    tilt = lifting_turn(arm, lowest - SINKS)
    tilt *= np.minimum(STEEPEST / (2 * norm(tilt) + TINY), 1)
    end = place + rotated(exp(tilt), points[0] - points[anchor])
    return np.concatenate([end - points[0], tilt, place - end])


def _blended(offsets: Array, settle: Array, seconds: Array, gaps: Gaps) -> tuple[Array, Array]:
    """The offsets with their gaps filled, and (T,) how planted the foot is.

    They match each contact in value and speed. `settle` is each row's settling time, and 0 in the
    air.
    """
    edges = gaps.edges
    inner = (edges + np.array([[-1], [1]])).clip(0, len(seconds) - 1)
    speeds = (offsets[:, edges] - offsets[:, inner]) * (settle[inner] > 0)
    speeds /= np.abs(seconds[edges] - seconds[inner]) + TINY
    settling = (1 - gaps.away / np.minimum(settle[edges], gaps.length)).clip(0)
    blended = gaps.cross_fade(EASE) * offsets[:, edges] + speeds * gaps.away * settling**2
    return blended.sum(1), smoothstep(settling).max(0)
