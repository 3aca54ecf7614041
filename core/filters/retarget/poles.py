"""Pole targets for two-bone IK, from the places of a limb's joints. Vectors are (3, T)."""

import numpy as np

from ...math.rotations import TINY, cross, exp, norm, rotated, unit
from ...steps import Array

# A middle joint this near the chord, in limb lengths, says little about the plane of the bend.
STRAIGHT = 0.02


def bend_directions(root: Array, middle: Array, end: Array, hinge: Array) -> Array:
    """Unit vectors at right angles to the chord, towards the knee or elbow.

    `hinge` is the middle joint's axis as the upper bone carries it: bending turns the lower bone
    anticlockwise about it. It decides where the limb is straight, and an overstretched joint
    counts as bent the natural way, so the direction never flips.
    """
    chord = unit(end - root)
    forward = unit(cross(chord, hinge))
    sideways = cross(forward, chord)
    upper = (middle - root) / (_length(root, middle, end) + TINY)
    ahead, aside = (upper * forward).sum(0), (upper * sideways).sum(0)
    # The hinge's say fades as the limb bends, so that a bent joint is met exactly.
    doubt = STRAIGHT**2 / np.sqrt(ahead**2 + aside**2 + STRAIGHT**2)
    return unit(forward * np.hypot(ahead, doubt) + sideways * aside)


def poles(root: Array, middle: Array, end: Array, hinge: Array, swivel: Array | float = 0) -> Array:
    """Places a limb's length off the middle of the chord, in the `bend_directions`.

    `swivel` turns them about the chord, by radians.
    """
    turn = exp(unit(end - root) * swivel / 2)
    directions = rotated(turn, bend_directions(root, middle, end, hinge))
    return np.asarray((root + end) / 2 + _length(root, middle, end) * directions)


def swivels(upper: Array, lower: Array, hinge: Array, aim: Array, spans: Array) -> Array:
    """(T,): the angles about the chord from a hinged limb's bend to where its pole must be.

    Blender turns the resting limb until the upper bone's axis `aim` faces the pole, and then folds
    it to the chord's length, `spans`. With careless rolls, the joint then bends to one side of
    the pole. The vectors are (3, 1), at rest.
    """
    # The law of cosines, for the parts of both bones that are at right angles to the hinge.
    along = (upper * hinge).sum() * (lower * hinge).sum()
    cosine, sine = (upper * lower).sum() - along, (cross(upper, lower) * hinge).sum()
    products = (spans**2 - norm(upper) ** 2 - norm(lower) ** 2) / 2 - along
    bends = np.arccos(np.clip(products / np.hypot(cosine, sine), -1, 1))
    end = upper + rotated(exp(hinge * (bends - np.arctan2(sine, cosine)) / 2), lower)
    bend = bend_directions(np.zeros_like(end), np.broadcast_to(upper, end.shape), end, hinge)
    # Parallel transport: folding swings the chord, and does not turn the limb about it.
    resting, chord = unit(upper + lower), unit(end)
    aim = aim - resting * (aim * resting).sum()
    aim = aim - (resting + chord) * (aim * chord).sum(0) / (1 + (resting * chord).sum(0))
    return np.asarray(np.arctan2((cross(bend, aim) * chord).sum(0), (bend * aim).sum(0)))


def _length(root: Array, middle: Array, end: Array) -> Array:
    return np.asarray(norm(middle - root) + norm(end - middle))
