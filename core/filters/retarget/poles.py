"""Pole targets for two-bone IK, from the places of a limb's joints. Vectors are (3, T)."""

import numpy as np

from ...math.rotations import TINY, cross, norm
from ...steps import Array

# A middle joint this near the chord, in limb lengths, says little about the plane of the bend.
STRAIGHT = 0.02


def bend_directions(root: Array, middle: Array, end: Array, hinge: Array) -> Array:
    """Unit vectors at right angles to the chord, towards the knee or elbow.

    `hinge` is the middle joint's axis as the upper bone carries it: bending turns the lower bone
    anticlockwise about it. It decides where the limb is straight, and an overstretched joint
    counts as bent the natural way, so the direction never flips.
    """
    chord = _unit(end - root)
    forward = _unit(cross(chord, hinge))
    sideways = cross(forward, chord)
    upper = (middle - root) / (_length(root, middle, end) + TINY)
    ahead, aside = (upper * forward).sum(0), (upper * sideways).sum(0)
    # The hinge's say fades as the limb bends, so that a bent joint is met exactly.
    doubt = STRAIGHT**2 / np.sqrt(ahead**2 + aside**2 + STRAIGHT**2)
    return _unit(forward * np.hypot(ahead, doubt) + sideways * aside)


def poles(root: Array, middle: Array, end: Array, hinge: Array) -> Array:
    """Places a limb's length off the middle of the chord, in the `bend_directions`."""
    directions = bend_directions(root, middle, end, hinge)
    return np.asarray((root + end) / 2 + _length(root, middle, end) * directions)


def _length(root: Array, middle: Array, end: Array) -> Array:
    return np.asarray(norm(middle - root) + norm(end - middle))


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / (norm(vectors) + TINY))
