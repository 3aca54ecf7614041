"""Tells an animal on four legs from a person, who may crawl or lie."""

import numpy as np

from ...math.rotations import norm
from ...model.kinematics import HEAD
from ...steps import Array
from .roles import Humanoid, Limb

# Of a leg's length. A person's trunk and arms each have about 0.6, and an animal's about 1.
LONG = 0.8
LEVEL = 0.5  # the sine of the steepest slope of a level trunk


def is_four_legged(roles: Humanoid, world: Array) -> bool:
    """Whether a long trunk lies level on four like limbs, in most of the (J, 4, 3, T) poses."""
    heads = world[:, HEAD]

    def length(limb: Limb) -> float:
        joints = heads[[limb.upper, limb.lower, limb.end]]
        return float(np.median(norm(np.diff(joints, axis=0), 1).sum(0)))

    shoulders, hips = (
        heads[[limb.upper for limb in limbs]].mean(0) for limbs in (roles.arms, roles.legs)
    )
    trunk = shoulders - hips
    is_level = np.mean(np.abs(trunk[2]) < LEVEL * norm(trunk)) > 0.5
    shortest = min(float(np.median(norm(trunk))), length(roles.arms[0]))
    return bool(is_level and shortest > LONG * length(roles.legs[0]))
