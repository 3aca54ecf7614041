"""Detects calibration poses: the T-pose, A-pose or rest pose that is used to line up a skeleton."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..math import rotations
from ..math.rotations import TINY, norm
from ..model.motion import Motion
from ..steps import Array
from .anatomy import Anatomy, Limb

AT_REST = np.radians(2)  # a real performer never has all joints this near to their rest pose
ASKEW = np.radians(25)  # how far a limb of a T-pose may point from its ideal direction
A_POSE = np.radians(30)  # the least angle from the vertical of its arms, which hang nearer at ease
STRAIGHT = 0.9  # the share of its length that a straight arm spans
MATCHED = 0.8  # the least ratio of two arms' lengths
CLAVICLE = 0.35  # a first bone with less than this share of its limb leads to the shoulder or hip


class _Reach(NamedTuple):
    """A limb over time, from its shoulder or hip to its wrist or ankle."""

    base: Array
    length: Array
    direction: Array
    is_straight: Array


def is_calibration(samples: Motion, body: Anatomy, ends: Array) -> Array:
    """(T,): whether each pose is a T, an A or the rest pose, given the (J, 2, 3, T) bones' ends."""
    if len(body.limbs) < 4:  # a door or a tail at rest is not being calibrated
        return np.zeros(len(samples.times), bool)
    reaches = [_reach(limb, ends) for limb in body.limbs]
    hanging = sum(reach.direction[2] < -np.cos(ASKEW) for reach in reaches)
    has_arms_out = np.zeros(len(samples.times), bool)
    for a, b in combinations(reaches, 2):
        is_a = _is_a(a.direction, b.direction) & a.is_straight & b.is_straight
        has_arms_out |= _are_a_pair(a, b) & (_is_t(a.direction, b.direction) | is_a)
    # A figure may be modelled standing at ease, and then its rest pose is part of its motion.
    is_at_ease = hanging >= 4
    return np.asarray(((has_arms_out & (hanging >= 2)) | _is_at_rest(samples)) & ~is_at_ease)


def _reach(limb: Limb, ends: Array) -> _Reach:
    heads = ends[limb.joints[limb.joints <= limb.end], 0]
    wrist = ends[limb.end, limb.tip]
    links = norm(np.diff([*heads, wrist], axis=0), 1)
    first = int(len(links) > 1 and links[0, 0] < CLAVICLE * links[:, 0].sum())
    base, length = heads[first], links[first:].sum(0)
    span = norm(wrist - base)
    return _Reach(base, length, (wrist - base) / (span + TINY), span >= STRAIGHT * length)


def _are_a_pair(a: _Reach, b: _Reach) -> Array:
    """(T,): whether two limbs are as long and as near as arms, which a neck and a tail are not."""
    shorter, longer = np.sort([a.length, b.length], 0)
    return np.asarray((shorter > MATCHED * longer) & (norm(a.base - b.base) < 1.5 * longer))


def _is_t(a: Array, b: Array) -> Array:
    """(T,): whether two directions are level, and point away from each other."""
    is_level = np.maximum(abs(a[2]), abs(b[2])) < np.sin(ASKEW)
    return np.asarray(is_level & ((a * b).sum(0) < -np.cos(2 * ASKEW)))


def _is_a(a: Array, b: Array) -> Array:
    """(T,): whether two directions slope down alike, to opposite sides."""
    slopes = np.arccos(np.clip([-a[2], -b[2]], -1, 1))
    is_sloping = ((slopes > A_POSE) & (slopes < np.pi / 2)).all(0)
    is_opposite = (a[:2] * b[:2]).sum(0) < -np.cos(2 * ASKEW) * np.sin(slopes).prod(0)
    return np.asarray(is_sloping & is_opposite & (abs(slopes[0] - slopes[1]) < ASKEW / 2))


def angles_from_rest(motion: Motion) -> Array:
    """(n, T): the angle by which each joint with rotation channels is turned, in radians."""
    angles = [np.zeros((0, len(motion.times)))]
    for mode, joints, channels in motion.rotations():
        values = motion.rotation_values(joints, channels, motion.values)
        angles.append(2 * norm(rotations.log(rotations.to_quaternion(mode, values))))
    return np.concatenate(angles)


def _is_at_rest(samples: Motion) -> Array:
    angles = angles_from_rest(samples)
    if len(angles) < 2:
        return np.zeros(len(samples.times), bool)
    # The largest angle is ignored, since the hips may face any way.
    return np.asarray(np.sort(angles, 0)[-2] < AT_REST)
