"""What a key must be on each row, so that the curves have the shape that an animator would draw."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ..model.curves import LEFT, RIGHT, VALUE
from ..model.motion import Motion
from ..options import Options
from ..prepare.loops import Seam, continued
from ..steps import Array, chunks

INSTANT = 1 / 30  # seconds: a change of speed that takes no longer is an impact
JOLT = 3.2  # in limits: a smaller kink can be rounded off
SUDDEN = 0.4  # the share of the bend that is gone an instant away; no swing under 4 Hz has as much
PEAK = 0.1  # seconds: a key is on a peak if nothing this near is higher


@dataclass(frozen=True)
class Rules:
    """Each array is (moving, N), by channel and row."""

    values: Array  # the source's
    slopes: Array  # the source's, without its jitter; zero on a peak
    corner: Array  # the tangent may break
    fixed_slope: Array  # on a peak, in a step, and at the seam of a loop
    fixed_value: Array  # in a step

    def knots(self, rows: Array) -> Array:
        """(n, 3, moving): keys on the source."""
        knots = np.empty((len(rows), 3, len(self.values)))
        knots[:, VALUE] = self.values[:, rows].T
        knots[:, LEFT] = knots[:, RIGHT] = self.slopes[:, rows].T
        return knots

    def frozen(self, rows: Array) -> Array:
        """(n, 3, moving)"""
        slope = self.fixed_slope[:, rows].T
        return np.stack([slope, self.fixed_value[:, rows].T, slope], 1)


def rules(
    motion: Motion, moving: Array, levers: Array, seam: Seam | None, options: Options
) -> Rules:
    """For a timeline. By count error alone shapes the curves, except at the seam of a loop."""
    values = motion.values if len(moving) == len(motion.values) else motion.values[moving]
    found = Rules(values, np.empty_like(values), *np.zeros((3, *values.shape), bool))
    before = np.cumsum(motion.is_sample) - 1
    after = np.minimum(before + ~motion.is_sample, before[-1])
    for some in chunks(len(moving), len(motion.times) // 8, at_least=1):
        samples = replace(motion, values=values[some], mount=None).samples
        own = seam and seam.of(some)
        slopes, corner, fixed = _on_samples(samples, levers[some], own, options)
        found.slopes[some], found.corner[some] = slopes.take(before, 1), corner.take(before, 1)
        found.fixed_slope[some] = fixed.take(before, 1) & fixed.take(after, 1)
    for row, channel in enumerate(moving.tolist()):
        for start, end in motion.rows(motion.steps[channel]) if channel in motion.steps else ():
            found.slopes[row, start + 1 : end] = 0
            found.fixed_slope[row, start + 1 : end] = found.fixed_value[row, start:end] = True
            found.corner[row, start : end + 1] = True
    return found


def _on_samples(
    samples: Motion, levers: Array, seam: Seam | None, options: Options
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
    impact = (kink > JOLT / levers[:, None]) & (np.abs(bend(0) - beside) > SUDDEN * kink)
    impact &= options.handles != "SMOOTH"
    corner, fixed = np.full(slopes.shape, options.handles != "SMOOTH"), np.zeros(slopes.shape, bool)
    if options.by_tolerance:
        for extreme in (maximum_filter1d, minimum_filter1d):
            fixed |= shifted(extreme(wide.values, 2 * peak + 1) == wide.values, 0)
        slopes[fixed] = 0
        corner, fixed = impact, fixed & ~impact
    if seam:
        corner[:, [0, -1]], fixed[:, [0, -1]] = impact[:, [0]], ~impact[:, [0]]
    return slopes, corner, fixed
