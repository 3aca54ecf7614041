"""The parts of the error measure that depend on the motion. Lengths are in rig sizes."""

import numpy as np

from .steps import Array

# A hair wider than the definition's 5 % and 1 %, so that rounding never frees a planted point.
NEAR_FLOOR, STILL_BOX = 0.0502, 0.01004
RUN = 6


def planted(ends: Array) -> Array:
    """(J, 2, T): which of the (J, 2, 3, T) heads and tails are planted."""
    frames = ends.shape[-1]
    height = ends[:, :, 2]
    low = height <= height.min((0, 1)) + NEAR_FLOOR
    found = np.zeros_like(low)
    if frames < RUN:
        return found
    ever = low.any(-1)
    paths = ends[ever]
    shifts = [slice(shift, frames - RUN + 1 + shift) for shift in range(RUN)]
    boxes = np.ptp([paths[..., shift] for shift in shifts], axis=0)
    still = (boxes**2).sum(1) < STILL_BOX**2
    in_run = np.zeros((len(paths), frames), bool)
    for shift in shifts:
        in_run[:, shift] |= still
    found[ever] = in_run
    return found & low


def distances(points: Array, others: Array) -> Array:
    """(J, 4, T), between two sets of (J, 4, 3, T) points."""
    return lengths(points - others)


def lengths(gaps: Array) -> Array:
    """(J, 4, T), of (J, 4, 3, T) vectors."""
    return np.asarray(np.sqrt(np.einsum("jpit,jpit->jpt", gaps, gaps)))
