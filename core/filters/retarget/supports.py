"""How a capture's hands and feet meet its floor: when they are down, and how far above it.

A capture's floor is seldom level and has no known height, so each contact near the usual height is
taken to be on it. Higher ones, as on stairs, keep their height. Z is up.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ...body.body import Body
from ...body.ground import BLUR, STAIR
from ...body.humanoid import Limb
from ...body.survey import planted_points
from ...math.peaks import runs
from ...math.rotations import norm, rotated
from ...model.kinematics import HEAD, placed
from ...steps import Array
from .figure import Figure
from .frames import Y, Z, angle_between
from .segments import Frames
from .soles import TOE, Shoe, ball_of, fingertips, lowest_of, sole_points, toe_of, usual_sole

PALM = 0.025  # in leg lengths: from the bones of a flat hand to the floor
AHEAD = np.radians(50)  # a tail further than this from the way that a foot points is made up
HAND_DOWN = 0.15  # in leg lengths: a still hand that is higher does not rest on the floor
LOW = 0.1  # in leg lengths: a slow foot that is lower rests on the floor
CREEP = 0.2  # in leg lengths a second: a hand or foot that is slower rests
SHORTEST_REST = 0.1  # in seconds
HANDOVER = 0.03  # in seconds: the time scale on which one pivot takes over from another


@dataclass(frozen=True)
class Extremity:
    """A hand or foot."""

    anchors: Array  # (n, 3, T): the wrist and fingertips, or the ankle, ball and tip
    lowest: Array  # (T,): the height of its underside
    length: float  # from the wrist or ankle to the point that it tilts about

    def shifted(self, shift: Array) -> "Extremity":
        return Extremity(self.anchors + shift, self.lowest + shift[2], self.length)


@dataclass(frozen=True)
class Support:
    anchors: Array  # (n, 3, T)
    clearance: Array  # (T,), of its underside above the floor
    is_down: Array  # (T,)
    length: float

    def scaled(self, scale: float) -> "Support":
        return Support(
            scale * self.anchors, scale * self.clearance, self.is_down, scale * self.length
        )


def hand_of(figure: Figure, arm: Limb, frames: Array) -> Extremity:
    tip = fingertips(figure, arm)
    anchors = _placed(figure, arm, frames, np.array([0 * Y, tip]))
    return Extremity(anchors, anchors[:, 2].min(0) - PALM * figure.leg_length, tip[1, 0])


def foot_of(figure: Figure, leg: Limb, frames: Frames, shoe: Shoe | None = None) -> Extremity:
    """Without a `shoe`, it has a usual sole."""
    foot, toe = frames[leg.end], toe_of(leg)
    ball = ball_of(figure, leg, foot)
    sole, ahead = shoe.sole if shoe else usual_sole(ball), float(ball[2, 0])
    corners = sole_points(sole, None if toe is None else ahead)
    if shoe:
        corners = np.hstack([corners, shoe.foot])
    if toe is None:
        tip = _tip(figure, leg.end, foot, ahead)
        anchors, lever = [figure.heads[leg.end], tip, tip], sole.tip
    else:
        tip = _tip(figure, toe, frames[toe], TOE * ahead)
        anchors, lever = [figure.heads[leg.end], figure.heads[toe], tip], ahead
    return Extremity(np.array(anchors), figure.heads[leg.end, 2] + lowest_of(corners, foot), lever)


def _tip(figure: Figure, joint: int, frames: Array, length: float) -> Array:
    """(3, T): a bone's tail if that lies ahead of it, and else a point so far ahead."""
    tail = placed(figure.rest[[joint]], figure.rig.tails[[joint]])[0] - figure.rest[joint, HEAD]
    tail, ahead = rotated(figure.turns[joint], tail), rotated(frames, Z)
    is_ahead = angle_between(tail, ahead)[0] < AHEAD
    return np.asarray(figure.heads[joint] + (tail if is_ahead else length * ahead))


