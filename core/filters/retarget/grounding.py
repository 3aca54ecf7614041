"""Keeps a capture's contacts on a character of other proportions.

While a hand or foot is down, its stillest point moves only as the capture's does, and its
underside is as far from the floor. The hips and the torso take up what they can of that, so that
the limbs keep the capture's bend. Two-bone soft IK does the rest. Z is up, and times are seconds.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ...body.ground import BLUR
from ...body.humanoid import Limb
from ...body.ik import hips_shift, limb_turns
from ...math.peaks import runs
from ...math.rotations import TINY, conjugate, cross, exp, log, multiply, norm, rotated
from ...math.smoothing import whittaker
from ...model.motion import Motion
from ...steps import Array
from ..feet.lock_targets import lifting_turn, smoothed_in_air
from .figure import Figure
from .frames import X, Y, Z, ramp, unit
from .matching import turns_to
from .posing import posed
from .segments import Frames
from .soles import TOE, ball_of, rest_floor, toe_of
from .supports import Extremity, Support, foot_of, hand_of

EASE = 0.08  # the time scale on which a correction comes and goes
FIRM = 1e6  # the weight of a sample in a contact, against 1 in the air
NEAR_FLOOR = 0.3, 0.05  # in leg lengths: from a foot that is free of the floor to one that is not
HAND_WEIGHT = 0.02  # against a foot's, in setting the height of the hips
STEEPEST_LEAN = np.radians(35)  # that the torso adds to bring the hands to the floor
SHORT_LEVER = 0.25  # in leg lengths: a torso that overhangs the hips by less hardly leans
FLESH = 0.06  # in leg lengths: the least height of a knee, an elbow or a joint of the torso


@dataclass(frozen=True)
class Pose:
    """A character's anatomical frames, and its place."""

    character: Figure
    resting: Frames
    frames: Frames
    middle: Array  # (3, T), between the hip joints

    def figure(self) -> Figure:
        return posed(self.character, turns_to(self.frames, self.resting), self.middle)

    def extremities(self) -> list[Extremity]:
        """The feet and then the hands."""
        figure, roles = self.figure(), self.character.roles
        feet = [
            foot_of(figure, leg, self.frames[leg.end], self.rest_height(leg.end))
            for leg in roles.legs
        ]
        return feet + [hand_of(figure, arm, self.frames[arm.end]) for arm in roles.arms]

    def rest_height(self, joint: int) -> float:
        character = self.character
        above_origin = rotated(conjugate(character.stance), character.link(0, joint))[1, 0]
        return float(character.heads[0, 2, 0] + above_origin - rest_floor(character))

    def turned(self, joints: list[int], turn: Array) -> "Pose":
        turned = {
            joint: multiply(turn, self.frames[joint]) for joint in joints if joint in self.frames
        }
        return replace(self, frames=self.frames | turned)


def grounded(pose: Pose, supports: list[Support], timing: Motion) -> Pose:
    """`supports` are the capture's feet and hands, at the character's size."""
    roles, rate = pose.character.roles, timing.rate
    floor, leg_length = rest_floor(pose.character), pose.character.leg_length
    planted = np.array([_eased(support.is_down.astype(float), rate) for support in supports])
    clearances = np.array([support.clearance for support in supports])
    nearness = planted.copy()
    nearness[:2] = np.maximum(planted[:2], ramp(clearances[:2] / leg_length, *NEAR_FLOOR))

    def rises() -> Array:
        """(4, T): how far each limb's end is too low."""
        return np.asarray(floor + clearances - [end.lowest for end in pose.extremities()])

    # The lowest foot bears the weight, and the hands do where no foot is down.
    weights = nearness * (planted + 0.05) * np.array([[1], [1], [HAND_WEIGHT], [HAND_WEIGHT]])
    pose = replace(pose, middle=pose.middle + Z * _filled(rises(), weights, rate))
    pose = replace(pose, middle=pose.middle + Z * _eased(_depth(pose, floor), rate))
    pose = _leaning(pose, _filled(rises()[2:], planted[2:], rate) * planted[2:].max(0))

    figure, limbs, targets = pose.figure(), roles.legs + roles.arms, []
    for limb, end, support, rise, near in zip(
        limbs, pose.extremities(), supports, rises(), nearness, strict=True
    ):
        lift = np.maximum(rise * near, floor - end.lowest)
        targets.append(figure.heads[limb.end] + _holding(end, support, rate) + Z * lift)
    reaches = [
        (_corners(figure, limb), *target)
        for limb, *target in zip(limbs, targets, planted, strict=True)
    ]
    shift = hips_shift([(corners, place, down) for corners, place, down in reaches], timing)
    pose = replace(pose, middle=pose.middle + shift)

    figure = pose.figure()
    for limb, target, near, down, support in zip(
        limbs, targets, nearness, planted, supports, strict=True
    ):
        # A limb that is far from the floor moves with the body, but never into the floor.
        carried = shift * (1 - near)
        carried[2] = np.maximum(carried[2], np.minimum(floor + FLESH * leg_length - target[2], 0))
        pose = _reaching(pose, _corners(figure, limb), limb, target + carried, down, support, rate)
    return _toes_on_floor(pose, floor)


