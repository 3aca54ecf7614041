"""What a key must be on each row, so that the curves have the shape that an animator would draw."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ..math.curves import LEFT, RIGHT, VALUE
from ..math.peaks import reversals_of_each
from ..model.motion import Motion
from ..model.seam import Seam, continued
from ..model.sensitivity import radians_per_unit
from ..options import Options
from ..steps import Array, Steps, chunks

INSTANT = 1 / 30  # seconds: a change of speed that takes no longer is an impact
# A kink's size in limits, and the share of its bend that is gone an instant away. No swing under
# 4 Hz is as sudden as an impact. A mild kink may break a tangent only while few others do.
IMPACT_KINK, MILD_KINK = (3.2, 0.4), (0.8, 0.2)
PEAK_SECONDS = 0.1  # a key is on a peak if nothing this near is higher
PEAK_HEIGHT = np.radians(0.9)  # the least prominence of a rotation's peak: less is jitter
ONE_SIDED = np.array([-11, 18, -9, 2]) / 6  # the weights of a four-point forward difference
SEAM_KINK = 0.02  # of a curve's steepest slope

# What a key must be, as bits.
CORNER = 1  # the tangent may break
MILD = 2  # but that is no impact
PEAK = 4  # the tangent is flat, unless it breaks
FIXED_SLOPE = 8
FIXED_VALUE = 16
FLAT_LEFT, FLAT_RIGHT = 32, 64  # where the source holds still
FLAT = FLAT_LEFT | FLAT_RIGHT
STEP = 128  # in a constant key's step, whose corners must stay


def frozen_by(flags: Array) -> Array:
    """(n, 3, ...): the coefficients that (n, ...) flags fix."""
    slopes = (flags & FIXED_SLOPE > 0) | (flags & (PEAK | CORNER) == PEAK)
    left, right = (slopes | (flags & side > 0) for side in (FLAT_LEFT, FLAT_RIGHT))
    return np.stack([left, flags & FIXED_VALUE > 0, right], 1)


@dataclass(frozen=True)
class Rules:
    """For the moving channels of a timeline. A long take has no room for copies of its values."""

    motion: Motion
    moving: Array
    flags: Array  # (moving, N)
    sample_slopes: Array  # (moving, samples): the source's, without its jitter; zero on a peak
    before: Array  # (N,), the last sample up to each row
    may_break: bool = True  # whether any tangent may

    @classmethod
    def on_keys(
        cls, motion: Motion, moving: Array, keys: Array, aligned: Array, frozen: Array
    ) -> "Rules":
        """For K keys that exist already. `aligned` is (K, moving), and `frozen` (K, 3, moving)."""
        flags = np.zeros((len(moving), len(motion.times)), np.uint8)
        fixed = FIXED_SLOPE * frozen[:, ::2].any(1) + FIXED_VALUE * frozen[:, VALUE]
        flags[:, keys] = (CORNER * ~aligned + fixed).T
        slopes = np.gradient(motion.values[moving], motion.times, axis=1)
        return cls(motion, moving, flags, slopes, np.arange(len(motion.times)))

    def flatten(self, plateaus: Array) -> None:
        """Hold each of the (n, 3) channels still, from a first row to a last one."""
        for channel, first, last in plateaus.tolist():
            self.flags[channel, first : last + 1] |= FIXED_VALUE
            self.flags[channel, first:last] |= FLAT_RIGHT
            self.flags[channel, first + 1 : last + 1] |= FLAT_LEFT

    def values(self, rows: Array) -> Array:
        """(moving, n): the source's."""
        return self.motion.values.take(rows, 1)[self.moving]

    def during(self, motion: Motion, rows: Array) -> "Rules":
        """For the motion on some rows."""
        return replace(self, motion=motion, flags=self.flags[:, rows], before=self.before[rows])

    def slopes(self, rows: Array) -> Array:
        """(n, moving)"""
        return np.where(self.has(FLAT, rows), 0, self.sample_slopes[:, self.before[rows]].T)

    def has(self, flag: int, rows: Array) -> Array:
        """(n, moving)"""
        return self.flags[:, rows].T & flag > 0

    def coefficients(self, rows: Array) -> Array:
        """(n, 3, moving): keys on the source."""
        coefficients = np.empty((len(rows), 3, len(self.moving)))
        coefficients[:, VALUE] = self.values(rows).T
        coefficients[:, LEFT] = coefficients[:, RIGHT] = self.slopes(rows)
        return coefficients

    def frozen(self, rows: Array) -> Array:
        """(n, 3, moving)"""
        return frozen_by(self.flags[:, rows].T)


