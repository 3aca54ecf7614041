"""Keeps a capture's contacts on a character of other proportions.

While a hand or foot is down, its stillest point moves only as the capture's does, and its
underside is as far from the floor. The hips and the torso take up what they can of that, so that
the limbs keep the capture's bend. Two-bone soft IK does the rest. Z is up, and times are seconds.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ...body.humanoid import Limb
from ...body.ik import hips_shift, limb_turns
from ...math.peaks import runs
from ...math.rotations import TINY, cross, exp, log, multiply, norm, rotated, unit
from ...math.smoothing import whittaker
from ...model.motion import Motion
from ...steps import Array, Steps
from ..feet.lock_targets import smoothed_in_air
from .frames import X, Y, Z, angle_between, ramp, swing
from .matching import turns_to
from .puppet import Pose
from .soles import TOES_BEND, lowest_of, toe_of
from .supports import PALM, Extremity, Support, pivot_weights, with_rests

STAGE = "Retargeting the motion"
FEET, HANDS, LIMBS = slice(2), slice(2, None), slice(None)  # among the supports

EASE = 0.08  # the time scale on which a correction comes and goes
FIRM = 1e6  # the weight of a sample in a contact, against 1 in the air
NEAR_FLOOR = 0.3, 0.05  # in leg lengths: from a foot that is free of the floor to one that is not
HAND_WEIGHT = 0.5  # against a foot's, in placing the hips
PASSING_WEIGHT = 0.05  # the same, of a foot that is near the floor but not down
SWAY = 0.03  # the time scale on which the hips follow
STRAIGHT = 0.3  # in radians: a limb that is bent less turns far for a small change of reach
OVERSIZE = 1.25  # a hand or foot that is longer than this times the capture's is tilted less
OVERTURNED = np.radians((150, 90))  # from a sole or palm that faces away from the floor, to not
WIDE_HIPS = 0.8  # in leg lengths: a pelvis that is much narrower turns as the capture's does
ROUNDS, ROUNDS_WITH_HANDS = 3, 7  # hands and feet pull the body against each other
LIFTS = 3  # smoothing takes back a part of each
ENVELOPE_ROUNDS = 20
STEEPEST_LEAN = np.radians(25)  # that the torso adds in one round
SINKS = 0.003  # in leg lengths: how far a sole may be in the floor
FLESH = 0.06  # in leg lengths: the least height of a knee, an elbow or a joint of the torso


def grounded(pose: Pose, supports: list[Support], timing: Motion) -> Steps[Pose]:
    """`supports` are the capture's feet and hands, at the character's size."""
    roles, rate = pose.character.roles, timing.rate
    limbs = roles.legs + roles.arms
    supports = [
        with_rests(end, pose.character.leg_length, rate) for end in supports[:2]
    ] + supports[2:]
    planted = np.array([_eased(support.is_down.astype(float), rate) for support in supports])
    clearances = np.array([support.clearance for support in supports])
    nearness = ramp(clearances / pose.character.leg_length, *NEAR_FLOOR)
    nearness[2:] *= planted[2:]  # a hand that only passes the floor is not drawn to it
    nearness = np.maximum(nearness, planted)

    pose = _flattened(pose, supports, nearness)
    lowest = np.array([foot.lowest for foot in pose.feet()])
    pose = _uncurled(pose, nearness[:2], rate)
    pose = _toes_on_floor(pose, lowest - clearances[:2], rate)

    pivots = [pivot_weights(support, pose.character.leg_length, rate) for support in supports]

    def corrections(ends: list[Extremity], which: slice) -> Array:
        """(n, 3, T): how far these limbs' ends are from where they should be."""
        parts = zip(ends, supports[which], pivots[which], strict=True)
        return np.array([_correction(*part, pose.puppet.floor, rate) for part in parts])

    # Block coordinate descent: the hips follow the limbs that bear weight, and the torso the hands.
    weights = nearness * (planted + PASSING_WEIGHT)
    weights[2:] *= HAND_WEIGHT
    weights /= STRAIGHT + np.array([_bend(pose, limb) for limb in limbs]).clip(max=1)
    for round_ in range(ROUNDS_WITH_HANDS if planted[2:].any() else ROUNDS):
        yield STAGE
        if round_ < ROUNDS:  # more would undo the damping
            left, right = corrections(pose.feet(), FEET)
            pose = _swivelled(pose, _smooth((left - right) * nearness[:2].prod(0), rate))
        shifts = corrections(pose.feet() + pose.hands(), LIMBS)
        pose = pose.shifted(_filled(shifts, weights, rate))
        pose = pose.shifted(Z * _eased(_depth(pose), rate))
        if planted[2:].any():
            shift = _filled(corrections(pose.hands(), HANDS), planted[2:], rate) * planted[2:].max(
                0
            )
            pose = _leaning(pose, shift)

    shifts = corrections(pose.feet() + pose.hands(), LIMBS)
    shifts[:, 2] *= nearness
    places = pose.heads([limb.end for limb in limbs]) + shifts
    corners = [_corners(pose, limb) for limb in limbs]
    pose = pose.shifted(hips_shift(list(zip(corners, places, planted, strict=True)), timing))

    starts = pose.heads([limb.end for limb in limbs])
    for index, limb in enumerate(limbs):
        yield STAGE
        # A limb that is far from the floor moves with the body, but never into the floor.
        shift = shifts[index] + nearness[index] * (corners[index][-1] - starts[index])
        depth = (_sinking(pose, limb) - shift[2]).clip(0)
        rounded = gaussian_filter1d(depth, SWAY * rate, mode="nearest")  # or the knee would pop
        shift[2] += np.maximum(rounded, _eased(depth, rate) * (1 - planted[index]))
        pose = _reaching(pose, limb, shift, planted[index], supports[index].is_down, rate)
    for index, leg in enumerate(roles.legs):
        yield STAGE
        pose = _lifted(pose, leg, supports[index].is_down, rate)
    return pose


