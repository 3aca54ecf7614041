"""How many key poses to make, and what each number of them would cost."""

from dataclasses import dataclass

import numpy as np

from .. import segmentation
from ..fit.planner import Planner
from ..model.promise import PERCENT, ROUNDING
from ..options import Options
from ..steps import Array, Steps
from .analyse import Analysis

LARGEST_ERROR = 0.3  # of the motion's own size: the chart starts where a result is still a likeness


@dataclass(frozen=True)
class Chart:
    """Error against the number of key poses, estimated without the fit."""

    counts: Array
    errors: Array  # percent of rig size
    knee: int


def chart(analysis: Analysis) -> Steps[Chart]:
    """For an analysis that has costs."""
    assert analysis.costs is not None
    times = analysis.samples.times
    planner = Planner.through(analysis.costs, np.unique(times[[0, -1]]), times)
    largest = LARGEST_ERROR * np.clip(analysis.survey.travel, ROUNDING, 1)
    counts, errors = yield from planner.trade_off(largest)
    # The knee lies furthest below the straight line between the curve's ends.
    sag = counts / max(np.ptp(counts), 1) + errors / max(np.ptp(errors), 1e-12)
    return Chart(counts, errors / PERCENT, int(counts[sag.argmin()]))


def count_for(analysis: Analysis, options: Options, required: Array) -> Steps[int]:
    """The options' count if it is possible, or the chart's knee if they have none."""
    frames, fewest = len(analysis.motion.times), len(required)
    shortest = options.min_length if options.method == "SUMMARY" else 0
    most = segmentation.largest_count(frames, shortest)
    wanted = options.count or max(min((yield from chart(analysis)).knee, most), fewest)
    segmentation.check_count(wanted, fewest, frames, shortest)
    return wanted
