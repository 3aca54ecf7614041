"""Lowering a problem's largest errors in world space, by L-BFGS.

The loss is the squared excess over a threshold. The preconditioner is each channel's own weighted
least-squares fit. Spline coefficients go in, and better ones come out.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..math.tiled import dot
from ..model.metric import POINTS
from ..steps import Array, Steps
from .problem import Problem, Trial

EASE = 0.03  # the weight of errors below the threshold, which keeps the mean error low
NEARING = 0.5  # the stiffness to expect of an error that is about to pass the threshold
FIRST_STEP = 0.5  # channels that move the same point each take the whole step, and so overshoot
MEMORY, BACKTRACKS = 8, 4
SETTLED = 1e-6  # a step that promises less than this share of the loss is not taken


class Step(NamedTuple):
    coefficients: Array  # how the coefficients changed
    gradient: Array  # how the gradient did
    solved: Array  # and the same through the preconditioner
    curvature: float


class Loss:
    """The squares of what exceeds the threshold, and a little of all other errors."""

    def __init__(self, problem: Problem, threshold: Array | np.float32, regularisation: Array):
        """`threshold` is for each row, and `regularisation` is (moving, rows)."""
        self.problem, self._threshold, self._regularisation = problem, threshold, regularisation
        self._ease = problem.for_items(_ease)
        self._squared_weights = problem.weights**2

    def __call__(self, trial: Trial) -> float:
        excess = np.maximum(trial.errors - self._threshold, 0)
        small = dot(trial.errors, self._ease * trial.errors)
        pull = dot(trial.drift, self._regularisation * trial.drift)
        return (dot(excess, excess) + small + pull) / 2

    def gradient(self, trial: Trial) -> Array:
        problem, threshold = self.problem, self._threshold
        stiffness = 1 - threshold / np.maximum(trial.errors, threshold) + self._ease
        stiffness *= self._squared_weights
        pairs = zip(trial.residuals, problem.by_measure(stiffness), strict=True)
        weighted = [
            vectors * factors[:, None] if factors.any() else None for vectors, factors in pairs
        ]
        on_values = problem.residual_map.gradient(trial.cache, weighted)
        return problem.basis.gather(on_values + self._regularisation * trial.drift)

    def preconditioner(
        self, trial: Trial, aligned: Array, frozen: Array
    ) -> Callable[[Array], Array]:
        """The fit of each channel alone, weighted by how much it moves what matters."""
        problem = self.problem
        near = np.square(np.square(np.minimum(trial.errors / self._threshold, 1)))
        near *= problem.for_items(lambda name: NEARING if name in POINTS else 1)
        stiffness = problem.by_measure((self._ease + near) * self._squared_weights)
        weights = problem.residual_map.diagonal(trial.cache, stiffness) + self._regularisation
        return problem.basis.solver(weights, aligned, frozen)


def _ease(name: str) -> float:
    """Regularisation keeps angles low already, and a quaternion's length moves nothing."""
    return 0 if name in {"TURNS", "BENDS", "LENGTHS"} else EASE


def descend(
    problem: Problem,
    trial: Trial,
    thresholds: Array | np.float32,
    aligned: Array,
    frozen: Array,
    steps: int,
    enough: float,
) -> Steps[Trial]:
    """Press down on the errors above each row's threshold, until none is more than enough."""
    regularisation = (
        problem.goal.regularisation
        * EASE
        * (problem.goal.sensitivities[:, None] * problem.strictness) ** 2
    )
    loss = Loss(problem, thresholds, regularisation)
    solve, reached = loss.preconditioner(trial, aligned, frozen), loss(trial)
    history: list[Step] = []
    previous = None
    for _ in range(steps):
        gradient = loss.gradient(trial)
        now = trial.coefficients, gradient, solve(gradient)
        if previous:
            moved, changed, solved = (a - b for a, b in zip(now, previous, strict=True))
            if (curvature := dot(moved, changed)) > 0:
                history.append(Step(moved, changed, solved, curvature))
        previous = now
        direction = _quasi_newton(gradient, now[2], history[-MEMORY:])
        better = _backtrack(loss, trial, reached, direction, dot(gradient, direction))
        if not better:
            break
        trial, reached = better
        yield "Fitting curves"
        if enough and trial.row_errors.max() <= enough:
            break
    return trial


def _backtrack(
    loss: Loss, trial: Trial, start: float, direction: Array, slope: float
) -> tuple[Trial, float] | None:
    """The first step against the direction that lowers the loss, shortened along a parabola."""
    length = 1.0
    for _ in range(BACKTRACKS if slope > SETTLED * start else 0):
        stepped = loss.problem.play(trial.coefficients - length * direction)
        if (reached := loss(stepped)) < start:
            return stepped, reached
        length *= max(slope * length / (reached - start + slope * length) / 2, 0.05)
    return None


def _quasi_newton(gradient: Array, solved: Array, history: list[Step]) -> Array:
    """The two-loop recursion. The preconditioner is linear, so its stored results serve again."""
    rest, direction, shares = gradient.copy(), solved.copy(), []
    for step in reversed(history):
        shares.append(dot(step.coefficients, rest) / step.curvature)
        rest -= shares[-1] * step.gradient
        direction -= shares[-1] * step.solved
    last = history[-1] if history else None
    direction *= last.curvature / dot(last.gradient, last.solved) if last else FIRST_STEP
    for step in history:
        direction += (
            shares.pop() - dot(step.gradient, direction) / step.curvature
        ) * step.coefficients
    return direction
