"""Pressing down a window's largest errors in world space, by preconditioned L-BFGS."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..measure.metric import Space
from ..model.basis import Solver
from ..model.kinematics import AXES, HEAD
from ..model.rotations import TINY, norm
from ..steps import Array, Steps
from .window import Trial, Window

EASE = 0.03  # the weight of errors below the threshold, which keeps the mean error low
TETHER = 0.01  # pulls each curve to its source, so that bones don't bend to offset each other
NEARING = 0.2  # the stiffness to expect of an error that is about to pass the threshold
FIRST_STEP = 0.5  # channels that move the same point each take the whole step, and so overshoot
MEMORY, BACKTRACKS = 8, 4
SETTLED = 1e-6  # a step that promises less than this share of the loss is not taken


class Step(NamedTuple):
    knots: Array  # how the knots changed
    gradient: Array  # how the gradient did
    solved: Array  # and the same through the preconditioner
    curvature: float


@dataclass(frozen=True)
class Loss:
    """The squares of what exceeds the threshold, and a little of all other errors."""

    window: Window
    threshold: Array  # for each row
    tether: Array  # (moving, rows)

    def __call__(self, trial: Trial) -> float:
        total = _dot(trial.drift, self.tether * trial.drift)
        for errors in trial.errors:
            excess = np.maximum(errors - self.threshold, 0)
            total += EASE * _dot(errors, errors) + _dot(excess, excess)
        return total / 2

    def gradient(self, trial: Trial) -> Array:
        window, world = self.window, trial.posed.world
        pulls = {Space.VALUES: self.tether * trial.drift, Space.WORLD: np.zeros_like(world)}
        terms = zip(
            window.goal.metric.measures, trial.gaps, trial.errors, window.gains, strict=True
        )
        for measure, gaps, errors, gains in terms:
            stiffness = (1 + EASE - self.threshold / np.maximum(errors, self.threshold)) * gains**2
            forces = measure.forces(gaps * stiffness[:, None])
            if measure.space is Space.VALUES:
                pulls[Space.VALUES] += forces
                continue
            forces = forces.reshape(world.shape)
            if measure.space is Space.FRAMES:
                forces *= _per_unit_axis(world)[:, :, None]
            pulls[Space.WORLD] += forces
        work = window.goal.kinematics.gradient(trial.posed, pulls[Space.WORLD])
        return window.basis.gather(work[window.places] + pulls[Space.VALUES])

    def preconditioner(self, trial: Trial, aligned: Array, frozen: Array) -> Solver:
        """The fit of each channel alone, weighted by how much it moves what matters."""
        window, world = self.window, trial.posed.world
        weights = self.tether.copy()
        masses = np.zeros((len(world), 4, 4, world.shape[-1]), np.float32)
        terms = zip(window.goal.metric.measures, trial.errors, window.gains, strict=True)
        for measure, errors, gains in terms:
            near = np.minimum(errors / self.threshold, 1) ** 4
            if measure.space is Space.VALUES:
                weights += measure.masses((EASE + near) * gains**2)
                continue
            own = measure.masses((EASE + NEARING * near) * gains**2).reshape(masses.shape)
            if measure.space is Space.FRAMES:
                factors = _per_unit_axis(world)
                own *= factors[:, :, None] * factors[:, None]
            masses += own
        weights += window.goal.kinematics.inertia(trial.posed, masses)[window.places]
        return window.basis.solver(weights, aligned, frozen)


def descend(
    window: Window, trial: Trial, thresholds: Array, aligned: Array, frozen: Array, steps: int
) -> Steps[Trial]:
    """Press down on the errors above each segment's threshold."""
    tether = TETHER * EASE * (window.goal.levers[:, None] * window.strictness) ** 2
    loss = Loss(window, thresholds.repeat(window.counts).astype(np.float32), tether)
    solve, reached = loss.preconditioner(trial, aligned, frozen), loss(trial)
    history: list[Step] = []
    previous = None
    for _ in range(steps):
        gradient = loss.gradient(trial)
        now = trial.knots, gradient, solve(gradient)
        if previous:
            moved, changed, solved = (a - b for a, b in zip(now, previous, strict=True))
            if (curvature := _dot(moved, changed)) > 0:
                history.append(Step(moved, changed, solved, curvature))
        previous = now
        direction = _quasi_newton(gradient, now[2], history[-MEMORY:])
        better = _backtrack(loss, trial, reached, direction, _dot(gradient, direction))
        if not better:
            break
        trial, reached = better
        yield "Fitting curves"
    return trial


def _backtrack(
    loss: Loss, trial: Trial, start: float, direction: Array, slope: float
) -> tuple[Trial, float] | None:
    """The first step against the direction that lowers the loss, shortened along a parabola."""
    length = 1.0
    for _ in range(BACKTRACKS if slope > SETTLED * start else 0):
        stepped = loss.window.play(trial.knots - length * direction)
        if (reached := loss(stepped)) < start:
            return stepped, reached
        length *= max(slope * length / (reached - start + slope * length) / 2, 0.05)
    return None


def _quasi_newton(gradient: Array, solved: Array, history: list[Step]) -> Array:
    """The two-loop recursion. The preconditioner is linear, so its stored results serve again."""
    rest, direction, shares = gradient.copy(), solved.copy(), []
    for step in reversed(history):
        shares.append(_dot(step.knots, rest) / step.curvature)
        rest -= shares[-1] * step.gradient
        direction -= shares[-1] * step.solved
    last = history[-1] if history else None
    direction *= last.curvature / _dot(last.gradient, last.solved) if last else FIRST_STEP
    for step in history:
        direction += (shares.pop() - _dot(step.gradient, direction) / step.curvature) * step.knots
    return direction


def _per_unit_axis(world: Array) -> Array:
    """(J, 4, T): what each column of the transforms is multiplied by in `Space.FRAMES`."""
    factors = np.ones_like(world[:, :, 0])
    lengths = norm(world[:, AXES], 2)
    factors[:, :HEAD] = np.where(lengths > TINY, 1 / np.maximum(lengths, 1e-6), 0)
    return factors


def _dot(a: Array, b: Array) -> float:
    """Not by BLAS, whose threads take longer to wake than the sum takes."""
    return float(np.einsum("i,i", a.ravel(), b.ravel()))
