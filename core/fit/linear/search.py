"""Fitting linear keys for a file, where each track is keyed only where it needs to be.

A track is one location, rotation, scale or number. A goal goes in. `chords` plans the keys, the
usual solver fits their values, and keys are added to the tracks that cause each failure.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from ...math.curves import Curves, Part
from ...math.lines import Lines
from ...math.peaks import runs
from ...math.rotations import is_euler, norm
from ...model.metric import UNIT_LENGTH, Measure, Space
from ...steps import STEP_SIZE, Array, Steps
from ..goal import Goal
from ..jacobian import Jacobian, LinearisedResiduals
from ..problem import Problem
from ..residuals import ExactResiduals, Residuals
from ..solver import descend
from . import chords
from .reblended import reblended

PLAN_LIMIT = 1.6  # in limits: what a track alone may miss by in the plan; the fit gains the rest
USUAL_SENSITIVITY = 6  # of all points together, in those of one, where none is planted
FIRST_STEPS, STEPS = 8, 7  # of the descent, which goes on in each round near the failures
AIM = 0.65  # in limits: errors are pressed down to this, or they would only approach 1
STRIDE = 6  # the descent looks at one sample in so many, and at crowded keys and past failures
ROUNDS_PER_TRACK = 3  # after each so many rounds, a failure gets a key on one more track
NEAR = 15  # samples on each side of a failure, which are fitted again
MOST_ROUNDS = 16  # rounds of new keys for each failure, before failures get the source's exact pose
STRETCH = 4  # in steps of work: a longer take is fitted in stretches, which meet on exact poses
PATIENCE = 1.2  # in limits: in the first rounds, the next fit may mend a smaller error without keys
PATIENT_ROUNDS = 2
SAG = 0.1  # of a chord between quaternions: keys far short of a half turn are blended the right way


@dataclass(frozen=True)
class Storage:
    """How a file holds keys."""

    rounding: Callable[[Array], Array] | None = None  # of (4, n) unit quaternions, to save space
    times_cost: float = 0  # in keys: what a list of key times costs, if tracks can share one


class Failure(NamedTuple):
    error: float  # in limits
    row: int
    influence: Array  # (moving,), each channel's part in the error


def with_linear_keys(goal: Goal, tracks: Array, storage: Storage) -> Steps[list[Part]]:
    """A part for each track. `tracks` numbers those of the goal's moving channels."""
    metric = (goal.whole_metric or goal.metric).scaled("LENGTHS", SAG / UNIT_LENGTH)
    motion, goal = goal.motion, replace(goal, metric=metric)
    tracks = np.unique(tracks, return_inverse=True)[1]
    samples = np.flatnonzero(motion.is_sample)
    count = -(-len(samples) * goal.width // (STRETCH * STEP_SIZE))
    edges = samples[np.unique(np.linspace(0, len(samples) - 1, count + 1).astype(int))]
    values = goal.values
    keyed = np.zeros(values.shape, bool)
    for first, last in pairwise(edges.tolist()):
        rows = samples[(samples >= first) & (samples <= last)]
        part = goal.during(rows)
        jacobian = Jacobian.of(part)
        # Times can only be shared throughout, and on a long take that gains little.
        groups, planned = yield from chords.plan(
            part.values * goal.sensitivities[:, None] / PLAN_LIMIT,
            _tightness(part, jacobian),
            tracks,
            motion.quaternions(goal.moving),
            storage.times_cost * (count == 1),
        )
        stretch = Stretch(part, groups, storage, jacobian)
        keyed[:, rows], values[:, rows] = yield from stretch.fitted(planned)
    parts = []
    for track in range(tracks.max() + 1):
        channels = np.flatnonzero(tracks == track)
        rows = np.flatnonzero(keyed[channels[0]])
        parts.append(
            Part(
                goal.moving[channels], Curves.through(motion.times[rows], values[channels][:, rows])
            )
        )
    return parts


def _tightness(goal: Goal, jacobian: Jacobian | None) -> Array:
    """(moving, rows): how much planted or held points raise each sensitivity."""
    rows = np.arange(len(goal.motion.times))
    ones = np.ones(len(rows), np.float32)
    residual_map: Residuals = (
        LinearisedResiduals(jacobian, rows, ones) if jacobian else ExactResiduals(goal, rows, ones)
    )
    values = goal.values.astype(np.float32)
    cache = residual_map.evaluate(values, 0 * values)[1]
    diagonal = residual_map.diagonal(cache, [weights**2 * ones for weights in residual_map.weights])
    ratio = np.sqrt(diagonal) / np.maximum(goal.sensitivities[:, None], 1e-9)
    return np.asarray(np.maximum(ratio / USUAL_SENSITIVITY, 1))


class ErrorCache:
    """A goal's exact errors. A round changes few rows, and only those are posed again."""

    def __init__(self, goal: Goal) -> None:
        self._goal, self._values = goal, np.full(goal.values.shape, np.nan, np.float32)
        count = len(goal.motion.times)
        self._errors = [np.zeros((len(m.limits), count), np.float32) for m in goal.metric.measures]

    def errors(self, values: Array) -> list[Array]:
        """For each measure (items, rows), in limits, if the channels play these values."""
        values = values.astype(np.float32)
        if len(rows := np.flatnonzero((values != self._values).any(0))):
            residual_map = ExactResiduals(self._goal, rows, np.ones(len(rows), np.float32))
            self._values, changed = values, values.take(rows, 1)
            residuals = residual_map.evaluate(changed, changed - self._goal.rules.values(rows))[0]
            for errors, residual, weights in zip(
                self._errors, residuals, residual_map.weights, strict=True
            ):
                errors[:, rows] = norm(residual, 1) * weights
        return self._errors


class Stretch:
    def __init__(
        self, goal: Goal, tracks: Array, storage: Storage, jacobian: Jacobian | None
    ) -> None:
        """`tracks` numbers the moving channels that share their keys."""
        self.goal, self.tracks, self.storage, self.jacobian = goal, tracks, storage, jacobian
        self._chords, self._arcs, self._eulers = (
            ErrorCache(goal),
            ErrorCache(goal),
            ErrorCache(goal),
        )
        self._influences = [
            self._causes(measure).T * goal.sensitivities for measure in goal.metric.measures
        ]

    def fitted(self, planned: Array) -> Steps[tuple[Array, Array]]:
        """(moving, rows): where the keys are, and their values there."""
        source, rounds = self.goal.values.astype(float), 0
        exact, near = np.zeros(source.shape, bool), np.ones(source.shape[1], bool)
        exact[:, self.goal.exact] = exact[:, [0, -1]] = True
        keyed, values = exact | planned, source.copy()
        looked = np.arange(len(near)) % STRIDE == 0
        while True:
            values[exact] = source[exact]
            lines = Lines(keyed, self.goal.motion.times)
            coefficients = yield from self._descended(
                keyed, exact, values[keyed], near, looked, rounds
            )
            values[keyed] = coefficients
            values = lines.evaluate(self._stored(values)[keyed])
            failures, before = self._failures(keyed, values), keyed.copy()
            if not failures:
                return keyed, values
            deviations = self._deviations(keyed, lines)
            if rounds < PATIENT_ROUNDS:
                grave = [failure for failure in failures if failure.error > PATIENCE]
                self._mend(grave, deviations, keyed, exact, rounds)
            elif not (
                self._mend(failures, deviations, keyed, exact, rounds)
                or self._mend(failures, deviations, keyed, exact, MOST_ROUNDS)
            ):
                return keyed, values
            rounds += 1
            failed = np.isin(np.arange(len(near)), [failure.row for failure in failures])
            segments = np.cumsum(before).reshape(keyed.shape)
            split = np.isin(segments, segments[keyed & ~before], kind="table").any(0)
            near = maximum_filter1d(failed, 2 * NEAR + 1) | maximum_filter1d(split, 3)
            looked |= failed
            yield "Fitting curves"

    def _descended(
        self,
        keyed: Array,
        exact: Array,
        coefficients: Array,
        near: Array,
        looked: Array,
        rounds: int,
    ) -> Steps[Array]:
        """The coefficients after a fit of the `near` rows. Lines that lead out of them stay."""
        times, places = self.goal.motion.times, np.nonzero(keyed)[1]
        before, after = np.roll(places, 1), np.roll(places, -1)
        crowded = np.minimum(abs(places - before), abs(after - places)) <= STRIDE
        rows = np.flatnonzero(near & (looked | np.isin(np.arange(len(times)), places[crowded])))
        outside = np.cumsum(~near)
        frozen = exact[keyed] | (outside[before] != outside[after - 1])
        jacobian = self.jacobian if rounds < MOST_ROUNDS else None
        problem = Problem(self.goal, Lines(keyed, times, rows=rows), rows, jacobian=jacobian)
        trial, steps = problem.play(coefficients), STEPS if rounds else FIRST_STEPS
        trial = yield from descend(problem, trial, np.float32(AIM), frozen, frozen, steps, 1)
        return trial.coefficients

    @property
    def _quaternions(self) -> Array:
        """(4, n): their channels."""
        return self.goal.motion.quaternions(self.goal.moving)

    def _stored(self, values: Array) -> Array:
        turns = values[self._quaternions] / norm(values[self._quaternions])
        values[self._quaternions] = self.storage.rounding(turns) if self.storage.rounding else turns
        return values

    def _failures(self, keyed: Array, values: Array) -> list[Failure]:
        """The worst row of each run over the limit, the gravest first.

        Players blend quaternions along the chord or along the arc, and both must hold. So must
        Euler angles, whether they are blended as they are or as quaternions.
        """
        worst = self._chords.errors(values)
        if (others := self._reblended(keyed, values)) is not None:
            worst = list(map(np.maximum, worst, self._eulers.errors(others)))
        if self._quaternions.size and not any((errors > 1).any() for errors in worst):
            arcs = np.zeros(keyed.shape)
            for channels in self._quaternions.T:
                keys = np.flatnonzero(keyed[channels[0]])
                chords = norm(np.diff(values[channels][:, keys]))
                arcs[np.ix_(channels, keys[:-1])] = 2 * np.arcsin(np.minimum(chords / 2, 0.99))
            slerps = Lines(keyed, self.goal.motion.times, arcs[keyed])
            worst = self._arcs.errors(slerps.evaluate(values[keyed]))
        failures = []
        for influences, errors in zip(self._influences, worst, strict=True):
            for item in np.flatnonzero(errors.max(1) > 1):
                for first, stop in runs(errors[item] > 1).tolist():
                    row = first + int(errors[item, first:stop].argmax())
                    failures.append(Failure(errors[item, row], row, influences[item]))
        return sorted(failures, key=lambda failure: -failure.error)

    def _reblended(self, keyed: Array, values: Array) -> Array | None:
        motion = self.goal.motion
        if not any(map(is_euler, motion.rig.by_mode)):
            return None
        return reblended(motion, self.goal.moving, motion.times, keyed, values)

    def _causes(self, measure: Measure) -> Array:
        """(moving, items): the channels that move each item of a measure."""
        motion, moving = self.goal.motion, self.goal.moving
        joints = motion.joints[moving, None]
        if measure.space is Space.VALUES:
            shared = measure.name == "SHAPES"
            return np.asarray((np.arange(len(moving))[:, None] == measure.owners) | shared)
        if measure.space in {Space.LOCAL, Space.LENGTHS}:
            return np.asarray((joints == measure.owners) & motion.is_rotation[moving, None])
        return motion.rig.subtree[joints, measure.owners] > 0

    def _deviations(self, keyed: Array, lines: Lines) -> Array:
        """(moving, rows): how far each channel's track is from its chords."""
        source = self.goal.values
        straight = lines.evaluate(source[keyed])
        deviations = np.abs(straight - source)
        if (others := self._reblended(keyed, straight)) is not None:
            deviations = np.maximum(deviations, np.abs(others - source) * ~keyed)
        means = [
            np.mean(deviations[self.tracks == track] ** 2, 0) for track in np.unique(self.tracks)
        ]
        return np.asarray(np.sqrt(means)[self.tracks])

    def _mend(
        self,
        failures: list[Failure],
        deviations: Array,
        keyed: Array,
        exact: Array,
        rounds: int,
    ) -> bool:
        """Key the tracks that bend most around each failure. Returns whether anything changed."""
        had, before = keyed.copy(), keyed.sum() + exact.sum()
        segments, mended = np.cumsum(keyed).reshape(keyed.shape), np.zeros(keyed.sum() + 1, bool)
        widest = np.maximum.reduceat(deviations.ravel(), np.flatnonzero(keyed))
        for _, row, influence in failures:
            here = segments[:, row] - 1
            shares = influence * np.maximum(widest[here], widest[here - keyed[:, row]])
            channel = int(shares.argmax())
            if rounds >= MOST_ROUNDS or not shares[channel]:
                chosen = np.isin(self.tracks, self.tracks[influence > 0])
                exact[chosen, row] |= had[chosen, row].all()
                keyed[chosen, row] = True
            elif not mended[here[shares > 0.5 * shares[channel]]].any():
                for _ in range(1 + rounds // ROUNDS_PER_TRACK):
                    if not shares[channel := int(shares.argmax())]:
                        break
                    track, segment = self.tracks == self.tracks[channel], here[channel]
                    segment -= had[channel, row] and widest[segment - 1] > widest[segment]
                    keyed[
                        track, (deviations[channel] * (segments[channel] - 1 == segment)).argmax()
                    ] = True
                    mended[here[track]], shares[track] = True, 0
        return bool(keyed.sum() + exact.sum() > before)
