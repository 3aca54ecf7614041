"""Which way a body faces, from where its left and its right side are."""

import numpy as np

from ..errors import KeyposeError
from ..math.rotations import TINY, norm
from ..model.kinematics import HEAD
from ..model.rig import Rig
from ..steps import Array
from .humanoid import humanoid
from .humanoid.hints import hints


def left_and_right(rig: Rig, world: Array) -> tuple[list[int], list[int]]:
    """Joints on each side: the thighs, or else those whose names have a side. There may be none."""
    try:
        left, right = humanoid(rig, world).legs
    except KeyposeError:
        sides = np.array([hint.side for hint in hints(rig)]) * rig.measured
        return np.flatnonzero(sides > 0).tolist(), np.flatnonzero(sides < 0).tolist()
    return [left.upper], [right.upper]


def leftwards(world: Array, left: list[int], right: list[int]) -> Array:
    """(T,): the direction to the body's left on the ground, as complex numbers.

    Their length is 1 while both sides are level, and 0 for a body on its side or without sides.
    """
    if not (left and right):
        return np.zeros(world.shape[-1], complex)
    across = world[left, HEAD].mean(0) - world[right, HEAD].mean(0)
    return np.asarray((across[0] + 1j * across[1]) / (norm(across) + TINY))