def _reaching(
    pose: Pose, limb: Limb, shift: Array, planted: Array, is_exact: Array, rate: float
) -> Pose:
    """Moves a limb's end by IK. Where it need not be exact, the limb's turns are smoothed."""
    corners, hinge = _corners(pose, limb), rotated(pose.frames[limb.upper], X)
    turns = limb_turns(corners, [hinge], corners[-1] + shift, planted)
    aim, bend = (exp(smoothed_in_air(log(turn), is_exact, rate)) for turn in turns)
    return pose.turned([limb.lower], bend).turned([limb.upper, limb.lower], aim)


def _lifted(pose: Pose, leg: Limb, is_down: Array, rate: float) -> Pose:
    """Raises a foot out of the floor: with smoothed turns first, and exactly for what is left."""
    free = np.zeros_like(is_down)
    for lift in range(LIFTS + 1):
        if (depth := _sinking(pose, leg)).max() <= 0:
            break
        is_exact = is_down | (depth > 0) if lift == LIFTS else free
        pose = _reaching(pose, leg, Z * _envelope(depth, SWAY * rate), free, is_exact, rate)
    return pose


def _envelope(values: Array, width: float) -> Array:
    """The smooth curve nearest to 0 that is nowhere below the values, by an active set method.

    `width` is its time scale in samples.
    """
    stiffness, is_active = width**4, values > 0
    for _ in range(ENVELOPE_ROUNDS):
        weights = np.where(is_active, FIRM * (1 + stiffness), 1)
        curve = whittaker(values * is_active, weights, stiffness)
        is_active = curve < values
    return np.asarray(np.maximum(curve, values).clip(0))


def _sinking(pose: Pose, limb: Limb) -> Array:
    """(T,): how far a wrist, or a foot with its toes as they are, is too deep in the floor."""
    leg_length = pose.character.leg_length
    bottom = pose.puppet.floor - SINKS * leg_length
    if limb in pose.character.roles.arms:
        return np.asarray(bottom + PALM * leg_length - pose.heads(limb.end)[2])
    shoe, toe = pose.puppet.shoes[limb], toe_of(limb)
    lowest = pose.heads(limb.end)[2] + lowest_of(shoe.foot, pose.frames[limb.end])
    if toe is not None:
        lowest = np.minimum(lowest, pose.heads(toe)[2] + lowest_of(shoe.toes, pose.frames[toe]))
    return np.asarray(bottom - lowest)