def down_samples(body: Body, limbs: tuple[Limb, ...]) -> Array:
    """(n, T): where each hand or foot has a contact, or one of its joints is planted."""
    rig, times = body.samples.rig, body.samples.times
    is_inside = rig.subtree[[limb.end for limb in limbs]] > 0
    is_planted = planted_points(body.ground.axes @ body.ends[rig.measured]).any(1)
    are_down = is_inside[:, rig.measured] @ is_planted
    is_inside[range(len(limbs)), [limb.lower for limb in limbs]] = True
    for contact in body.contacts:
        are_down[is_inside[:, contact.joint], contact.rows(times)] = True
    return np.asarray(are_down)


def supports_of(capture: Figure, frames: Frames, are_down: Array) -> tuple[list[Support], float]:
    """The feet and then the hands, and the floor's height. `are_down` is in the same order."""
    roles = capture.roles
    extremities = [foot_of(capture, leg, frames) for leg in roles.legs]
    extremities += [hand_of(capture, arm, frames[arm.end]) for arm in roles.arms]
    heights, is_down = np.array([end.lowest for end in extremities]), np.array(are_down)
    lowest = heights.min(0)
    # Feet show the floor better than hands, whose captured angle is often poor.
    supported = (
        heights[:2].min(0)[is_down[:2].any(0)] if is_down[:2].any() else lowest[is_down.any(0)]
    )
    floor = float(np.percentile(supported, 25) if len(supported) else np.percentile(lowest, 5))
    # Hands that carry the body are on the floor, even if a capture has them somewhat above it.
    reaches = np.where(heights[2:] < heights[:2].min(0), 2, 1) * HAND_DOWN * capture.leg_length
    is_down[2:] &= heights[2:] < floor + reaches
    stairs = STAIR, STAIR, np.inf, np.inf
    supports = [
        Support(
            end.anchors,
            (end.lowest - _levels(end.lowest, down, floor, stair)).clip(0),
            down,
            end.length,
        )
        for end, down, stair in zip(extremities, is_down, stairs, strict=True)
    ]
    return supports, floor


def with_rests(foot: Support, leg_length: float, rate: float) -> Support:
    """Also down where it only creeps along the floor, as when crawling."""
    is_down = foot.is_down.copy()
    for first, stop in _rests(foot, leg_length, rate):
        is_down[first : stop + 1] |= foot.clearance[first : stop + 1].min() < LOW * leg_length
    return replace(foot, is_down=is_down)


def pivot_weights(support: Support, leg_length: float, rate: float) -> Array:
    """(n, T - 1): which anchors a hand or foot turns about, as weights that sum to 1.

    A rest has one pivot, the anchor that wanders least. On a foot of another size, a pivot that
    changed would let every point drift.
    """
    unrest = _speeds(support, rate)
    for first, stop in _rests(support, leg_length, rate):
        paths = support.anchors[:, :2, first : stop + 1]
        unrest[:, first:stop] = norm(np.ptp(paths, axis=2), 1)[:, None]
    is_pivot = np.eye(len(unrest))[:, unrest.argmin(0)]
    return np.asarray(gaussian_filter1d(is_pivot, HANDOVER * rate, mode="nearest"))


def _rests(support: Support, leg_length: float, rate: float) -> list[tuple[int, int]]:
    """The runs of steps from sample to sample in which some anchor is slow."""
    is_slow = _speeds(support, rate).min(0) < CREEP * leg_length
    return [(first, stop) for first, stop in runs(is_slow) if stop - first >= SHORTEST_REST * rate]


def _speeds(support: Support, rate: float) -> Array:
    """(n, T - 1): of the anchors, without jitter."""
    paths = gaussian_filter1d(support.anchors, BLUR * rate, mode="nearest")
    return np.asarray(rate * norm(np.diff(paths), 1))


def _levels(heights: Array, is_down: Array, floor: float, stair: float) -> Array:
    """(T,): the floor's height under one limb, from contact to contact."""
    rows, levels = [], []
    for first, stop in runs(is_down):
        level = np.median(heights[first:stop])
        rows += [first, stop - 1]
        levels += [level if level < floor + stair else floor] * 2
    return np.asarray(np.interp(np.arange(len(heights)), rows or [0], levels or [floor]))


def _placed(figure: Figure, limb: Limb, frames: Array, points: Array) -> Array:
    return np.array([figure.heads[limb.end] + rotated(frames, point) for point in points])
