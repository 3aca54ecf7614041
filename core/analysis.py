"""Everything that is learned from a source once, whatever count or tolerance is asked for later."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from . import lds, poses, spelling
from .calibration import starts_with_calibration
from .denoising import denoised
from .kinematics import Kinematics
from .motion import Motion
from .options import Options
from .playback.paths import body_paths, curve_paths
from .playback.planner import Planner
from .steps import Array, Steps
from .survey import Survey, survey

STILL = 5e-6  # a channel that moves the body less than this, in rig sizes, holds rounding noise
PLAYBACK_STATES, PLAYBACK_ROUNDS = 12, 1
SHAPING = ("method", "state_dim", "frame_start", "frame_end", "selected_only", "denoise")


class Analysis:
    """With `learn` off, Playback does without the LDS, for comparison.

    `seeds` are frames that must be key poses, like pins, but whose poses are fitted.
    """

    # From `prepare`, which also respells the motion:
    calibrated: bool  # the first sample is a T-pose
    skipped: int  # the rows before the take itself
    levers: Array  # (C,), how far each channel moves the body
    moving: Array  # the channels to fit
    kinematics: Kinematics
    states: Array  # (T - skipped, d)
    # From `planner`:
    survey: Survey

    def __init__(
        self, motion: Motion, options: Options, learn: bool = True, seeds: Sequence[float] = ()
    ) -> None:
        self.motion, self.options, self.learn, self.seeds = motion, options, learn, seeds
        self._planners: dict[tuple[float, ...], Planner] = {}

    def suits(self, options: Options) -> bool:
        """Whether an analysis for those options would be this one."""
        alike = all(getattr(options, name) == getattr(self.options, name) for name in SHAPING)
        new_pins = list(set(options.pins) - set(self.options.pins))
        return alike and bool(np.isin(new_pins, self.samples.times).all())

    def prepare(self) -> Steps[None]:
        if hasattr(self, "states"):
            return
        options, motion = self.options, spelling.continuous(self.motion)
        self.calibrated = options.frame_start is None and starts_with_calibration(motion)
        self.skipped = int(np.flatnonzero(motion.is_sample)[1]) if self.calibrated else 0
        self.levers = poses.levers(motion)[motion.components, motion.joints]
        # Through constraints and drivers, a bone may move far more than hangs from it.
        reach = self.levers if motion.rig.predicted.all() else np.maximum(self.levers, 1)
        still = motion.free & (np.ptp(motion.values, axis=1) * reach <= STILL)
        motion.values[still] = motion.values[still, :1]
        self.motion, self.moving = motion, np.flatnonzero(motion.free & ~still)
        yield "Learning the motion"
        if options.denoise:
            self.motion = yield from denoised(motion, self.skipped)
        self.kinematics = Kinematics(motion.rig, self.motion)

        take = self.motion.during(slice(self.skipped, None))
        if options.method == "SUMMARY":
            self.states = yield from lds.states(poses.pose_vectors(take), options.state_dim)
        elif self.learn:
            size = options.state_dim or PLAYBACK_STATES
            self.states = yield from lds.states(
                poses.pose_vectors(take, weighted=True), size, PLAYBACK_ROUNDS
            )
        else:
            self.states = np.zeros((len(take.times), 0))

    @cached_property
    def samples(self) -> Motion:
        return self.motion.samples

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
        """Playback's planner. Only the latest is kept, as a long take's is large."""
        fixed = self.fixed_frames(options)
        name = (options.by_tolerance, *fixed)
        if name not in self._planners:
            samples, carriers = self.samples, np.flatnonzero(self.samples.carriers)
            self.survey, tails = yield from survey(
                lambda part: self.kinematics(samples.pose(samples.values[:, part])).points,
                len(samples.times),
                samples.rig.measured,
                carriers,
                int(self.calibrated),
            )
            planted = np.zeros((len(samples.rig), len(samples.times)), bool)
            planted[samples.rig.measured] = self.survey.planted[:, 1] & options.by_tolerance
            states = self.states[:, : 0 if self.options.method == "SUMMARY" else None]
            states = np.pad(states, ((self.skipped, 0), (0, 0)))[self.motion.is_sample]
            body = body_paths(tails, planted[carriers], states)
            del tails
            curves = curve_paths(samples, self.moving, self.levers, planted)
            order = 2 if options.by_tolerance else 3
            planner = yield from Planner.build(samples.times, body, curves, fixed, order)
            self._planners = {name: planner}
        return self._planners[name]
