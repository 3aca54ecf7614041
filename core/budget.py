"""How much a request may spend: its number of key poses, or its error."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from . import segmentation
from .analysis import STILL, Analysis
from .errors import KeyposeError
from .options import Options
from .steps import Array, Steps

IDLE_SHARE = 0.15  # the tolerance is at most this share of the motion, so that idles still breathe


@dataclass(frozen=True)
class Chart:
    """Error against the number of key poses, estimated without the fit."""

    counts: Array
    errors: Array  # percent of rig size
    knee: int


_charts: WeakKeyDictionary[Analysis, Chart] = WeakKeyDictionary()


def chart(analysis: Analysis) -> Steps[Chart]:
    if analysis not in _charts:
        planner = yield from analysis.planner(replace(analysis.options, pins=()))
        largest = 0.3 * np.clip(analysis.survey.travel, STILL, 1)
        counts, errors = yield from planner.trade_off(largest)
        counts = counts - analysis.calibrated
        # The knee lies furthest below the straight line between the curve's ends.
        sag = counts / max(np.ptp(counts), 1) + errors / max(np.ptp(errors), 1e-12)
        _charts[analysis] = Chart(counts, 100 * errors, int(counts[sag.argmin()]))
    return _charts[analysis]


def count(analysis: Analysis, options: Options) -> Steps[int]:
    """The number of key poses to make, with a calibration pose on top."""
    most, why = len(analysis.motion.times) - analysis.calibrated, ""
    fewest = len(analysis.fixed_frames(options)) - analysis.calibrated
    if options.method == "SUMMARY" and options.min_length > 1:
        frames, why = len(analysis.states), f" with a min_length of {options.min_length}"
        most = segmentation.largest_count(frames, options.min_length)
        if most < fewest:
            raise KeyposeError(f"The clip's {frames} frames are too few for key poses{why}")
    wanted = options.count or int(np.clip((yield from chart(analysis)).knee, fewest, most))
    if wanted > most:
        raise KeyposeError(
            f"A count of {wanted} is impossible{why}: the largest possible is {most}"
        )
    if wanted < fewest:
        raise KeyposeError(
            f"A count of {wanted} is impossible: the ends and the pins take {fewest}"
        )
    return wanted + analysis.calibrated


def allowance(options: Options, travel: float) -> float:
    """The tolerance that applies to a motion of this size. Both are in rig sizes."""
    return min(options.tolerance / 100, max(IDLE_SHARE * travel, STILL))
