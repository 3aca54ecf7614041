"""Everything that is learned from a source once, whatever count or tolerance is asked for later."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from . import lds, poses, segmentation, spelling
from .calibration import starts_with_calibration
from .denoising import denoised
from .errors import KeyposeError
from .kinematics import Kinematics
from .motion import Motion
from .options import Options
from .playback.paths import body_paths, curve_paths
from .playback.planner import Planner
from .steps import Array, Steps, finish
from .survey import Survey, survey

STILL = 5e-6  # a channel that moves the body less than this, in rig sizes, holds rounding noise
IDLE_SHARE = 0.15  # the tolerance is at most this share of the motion, so that idles still breathe
PLAYBACK_STATES, PLAYBACK_ROUNDS = 12, 1


@dataclass(frozen=True)
class Chart:
    """Estimates, made without the fit."""

    counts: Array
    errors: Array  # percent of rig size
    knee: int


class Analysis:
    """Call `prepare` first.

    With `learn` off, Playback does without the LDS, for comparison. `seeds` are frames that must
    be key poses, like pins, but whose poses are fitted.
    """

    motion: Motion  # the source, spelled continuously
    states: Array  # (T - skipped, d)

    def __init__(
        self, source: Motion, options: Options, learn: bool = True, seeds: Sequence[float] = ()
    ) -> None:
        self.source, self.options, self.learn, self.seeds = source, options, learn, seeds
        self._survey: Survey | None = None
        self._planners: dict[tuple[float, ...], Planner] = {}

    def suits(self, options: Options) -> bool:
        """Whether an analysis for those options would be this one."""
        names = ("method", "state_dim", "frame_start", "frame_end", "selected_only", "denoise")
        times = self.source.times
        pins = [pin for pin in options.pins if not np.isin(pin, times[self.source.is_sample])]
        alike = all(getattr(options, name) == getattr(self.options, name) for name in names)
        return alike and set(pins) <= set(self.options.pins)

    def prepare(self) -> Steps[None]:
        motion = spelling.continuous(self.source)
        self.calibrated = self.options.frame_start is None and starts_with_calibration(motion)
        self.skipped = int(np.flatnonzero(motion.is_sample)[1]) if self.calibrated else 0
        self.levers = poses.levers(motion)[motion.components, motion.joints]
        # Through constraints and drivers, a bone may move far more than hangs from it.
        reach = self.levers if motion.rig.predicted.all() else np.maximum(self.levers, 1)
        still = motion.free & (np.ptp(motion.values, axis=1) * reach <= STILL)
        motion.values[still] = motion.values[still, :1]
        self.moving = np.flatnonzero(motion.free & ~still)
        yield "Learning the motion"
        if self.options.denoise:
            motion = yield from denoised(motion, self.skipped)
        self.motion, self.kinematics = motion, Kinematics(motion.rig, motion)

        playback = self.options.method == "PLAYBACK"
        vectors = poses.pose_vectors(motion.during(slice(self.skipped, None)), weighted=playback)
        if not playback:
            self.states = yield from lds.states(vectors, self.options.state_dim)
        elif self.learn:
            size = self.options.state_dim or PLAYBACK_STATES
            self.states = yield from lds.states(vectors, size, PLAYBACK_ROUNDS)
        else:
            self.states = vectors[:, :0]
        if playback:
            yield from self.planner(self.options)

    @cached_property
    def samples(self) -> Motion:
        return (
            self.motion
            if self.motion.is_sample.all()
            else self.motion.during(self.motion.is_sample)
        )

    def survey(self) -> Steps[Survey]:
        """By our own kinematics."""
        if self._survey is None:
            samples = self.samples
            self._survey = yield from survey(
                lambda part: self.kinematics(samples.pose(samples.values[:, part])).points,
                len(samples.times),
                samples.rig.measured,
                np.flatnonzero(samples.carriers),
                int(self.calibrated),
            )
        return self._survey

    def exact_frames(self, options: Options) -> Array:
        """Where keys hold the source's pose: the ends, the pins, and the start after a T-pose."""
        times = self.samples.times
        pins = [pin for pin in options.pins if times[0] - 0.01 <= pin <= times[-1] + 0.01]
        nearest = np.searchsorted((times[1:] + times[:-1]) / 2, pins)
        return np.unique(times[[0, int(self.calibrated), -1, *nearest]])

    def fixed_frames(self, options: Options) -> Array:
        """The key poses that are given."""
        return np.union1d(self.exact_frames(options), self.seeds)

    def planner(self, options: Options) -> Steps[Planner]:
        fixed = self.fixed_frames(options)
        name = (options.by_tolerance, *fixed)
        if name not in self._planners:
            found = yield from self.survey()
            samples = self.samples
            planted = np.zeros((len(samples.rig), len(samples.times)), bool)
            planted[samples.rig.measured] = found.planted[:, 1] & options.by_tolerance
            states = np.pad(self.states, ((self.skipped, 0), (0, 0)))[self.motion.is_sample]
            body = body_paths(found, states, planted)
            curves = curve_paths(samples, self.moving, self.levers, planted)
            order = 2 if options.by_tolerance else 3
            planner = yield from Planner.build(samples.times, body, curves, fixed, order)
            self._planners = {name: planner}
        return self._planners[name]

    def count(self, options: Options) -> int:
        """The number of key poses to make, with a calibration pose on top."""
        most = len(self.motion.times) - self.calibrated
        fewest = len(self.fixed_frames(options)) - self.calibrated
        why = ""
        if options.method == "SUMMARY" and options.min_length > 1:
            most = segmentation.largest_count(len(self.states), options.min_length)
            why = f" with a min_length of {options.min_length}"
            if most < fewest:
                raise KeyposeError(
                    f"The clip's {len(self.states)} frames are too few for key poses{why}"
                )
        count = options.count or int(np.clip(self.chart().knee, fewest, most))
        if count > most:
            raise KeyposeError(
                f"A count of {count} is impossible{why}: the largest possible is {most}"
            )
        if count < fewest:
            raise KeyposeError(
                f"A count of {count} is impossible: the ends and the pins take {fewest}"
            )
        return count + self.calibrated

    def allowance(self, options: Options, travel: float) -> float:
        """The tolerance that applies, in rig sizes."""
        return min(options.tolerance / 100, max(IDLE_SHARE * travel, STILL))

    def preview(self, options: Options) -> Array:
        """About where the key poses will fall."""
        if options.method == "SUMMARY":
            return finish(self.summary_frames(options, draft=True))
        planner = finish(self.planner(options))
        if options.by_tolerance:
            return finish(planner.within(self.allowance(options, finish(self.survey()).travel)))
        return finish(planner.counting(self.count(options)))

    def summary_frames(self, options: Options, draft: bool = False) -> Steps[Array]:
        """The paper's key poses: on whole frames, unless the count needs those between."""
        count = self.count(options) - self.calibrated
        times, fixed = self.motion.times[self.skipped :], self.fixed_frames(options)
        points = segmentation.features(self.states, options.velocity_weight)
        rows, shortest = (
            np.flatnonzero((times % 1 == 0) | np.isin(times, fixed)),
            options.min_length,
        )
        if count > segmentation.largest_count(len(rows), shortest):
            rows = np.arange(len(times))
        if draft and (stride := min(len(rows) // 500, len(rows) // (3 * count))) > 1:
            rows, shortest = np.union1d(rows[::stride], np.flatnonzero(np.isin(times, fixed))), 0
        pins = np.flatnonzero(np.isin(times[rows], fixed))
        found = yield from segmentation.key_rows(points[rows], count, shortest, pins)
        return np.union1d(times[rows[found]], fixed)

    @cached_property
    def _chart(self) -> Chart:
        planner = finish(self.planner(replace(self.options, pins=())))
        counts, errors = finish(
            planner.trade_off(0.3 * np.clip(finish(self.survey()).travel, STILL, 1))
        )
        counts = counts - self.calibrated
        # The knee lies furthest below the straight line between the curve's ends.
        sag = counts / max(np.ptp(counts), 1) + errors / max(np.ptp(errors), 1e-12)
        return Chart(counts, 100 * errors, int(counts[sag.argmin()]))

    def chart(self) -> Chart:
        """Error against the number of key poses."""
        return self._chart

    def contacts(self) -> Array:
        """The whole frames on which a limb touches down or lifts off."""
        rig, times = self.motion.rig, self.samples.times
        planted: Array = np.logical_or.reduce(finish(self.survey()).planted, 1)
        # A foot is all that hangs from the first bone of its chain to be planted.
        ever = np.flatnonzero(rig.measured)[planted.any(1)]
        below = rig.subtree[np.ix_(ever, ever)]
        down = below[below.sum(0) == 1] @ planted[planted.any(1)] > 0
        frames = []
        for contact in down:
            changes = np.flatnonzero(np.diff(contact)) + 1
            gaps = np.diff(changes, prepend=-len(times), append=2 * len(times))
            changes = changes[(gaps[:-1] > 2) | (gaps[1:] > 2)]
            frames += list(times[changes - ~contact[changes]])
        return np.unique(np.clip(np.round(frames), np.ceil(times[0]), np.floor(times[-1])))
