"""The frames of the feet, and the points on which hands and feet touch the floor.

A character's soles are flat in its rest pose. A capture's often are not, so they are taken to be
flat where it stands on them. Lengths are in leg lengths, and Z is up.
"""

from typing import NamedTuple

import numpy as np

from ...body.humanoid import Limb
from ...math.rotations import conjugate, cross, exp, norm, rotated
from ...model.kinematics import HEAD, placed
from ...steps import Array
from .figure import Figure
from .frames import X, Y, Z, angle_between, dot, frame
from .segments import Frames

INSTEP = np.radians(25)  # how steeply a usual foot falls from the ankle to the ball
FLAT = np.radians(30)  # a foot that seems tilted further stands on its toes or its side
STANDING = np.radians(35)  # a shin that leans further does not stand on a flat foot
ANKLE_HEIGHT, BALL_AHEAD = 0.08, 0.15  # of a foot that has no joint for its toes
HEEL, TOE = 0.3, 0.45  # behind the ankle and beyond the ball, as shares of the way between them
SOLE_EDGE = 0.015  # skin that is no higher than this is on the sole
LARGEST_FOOT = 0.8  # skin beyond this is no part of the foot
TOES_BEND = np.radians(55)  # at most
HAND_LENGTH = 0.5  # at least, as a share of the forearm
ORIGIN_BELOW = 0.2  # an object's origin that is at most this far below the feet is on their floor


class Sole(NamedTuple):
    """A line under a foot, measured from the ankle."""

    depth: float
    heel: float
    tip: float


class Shoe(NamedTuple):
    """The points of a character's foot that can touch the floor."""

    sole: Sole
    foot: Array  # (3, n), from the ankle in the foot's frame
    toes: Array  # (3, m), from the toes' joint in their frame


def toe_of(leg: Limb) -> int | None:
    return leg.digits[0][0] if leg.digits and leg.digits[0] else None


def resting_foot(figure: Figure, leg: Limb) -> Array:
    """(4, 1): a level frame that points from the ankle to the toes."""
    up, toe = rotated(figure.stance, Y), toe_of(leg)
    if toe is not None and figure.has_length(left := cross(up, figure.at_rest.link(leg.end, toe))):
        return frame(up, left)
    return figure.stance


def resting_feet(figure: Figure) -> Frames:
    """The frames of a character's feet and toes."""
    legs = figure.roles.legs
    return {
        joint: resting_foot(figure, leg)
        for leg in legs
        for joint in (leg.end, *sum(leg.digits, ()))
    }


def captured_foot(figure: Figure, leg: Limb, shin: Array, is_down: Array) -> Frames:
    """The frames of a foot and its toes, given (T,) where it is down."""
    foot, toe = leg.end, toe_of(leg)
    left, shin_up = figure.usual(foot, rotated(shin, X)), -rotated(shin, Y)
    has_ball = toe is not None and figure.has_length(figure.link(foot, toe))
    ball = figure.usual(foot, figure.link(foot, toe)) if toe is not None and has_ball else None
    if figure.has_natural_rest:
        front = rotated(resting_foot(figure, leg), Z)
    elif ball is not None:
        front = rotated(exp(-left * INSTEP / 2), ball)
    else:
        front = cross(left, figure.usual(foot, shin_up))
    up = cross(front, left)

    is_flat = is_down & (angle_between(rotated(figure.turns[foot], up), Z) < FLAT)
    is_flat &= angle_between(shin_up, Z) < STANDING
    if is_flat.any():
        # The median leaves out heel strike and toe-off.
        ups = rotated(conjugate(figure.turns[foot]), Z)
        up = np.median(ups[:, is_flat], 1, keepdims=True)
        tilts = angle_between(ups, up)
        is_flat &= tilts <= np.median(tilts[is_flat])
    frames = {foot: figure.carried(foot, frame(up, cross(up, front if ball is None else ball)))}
    if toe is not None:
        frames[toe] = figure.fitted(toe, frames[foot], is_flat if is_flat.any() else 1)
    return frames


def rest_floor(figure: Figure) -> float:
    """The height of the floor that a character stands on in its rest pose."""
    rest, legs = figure.at_rest, figure.roles.legs
    joints = [joint for leg in legs for joint in (leg.end, *sum(leg.digits, ()))]
    up, origin = rotated(figure.stance, Y), rest.heads[0]
    lowest = min(float(dot(up, rest.heads[joint] - origin)[0]) for joint in joints)
    is_on_origin = 0 <= lowest < ORIGIN_BELOW * figure.leg_length
    if is_on_origin:
        return float(origin[2, 0])
    skin = np.hstack([_foot_skin(figure, leg)[0] for leg in legs])
    return float(origin[2, 0] + dot(up, skin - origin).min(initial=lowest))


