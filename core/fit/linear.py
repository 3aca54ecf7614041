"""The same goal, met with linear keys for a file. Each track is keyed only where it needs to be.

A track is one location, rotation, scale or number.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ..analyse import Analysis
from ..analyse.peaks import runs
from ..choose import Choice
from ..measure.metric import UNIT_LENGTH, Measure, Metric, Space
from ..model.curves import Curves, Part
from ..model.lines import Lines
from ..model.promise import PLANTED_SHARE
from ..model.rotations import is_euler, norm
from ..options import Options
from ..steps import STEP_SIZE, Array, Steps, chunks
from . import chords
from .first_order import FirstOrder, FirstOrderGauge
from .gauge import ExactGauge, Gauge
from .goal import Goal
from .goals import Request, goal_for
from .optimise import descend
from .reblended import reblended
from .stepped import stepped_parts
from .through import through_poses
from .window import Window

HOPE = 1.4  # in limits: what a track alone may miss by in the plan; the fit gains the rest
USUAL = 4  # in levers: what a channel moves all points together by, where none is planted
FIRST_STEPS, STEPS = 25, 10  # of the descent
AIM = 0.8  # in limits: errors are pressed down to this, or they would only approach 1
NEAR = 20  # samples on each side of a failure, which are fitted again
PATIENCE = 16  # rounds of one key for each failure, before failures get the source's exact pose
STRETCH = 4  # in steps of work: a longer take is fitted in stretches, which meet on exact poses
SAG = 0.1  # of a chord between quaternions: keys far short of a half turn are blended the right way
ROUNDING_SHARE = 0.08  # of the tolerance: if rounding costs more, the keys stay as they are


@dataclass(frozen=True)
class Storage:
    """How a file holds keys."""

    rounding: Callable[[Array], Array] | None = None  # of (4, n) unit quaternions, to save space
    times_cost: float = 0  # in keys: what a list of key times costs, if tracks can share one


def fit_lines(
    analysis: Analysis, choice: Choice, options: Options, tracks: Array, storage: Storage
) -> Steps[tuple[tuple[Part, ...], bool]]:
    """Parts for all channels, and whether their quaternions are rounded."""
    motion, rounded = analysis.motion, False
    moving = np.flatnonzero(np.isin(tracks, tracks[analysis.moving]))
    still = np.setdiff1d(np.arange(len(tracks)), [*moving, *analysis.stepped])
    parts = [through_poses(motion, still, np.unique(motion.times[[0, -1]]))] if len(still) else []
    if len(moving):
        # Some players do not normalise rounded quaternions, which costs as much again.
        loss = yield from _rounding_loss(analysis, moving, storage)
        if rounded := loss < ROUNDING_SHARE * choice.distance:
            choice = replace(choice, distance=choice.distance - loss)
        request = yield from Request.of(analysis, choice, options, None)
        goal = goal_for(request, moving, choice.required)
        storage = storage if rounded else replace(storage, rounding=None)
        parts += yield from with_linear_keys(goal, tracks[moving], storage)
    return (*parts, *stepped_parts(motion, analysis.stepped)), rounded


def _rounding_loss(analysis: Analysis, moving: Array, storage: Storage) -> Steps[float]:
    """In percent, with a key on every sample."""
    samples, worst = analysis.samples, 0.0
    turns = moving[samples.quaternions(moving)]
    if storage.rounding is None or not turns.size:
        return np.inf
    metric = Metric.of(samples, moving[:0], samples.rig.seen)
    for some in chunks(len(samples.times), max(len(samples.rig), metric.width)):
        exact = samples.during(some)
        values = exact.values.copy()
        values[turns] = storage.rounding(values[turns] / norm(values[turns]))
        both = exact, replace(exact, values=values)
        states = (metric.state(analysis.kinematics.of(each), values[:0]) for each in both)
        worst = max(worst, metric.worst(*states))
        yield "Converting the poses"
    return worst / PLANTED_SHARE


def with_linear_keys(goal: Goal, tracks: Array, storage: Storage) -> Steps[list[Part]]:
    """A part for each track. `tracks` numbers those of the goal's moving channels."""
    metric = (goal.whole_metric or goal.metric).scaled("LENGTHS", SAG / UNIT_LENGTH)
    motion, goal = goal.motion, replace(goal, metric=metric)
    tracks = np.unique(tracks, return_inverse=True)[1]
    samples = np.flatnonzero(motion.is_sample)
    count = -(-len(samples) * goal.width // (STRETCH * STEP_SIZE))
    edges = samples[np.unique(np.linspace(0, len(samples) - 1, count + 1).astype(int))]
    keyed, values = np.zeros(goal.rules.values.shape, bool), goal.rules.values.copy()
    rough = None if goal.kinematics.rigid_lengths is None else FirstOrder(goal)
    for first, last in pairwise(edges.tolist()):
        rows = samples[(samples >= first) & (samples <= last)]
        # Times can only be shared throughout, and on a long take that gains little.
        groups, planned = yield from chords.plan(
            goal.rules.values[:, rows] * goal.levers[:, None] / HOPE,
            _tightness(goal, rows, rough),
            tracks,
            motion.quaternions(goal.moving),
            storage.times_cost * (count == 1),
        )
        stretch = Stretch(goal, groups, rows, storage, rough)
        keyed[:, rows], values[:, rows] = yield from stretch.fitted(planned)
    parts = []
    for track in range(tracks.max() + 1):
        own = np.flatnonzero(tracks == track)
        rows = np.flatnonzero(keyed[own[0]])
        parts.append(
            Part(goal.moving[own], Curves.through(motion.times[rows], values[own][:, rows]))
        )
    return parts


def _tightness(goal: Goal, rows: Array, rough: FirstOrder | None) -> Array:
    """(moving, rows): how much more than its lever a channel moves what is planted or held."""
    ones = np.ones(len(rows), np.float32)
    gauge: Gauge = FirstOrderGauge(rough, rows, ones) if rough else ExactGauge(goal, rows, ones)
    values = goal.rules.values[:, rows].astype(np.float32)
    reading = gauge.gaps(values, 0 * values)[1]
    inertia = gauge.inertia(reading, [gains**2 * ones for gains in gauge.gains])
    ratio = np.sqrt(inertia) / np.maximum(goal.levers[:, None], 1e-9)
    return np.asarray(np.maximum(ratio / USUAL, 1))


@dataclass(frozen=True)
class Stretch:
    goal: Goal
    tracks: Array  # (moving,), numbers the channels that share their keys
    rows: Array  # samples
    storage: Storage
    rough: FirstOrder | None

    def fitted(self, planned: Array) -> Steps[tuple[Array, Array]]:
        """(moving, rows): where the keys are, and their values there."""
        source, rounds = self.goal.rules.values[:, self.rows].astype(float), 0
        exact, near = np.zeros(source.shape, bool), np.ones(len(self.rows), bool)
        exact[:, self.goal.exact[self.rows]] = exact[:, [0, -1]] = True
        keyed, values = exact | planned, source.copy()
        while True:
            values[exact] = source[exact]
            values = yield from self._descended(keyed, exact, values, near, rounds)
            failures = self._failures(keyed, values)
            mended = rounds < PATIENCE and self._mend(failures, keyed, exact, patient=True)
            if not (mended or self._mend(failures, keyed, exact, patient=False)):
                return keyed, values
            rounds += 1
            failed = np.isin(np.arange(len(near)), [row for row, _ in failures])
            near = maximum_filter1d(failed, 2 * NEAR + 1)
            yield "Fitting curves"

    def _descended(
        self, keyed: Array, exact: Array, values: Array, near: Array, rounds: int
    ) -> Steps[Array]:
        """The values after a fit of the `near` rows. Lines that lead out of them stay."""
        lines = Lines(keyed, self.goal.motion.times[self.rows])
        values = lines.evaluate(values[keyed])
        edges = (near & ~minimum_filter1d(near, 3))[near]
        own = keyed[:, near] | edges
        cut = (own & ~keyed[:, near])[own]
        frozen = (exact[:, near] | edges)[own] | np.roll(cut, 1) | np.roll(cut, -1)
        window = replace(self, rows=self.rows[near])._window(own, rough=rounds < PATIENCE)
        trial, steps = window.play(values[:, near][own]), STEPS if rounds else FIRST_STEPS
        trial = yield from descend(window, trial, np.array([AIM]), frozen, frozen, steps, 1)
        values[:, near] = window.basis.evaluate(trial.knots)
        return self._stored(values)

    def _window(self, keyed: Array, arcs: Array | None = None, rough: bool = False) -> Window:
        rows, motion = self.rows, self.goal.motion
        lines, bias = Lines(keyed, motion.times[rows], arcs), np.ones(len(motion.times), np.float32)
        return Window(
            self.goal,
            rows[[0, -1]],
            np.zeros(1, int),
            rows,
            np.array([len(rows)]),
            bias,
            self.rough if rough else None,
            lines,
        )

    @property
    def _quaternions(self) -> Array:
        """(4, n): their channels."""
        return self.goal.motion.quaternions(self.goal.moving)

    def _stored(self, values: Array) -> Array:
        turns = values[self._quaternions] / norm(values[self._quaternions])
        values[self._quaternions] = self.storage.rounding(turns) if self.storage.rounding else turns
        return values

    def _failures(self, keyed: Array, values: Array) -> list[tuple[int, Array]]:
        """The worst row of each run over the limit, with each channel's part in that error.

        Players blend quaternions along the chord or along the arc, and both must hold. So must
        Euler angles, whether they are blended as they are or as quaternions.
        """
        window = self._window(keyed)
        trial = window.play(values[keyed])
        if window.row_errors(trial).max() <= 1 and self._quaternions.size:
            arcs = np.zeros(keyed.shape)
            for channels in self._quaternions.T:
                keys = np.flatnonzero(keyed[channels[0]])
                chords = norm(np.diff(values[channels][:, keys]))
                arcs[np.ix_(channels, keys[:-1])] = 2 * np.arcsin(np.minimum(chords / 2, 0.99))
            window = self._window(keyed, arcs[keyed])
            trial = window.play(values[keyed])
        found, worst = [], trial.errors
        if (others := self._reblended(keyed, values)) is not None:
            dense = self._window(np.ones_like(keyed)).play(others.ravel())
            worst = list(map(np.maximum, worst, dense.errors))
        for measure, errors in zip(self.goal.metric.measures, worst, strict=True):
            blames = self._causes(measure).T * self.goal.levers
            for item in np.flatnonzero(errors.max(1) > 1):
                for first, stop in runs(errors[item] > 1).tolist():
                    row = first + int(errors[item, first:stop].argmax())
                    found.append((errors[item, row], row, blames[item]))
        return [(row, blame) for _, row, blame in sorted(found, key=lambda each: -each[0])]

    def _reblended(self, keyed: Array, values: Array) -> Array | None:
        motion = self.goal.motion
        if not any(map(is_euler, motion.rig.by_mode)):
            return None
        return reblended(motion, self.goal.moving, motion.times[self.rows], keyed, values)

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

    def _mend(
        self, failures: list[tuple[int, Array]], keyed: Array, exact: Array, patient: bool
    ) -> bool:
        """Key the track that bends most around each failure. Returns whether anything changed."""
        if not failures:
            return False
        source, times = self.goal.rules.values[:, self.rows], self.goal.motion.times[self.rows]
        before = keyed.sum() + exact.sum()
        lines = Lines(keyed, times).evaluate(source[keyed])
        bows = np.abs(lines - source)
        if (others := self._reblended(keyed, lines)) is not None:
            bows = np.maximum(bows, np.abs(others - source) * ~keyed)
        bows = np.sqrt((self.tracks[:, None] == self.tracks) @ bows**2)
        segments, mended = np.cumsum(keyed).reshape(keyed.shape), np.zeros(keyed.sum() + 1, bool)
        widest = np.maximum.reduceat(bows.ravel(), np.flatnonzero(keyed))
        for row, blame in failures:
            here = segments[:, row] - 1
            shares = blame * np.maximum(widest[here], widest[here - keyed[:, row]])
            channel = int(shares.argmax())
            if not patient or not shares[channel]:
                chosen = np.isin(self.tracks, self.tracks[blame > 0])
                keyed[chosen, row] = exact[chosen, row] = True
            elif not mended[here[shares > 0.5 * shares[channel]]].any():
                own, segment = self.tracks == self.tracks[channel], here[channel]
                segment -= keyed[channel, row] and widest[segment - 1] > widest[segment]
                keyed[own, (bows[channel] * (segments[channel] - 1 == segment)).argmax()] = True
                mended[here[own]] = True
        return bool(keyed.sum() + exact.sum() > before)
