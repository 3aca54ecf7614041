"""Knot detection: finds the keys of the spline that a motion is, or was baked from.

The fourth differences of evenly spaced samples vanish inside a cubic segment, and the second
differences inside a straight one. A key disturbs the three fourth differences that are centred on
it and beside it. Those of a capture are noise, and hardly ever vanish.
"""

import numpy as np

from ..steps import Array, chunks
from .motion import SAME_FRAME, Motion

EPSILON = float(np.finfo(np.float32).eps)
ORDER = 4  # of the differences
PROBES = 16  # the windows that tell a spline from a capture
CONTRAST = 10  # a difference of this many times its error is clearly there
CUBIC_SHARE = 0.15  # of the frames on which a spline moves, at least these lie in clear segments
NORMALISING = 12  # adds up to this many times a quaternion's step cubed to a fourth difference


def spline_keys(motion: Motion) -> Array | None:
    """(C, T): where each channel has a key, or None for a capture. A property shares its keys."""
    rows = _even_rows(motion)
    if len(rows) <= ORDER + 1:
        return None
    probes = np.unique(np.linspace(0, len(rows) - ORDER - 1, PROBES).astype(int))
    tracks = _Tracks(motion, np.flatnonzero(motion.free), rows)
    fourth, error, moves = tracks.differences(tracks.windows(probes))
    if (moves & (tracks.largest(fourth / error) < 1)).sum() <= CUBIC_SHARE / 2 * moves.sum():
        return None
    keys = np.zeros(motion.values.shape, bool)
    properties, moving, explained = np.unique(motion.properties[motion.free]), 0, 0
    for chunk in chunks(len(properties), len(rows), at_least=1):
        channels = np.flatnonzero(motion.free & np.isin(motion.properties, properties[chunk]))
        tracks = _Tracks(motion, channels, rows)
        fourth, error, moves = tracks.differences(tracks.windows(np.arange(len(rows) - ORDER)))
        linear, smooth = tracks.linear_keys(), _smooth_keys(tracks, fourth, error)
        sparser = np.where((linear.sum(1) <= smooth.sum(1))[:, None], linear, smooth)
        keys[np.ix_(tracks.channels, rows)] = sparser[tracks.property_of]
        moving += moves.sum()
        is_keyed = _has_sharp_key(tracks, fourth, error) | ~sparser[:, 1:-1].any(1)
        explained += (moves & tracks.is_cubic(sparser)[:, 2:-2])[is_keyed].sum()
    keys[:, [0, -1]] = True
    return keys if explained > CUBIC_SHARE * moving else None


def _even_rows(motion: Motion) -> Array:
    """The samples if they are evenly spaced, and else the whole frames."""
    rows = np.flatnonzero(motion.is_sample)
    if len(rows) > 2 and np.ptp(np.diff(motion.times[rows])) > SAME_FRAME:
        return np.flatnonzero(motion.times % 1 == 0)
    return rows


def _smooth_keys(tracks: "_Tracks", fourth: Array, error: Array) -> Array:
    """(P, T): the keys of cubic segments. Where keys are crowded, all frames between them too."""
    size = tracks.largest(fourth / error)
    # A jump in the second or third derivative gives a multiple of (1, 0, -1) or (1, 4, 1).
    # This sum cancels both, unless another key is within two frames.
    triples = np.array(_neighbours(fourth))[..., 1:-1] / np.max(_neighbours(error), axis=0)[:, 1:-1]
    residue = tracks.largest(triples[0] - triples[1] / 2 + triples[2])
    peak = tracks.largest(np.abs(triples).max(0))
    lone = np.pad((peak > CONTRAST) & (residue < np.minimum(2, peak / 100)), ((0, 0), (3, 3)))
    disturbed = np.pad(size > 1, ((0, 0), (2, 2)), "edge") & ~np.any(_neighbours(lone), axis=0)
    crowded = np.all(_neighbours(disturbed), axis=0)
    # A key beside a faint one, or a faint one itself, may disturb fewer than three.
    before, centre, after = _neighbours(np.pad(size, ((0, 0), (2, 2))) * disturbed)
    faint = (centre > 2) & (centre > before) & (centre >= after)
    keys = lone | crowded | faint & ~np.any(_neighbours(crowded), axis=0)
    keys[:, [0, -1]] = True
    return np.asarray(keys)


