"""Stage 3: where the key poses go. By tolerance this is a first plan, which the fit improves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..body.events import SWING, Event
from ..fit.planner import Planner
from ..model.edits import Edits
from ..model.promise import IDLE_SHARE, PERCENT, ROUNDING
from ..options import Options
from ..steps import Array, Steps
from ..summary import ranking
from ..summary.main_poses import main_poses
from . import summary
from .analyse import Analysis
from .count import count_for

PIN_REACH = 0.01  # frames; a pin that far outside the range still means its end


@dataclass(frozen=True)
class Choice:
    frames: Array  # the key poses
    required: Array  # those of them that must stay
    exact: Array  # those of them that hold the source's pose: by tolerance, the main poses
    cuts: Array  # the frames that need a key because a channel jumps there
    distance: float  # the tolerance that applies to points, in percent
    planner: Planner | None  # only with the method PLAYBACK, and not for linear keys
    extremes: tuple[Event, ...] = ()  # by tolerance, those that need a key on their limb


def choose(
    analysis: Analysis, options: Options, required: Sequence[float] = (), draft: bool = False
) -> Steps[Choice]:
    """Chooses the key poses of an analysed motion, by the options' method and tolerance or count.

    The ends, the pins and the frames that the user edited keep their exact pose. `required` frames
    become key poses too, with fitted poses. A draft is quicker and rougher.
    """
    times = analysis.samples.times
    edits = analysis.edits or Edits()
    exact, cuts = _pinned(times, edits.pinned(options.pins)), _cuts(analysis)
    if options.by_tolerance or len(np.union1d(exact, cuts)) <= options.count:
        exact = np.union1d(exact, cuts)
    edited_frames = edits.frames[np.isin(edits.frames, np.setdiff1d(times, exact))]
    if options.count and not options.by_tolerance:  # a count is exact, so the latest edits win
        room = max(options.count - len(np.union1d(exact, required)), 0)
        edited_frames = np.array(list(dict.fromkeys(edited_frames))[:room])
    exact = np.union1d(exact, edited_frames)
    if options.layered and options.has_main_poses:
        frames = yield from _for_layers(analysis, options, np.union1d(exact, required))
        return Choice(frames, frames, frames, cuts, options.tolerance, None)
    if options.by_tolerance and not len(required):
        exact = yield from _main_poses(analysis, options, exact)
    frames = needed = np.union1d(exact, required)
    distance, planner = 1.0, None
    if not options.by_tolerance and summary.only_steps(analysis):
        count = yield from count_for(analysis, options, needed)
        frames = yield from summary.held_frames(analysis, count, needed)
        return Choice(frames, needed, exact, cuts, distance, None)
    if options.method == "PLAYBACK":
        assert analysis.costs is not None
        yield "Segmenting"
        planner = Planner.through(analysis.costs, needed, times)
        yield "Segmenting"
    if planner and options.by_tolerance:
        distance = _distance(analysis, options)
        extremes = _extremes(analysis, options, planner.frames) if not len(required) else ()
        visiting = planner.visiting(np.reshape([(e.first, e.last) for e in extremes], (-1, 2)))
        frames = yield from visiting.within(distance * PERCENT)
        return Choice(frames, needed, exact, cuts, distance, planner, extremes)
    if planner:
        frames = yield from planner.counting((yield from count_for(analysis, options, needed)))
    else:
        count = yield from count_for(analysis, options, needed)
        frames = yield from summary.key_frames(analysis, options, count, needed, draft)
    return Choice(frames, needed, exact, cuts, distance, planner)


def choose_for_lines(analysis: Analysis, options: Options) -> Choice:
    """Only the poses that must be exact, by tolerance. Each track plans its own linear keys."""
    cuts = _cuts(analysis)
    exact = np.union1d(_pinned(analysis.samples.times, options.pins), cuts)
    return Choice(exact, exact, exact, cuts, _distance(analysis, options), None)


def _distance(analysis: Analysis, options: Options) -> float:
    """The tolerance, or less for a motion so small that it would be lost in it."""
    small_motion_limit = max(IDLE_SHARE * analysis.survey.travel, ROUNDING) / PERCENT
    return min(options.tolerance, small_motion_limit)


def _for_layers(analysis: Analysis, options: Options, required: Array) -> Steps[Array]:
    """The key poses of a layered result: main poses, filled up to the count if there is one."""
    if options.by_tolerance or not options.count:
        return (yield from _main_poses(analysis, options, required))
    count = yield from count_for(analysis, options, required)
    main = yield from _main_poses(analysis, options, required, count - len(required))
    return ranking.filled(analysis.motion.times, analysis.states, main, count)


def _main_poses(
    analysis: Analysis, options: Options, required: Array, most: int | None = None
) -> Steps[Array]:
    """The required frames, and up to `most` of the best main poses that the tolerance keeps."""
    motion, states, events = analysis.motion, analysis.states, analysis.events
    frames = yield from main_poses(motion, states, events, required)
    least_worth = ranking.price(options.tolerance) if options.by_tolerance else 0
    best_first = yield from ranking.ranked(
        motion, states, events, frames, required, least_worth, options.loop
    )
    return np.union1d(required, best_first[:most])


def _extremes(analysis: Analysis, options: Options, frames: Array) -> tuple[Event, ...]:
    """The extremes of the limbs' swings that need a key. A looser tolerance keeps fewer.

    Each one's span is narrowed to the candidate `frames` within it, or else moved to the nearest.
    """
    least_prominence, extremes = SWING * max(options.tolerance, 1), []
    for event in analysis.events:
        if event.kind == "EXTREME" and event.prominence >= least_prominence:
            candidates = frames[slice(*np.searchsorted(frames, [event.first, event.last + 1e-6]))]
            if not len(candidates):
                candidates = frames[[np.abs(frames - event.frame).argmin()]]
            extremes.append(replace(event, first=candidates[0], last=candidates[-1]))
    return tuple(extreme for extreme in extremes if extreme.joint in analysis.limb_parts)


def _cuts(analysis: Analysis) -> Array:
    """The frames where a channel with constant interpolation starts or ends a hold.

    Only channels that also move smoothly count, unless there are none. By tolerance, their last
    sample before each jump is included.
    """
    motion, times = analysis.motion, analysis.samples.times
    if not len(analysis.moving):
        spans = [motion.holds[channel].ravel() for channel in analysis.stepped.tolist()]
        return np.intersect1d(np.concatenate([[], *spans]), times)
    spans = [
        motion.holds[channel] for channel in analysis.moving.tolist() if channel in motion.holds
    ]
    starts, ends = np.searchsorted(times, np.concatenate([np.zeros((0, 2)), *spans])).T
    rows = np.concatenate([starts, ends, ends - 1 if analysis.options.by_tolerance else ends])
    return np.unique(times[rows.clip(0, len(times) - 1)])


def _pinned(times: Array, pins: Sequence[float]) -> Array:
    """The ends, and the samples nearest to the pins between them."""
    inside = [pin for pin in pins if times[0] - PIN_REACH <= pin <= times[-1] + PIN_REACH]
    nearest = np.searchsorted((times[1:] + times[:-1]) / 2, inside)
    return np.unique(times[[0, -1, *nearest]])