def rules(
    motion: Motion, moving: Array, sensitivities: Array, seam: Seam | None, options: Options
) -> Steps[Rules]:
    """For a timeline. By count error alone shapes the curves, except at the seam of a loop."""
    before = np.cumsum(motion.is_sample) - 1
    after = np.minimum(before + ~motion.is_sample, before[-1])
    flags = np.empty((len(moving), len(before)), np.uint8)
    slopes = np.empty((len(moving), before[-1] + 1), np.float32)
    units = radians_per_unit(motion.rig.modes)[motion.joints[moving]]
    heights = motion.is_rotation[moving] * PEAK_HEIGHT / units
    for chunk in chunks(len(moving), len(motion.times) // 8, at_least=1):
        values = motion.values[moving[chunk]]
        samples = replace(motion, values=values, parent_transform=None).samples
        its_seam = seam and seam.of(chunk)
        given = sensitivities[chunk], heights[chunk], its_seam
        slopes[chunk], on_samples = _on_samples(samples, *given, options)
        if its_seam and motion.spline_keys is not None and options.handles != "SMOOTH":
            _at_spline_seam(samples, its_seam, slopes[chunk], on_samples)
        earlier, later = on_samples.take(before, 1), on_samples.take(after, 1)
        flags[chunk] = earlier & (later | CORNER | MILD)
        yield "Fitting curves"
    for row, channel in enumerate(moving.tolist()):
        for start, end in motion.rows(motion.holds[channel]) if channel in motion.holds else ():
            flags[row, start:end] |= FLAT_RIGHT  # a constant key plays flat, whatever its slope
            flags[row, start + 1 : end] |= FLAT
            flags[row, start:end] |= FIXED_VALUE
            flags[row, start : end + 1] |= CORNER | STEP
    return Rules(motion, moving, flags, slopes, before, options.handles != "SMOOTH")


def _on_samples(
    samples: Motion, sensitivities: Array, heights: Array, seam: Seam | None, options: Options
) -> tuple[Array, Array]:
    """The slopes and the flags. `heights` are the least prominences of peaks."""
    instant, peak = (
        int(np.clip(round(seconds * samples.rate), 1, len(samples.times)))
        for seconds in (INSTANT, PEAK_SECONDS)
    )
    margin = 2 * instant + peak
    wide = continued(samples, seam, margin)

    def shifted(series: Array, by: int) -> Array:
        return series[..., margin + by :][..., : len(samples.times)]

    def change(series: Array, by: int) -> Array:
        return shifted(series, by) - shifted(series, -by)

    def bend(at: int) -> Array:
        before, here, after = (shifted(wide.values, at + by) for by in (-instant, 0, instant))
        return np.asarray(before - 2 * here + after)

    near = (instant + 1) // 2
    slopes = change(wide.values, near) / change(wide.times, near).astype(np.float32)
    kink, sudden = np.abs(bend(0)), np.abs(bend(0) - (bend(-instant) + bend(instant)) / 2)
    may_break = options.handles != "SMOOTH"
    is_impact, is_kink = (
        (kink * sensitivities[:, None] > size) & (sudden > share * kink) & may_break
        for size, share in (IMPACT_KINK, MILD_KINK)
    )
    flags = np.full(slopes.shape, CORNER * may_break, np.uint8)
    if options.by_tolerance:
        is_peak = shifted(_peaks(wide.values, peak, heights), 0)
        slopes[is_peak] = 0
        flags[:] = CORNER * is_kink + MILD * ~is_impact + PEAK * is_peak
    if seam:
        breaks = is_impact[:, [0]] & (not options.loop)  # a loop that we close gets one slope there
        flags[:, [0, -1]] = np.where(breaks, CORNER, FIXED_SLOPE)
    return slopes, flags


def _at_spline_seam(samples: Motion, seam: Seam, slopes: Array, flags: Array) -> None:
    """In place: a baked spline keeps its own slopes at the seam, and a corner if they differ.

    A central difference would be wrong beside a quick move. One-sided ones are exact for a cubic.
    """
    values, step = continued(samples, seam, 3).values, samples.times[1] - samples.times[0]
    leaving, arriving = values[:, 3:7] @ ONE_SIDED / step, values[:, 3::-1] @ -ONE_SIDED / step
    slopes[:, 0], slopes[:, -1] = leaving, values[:, -4:-8:-1] @ -ONE_SIDED / step
    is_kink = np.abs(leaving - arriving) > SEAM_KINK * np.abs(slopes).max(1)
    flags[:, [0, -1]] = np.where(is_kink, CORNER, FIXED_SLOPE)[:, None]


def _peaks(values: Array, reach: int, heights: Array) -> Array:
    """(C, T): the peaks and troughs that nothing within reach passes, and the level stretches."""
    width = 2 * reach + 1
    is_top, is_bottom = (f(values, width) == values for f in (maximum_filter1d, minimum_filter1d))
    is_prominent = np.zeros(values.shape, bool)
    turning = np.flatnonzero(heights)
    for row, turns in zip(
        turning, reversals_of_each(values[turning], heights[turning]), strict=True
    ):
        is_prominent[row, turns] = True
    is_prominent = maximum_filter1d(is_prominent, width) | (heights == 0)[:, None]
    return np.asarray((is_top | is_bottom) & is_prominent | (is_top & is_bottom))
