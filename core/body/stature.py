"""A figure's standing height, whatever pose it is in and whichever axis is up."""

from contextlib import suppress

import numpy as np

from ..errors import KeyposeError
from ..math.rotations import norm
from ..model.kinematics import AXES, heads_and_tails
from ..model.rest import rest_world
from ..model.rig import Rig
from ..steps import Array
from .humanoid import Humanoid, humanoid
from .humanoid.figure import unit

STRAIGHT = 0.9  # the least ratio of a standing body's chord, from ankles to head, to its length
PLUMB = np.cos(np.radians(15))  # a body that is this near to an axis of its armature stands on it
ANKLE = 0.08  # its height, as a share of thigh and shin (Drillis and Contini, 1966)
ALIGNED = np.cos(np.radians(45))
UP = np.array([0.0, 0, 1])


def stature(rig: Rig, in_body: Array, skin: Array) -> float:
    """In world units. `in_body` masks the joints, and `skin` is (N, 3) in the first joint's space.

    A biped that stands in its rest pose is measured from sole to crown. If its rest pose is folded,
    as in many captures, its segments are added up. Other figures are measured along the world's Z.
    """
    world = rest_world(rig).astype(float)
    ends = heads_and_tails(world, rig.tails)[..., 0]  # (J, 2, 3), in rig sizes
    heads, axes, up = ends[:, 0], world[0, AXES, :, 0], UP
    with suppress(KeyposeError):  # it has no arms or no legs
        body = humanoid(rig)
        line = _midline(body, heads)
        length, chord = _length(body, heads), line[-1] - line[0]
        if norm(chord, 0) > STRAIGHT * length:
            up = _plumb_line(unit(chord), unit(axes))
        elif not (len(skin) or _is_on_all_fours(body, heads)):
            return (length + _ankle_and_crown(body, rig, ends)) * rig.size
    points = np.vstack([skin @ axes + heads[0], heads[in_body]]) if len(skin) else ends[in_body]
    return float(np.ptp(points @ up)) * rig.size


def _is_on_all_fours(body: Humanoid, heads: Array) -> bool:
    """Whether arms and legs point the same way, across the trunk."""
    (shoulder, hand), (hip, foot) = (
        np.mean([heads[[limb.upper, limb.end]] for limb in pair], axis=0)
        for pair in (body.arms, body.legs)
    )
    arm, leg, trunk = unit(np.array([hand - shoulder, foot - hip, shoulder - hip]))
    return bool(arm @ leg > ALIGNED > abs(trunk @ leg))


def _midline(body: Humanoid, heads: Array) -> Array:
    """(N, 3): between the ankles, the knees and the hip joints, and on up to the head."""
    legs = np.mean([heads[[leg.end, leg.lower, leg.upper]] for leg in body.legs], axis=0)
    return np.vstack([legs, heads[[*body.spine, *body.neck_and_head]]])


def _leg_length(body: Humanoid, heads: Array) -> float:
    joints = np.array([heads[[leg.end, leg.lower, leg.upper]] for leg in body.legs])
    return float(norm(np.diff(joints, axis=1), -1).sum(1).mean())


def _length(body: Humanoid, heads: Array) -> float:
    """From the ankles to the head's joint, along the bones."""
    trunk = norm(np.diff(_midline(body, heads)[2:], axis=0), 1).sum()
    return _leg_length(body, heads) + float(trunk)


def _ankle_and_crown(body: Humanoid, rig: Rig, ends: Array) -> float:
    top = (*body.torso, *body.neck_and_head)[-1]
    skull = ends[rig.subtree[top] > 0] if body.neck_and_head else ends[top]
    return ANKLE * _leg_length(body, ends[:, 0]) + float(norm(skull - ends[top, 0], -1).max())


def _plumb_line(direction: Array, axes: Array) -> Array:
    """The axis that the body stands on, since ankles and head are seldom exactly in line."""
    cosines = np.abs(axes @ direction)
    return axes[cosines.argmax()] if cosines.max() > PLUMB else direction
