"""Free-knot spline fitting within a tolerance, for all parts of a body together.

A goal and a plan go in, and curves come out. The plan first loses the keys that plainly do little.
Each round then fits all curves in world space, inserts keys where a limit fails, and removes those
that do least. The last rounds only insert, until the exact errors hold on every row. At worst
every sample becomes an exact key pose, so this ends.
"""

from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np

from ...math.curves import Part
from ...steps import STEP_SIZE, Array, Steps
from ..goal import KEPT_STEPS, Goal
from ..jacobian import Jacobian
from ..problem import Problem, Trial
from ..rules import CORNER, FIXED_SLOPE, FIXED_VALUE
from ..solver import descend
from .corners import SLIGHT, align_corners
from .effects import NAME as EFFECTS
from .effects import Effects
from .extrema import SpuriousExtrema
from .insertion import Blame, insert_keys
from .keys import Keys, Plan, joined
from .removal import UNFITTED_EFFECT, removable_keys
from .verify import Playback, Verifier

FEWEST_ROWS = 512  # in a stretch, however wide the rig is
STEPS = 8  # of the solver, in each fit
AIM = 0.72  # in limits: errors are pressed down to this, or they would only approach 1
FIRST_CHECK = 1  # in this round of repairs, what the estimates miss is mended beside the rest
LOOKS = 6  # the solver looks at about so many samples of a segment, and at those that have failed
CLOSE = 0.9  # in limits: a row that comes this close is looked at from then on
LARGEST_CHANGE = 4  # of the bias in one step
MOST_BIAS = 1e5  # where playback differs from run to run, as in a simulation, no fit satisfies it
MOST_CLUSTER_BIAS = 16  # beyond this, the cause is taken to lie in channels outside the cluster
LEAST_CLUSTER_CHANGE = 0.7  # errors that cancel now may not cancel after the next fit
SMALL = 0.05  # in limits: below this, the ratio of two errors says little
EXTRA_CARE = 1.05  # on the bias of a segment that failed


@dataclass(frozen=True)
class Schedule:
    thinning_rounds: int  # of removal alone, before the first fit
    removal_rounds: int
    calibrations: set[int]  # the rounds before which playback corrects our estimates
    patience: float  # in limits: during removal, the next fit may mend a smaller error
    blame: Blame


# Along a chain of bones, one part makes up for another, so a key on any of them may mend an error.
ON_CHAINS = Schedule(3, 1, {0}, 1.3, Blame(suspect=0.2, guilty=0.6))
# In `Effects` none does, so only the parts that cause an error get keys, and at once.
ON_CONTROLS = Schedule(0, 8, {5}, 1.1, Blame(suspect=0.5, guilty=0.85))


def by_tolerance(
    goal: Goal, plan: Plan, playback: Playback | None = None
) -> Steps[tuple[list[Part], Array]]:
    """The curves of each part, and the frames of the key poses."""
    stretches, poses = [], []
    for first, last in pairwise(_junctions(goal, plan)):
        rows = np.arange(first, last + 1)
        keys = Keys(goal.during(rows), plan.during(rows))
        # Two stretches meet on the source's pose, and on its slope unless that may break.
        for row in [0] * (first > 0) + [-1] * (last < len(goal.required) - 1):
            keys.flags[:, row] |= FIXED_VALUE
            keys.flags[keys.flags[:, row] & CORNER == 0, row] |= FIXED_SLOPE
        yield from search(keys, playback and playback.during(rows))
        stretches.append(keys.curves())
        poses.append(keys.times[keys.poses])
    return [joined(list(part)) for part in zip(*stretches, strict=True)], np.unique(
        np.concatenate(poses)
    )