def _has_sharp_key(tracks: "_Tracks", fourth: Array, error: Array) -> Array:
    """(P,): whether the differences leap out of their error. Those of filtered motion creep out."""
    size, bound = (
        np.maximum(values[:, :-1], values[:, 1:]) for values in map(tracks.largest, (fourth, error))
    )
    leaps = size > bound
    before, after = np.s_[:, :-2], np.s_[:, 2:]
    rises = ~leaps[before] & leaps[after] & (size[after] > CONTRAST * size[before])
    falls = leaps[before] & ~leaps[after] & (size[before] > CONTRAST * size[after])
    return np.asarray((rises | falls).any(1))


def _neighbours(series: Array) -> tuple[Array, Array, Array]:
    """The values one frame before, on and one frame after each frame."""
    padded = np.pad(series, ((0, 0), (1, 1)), "edge")
    return padded[:, :-2], series, padded[:, 2:]


class _Tracks:
    """The C channels of P whole properties, on T evenly spaced rows of a motion."""

    def __init__(self, motion: Motion, channels: Array, rows: Array) -> None:
        self.motion, self.rows = motion, rows
        self.channels = channels[np.argsort(motion.properties[channels], kind="stable")]
        _, self.firsts, self.property_of = np.unique(
            motion.properties[self.channels], return_index=True, return_inverse=True
        )

    def largest(self, values: Array) -> Array:
        """(P, n): the largest magnitude among each property's components."""
        return np.maximum.reduceat(np.abs(values), self.firsts)

    def total(self, values: Array) -> Array:
        """(C, n): the sum over the components of each channel's property."""
        return np.add.reduceat(values, self.firsts)[self.property_of]

    def windows(self, starts: Array, strides: Array | int = 1, order: int = ORDER) -> Array:
        """(order + 1, C, n): the values from each start on."""
        columns = self.rows[starts + strides * np.arange(order + 1)[:, None, None]]
        return self.motion.values[self.channels[:, None], columns].astype(float)

    def rounding(self, windows: Array) -> Array:
        """(C, n): a value's error. Blender rounds the time too, which shows on steep curves."""
        times = self.motion.times[self.rows[[0, 1, -1]]]
        latest = np.abs(times).max() / (times[1] - times[0])
        reach = np.abs(windows).max((0, 2))[:, None] + latest * np.ptp(windows, axis=0) / ORDER
        return np.asarray(EPSILON * self.largest(reach)[self.property_of] + 1e-12)

    def differences(self, windows: Array, slack: float = 1) -> tuple[Array, Array, Array]:
        """(C, n) fourth differences and their errors, and (P, n) whether there is motion."""
        error = slack * 2**ORDER * self.rounding(windows)
        moves = self.largest(np.ptp(windows, axis=0) / error) > CONTRAST**2
        fourth = np.diff(windows, ORDER, axis=0)[0]
        # Normalising a quaternion mostly adds differences along the quaternion itself.
        middle = windows[ORDER // 2]
        is_unit = (np.abs(self.total(middle**2) - 1) < 8 * EPSILON).all(1)
        is_unit &= self.motion.is_rotation[self.channels]
        if is_unit.any():
            fourth -= is_unit[:, None] * middle * self.total(middle * fourth)
            step = np.sqrt(self.total(np.ptp(windows, axis=0) ** 2)) / ORDER
            error += is_unit[:, None] * NORMALISING * step**3
        return fourth, error, moves

    def linear_keys(self) -> Array:
        """(P, T): the keys of straight segments."""
        windows = self.windows(np.arange(len(self.rows) - 2), order=2)
        bends = self.largest(np.diff(windows, 2, axis=0)[0] / (8 * self.rounding(windows)))
        return np.pad(bends > 1, ((0, 0), (1, 1)), constant_values=True)

    def is_cubic(self, keys: Array) -> Array:
        """(P, T): whether the segment is one cubic from end to end, as no slow wave is."""
        frames, keyed = np.arange(keys.shape[1]), keys[self.property_of]
        starts = np.maximum.accumulate(np.where(keyed, frames, 0), axis=1)
        ends = np.minimum.accumulate(np.where(keyed, frames, frames[-1])[:, ::-1], axis=1)[:, ::-1]
        strides = (ends - starts) // ORDER
        fourth, error, _ = self.differences(self.windows(starts, strides), CONTRAST)
        return np.asarray((self.largest(fourth / error) < 1) & (strides[self.firsts] > 0))
