"""A key's stamp: the frame that it had when it was fitted, which it carries wherever it goes.

Only Elastic keys use `period` and `amplitude`, and Blender keeps both when a key is moved,
duplicated, pasted or keyed over. Each holds half of the stamp's bits in the low bits of its default
value, so a key that is made Elastic still swings as usual. Any other values are no stamp.
"""

from collections.abc import Sequence

import bpy
import numpy as np

from ...core.steps import Array
from . import keys

FIELDS = ("amplitude", "period")
DEFAULTS = np.array([[0.8], [4.1]], np.float32).view(np.uint32)
HALF, HALF_BITS = np.uint32(0xFFFF), np.uint32(16)


def read(curve: bpy.types.FCurve) -> Array:
    """Each key's stamp, or NaN where it has none."""
    return gathered([curve])


def gathered(curves: Sequence[bpy.types.FCurve]) -> Array:
    """The stamps of all the curves' keys, one curve after another."""
    return decoded(np.array([keys.gathered(curves, field) for field in FIELDS]))


def decoded(fields: Array) -> Array:
    """The stamps in (2, K) values of the `FIELDS`."""
    high, low = fields.view(np.uint32) ^ DEFAULTS
    # The bits are stored inverted, so that the defaults themselves read as NaN.
    stamps = (~(high << HALF_BITS | low)).view(np.float32)
    stamps[((high | low) > HALF) | ~np.isfinite(stamps)] = np.nan
    return np.asarray(stamps, float)


def encoded(frames: Array) -> Array:
    """The inverse of `decoded`."""
    inverted = ~frames.astype(np.float32).view(np.uint32)
    halves = np.array([inverted >> HALF_BITS, inverted & HALF])
    return np.asarray((halves ^ DEFAULTS).view(np.float32))


def write(curves: Sequence[bpy.types.FCurve], frames: Array) -> None:
    """Stamp the `gathered` keys. An Elastic key with settings of its own keeps them."""
    fields = encoded(frames)
    is_kept = keys.gathered(curves, "interpolation") == keys.ELASTIC
    if is_kept.any():
        is_kept &= np.isnan(gathered(curves))
        fields[:, is_kept] = [keys.gathered(curves, field)[is_kept] for field in FIELDS]
    for curve, rows in zip(curves, keys.extents(curves), strict=True):
        for field, values in zip(FIELDS, fields, strict=True):
            curve.keyframe_points.foreach_set(field, values[rows])
