"""Gives a copy of a capture's skeleton the capture's sides.

A rest pose that does not stand may say nothing about left and right. The capture's poses do, and
its sides carry over to a torso that is congruent with its own, as a Procrustes fit shows.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from ...math.rotations import TINY
from ...model.kinematics import HEAD
from ...model.rest import rest_world
from ...model.rig import Rig
from ...steps import Array
from .limbs import Chosen
from .roles import ARM, LEG, Humanoid

CONGRUENT = 0.01  # of a torso's size: the largest residual of the fit
FLAT = 0.05  # the same: a thinner torso looks alike from the front and from behind


def with_sides_of(
    capture: Rig, capture_roles: Humanoid, character: Rig, roles: Humanoid, chosen: Chosen
) -> Humanoid:
    """The character's roles, with its arms or legs swapped if that makes the torsos congruent."""
    torso = _torso(capture, capture_roles)
    if len(roles.spine) != len(capture_roles.spine) or np.linalg.svd(torso)[1][-1] < FLAT:
        return roles
    chosen_kinds = {kind for kind, _, _ in chosen}
    arm_orders = [roles.arms] if ARM in chosen_kinds else [roles.arms, roles.arms[::-1]]
    leg_orders = [roles.legs] if LEG in chosen_kinds else [roles.legs, roles.legs[::-1]]
    for arms, legs in product(arm_orders, leg_orders):
        candidate = replace(roles, arms=arms, legs=legs)
        if _residual(torso, _torso(character, candidate)) < CONGRUENT:
            return candidate
    return roles


def _torso(rig: Rig, roles: Humanoid) -> Array:
    """(n, 3): the spine, shoulders and hip joints at rest, centred and of unit size."""
    joints = [roles.hips, *roles.spine, *(limb.upper for limb in roles.arms + roles.legs)]
    heads = rest_world(rig)[joints, HEAD, :, 0].astype(float)
    heads -= heads.mean(0)
    return np.asarray(heads / (np.linalg.norm(heads) + TINY))


def _residual(first: Array, second: Array) -> float:
    """What is left between two sets of points after the best rotation, without mirroring."""
    left, _, right = np.linalg.svd(first.T @ second)
    rotation = left * (1, 1, np.linalg.det(left @ right)) @ right
    return float(np.linalg.norm(first @ rotation - second))