def calibration(pose: Pose) -> Pose:
    """The character's own T-pose: at rest but for its arms, so that extraction knows it as one."""
    roles, turns = pose.character.roles, turns_to(pose.frames, pose.puppet.resting)
    carriers = dict.fromkeys(pose.frames, roles.hips)
    for arm in roles.arms:
        carriers |= dict.fromkeys(sum(arm.digits, (arm.end,)), arm.end)
        carriers |= {arm.upper: arm.upper, arm.lower: arm.lower}
    frames = {
        joint: multiply(turns[carriers[joint]], pose.puppet.resting[joint]) for joint in pose.frames
    }
    return standing(pose.with_frames(frames))


def standing(pose: Pose) -> Pose:
    """With its lower foot on the floor."""
    lowest = np.min([foot.lowest for foot in pose.feet()], 0)
    return pose.shifted(Z * (pose.puppet.floor - lowest))


def _corners(pose: Pose, limb: Limb) -> Array:
    return pose.heads([limb.upper, limb.lower, limb.end])


def _bend(pose: Pose, limb: Limb) -> Array:
    return angle_between(rotated(pose.frames[limb.upper], Y), rotated(pose.frames[limb.lower], Y))


def _flattened(pose: Pose, supports: list[Support], nearness: Array) -> Pose:
    """Tilts large hands and feet less on the floor, or they would prop their limbs up."""
    roles, lengths = pose.character.roles, [end.length for end in pose.feet() + pose.hands()]
    undersides = -Y, -Y, X, -X
    for limb, support, near, length, underside in zip(
        roles.legs + roles.arms, supports, nearness, lengths, undersides, strict=True
    ):
        facing = rotated(pose.frames[limb.end], underside)
        share = max(1 - OVERSIZE * support.length / (length + TINY), 0) * near
        share *= ramp(angle_between(facing, -Z), *OVERTURNED)
        pose = pose.turned([limb.end, *sum(limb.digits, ())], exp(share * log(swing(facing, -Z))))
    return pose


def _eased(values: Array, rate: float) -> Array:
    """A smooth curve that is nowhere below the values."""
    radius = max(round(2 * EASE * rate), 1)
    widened = maximum_filter1d(values, 2 * radius + 1)
    return np.asarray(gaussian_filter1d(widened, radius / 2.5, radius=radius, mode="nearest"))


def _filled(shifts: Array, weights: Array, rate: float) -> Array:
    """(3, T): the weighted mean of (n, 3, T) shifts, smoothed, and bridged where none counts."""
    total = weights.sum(0)
    mean = (shifts * weights[:, None]).sum(0) / (total + TINY)
    trust, width = (total / PASSING_WEIGHT).clip(1e-6, 1), SWAY * rate
    return whittaker(mean, trust, width**4, tension=width**2)


def _depth(pose: Pose) -> Array:
    """(T,): how far the torso or a knee is in the floor, as when lying or kneeling."""
    roles = pose.character.roles
    joints = [roles.hips, *roles.spine, *roles.neck, *([] if roles.head is None else [roles.head])]
    joints += [joint for leg in roles.legs for joint in (leg.upper, leg.lower)]
    lowest = pose.heads(joints)[:, 2].min(0)
    return np.asarray((pose.puppet.floor + FLESH * pose.character.leg_length - lowest).clip(0))


def _swivelled(pose: Pose, shift: Array) -> Pose:
    """Turns a wide pelvis, to move the left hip against the right by part of `shift`."""
    roles = pose.character.roles
    across = pose.posture.figure.link(roles.legs[1].upper, roles.legs[0].upper)
    damping = (WIDE_HIPS * pose.character.leg_length) ** 2
    turn = cross(across, shift) / (norm(across) ** 2 + damping)
    halves = [leg.girdle for leg in roles.legs if leg.girdle is not None]
    return pose.turned([roles.hips, *halves], exp(turn / 2))


