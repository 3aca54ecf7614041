"""Peak picking on interpolation residuals: every quick move away from a curve and back.

In go G tracks of T samples, and the mask of the spikes that `glitches` detected in them. Out comes
a table of excursions: those spikes, and the lower, rounder bumps that the detector passes over.
`real_moves` compares them, to tell a real quick move from a glitch.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...math import rotations
from ...math.rotations import TINY, norm
from ...steps import Array, Steps, chunks
from . import glitches
from .tracks import Tracks

LONGEST = 5  # samples in the longest bump
# Prominence is an excursion's height divided by the acceleration around it.
MIN_PROMINENCE = 1.5  # to count as an excursion
ABOVE_JITTER = 2.5  # to stand out from jitter
WIDEST = 2.5  # samples: a narrow excursion is less wide than this
TALL = 5  # a tall excursion is this many times its track's median acceleration
MARGIN = 3  # samples on each side of a pulse, to which the underlying cubic is fitted
SQUARE_MISFIT = 0.07  # the largest misfit of a square pulse, as a share of its height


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
    is_prominent: Array  # (E,), stands out from jitter
    is_tall: Array  # (E,), far above the acceleration that is usual for the whole track
    is_square: Array  # (E,), jumps away and back, with a flat top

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
    """Find and measure all excursions in the tracks' (4, G, T) values, whose gaps are filled."""
    is_excursion, baselines = is_spike.copy(), np.empty_like(values)
    is_prominent = np.zeros_like(is_spike)
    for chunk in chunks(len(tracks), values.shape[-1], at_least=1):
        despiked = glitches.interpolated(values[:, chunk], is_spike[chunk])
        prominences = _prominences(despiked, tracks.visible[chunk, None])
        is_bump = glitches.best_runs(prominences / MIN_PROMINENCE)
        is_prominent[chunk] = glitches.best_runs(prominences / ABOVE_JITTER)
        # A bump that touches a spike is dropped, so that the spike keeps its own extent.
        for track, start, stop in glitches.runs(is_bump):
            if is_spike[chunk][track, max(start - 1, 0) : stop + 1].any():
                is_bump[track, start:stop] = False
        is_excursion[chunk] |= is_bump
        baselines[:, chunk] = glitches.interpolated(values[:, chunk], is_excursion[chunk])
        yield "Smoothing"

    track_ids, starts, stops = np.array(list(glitches.runs(is_excursion)), int).reshape(-1, 3).T
    residuals = values - baselines
    heights, residual_speeds = norm(residuals), norm(np.diff(residuals, prepend=0, append=0))
    spans = list(zip(track_ids, starts, stops, strict=True))
    peaks = np.array(
        [start + heights[track, start:stop].argmax() for track, start, stop in spans], int
    )
    speeds = np.array(
        [residual_speeds[track, start : stop + 1].max() for track, start, stop in spans]
    )
    areas = np.array([heights[track, start:stop].sum() for track, start, stop in spans])
    widths = areas / (heights[track_ids, peaks] + TINY)
    baselines, offsets = baselines[:, track_ids, peaks], residuals[:, track_ids, peaks]
    local = rotations.multiply(rotations.conjugate(baselines), offsets)
    median_acceleration = np.median(norm(np.diff(values, 2)), 1)
    return Excursions(
        tracks=track_ids,
        starts=starts,
        stops=stops,
        peaks=peaks,
        baselines=baselines,
        offsets=np.where(tracks.is_turn[track_ids], local, offsets),
        speeds=speeds,
        widths=widths,
        is_spike=is_spike[track_ids, peaks],
        is_prominent=is_prominent[track_ids, peaks],
        is_tall=heights[track_ids, peaks] > TALL * median_acceleration[track_ids],
        is_square=np.array([_is_square(values[:, track], *span) for track, *span in spans], bool),
    )


def _prominences(values: Array, visible: Array) -> Array:
    """(LONGEST, G, T): the prominence of the run of each length that starts on each sample.

    `visible` is each track's least noticeable change. It keeps ripples on a still track low.
    """
    floor = np.maximum(glitches.running_median(values, 2), visible / glitches.PROMINENCE)
    scores = np.zeros((LONGEST, *values.shape[1:]))
    for length in range(1, LONGEST + 1):
        residuals, curves = glitches.cubic_residuals(values, length)
        acceleration = np.maximum(glitches.peak_acceleration(curves), floor)
        scores[length - 1] = norm(residuals, 1).max(0) / acceleration
        # Beyond the ends, nothing shows that the motion comes back.
        scores[length - 1, :, :1] = scores[length - 1, :, -length:] = 0
    return scores


def _is_square(curve: Array, start: int, stop: int) -> bool:
    """Whether a square pulse on a cubic explains a run of a (4, T) curve, by least squares."""
    rows = np.arange(max(start - MARGIN, 0), min(stop + MARGIN, curve.shape[1]))
    design = np.column_stack([(rows >= start) & (rows < stop), np.vander(rows - start, 4)])
    coefficients = np.linalg.lstsq(design, curve[:, rows].T, rcond=None)[0]
    misfits, height = (
        curve[:, rows].T - design @ coefficients,
        np.linalg.norm(coefficients[0]) + TINY,
    )
    # Sloping sides leave a misfit in the pulse's direction. The misfit across it is only noise.
    along = misfits @ coefficients[0] / height
    across = norm(misfits - np.outer(along, coefficients[0] / height), 1)
    return bool(np.abs(along).max() <= SQUARE_MISFIT * height + across.max())
