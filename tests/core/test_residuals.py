"""The fit's two gauges against each other, and their gradients against finite differences."""

from dataclasses import replace

import numpy as np
import pytest

from keypose.core import pipeline
from keypose.core.fit.count.state import FitState
from keypose.core.fit.jacobian import SAFETY_FACTOR, Jacobian
from keypose.core.fit.problem import Problem
from keypose.core.fit.solver import Loss
from keypose.core.math.splines import Splines
from keypose.core.options import Options
from keypose.core.stages.choose import choose
from keypose.core.stages.goals import goal_for
from keypose.core.steps import finish

MODES = ["QUATERNION", "AXIS_ANGLE", "ZXY"]


def fit_of(motion, beside_another_part):
    """A least-squares fit of all channels, or of the outer joints' once the others are fitted."""
    options = Options(breakdowns="NONE")
    analysis = finish(pipeline.study(motion, options))
    choice = finish(choose(analysis, options))

    def fitted(channels, earlier=None):
        goal = finish(goal_for(analysis, choice, options, channels, earlier))
        fit = FitState.through(goal, choice.frames)
        finish(fit.improve(fit.everything, ()))
        return fit

    if not beside_another_part:
        return fitted(analysis.moving)
    inner = analysis.moving[motion.joints[analysis.moving] < 5]
    values = analysis.motion.values.copy()
    values[inner] = fitted(inner).curves.at(motion.times)
    outer = np.setdiff1d(analysis.moving, inner)
    return fitted(outer, replace(analysis.motion, values=values))


def played(fit, first_order):
    rows = np.flatnonzero(fit.goal.motion.is_sample)
    keyed = np.isin(np.arange(len(fit.goal.motion.times)), fit.keys)[None]
    splines = Splines(keyed, np.zeros(len(fit.goal.moving), int), fit.goal.motion.times, rows)
    problem = Problem(fit.goal, splines, rows, jacobian=Jacobian(fit.goal) if first_order else None)
    return problem, problem.play(fit.coefficients.transpose(2, 0, 1).reshape(-1, 3))


@pytest.mark.parametrize("beside", [False, True])
@pytest.mark.parametrize("mode", MODES)
def test_the_first_order_is_near_the_exact_errors(make_motion, mode, beside):
    fit = fit_of(make_motion(mode), beside)
    exact, ours = played(fit, first_order=False)
    jacobian, theirs = played(fit, first_order=True)
    for name in set(jacobian.residual_map.names) - {"LENGTHS"}:
        true = exact.by_measure(ours.errors)[exact.residual_map.names.index(name)].max(0)
        found = (
            jacobian.by_measure(theirs.errors)[jacobian.residual_map.names.index(name)].max(0)
            / SAFETY_FACTOR
        )
        assert true.max() > 0.1
        # The exceptions are rows where an unoptimised Euler curve is far off, near gimbal lock.
        assert np.isclose(found, true, rtol=0.05, atol=0.03).mean() > 0.95


def test_a_quaternions_length_is_foreseen_far_from_the_source(make_motion):
    """A loose tolerance strays this far. Unforeseen lengths would then cost keys."""
    fit = fit_of(make_motion("QUATERNION"), beside_another_part=False)
    fit.coefficients[:, 1] += np.random.default_rng(0).normal(0, 0.06, len(fit.goal.moving))
    true, estimated = (
        problem.by_measure(trial.errors)[problem.residual_map.names.index("LENGTHS")]
        for problem, trial in (played(fit, first_order) for first_order in (False, True))
    )
    near_the_limit = (true > 0.5) & (true < 2)
    assert near_the_limit.any()
    assert estimated[near_the_limit] == pytest.approx(true[near_the_limit], rel=0.08)


@pytest.mark.parametrize("first_order", [False, True])
@pytest.mark.parametrize("mode", MODES)
def test_the_gradient_equals_finite_differences(make_motion, mode, first_order):
    fit = fit_of(make_motion(mode), beside_another_part=False)
    window, trial = played(fit, first_order)
    loss = Loss(window, np.full(len(window.rows), 0.05, np.float32), np.ones_like(trial.drift))
    gradient = loss.gradient(trial)
    step = 2e-5 * np.sign(gradient) * np.random.default_rng(0).random(gradient.shape)
    change = loss(window.play(trial.coefficients + step)) - loss(
        window.play(trial.coefficients - step)
    )
    assert change / 2 == pytest.approx((gradient * step).sum(), rel=0.01)


def test_the_first_order_sees_a_tight_head_that_lies_on_a_loose_tail(make_motion):
    motion = make_motion("ZXY")
    rig, last = motion.rig, len(motion.rig) - 1
    rig.tails[rig.parents[last]] = rig.offsets[last, :3, 3]
    fit = fit_of(motion, beside_another_part=False)
    fit.goal.tightness[last, 0] = 20
    worst = [played(fit, first_order)[1].row_errors.max() for first_order in (False, True)]
    assert worst[1] / SAFETY_FACTOR == pytest.approx(worst[0], rel=0.1)
