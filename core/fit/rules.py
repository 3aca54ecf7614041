"""What a key must be on each row, so that the curves have the shape that an animator would draw."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ..math.curves import LEFT, RIGHT, VALUE
from ..model.motion import Motion
from ..model.seam import Seam, continued
from ..options import Options
from ..steps import Array, Steps, chunks

INSTANT = 1 / 30  # seconds: a change of speed that takes no longer is an impact
JOLT = 3.2  # in limits: a smaller kink can be rounded off
SUDDEN = 0.4  # the share of the bend that is gone an instant away; no swing under 4 Hz has as much
PEAK = 0.1  # seconds: a key is on a peak if nothing this near is higher


# What a key must be, as bits.
CORNER = 1  # the tangent may break
FIXED_SLOPE = 2  # on a peak, in a step, and at the seam of a loop
FIXED_VALUE = 4  # in a step
FLAT = 8  # in a step


@dataclass(frozen=True)
class Rules:
    """For the moving channels of a timeline. A long take has no room for copies of its values."""

    motion: Motion
    moving: Array
    flags: Array  # (moving, N)
    sample_slopes: Array  # (moving, samples): the source's, without its jitter; zero on a peak
    before: Array  # (N,), the last sample up to each row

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

    def values(self, rows: Array) -> Array:
        """(moving, n): the source's."""
        return self.motion.values.take(rows, 1)[self.moving]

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
        slope = self.has(FIXED_SLOPE, rows)
        return np.stack([slope, self.has(FIXED_VALUE, rows), slope], 1)

    def fixing(self, rows: Array, chosen: Array) -> "Rules":
        """With the (n, moving) chosen keys fixed too."""
        flags = self.flags.copy()
        flags[:, rows] |= chosen.T * np.uint8(FIXED_SLOPE | FIXED_VALUE)
        return replace(self, flags=flags)


def rules(
    motion: Motion, moving: Array, sensitivities: Array, seam: Seam | None, options: Options
) -> Steps[Rules]:
    """For a timeline. By count error alone shapes the curves, except at the seam of a loop."""
    before = np.cumsum(motion.is_sample) - 1
    after = np.minimum(before + ~motion.is_sample, before[-1])
    flags = np.empty((len(moving), len(before)), np.uint8)
    slopes = np.empty((len(moving), before[-1] + 1), np.float32)
    for some in chunks(len(moving), len(motion.times) // 8, at_least=1):
        samples = replace(motion, values=motion.values[moving[some]], parent_transform=None).samples
        own = seam and seam.of(some)
        slopes[some], corner, fixed = _on_samples(samples, sensitivities[some], own, options)
        flags[some] = corner.take(before, 1) * np.uint8(CORNER)
        flags[some] |= (fixed.take(before, 1) & fixed.take(after, 1)) * np.uint8(FIXED_SLOPE)
        yield "Fitting curves"
    for row, channel in enumerate(moving.tolist()):
        for start, end in motion.rows(motion.holds[channel]) if channel in motion.holds else ():
            flags[row, start + 1 : end] |= FLAT | FIXED_SLOPE
            flags[row, start:end] |= FIXED_VALUE
            flags[row, start : end + 1] |= CORNER
    return Rules(motion, moving, flags, slopes, before)


def _on_samples(
    samples: Motion, sensitivities: Array, seam: Seam | None, options: Options
) -> tuple[Array, Array, Array]:
    """The slopes, where they may break, and where they are fixed."""
    instant, peak = (
        int(np.clip(round(each * samples.rate), 1, len(samples.times))) for each in (INSTANT, PEAK)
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
    kink, beside = np.abs(bend(0)), (bend(-instant) + bend(instant)) / 2
    impact = (kink > JOLT / sensitivities[:, None]) & (np.abs(bend(0) - beside) > SUDDEN * kink)
    impact &= options.handles != "SMOOTH"
    corner, fixed = np.full(slopes.shape, options.handles != "SMOOTH"), np.zeros(slopes.shape, bool)
    if options.by_tolerance:
        for extreme in (maximum_filter1d, minimum_filter1d):
            fixed |= shifted(extreme(wide.values, 2 * peak + 1) == wide.values, 0)
        slopes[fixed] = 0
        corner, fixed = impact, fixed & ~impact
    if seam:
        breaks = impact[:, [0]] & (not options.loop)  # a loop that we close gets one slope there
        corner[:, [0, -1]], fixed[:, [0, -1]] = breaks, ~breaks
    return slopes, corner, fixed
