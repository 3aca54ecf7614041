"""The vertices that shape keys move furthest, which stand in for the mesh while it is fitted."""

import numpy as np

from ..math.rotations import norm
from ..model.motion import Motion
from ..steps import Array

MIXES = 96  # of errors in the shape keys; the vertices that they find come within a few percent


def telling_vertices(motion: Motion, channels: Array) -> Array | None:
    """None if there are so few that all can be fitted."""
    numbers = [motion.numbers[channel] for channel in channels if channel in motion.numbers]
    shapes = [number.shape * number.limit for number in numbers if number.shape is not None]
    if not shapes or len(shapes[0]) <= MIXES:
        return None
    mixes = np.random.default_rng(0).normal(size=(MIXES, len(shapes))).astype(np.float32)
    moves = np.array(shapes, np.float32)
    alone = norm(moves, 2).argmax(1)
    together = [norm(np.einsum("k,kvi->vi", mix, moves), 1).argmax() for mix in mixes]
    return np.union1d(alone, together)