def _corners(figure: Figure, limb: Limb) -> Array:
    return np.asarray(figure.heads[[limb.upper, limb.lower, limb.end]])


def _eased(values: Array, rate: float) -> Array:
    """A smooth curve that is nowhere below the values."""
    radius = max(round(2 * EASE * rate), 1)
    widened = maximum_filter1d(values, 2 * radius + 1)
    return np.asarray(gaussian_filter1d(widened, radius / 2.5, radius=radius, mode="nearest"))


def _filled(values: Array, weights: Array, rate: float) -> Array:
    """(T,): the weighted mean of (n, T) values, smoothed, and bridged where they have no weight."""
    total = weights.sum(0)
    mean = (values * weights).sum(0) / (total + TINY)
    trust = (total / HAND_WEIGHT).clip(1e-6, 1)
    return whittaker(mean, trust, (EASE * rate / 3) ** 4, tension=(EASE * rate / 3) ** 2)


def _depth(pose: Pose, floor: float) -> Array:
    """(T,): how far the torso or a knee is in the floor, as when lying or kneeling."""
    roles = pose.character.roles
    joints = [roles.hips, *roles.spine, *roles.neck, *([] if roles.head is None else [roles.head])]
    joints += [joint for leg in roles.legs for joint in (leg.upper, leg.lower)]
    lowest = pose.figure().heads[joints, 2].min(0)
    return np.asarray((floor + FLESH * pose.character.leg_length - lowest).clip(0))


def _leaning(pose: Pose, rise: Array) -> Pose:
    """Tilts the torso about the hips, so that the shoulders rise by so much."""
    figure, roles = pose.figure(), pose.character.roles
    lever = cross(figure.middle(roles.arms) - figure.middle(roles.legs), Z)
    damped = norm(lever) ** 2 + (SHORT_LEVER * pose.character.leg_length) ** 2
    angle = STEEPEST_LEAN * np.tanh(rise * norm(lever) / damped / STEEPEST_LEAN)
    collars = [arm.girdle for arm in roles.arms if arm.girdle is not None]
    return pose.turned([roles.hips, *roles.spine, *collars], exp(unit(lever) * angle / 2))


def _holding(end: Extremity, support: Support, rate: float) -> Array:
    """(3, T): the level shift with which a limb's end slides only as the capture's does."""
    steps = np.diff(support.anchors)
    speeds = norm(np.diff(gaussian_filter1d(support.anchors, BLUR * rate, mode="nearest")), 1)
    stillness = (speeds[:, None] + 1e-6) ** -4.0
    slips = ((steps - np.diff(end.anchors)) * stillness).sum(0) / stillness.sum(0)
    drift, shift = np.cumsum(np.insert(slips, 0, 0, axis=1), 1), np.zeros_like(end.anchors[0])
    for first, stop in runs(support.is_down):
        shift[:2, first:stop] = drift[:2, first:stop] - drift[:2, first:stop].mean(1, keepdims=True)
    stiffness = (EASE * rate) ** 4
    weights = np.where(support.is_down, FIRM * (1 + stiffness), 1)
    return whittaker(shift, weights, stiffness, tension=(2 * EASE * rate) ** 2)


def _reaching(
    pose: Pose,
    corners: Array,
    limb: Limb,
    place: Array,
    planted: Array,
    support: Support,
    rate: float,
) -> Pose:
    hinge = rotated(pose.frames[limb.upper], X)
    turns = limb_turns(corners, [hinge], place, planted)
    aim, bend = (exp(smoothed_in_air(log(turn), support.is_down, rate)) for turn in turns)
    return pose.turned([limb.lower], bend).turned([limb.upper, limb.lower], aim)


def _toes_on_floor(pose: Pose, floor: float) -> Pose:
    """Bends the toes up where their tips would be in the floor."""
    figure = pose.figure()
    for leg in pose.character.roles.legs:
        if (toe := toe_of(leg)) is None:
            continue
        foot = pose.frames[leg.end]
        pose = replace(pose, frames={toe: foot} | pose.frames)
        length = TOE * ball_of(figure, leg, foot)[2]
        tip = rotated(pose.frames[toe], length * Z - pose.rest_height(toe) * Y)
        pose = pose.turned([toe], exp(lifting_turn(tip, floor - figure.heads[toe, 2])))
    return pose
