"""Some segments of a fit, laid out to be evaluated and optimised together."""

from dataclasses import dataclass

import numpy as np

from ..curves import LEFT, RIGHT, VALUE, Basis, Solver
from ..kinematics import Posed
from ..measure import lengths
from ..steps import Array, Steps
from .target import Target

EASE = 0.03  # the weight of errors below the threshold, which keeps the mean error low
TETHER = 0.01  # pulls each curve to its source, so that bones don't bend to offset each other


@dataclass
class Outcome:
    """How some knots play."""

    knots: Array
    posed: Posed
    gaps: Array  # (J, 4, 3, n), from the target's points to the fit's
    errors: Array  # (J, 4, n), in allowances
    drift: Array  # (moving, n), from the source's values to the fit's


class Window:
    def __init__(
        self, target: Target, keys: Array, segments: Array, rows: Array, counts: Array
    ) -> None:
        """`rows` are those to look at, `counts` of them for each of the segments in turn."""
        motion = target.motion
        self.target, self.segments, self.rows, self.counts = target, segments, rows, counts
        self.keys = np.union1d(segments, segments + 1)
        self.local = np.searchsorted(self.keys, segments)
        self.starts = np.cumsum(counts) - counts
        times = motion.times
        self.basis = Basis(times[keys[self.keys]], times[rows], self.local.repeat(counts))
        values = motion.values.take(rows, 1)
        self.values, self._pose = values[target.moving], motion.pose(values)
        self._places = motion.components[target.moving], motion.joints[target.moving]
        # Between two neighbouring samples that are both key poses, any path will do.
        is_sample = motion.is_sample[rows]
        bare = np.add.reduceat(is_sample, self.starts) == 2
        bare &= is_sample[self.starts] & is_sample[self.starts + counts - 1]
        counted = self.counted = is_sample | ~bare.repeat(counts)
        self._points, self.gains = target.points(rows), target.gains(rows) * counted
        strictness = target.strictness[rows] * target.caution[rows] * counted
        self._tether = TETHER * EASE * (target.levers[:, None] * strictness) ** 2
        self.hidden = None if target.hidden is None else target.hidden[:, None] * strictness

        # Knots that also shape a segment outside the window must stay.
        inside = np.zeros(len(keys) + 1, bool)
        inside[segments + 1] = inside[[0, -1]] = True
        self.borders = np.zeros((len(self.keys), 3, 1), bool)
        self.borders[:, LEFT, 0], self.borders[:, RIGHT, 0] = (
            ~inside[self.keys],
            ~inside[self.keys + 1],
        )
        self.borders[:, VALUE] = self.borders.any(1)

    def play(self, knots: Array) -> Outcome:
        values = self.basis.evaluate(knots).astype(np.float32, order="C")
        pose = self._pose.copy()
        pose[self._places] = values
        posed = self.target.kinematics(pose)
        gaps = posed.points - self._points
        errors = lengths(gaps)
        errors *= self.gains
        return Outcome(knots, posed, gaps, errors, values - self.values)

    def row_errors(self, outcome: Outcome) -> Array:
        errors = outcome.errors.max((0, 1))
        if self.hidden is not None:
            errors = np.maximum(errors, np.abs(outcome.drift * self.hidden).max(0))
        return np.asarray(errors)

    def worst(self, outcome: Outcome) -> Array:
        """Each segment's largest error."""
        return np.maximum.reduceat(self.row_errors(outcome), self.starts)

    def descend(
        self, outcome: Outcome, thresholds: Array, aligned: Array, frozen: Array, steps: int
    ) -> Steps[Outcome]:
        """Press down on the errors above each segment's threshold, by L-BFGS."""
        limit = thresholds.repeat(self.counts).astype(np.float32)
        solve = self._preconditioner(outcome, limit, aligned, frozen)
        loss, scale = self._loss(outcome, limit), 0.5
        history: list[tuple[Array, Array, Array, float]] = []
        previous = None
        for _ in range(steps):
            gradient = self._gradient(outcome, limit)
            solved = solve(gradient)
            if previous:
                step, change = outcome.knots - previous[0], gradient - previous[1]
                curvature = _dot(step, change)
                if curvature > 0:
                    history.append((step, change, solved - previous[2], curvature))
                    scale = curvature / _dot(change, history[-1][2])
            previous = outcome.knots, gradient, solved
            direction = _quasi_newton(gradient, solved, history[-8:], scale)
            slope, length = _dot(gradient, direction), 1.0
            if slope <= 1e-6 * loss:
                break
            for _ in range(4):
                trial = self.play(outcome.knots - length * direction)
                reached = self._loss(trial, limit)
                if reached < loss:
                    break
                length *= max(slope * length / (reached - loss + slope * length) / 2, 0.05)
            else:
                break
            outcome, loss = trial, reached
            yield "Fitting curves"
        return outcome

    def _loss(self, outcome: Outcome, limit: Array) -> float:
        errors, drift = outcome.errors, outcome.drift
        excess = np.maximum(errors - limit, 0)
        loss = EASE * _dot(errors, errors) + _dot(excess, excess)
        return float(loss + _dot(drift, self._pull(drift, limit, 2))) / 2

    def _pull(self, drift: Array, limit: Array, power: int) -> Array:
        """The channels' own part of the gradient for power 1, and of the loss over drift for 2."""
        if self.hidden is None:
            return np.asarray(self._tether * drift)
        share = np.maximum(1 - limit / (np.abs(drift * self.hidden) + 1e-12), 0)
        return np.asarray((self._tether + self.hidden**2 * (EASE + share**power)) * drift)

    def _gradient(self, outcome: Outcome, limit: Array) -> Array:
        stiffness = (1 + EASE - limit / np.maximum(outcome.errors, limit)) * self.gains**2
        forces = outcome.gaps * stiffness[:, :, None]
        work = self.target.kinematics.gradient(outcome.posed, forces)[self._places]
        return self.basis.gather(work + self._pull(outcome.drift, limit, 1))

    def _preconditioner(
        self, outcome: Outcome, limit: Array, aligned: Array, frozen: Array
    ) -> Solver:
        """The fit of each channel alone, weighted by how much it moves the points that matter."""
        near = np.minimum(outcome.errors / limit, 1) ** 4
        masses = (EASE + 0.2 * near) * self.gains**2
        weights = self.target.kinematics.inertia(outcome.posed, masses)[self._places]
        weights += self._tether
        if self.hidden is not None:
            near = np.minimum(np.abs(outcome.drift * self.hidden) / limit, 1) ** 4
            weights += self.hidden**2 * (EASE + near)
        return self.basis.solver(weights, aligned, frozen)


def _quasi_newton(
    gradient: Array, solved: Array, history: list[tuple[Array, Array, Array, float]], scale: float
) -> Array:
    """The two-loop recursion. The preconditioner is linear, so its stored results serve again."""
    rest, direction, shares = gradient.copy(), solved.copy(), []
    for step, change, solved_change, curvature in reversed(history):
        shares.append(_dot(step, rest) / curvature)
        rest -= shares[-1] * change
        direction -= shares[-1] * solved_change
    direction *= scale
    for step, change, _, curvature in history:
        direction += (shares.pop() - _dot(change, direction) / curvature) * step
    return direction


def _dot(a: Array, b: Array) -> float:
    """Not by BLAS, whose threads take longer to wake than the sum takes."""
    return float(np.einsum("i,i", a.ravel(), b.ravel()))
