"""Peak picking on interpolation residuals: every quick move away from a curve and back.

Takes tracks and the (G, T) mask of their spikes. Gives a table of those spikes, and of the lower
and rounder moves that the spike detector passes over, to compare them with.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...math import rotations
from ...math.rotations import TINY, norm
from ...steps import Array, Steps, chunks
from . import glitches
from .tracks import Tracks

LONGEST = 5  # samples
# An excursion's height over the acceleration around it: at least, and to stand out from jitter.
LOW, PROMINENT = 1.5, 2.5
WIDEST = 2.5  # samples, for a narrow move
TALL = 5  # times the median acceleration of its track
MARGIN = 3  # samples on each side that show the curve beneath
SQUARE_MISFIT = 0.07  # of its height: a pulse that is further from a square one has flanks


@dataclass(frozen=True)
class Excursions:
    """E runs of samples, each on one track."""

    tracks: Array  # (E,)
    starts: Array  # (E,)
    stops: Array  # (E,)
    peaks: Array  # (E,), the sample that is furthest from the curve
    baselines: Array  # (4, E), the curve's value there
    offsets: Array  # (4, E), from the baseline to the peak; for a turn, in the joint's own space
    speeds: Array  # (E,), the largest step from one sample to the next, less the curve's
    widths: Array  # (E,), the area under the move over its height, in samples
    is_spike: Array  # (E,)
    is_prominent: Array  # (E,), more so than jitter
    is_tall: Array  # (E,), far above the acceleration that is usual for the whole track
    is_square: Array  # (E,), has a flat top and no flanks

    def __len__(self) -> int:
        return len(self.tracks)

    def overlap(self, rows: Array, columns: Array | slice) -> Array:
        """For each pair from two sets of excursions, whether they share a sample."""
        starts_before = self.starts[rows, None] < self.stops[columns]
        return np.asarray(starts_before & (self.stops[rows, None] > self.starts[columns]))

    @cached_property
    def is_narrow(self) -> Array:
        return np.asarray(self.is_spike | (self.widths < WIDEST))

    @cached_property
    def is_quick(self) -> Array:
        """The spikes, and the moves that are nearly as sharp."""
        return np.asarray(self.is_spike | (self.is_narrow & self.is_prominent))


def excursions(tracks: Tracks, values: Array, is_spike: Array) -> Steps[Excursions]:
    """`values` are the tracks' (4, G, T) values with their gaps filled."""
    mask, baselines = is_spike.copy(), np.empty_like(values)
    is_prominent = np.zeros_like(is_spike)
    for chunk in chunks(len(tracks), values.shape[-1], at_least=1):
        despiked = glitches.interpolated(values[:, chunk], is_spike[chunk])
        prominences = _prominences(despiked, tracks.visible[chunk, None])
        is_low = glitches.best_runs(prominences / LOW)
        is_prominent[chunk] = glitches.best_runs(prominences / PROMINENT)
        for track, start, stop in glitches.runs(is_low):
            if is_spike[chunk][track, max(start - 1, 0) : stop + 1].any():
                is_low[track, start:stop] = False
        mask[chunk] |= is_low
        baselines[:, chunk] = glitches.interpolated(values[:, chunk], mask[chunk])
        yield "Smoothing"

    owners, starts, stops = np.array(list(glitches.runs(mask)), int).reshape(-1, 3).T
    residuals = values - baselines
    heights, jumps = norm(residuals), norm(np.diff(residuals, prepend=0, append=0))
    spans = list(zip(owners, starts, stops, strict=True))
    peaks = np.array(
        [start + heights[track, start:stop].argmax() for track, start, stop in spans], int
    )
    speeds = np.array([jumps[track, start : stop + 1].max() for track, start, stop in spans])
    areas = np.array([heights[track, start:stop].sum() for track, start, stop in spans])
    widths = areas / (heights[owners, peaks] + TINY)
    baselines, offsets = baselines[:, owners, peaks], residuals[:, owners, peaks]
    local = rotations.multiply(rotations.conjugate(baselines), offsets)
    usual = np.median(norm(np.diff(values, 2)), 1)
    return Excursions(
        tracks=owners,
        starts=starts,
        stops=stops,
        peaks=peaks,
        baselines=baselines,
        offsets=np.where(tracks.is_turn[owners], local, offsets),
        speeds=speeds,
        widths=widths,
        is_spike=is_spike[owners, peaks],
        is_prominent=is_prominent[owners, peaks],
        is_tall=heights[owners, peaks] > TALL * usual[owners],
        is_square=np.array([_is_square(values[:, track], *span) for track, *span in spans], bool),
    )


def _prominences(values: Array, visible: Array) -> Array:
    """(LONGEST, G, T): for the run of each length from each sample."""
    usual = np.maximum(glitches.running_median(values, 2), visible / glitches.PROMINENCE)
    scores = np.zeros((LONGEST, *values.shape[1:]))
    for length in range(1, LONGEST + 1):
        residuals, curves = glitches.cubic_residuals(values, length)
        acceleration = np.maximum(glitches.peak_acceleration(curves), usual)
        scores[length - 1] = norm(residuals, 1).max(0) / acceleration
        # Beyond the ends, nothing shows that the motion comes back.
        scores[length - 1, :, :1] = scores[length - 1, :, -length:] = 0
    return scores


def _is_square(curve: Array, start: int, stop: int) -> bool:
    """Whether a square pulse on a cubic explains a run of a (4, T) curve, by least squares."""
    rows = np.arange(max(start - MARGIN, 0), min(stop + MARGIN, curve.shape[1]))
    design = np.column_stack([(rows >= start) & (rows < stop), np.vander(rows - start, 4)])
    fit = np.linalg.lstsq(design, curve[:, rows].T, rcond=None)[0]
    misfits, height = curve[:, rows].T - design @ fit, np.linalg.norm(fit[0]) + TINY
    # Flanks lie along the pulse. The misfit across it shows how much is noise.
    along = misfits @ fit[0] / height
    across = norm(misfits - np.outer(along, fit[0] / height), 1)
    return bool(np.abs(along).max() <= SQUARE_MISFIT * height + across.max())
