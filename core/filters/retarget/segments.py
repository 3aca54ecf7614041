"""The anatomical frame of each segment of a body, as ISB-style frames from joints and hinges.

A capture and a character in the same pose have the same frames, whatever their rest poses. Limbs
and fingers lie from joint to joint. The torso, collar bones and feet are instead measured from
standing upright, so that each body keeps its own build. A character is a figure with one pose.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...body.humanoid import Limb
from ...math.rotations import conjugate, cross, multiply, norm, rotated, unit
from ...steps import Array
from .figure import UPRIGHT, Figure
from .frames import X, Y, Z, aimed, angle_between, dot, frame, ramp, twisted

Frames = dict[int, Array]  # (4, T) by joint

CLEAR_AT_REST = np.radians((5, 20))  # from a bend that does not show the hinge to one that does
CLEAR_IN_MOTION = np.radians((15, 45))
REST_WEIGHT = 0.01  # of the rest pose, where one fully telling pose weighs 1
HANGING = np.radians((60, 30))  # from straight down: an arm that lifts its collar bone, and not
OVEREXTENDED = np.radians(40)  # the furthest that a knee bends backwards
ROLLED_OVER = np.radians(30)  # from straight backwards
RIGID = np.radians(2)
ANY_AXIS = np.radians(45)
LEANING = 1.5 * UPRIGHT  # a joint of the torso within this angle of an axis points along it


def segment_frames(figure: Figure) -> Frames:
    """The frames of all but the feet, which need a floor."""
    roles, frames = figure.roles, _torso(figure)
    chest = frames[roles.torso[-1]]
    for side, arm in zip((1, -1), roles.arms, strict=True):
        # In a T-pose the elbow bends forwards, and the thumb points that way too.
        t_pose = multiply(figure.stance, frame(side * X, -side * Y))
        frames |= _limb(figure, arm, t_pose)
        frames[arm.end] = _hand(figure, arm, t_pose, frames[arm.lower])
        for number, finger in enumerate(arm.digits):
            frames |= _finger(figure, finger, frames[arm.end], is_thumb=number == 0)
        if arm.girdle is not None:
            frames[arm.girdle] = _collar(figure, arm.girdle, frames[arm.upper], chest)
    return frames | leg_frames(figure)


def leg_frames(figure: Figure) -> Frames:
    """Those of the thighs and shins."""
    hanging = multiply(figure.stance, frame(-Y, X))
    left, right = (_limb(figure, leg, hanging) for leg in figure.roles.legs)
    return left | right


def pelvis_frame(figure: Figure) -> Array:
    roles = figure.roles
    if figure.has_natural_rest:
        return figure.carried(roles.hips, figure.stance)
    up = figure.usual(roles.hips, figure.middle(roles.arms) - figure.middle(roles.legs))
    left = figure.usual(roles.hips, figure.left(roles.legs))
    return figure.carried(roles.hips, frame(figure.nearest_axis(up, LEANING), left))


def with_true_wrists(capture: Figure) -> Figure:
    """Some captures, such as CMU's, only twist their hand bone, and bend the wrist one bone on."""
    left, right = (_with_true_wrist(capture, arm) for arm in capture.roles.arms)
    return replace(capture, roles=replace(capture.roles, arms=(left, right)))


def _with_true_wrist(capture: Figure, arm: Limb) -> Limb:
    fingers = [finger for finger in arm.digits[1:] if finger]
    if len(fingers) != 1:
        return arm
    metacarpal = capture.metacarpal(arm, fingers[0])
    if metacarpal is not None and not capture.has_length(capture.link(arm.end, metacarpal)):
        return replace(arm, end=metacarpal)
    if len(fingers[0]) < 2:
        return arm
    (wrist, *finger), forearm = fingers[0], capture.links(arm)[1]
    bends = angle_between(forearm, capture.link(arm.end, wrist))
    further_bends = angle_between(forearm, capture.link(wrist, finger[0]))
    if np.ptp(bends) < RIGID < np.ptp(further_bends):
        return replace(arm, end=wrist, digits=(arm.digits[0], tuple(finger), (), (), ()))
    return arm