def ball_of(figure: Figure, leg: Limb, foot: Array) -> Array:
    """(3, 1): from the ankle to the ball, in the foot's frame."""
    toe = toe_of(leg)
    if toe is None or not figure.has_length(figure.link(leg.end, toe)):
        return (BALL_AHEAD * Z - ANKLE_HEIGHT * Y) * figure.leg_length
    return np.asarray(rotated(conjugate(foot), figure.link(leg.end, toe)).mean(1, keepdims=True))


def rest_height(character: Figure, joint: int) -> float:
    above_origin = dot(rotated(character.stance, Y), character.link(0, joint))[0]
    return float(character.heads[0, 2, 0] + above_origin - rest_floor(character))


def usual_sole(ball: Array) -> Sole:
    """The sole of a foot of which only the joints are known. It is level with the ball."""
    ahead = float(ball[2, 0])
    return Sole(-float(ball[1, 0]), -HEEL * ahead, (1 + TOE) * ahead)


def _foot_skin(character: Figure, leg: Limb) -> tuple[Array, Array]:
    """The (3, n) points of a foot's skin in the rest pose, and their joints."""
    skin, ankle = character.rig.skin, character.rest[leg.end, HEAD]
    places = placed(character.rest[skin.joints], skin.places)[..., 0].T
    is_on_foot = character.rig.subtree[leg.end, skin.joints] > 0
    is_on_foot &= norm(places - ankle) < LARGEST_FOOT * character.leg_length
    return places[:, is_on_foot], skin.joints[is_on_foot]


def shoe_of(character: Figure, leg: Limb) -> Shoe:
    """A character's foot: its skin if that is known, and else a usual sole on its floor."""
    foot, toe = resting_foot(character, leg), toe_of(leg)
    ball, depth = ball_of(character, leg, foot), rest_height(character, leg.end)
    places, joints = _foot_skin(character, leg)
    points = rotated(conjugate(foot), places - character.heads[leg.end])
    points[1] = points[1].clip(-depth)  # a sole that is in the floor at rest may stay there
    sole = usual_sole(ball)._replace(depth=depth)
    if len(joints):
        is_low = points[1] <= points[1].min() + SOLE_EDGE * character.leg_length
        sole = Sole(depth, min(points[2, is_low].min(), 0), points[2, is_low].max())
    else:
        sole = sole._replace(tip=max(sole.tip, BALL_AHEAD * character.leg_length))
    if toe is None:
        return Shoe(sole, np.hstack([points, sole_points(sole, None)]), points[:, :0])
    is_on_toes = character.rig.subtree[toe, joints] > 0
    rigid = sole_points(sole._replace(tip=min(sole.tip, ball[2, 0])), None)
    toes = np.hstack([points[:, is_on_toes], sole.tip * Z - depth * Y])
    hinge = rotated(conjugate(foot), character.link(leg.end, toe))
    return Shoe(sole, np.hstack([points[:, ~is_on_toes], rigid]), toes - hinge)


def sole_points(sole: Sole, ball: float | None) -> Array:
    """(3, n): a sole's corners in the foot's frame, with the toes bent up from the `ball`."""
    outline = [sole.heel * Z, sole.tip * Z]
    if ball is not None:
        toes = (sole.tip - ball) * (np.cos(TOES_BEND) * Z + np.sin(TOES_BEND) * Y)
        outline[1:] = ball * Z, ball * Z + toes
    return np.asarray(np.hstack(outline) - sole.depth * Y)


def lowest_of(points: Array, frames: Array) -> Array:
    """(T,): the height of the lowest of (3, n) points in (4, T) frames, above the frames' joint."""
    return np.asarray((points.T @ rotated(conjugate(frames), Z)).min(0))


def fingertips(figure: Figure, arm: Limb) -> Array:
    """(3, 1): from the wrist to the end of a flat hand, in its frame."""
    rest = figure.at_rest
    # A finger's last bone is taken to be as long as the one before it.
    reaches = [
        norm(rest.link(arm.end, finger[-1]) + rest.link(finger[-2:][0], finger[-1]))[0]
        for finger in arm.digits[1:]
        if finger
    ]
    return np.asarray(Y * max([*reaches, HAND_LENGTH * norm(rest.links(arm)[1])[0]]))