def _leaning(pose: Pose, shift: Array) -> Pose:
    """Turns the torso about the hips, so that the shoulders move as near to `shift` as they can."""
    figure, roles = pose.posture.figure, pose.character.roles
    torso = figure.middle(roles.arms) - figure.middle(roles.legs)
    turn = cross(torso, shift) / norm(torso) ** 2
    turn = unit(turn) * STEEPEST_LEAN * np.tanh(norm(turn) / STEEPEST_LEAN)
    collars = [arm.girdle for arm in roles.arms if arm.girdle is not None]
    return pose.turned([roles.hips, *roles.spine, *roles.neck, *collars], exp(turn / 2))


def _correction(
    end: Extremity, support: Support, pivots: Array, floor: float, rate: float
) -> Array:
    """(3, T): the shift of a limb's end. Jitter in its height would shake a straight knee."""
    rise = floor + support.clearance - end.lowest
    return np.asarray(_holding(end, support, pivots, rate) + Z * _smooth(rise, rate))


def _smooth(values: Array, rate: float) -> Array:
    return whittaker(values, np.ones(values.shape[-1]), (SWAY * rate) ** 4)


def _holding(end: Extremity, support: Support, pivots: Array, rate: float) -> Array:
    """(3, T): the level shift with which a limb's end slides only as the capture's does."""
    if not support.is_down.any():
        return np.zeros_like(end.anchors[0])
    slips = (np.diff(support.anchors - end.anchors) * pivots[:, None]).sum(0)
    drift, shift = np.cumsum(np.insert(slips, 0, 0, axis=1), 1), np.zeros_like(end.anchors[0])
    for first, stop in runs(support.is_down):
        shift[:2, first:stop] = drift[:2, first:stop] - drift[:2, first:stop].mean(1, keepdims=True)
    stiffness = (EASE * rate) ** 4
    weights = np.where(support.is_down, FIRM * (1 + stiffness), 1)
    return whittaker(shift, weights, stiffness, tension=(2 * EASE * rate) ** 2)


def _toe_tip(pose: Pose, leg: Limb, toe: int) -> Array:
    """(3, T): from the toes' joint to the front of the sole."""
    toes = pose.puppet.shoes[leg].toes
    return rotated(pose.frames[toe], toes[2].max() * Z + toes[1].min() * Y)


def _uncurled(pose: Pose, nearness: Array, rate: float) -> Pose:
    """Straightens toes that curl down near the floor. They would dig in, and then snap up."""
    for leg, near in zip(pose.character.roles.legs, nearness, strict=True):
        if (toe := toe_of(leg)) is not None:
            toes, up = pose.frames[toe], rotated(pose.frames[leg.end], Y)
            curl = (angle_between(rotated(toes, Z), up) - np.pi / 2).clip(0)
            pose = pose.turned([toe], exp(-rotated(toes, X) * curl * _eased(near, rate) / 2))
    return pose


def _toes_on_floor(pose: Pose, floors: Array, rate: float) -> Pose:
    """Bends the toes up where their tips would be in the floor under each foot."""
    unbent = pose
    for leg, floor in zip(pose.character.roles.legs, floors, strict=True):
        if (toe := toe_of(leg)) is None:
            continue
        # The tip swings on a circle about the toes' hinge. An overturned foot is left alone.
        hinge, arm = rotated(pose.frames[toe], X), _toe_tip(pose, leg, toe)
        slope = cross(arm, hinge)[2]
        past_lowest, radius = np.arctan2(slope, -arm[2]), np.hypot(slope, arm[2]) + TINY
        height = (unbent.heads(toe)[2] - floor) / radius
        bend = (np.arccos(height.clip(-1, 1)) - past_lowest).clip(0, TOES_BEND)
        bend *= ramp(past_lowest, -np.pi / 2, -np.pi / 6) * ramp(height, 2, 1)
        bend = _envelope(bend, EASE * rate)
        pose = pose.turned([toe], exp(-hinge * bend / 2))
    return pose
