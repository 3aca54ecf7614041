"""How a capture's hands and feet meet its floor: when they are down, and how far above it.

A capture's floor is seldom level and has no known height, so each contact near the usual height is
taken to be on it. Higher ones, as on stairs, keep their height. Z is up.
"""

from dataclasses import dataclass

import numpy as np

from ...body.body import Body
from ...body.ground import STAIR
from ...body.humanoid import Limb
from ...body.survey import planted_points
from ...math.peaks import runs
from ...math.rotations import rotated
from ...steps import Array
from .figure import Figure
from .frames import Y
from .segments import Frames
from .soles import ball_of, fingertips, sole_points

PALM = 0.025  # in leg lengths: from the bones of a flat hand to the floor
HAND_DOWN = 0.15  # in leg lengths: a still hand that is higher does not rest on the floor


@dataclass(frozen=True)
class Extremity:
    """A hand or foot."""

    anchors: Array  # (2, 3, T): the wrist and fingertips, or the ankle and ball
    lowest: Array  # (T,): the height of its underside


@dataclass(frozen=True)
class Support:
    anchors: Array  # (2, 3, T)
    clearance: Array  # (T,), of its underside above the floor
    is_down: Array  # (T,)


def hand_of(figure: Figure, arm: Limb, frames: Array) -> Extremity:
    anchors = _placed(figure, arm, frames, np.array([0 * Y, fingertips(figure, arm)]))
    return Extremity(anchors, anchors[:, 2].min(0) - PALM * figure.leg_length)


def foot_of(
    figure: Figure, leg: Limb, frames: Array, ankle_height: float | None = None
) -> Extremity:
    """Without an `ankle_height`, the sole is level with the ball."""
    ball = ball_of(figure, leg, frames)
    sole = sole_points(leg, ball, -ball[1, 0] if ankle_height is None else ankle_height)
    anchors = _placed(figure, leg, frames, np.array([0 * Y, ball]))
    return Extremity(anchors, _placed(figure, leg, frames, sole)[:, 2].min(0))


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
    extremities = [foot_of(capture, leg, frames[leg.end]) for leg in roles.legs]
    extremities += [hand_of(capture, arm, frames[arm.end]) for arm in roles.arms]
    heights, is_down = np.array([end.lowest for end in extremities]), np.array(are_down)
    lowest = heights.min(0)
    supported = lowest[is_down.any(0)]
    floor = float(np.percentile(supported, 25) if len(supported) else np.percentile(lowest, 5))
    is_down[2:] &= heights[2:] < floor + HAND_DOWN * capture.leg_length
    supports = [
        Support(end.anchors, (end.lowest - _levels(end.lowest, down, floor)).clip(0), down)
        for end, down in zip(extremities, is_down, strict=True)
    ]
    return supports, floor


def _levels(heights: Array, is_down: Array, floor: float) -> Array:
    """(T,): the floor's height under one limb, from contact to contact."""
    rows, levels = [], []
    for first, stop in runs(is_down):
        level = np.median(heights[first:stop])
        rows += [first, stop - 1]
        levels += [level if level < floor + STAIR else floor] * 2
    return np.asarray(np.interp(np.arange(len(heights)), rows or [0], levels or [floor]))


def _placed(figure: Figure, limb: Limb, frames: Array, points: Array) -> Array:
    return np.array([figure.heads[limb.end] + rotated(frames, point) for point in points])