def _junctions(goal: Goal, plan: Plan) -> list[int]:
    """A long take is fitted in stretches. They meet on required rows, unless those are too few."""
    length, last = max(KEPT_STEPS * STEP_SIZE // goal.width, FEWEST_ROWS), len(goal.required) - 1
    required, planned = np.flatnonzero(goal.required), np.flatnonzero(plan.keyed.any(0))
    junctions = [0]
    while last - junctions[-1] > 1.5 * length:
        wanted = junctions[-1] + length
        near = required[np.searchsorted(required, wanted)]
        junctions.append(int(near if near < wanted + 2 * length else planned[planned >= wanted][0]))
    return sorted({*junctions, last})


def search(keys: Keys, playback: Playback | None = None, steps: int = STEPS) -> Steps[None]:
    """Change the keys until they keep every limit. With no `steps`, each curve fits alone."""
    effects = playback.effects if playback else None
    fitter, verifier = Fitter(keys, effects), Verifier(keys, playback)
    schedule = ON_CONTROLS if effects and effects.is_most else ON_CHAINS
    everywhere = np.ones(len(keys.times), bool)
    for _ in range(schedule.thinning_rounds):
        keys.remove(removable_keys(keys, fitter.errors, UNFITTED_EFFECT))
    problem, trial = yield from fitter.fit(everywhere, steps)
    for number in range(schedule.removal_rounds):
        if playback and number in schedule.calibrations:
            fitter.calibrate((yield from verifier.errors(keys.values(), fitter.watched)), True)
            problem, trial = yield from fitter.fit(everywhere, steps)
        align_corners(keys)
        going = removable_keys(keys, fitter.errors)
        insert_keys(keys, problem, trial, schedule.blame, schedule.patience)
        keys.remove(going)
        problem, trial = yield from fitter.fit(everywhere, steps)

    extrema = SpuriousExtrema(keys)
    for number in count():
        keyed, flags, failing = keys.keyed.copy(), keys.flags.copy(), fitter.errors > 1
        seems_done = not failing.any()
        if seems_done or number == FIRST_CHECK:
            values = keys.values()
            if not playback:
                failing |= yield from _check(fitter, verifier, values, [everywhere], seems_done)
            if not extrema.fix(values) and seems_done:
                # An evaluator is slow, so it plays last, and the samples before the rest.
                if playback:
                    in_turn = [keys.goal.motion.is_sample, everywhere]
                    failing = yield from _check(fitter, verifier, values, in_turn, seems_done)
                if not failing.any():
                    return
        if not seems_done:
            insert_keys(keys, problem, trial, schedule.blame)
            align_corners(keys, slight=SLIGHT if number == 0 else 0)  # later, each kink is needed
        changed = (keys.keyed != keyed) | (keys.members @ (keys.flags != flags) > 0)
        problem, trial = yield from fitter.fit(_near(keys, changed, failing), steps)


def _check(
    fitter: "Fitter", verifier: Verifier, values: Array, masks: list[Array], seems_done: bool
) -> Steps[Array]:
    """(N,): the rows that truly fail, in the first of the (N,) masks that has any.

    The fitter watches them from now on. If it had seen no failure, its estimates are corrected too.
    """
    for wanted in masks:
        errors = (yield from verifier.errors(values, wanted)) * fitter.counted()
        if (failing := errors.max(0) > 1).any():
            fitter.watch(errors)
            if seems_done:
                fitter.calibrate(errors, False)
            break
    return np.asarray(failing)


def _near(keys: Keys, changed: Array, failing: Array) -> Array:
    """(N,): two keys on each side of the (P, N) changed keys, and of the failing rows."""
    edges = np.zeros(len(keys.times) + 1, int)
    for keyed, marked in (*zip(keys.keyed, changed, strict=True), (keys.keyed.any(0), failing)):
        if len(rows := np.flatnonzero(marked)):
            key_rows = np.flatnonzero(keyed)
            firsts = key_rows.take(np.searchsorted(key_rows, rows) - 2, mode="clip")
            lasts = key_rows.take(np.searchsorted(key_rows, rows, "right") + 1, mode="clip")
            np.add.at(edges, firsts, 1)
            np.add.at(edges, lasts + 1, -1)
    return np.cumsum(edges[:-1]) > 0


class Fitter:
    """Fits the values and slopes of the keys as they stand."""

    def __init__(self, keys: Keys, effects: Effects | None = None) -> None:
        goal, rows = keys.goal, len(keys.times)
        self._keys, self._played = keys, goal.values
        self._jacobian = Jacobian.of(goal)
        self._bias = np.ones(rows, np.float32)  # the true errors over those that we predict
        # The same for each cluster of `Effects`, on top of that and of how tightly it is held.
        self._tightness = effects.tightness(goal) if effects else np.ones((0, rows), np.float32)
        self._cluster_bias = np.ones_like(self._tightness)
        self.watched = np.zeros(rows, bool)  # the rows that the solver looks at
        self.errors = np.zeros(rows, np.float32)  # on those, in limits

    def fit(self, near: Array, steps: int) -> Steps[tuple[Problem, Trial]]:
        """Fit the keys that shape only the (N,) near rows."""
        keys = self._keys
        self._watch_segments()
        problem = self._problem(np.flatnonzero(near & self.watched))
        splines, rows = problem.basis, problem.rows
        places = splines.channels, splines.key_rows
        aligned, frozen = keys.constraints(*places)
        outside = np.cumsum(~near)
        before, after = (np.roll(splines.key_rows, side) for side in (1, -1))
        first, last = np.minimum(before, places[1]), np.maximum(after, places[1])
        frozen[(outside[first] != outside[last]) | ~near[first]] = True

        # The new keys start as close as they can come to the curves so far.
        coefficients, weights = keys.coefficients[places], keys.sensitivities[:, rows] ** 2 + 1e-9
        misfit = weights * (self._played[:, rows] - splines.evaluate(coefficients))
        coefficients += splines.solver(weights, aligned, frozen)(splines.gather(misfit))
        trial = problem.play(coefficients)
        if steps and trial.row_errors.max() > 1:
            trial = yield from descend(problem, trial, np.float32(AIM), aligned, frozen, steps, 1)
        keys.coefficients[places] = trial.coefficients
        if steps:
            self._played[:, rows] = problem.values + trial.drift
        self.errors[rows] = trial.row_errors
        yield "Fitting curves"
        return problem, trial

    def counted(self) -> Array:
        """(N,): the rows whose errors the keys can still change, and that have a limit."""
        keys, everywhere = self._keys, np.arange(len(self._bias))
        is_exact = keys.poses & np.bitwise_and.reduce(keys.flags & FIXED_VALUE).astype(bool)
        is_free = keys.goal.free_paths(keys.poses, everywhere)
        return np.asarray(~is_exact & ~is_free & (self._bias < MOST_BIAS))

    def watch(self, true_errors: Array) -> None:
        self.watched |= true_errors.max(0) > CLOSE

    def calibrate(self, true_errors: Array, may_relax: bool) -> None:
        """Scale each segment's estimates to the `Verifier`'s errors on the watched rows."""
        keys, frames = self._keys, self._keys.frames
        self._played = keys.values().astype(np.float32)
        problem = self._problem(np.flatnonzero(self.watched))
        coefficients = keys.coefficients[problem.basis.channels, problem.basis.key_rows]
        estimates = np.zeros_like(true_errors)
        errors = problem.by_measure(problem.play(coefficients).errors)
        if len(self._cluster_bias):
            estimates[1:, problem.rows] = errors.pop(problem.residual_map.names.index(EFFECTS))
        estimates[0, problem.rows] = np.max([by_item.max(0) for by_item in errors] or [0], 0)
        true, estimated = (
            np.maximum(np.maximum.reduceat(errors, frames[:-1], 1), errors[:, frames[1:]])
            for errors in (true_errors, estimates)
        )
        ratios = np.clip((true + SMALL) / (estimated + SMALL), 1 / LARGEST_CHANGE, LARGEST_CHANGE)
        factors = np.where(true > 1, EXTRA_CARE * ratios.clip(1), ratios if may_relax else 1)
        if len(self._cluster_bias):  # the first bias is then the last resort, and never relaxes
            factors[0] = np.where(true[0] > 1, factors[0], 1)
            factors = factors.clip(LEAST_CLUSTER_CHANGE)
        by_row = np.hstack([factors.repeat(np.diff(frames), 1), factors[:, -1:]])
        by_row[:, frames[1:]] = np.maximum(by_row[:, frames[1:]], factors)
        wanted = self._cluster_bias * by_row[1:]
        self._cluster_bias = np.minimum(wanted, MOST_CLUSTER_BIAS)
        self._bias *= by_row[0] * (wanted / self._cluster_bias).max(0, initial=1)

    def _problem(self, rows: Array) -> Problem:
        factors = (self._bias * self.counted())[rows]
        problem = Problem(self._keys.goal, self._keys.splines(rows), rows, factors, self._jacobian)
        if len(self._cluster_bias):
            weights = problem.by_measure(problem.weights)[problem.residual_map.names.index(EFFECTS)]
            weights *= self._cluster_bias[:, rows] * self._tightness[:, rows]
        return problem

    def _watch_segments(self) -> None:
        """Some samples of each segment. Between neighbouring samples, the half-way points too."""
        frames, is_sample = self._keys.frames, self._keys.goal.motion.is_sample
        ranks = np.cumsum(is_sample)
        samples = np.append(np.diff(ranks[frames]).repeat(np.diff(frames)), 1)
        strides = 2 ** np.log2(np.maximum(samples / LOOKS, 1)).astype(int)
        self.watched |= (is_sample & (ranks % strides == 0)) | (samples <= 1)
        self.watched[frames] = True