def _torso(figure: Figure) -> Frames:
    roles = figure.roles
    joints = [*roles.torso, *roles.neck_and_head]
    if figure.has_natural_rest:
        return {joint: figure.carried(joint, figure.stance) for joint in joints}

    # A straight spine stands in for the rest pose. Such files have a joint's axes along the
    # body's, so snapping to those keeps a lean that lasts for the whole clip.
    up = figure.middle(roles.arms) - figure.middle(roles.legs)
    frames = {roles.hips: pelvis_frame(figure)}
    for joint, following in pairwise([*joints[1:], joints[-1]]):
        link = figure.link(joint, following)
        if figure.has_length(link):
            up = link
            along = figure.usual(joint, up)
        else:
            along = figure.nearest_axis(figure.usual(joint, up), LEANING)
        is_low = joint in joints[: (len(roles.spine) + 2) // 2]
        left = figure.usual(joint, figure.left(roles.legs if is_low else roles.arms))
        left = figure.nearest_axis(left, ANY_AXIS)
        frames[joint] = figure.carried(joint, frame(along, left))
    return frames


def _collar(figure: Figure, collar: int, upper_arm: Array, chest: Array) -> Array:
    """A collar bone is neutral while its arm hangs. That of a T-pose is often raised."""
    hangs = ramp(angle_between(rotated(upper_arm, Y), -rotated(chest, Y)), *HANGING)
    if figure.has_natural_rest and not hangs.any():
        return figure.carried(collar, figure.stance)
    return figure.fitted(collar, chest, hangs + REST_WEIGHT / len(hangs))


def _limb(figure: Figure, limb: Limb, straight: Array) -> Frames:
    """Both segments, with the hinge between them as their X axis."""
    upper, lower = figure.links(limb)
    rest_upper, rest_lower = figure.at_rest.links(limb)
    resting = _hinged(aimed(straight, rest_upper), rest_lower, CLEAR_AT_REST)
    if upper.shape[1] == 1 and np.allclose(upper, rest_upper):
        return {limb.upper: resting, limb.lower: aimed(resting, lower)}

    # The hinge is fixed in the last bone above it, which may be a twist bone.
    parent = figure.rig.parents[limb.lower]
    carrier = parent if parent in limb.upper_twists else limb.upper
    normals = cross(unit(upper), unit(lower))
    weights = norm(normals) ** 2
    if figure.has_natural_rest and limb in figure.roles.legs:
        # A knee that bends backwards shows a thigh that the capture has rolled over.
        weights *= dot(normals, rotated(figure.carried(carrier, resting), X)) > 0
    hinge = figure.usual(carrier, normals, weights) * weights.sum()
    if figure.has_natural_rest or not hinge.any():
        hinge = hinge + rotated(resting, X) * REST_WEIGHT * len(weights)
    hinges = rotated(figure.turns[carrier], hinge)
    if limb in figure.roles.legs:
        is_rolled = angle_between(hinges, -normals) < ROLLED_OVER
        is_rolled &= angle_between(upper, lower) > OVEREXTENDED
        hinges = np.where(is_rolled, -hinges, hinges)
    frames = _hinged(frame(upper, hinges), lower, CLEAR_IN_MOTION)
    return {limb.upper: frames, limb.lower: aimed(frames, lower)}


def _hinged(upper: Array, lower: Array, clear: Array) -> Array:
    """Twists an upper segment's frames into the plane of the bend, as far as that is clear."""
    bend = rotated(conjugate(upper), unit(lower))
    angle = np.arctan2(bend[0], bend[2])
    clarity = ramp(np.arcsin(norm(bend[[0, 2]]).clip(max=1)), *clear)
    # A joint that is bent backwards is overextended, and has not turned round.
    return twisted(upper, angle * clarity * ramp(abs(angle), np.pi * 5 / 6, np.pi / 3))


def _hand(figure: Figure, arm: Limb, t_pose: Array, forearm: Array) -> Array:
    """From the wrist to the knuckles, with Z towards the thumb."""
    rest, hand = figure.at_rest, arm.end
    upper, lower = rest.links(arm)
    if figure.has_natural_rest:
        resting = aimed(_hinged(aimed(t_pose, upper), lower, CLEAR_AT_REST), lower)
    else:
        resting = frame(lower, figure.usual(arm.lower, rotated(forearm, X)))
        resting = frame(lower, figure.nearest_axis(rotated(resting, X), ANY_AXIS))

    thumb, *fingers = arm.digits or ((),)
    knuckles = [figure.heads[finger[0]] for finger in fingers if finger]
    if knuckles and figure.has_length(palm := np.mean(knuckles, 0) - figure.heads[hand]):
        resting = aimed(resting, figure.usual(hand, palm))
    across = [knuckles[0] - knuckles[-1]] if knuckles else []
    across += [figure.link(hand, joint) for joint in thumb[:2]]
    for thumbwards in across:
        side = cross(rotated(figure.carried(hand, resting), Y), thumbwards)
        if figure.has_length(side):
            return figure.carried(hand, frame(rotated(resting, Y), figure.usual(hand, side)))
    return figure.carried(hand, resting)


def _finger(figure: Figure, joints: tuple[int, ...], hand: Array, is_thumb: bool) -> Frames:
    """Each bone swings away from the one before. The last is straight in the rest pose."""
    if not joints:
        return {}
    frames, previous = {}, aimed(hand, rotated(hand, Y + Z * is_thumb))
    for joint, following in pairwise(joints):
        link = figure.link(joint, following)
        previous = aimed(previous, link) if norm(link).min() > 1e-4 else previous
        frames[joint] = previous = figure.fitted(joint, previous)
    before = joints[-2] if len(joints) > 1 else figure.rig.parents[joints[-1]]
    resting = multiply(conjugate(figure.turns[before]), previous)
    return frames | {joints[-1]: figure.carried(joints[-1], resting)}
