"""Aligning the broken tangents that do little, so that few stay broken."""

import numpy as np

from ...math.curves import LEFT, RIGHT
from ..rules import CORNER, FIXED_SLOPE, FLAT, MILD, PEAK, STEP
from .keys import Keys

BULGE = 0.05  # about how far a curve moves, per frame of segment and unit of kink
SLIGHT = 0.15  # in limits: a kink that does less is not worth a broken tangent
MOST_BROKEN = 0.09  # of the keys: beyond this share, only an impact may break a tangent


def align_corners(keys: Keys, slight: float = SLIGHT) -> None:
    channels, rows = np.nonzero(keys.keyed[keys.parts])
    is_inner = (rows > 0) & (rows < len(keys.times) - 1)
    flags, coefficients = keys.flags[channels, rows], keys.coefficients[channels, rows]
    spans = np.diff(keys.times[rows], prepend=0, append=0)
    kinks = np.abs(coefficients[:, LEFT] - coefficients[:, RIGHT])
    effects = kinks * BULGE * np.minimum(spans[:-1], spans[1:]) * keys.sensitivities[channels, rows]

    broken = is_inner & (flags & CORNER > 0) & (flags & (STEP | FIXED_SLOPE) == 0)
    aligning = broken & (effects < slight)
    mild = np.flatnonzero(broken & ~aligning & (flags & MILD > 0))
    excess = (broken & ~aligning).sum() - int(MOST_BROKEN * is_inner.sum())
    aligning[mild[effects[mild].argsort()[: max(excess, 0)]]] = True

    channels, rows, is_flat = (
        channels[aligning],
        rows[aligning],
        flags[aligning] & (PEAK | FLAT) > 0,
    )
    slopes = coefficients[aligning, ::2].mean(1) * ~is_flat
    keys.coefficients[channels, rows, ::2] = slopes[:, None]
    keys.flags[channels, rows] &= ~np.uint8(CORNER)
