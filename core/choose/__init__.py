"""Stage 3: where the key poses go. By tolerance this is a first plan, which the fit improves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..analyse import Analysis
from ..model.promise import IDLE_SHARE, PERCENT, ROUNDING
from ..options import Options
from ..steps import Array, Steps
from . import summary
from .count import count_for
from .planner import Planner

HOPE = 1.2  # the fit in world space tends to beat the estimates by this much
PIN_REACH = 0.01  # frames; a pin that far outside the range still means its end


@dataclass(frozen=True)
class Choice:
    frames: Array  # the key poses
    required: Array  # those of them that must stay
    exact: Array  # those of them that hold the source's pose
    distance: float  # the tolerance that applies to points, in percent
    planner: Planner | None  # for Playback


def choose(
    analysis: Analysis, options: Options, required: Sequence[float] = (), draft: bool = False
) -> Steps[Choice]:
    """`required` frames become key poses too, with fitted poses. A draft is quicker and rougher."""
    exact = _pinned(analysis.samples.times, options.pins)
    frames = needed = np.union1d(exact, required)
    distance, planner = 1.0, None
    if options.method == "PLAYBACK":
        assert analysis.costs is not None
        planner = Planner.through(analysis.costs, needed, analysis.samples.times)
    if planner and options.by_tolerance:
        lively = max(IDLE_SHARE * analysis.survey.travel, ROUNDING) / PERCENT
        distance = min(options.tolerance, lively)
        frames = yield from planner.within(HOPE * distance * PERCENT)
    elif planner:
        frames = yield from planner.counting((yield from count_for(analysis, options, needed)))
    else:
        count = yield from count_for(analysis, options, needed)
        frames = yield from summary.key_frames(analysis, options, count, needed, draft)
    return Choice(frames, needed, exact, distance, planner)


def _pinned(times: Array, pins: Sequence[float]) -> Array:
    """The ends, and the samples nearest to the pins between them."""
    inside = [pin for pin in pins if times[0] - PIN_REACH <= pin <= times[-1] + PIN_REACH]
    nearest = np.searchsorted((times[1:] + times[:-1]) / 2, inside)
    return np.unique(times[[0, -1, *nearest]])
