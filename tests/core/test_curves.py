"""Hermite curves, their least squares, and the estimates that the planner chains."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from motions import wander
from scipy.interpolate import CubicHermiteSpline, make_lsq_spline

from keypose.core.fit import costs, planner
from keypose.core.fit.paths import Paths
from keypose.core.math.basis import Basis
from keypose.core.math.curves import Curves
from keypose.core.math.smoothing import smoothed
from keypose.core.steps import finish

KEYS, TIMES = np.array([0.0, 7, 19, 26, 40]), np.arange(41.0)


def test_curves_and_slopes_equal_scipys():
    values, slopes = np.random.default_rng(0).normal(size=(2, len(KEYS), 3))
    coefficients, expected = (
        np.stack([slopes, values, slopes], 1),
        CubicHermiteSpline(KEYS, values, slopes),
    )
    np.testing.assert_allclose(Curves(KEYS, coefficients).at(TIMES).T, expected(TIMES))


@pytest.mark.parametrize("aligned", [False, True])
def test_least_squares_equals_scipys(aligned):
    values, basis = wander(np.random.default_rng(1), len(TIMES), pace=4), Basis(KEYS, TIMES)
    coefficients = np.zeros((len(KEYS), 3, values.shape[1]))
    ties, frozen = np.full(coefficients[:, 0].shape, aligned), np.zeros(coefficients.shape, bool)
    inner = KEYS[1:-1].repeat(2 if aligned else 3)
    expected = make_lsq_spline(TIMES, values, np.r_[[0] * 4, inner, [40] * 4])(TIMES)
    found = basis.evaluate(basis.fit(coefficients, values.T, ties, frozen))
    np.testing.assert_allclose(found.T, expected, atol=1e-3)


def test_short_candidates_get_the_residual_of_their_best_cubic():
    path = wander(np.random.default_rng(2), 40, pace=1.5, columns=3).astype(np.float32)
    paths = Paths(path.T[None], np.ones((1, 3, 40), np.float32))
    starts, ends, errors = finish(costs.misfits(paths, 3))
    chosen = np.flatnonzero((ends - starts >= 12) & (ends - starts <= costs.LONGEST) & (ends < 39))
    assert len(chosen) > 50
    for start, end, error in zip(starts[chosen], ends[chosen], errors[chosen], strict=True):
        powers, part = np.vander(np.linspace(0, 1, end - start + 1), 4), path[start : end + 1]
        residuals = part - powers @ np.linalg.lstsq(powers, part, rcond=None)[0]
        assert error == pytest.approx(np.linalg.norm(residuals, axis=1).max(), rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_the_plan_equals_brute_force(seed):
    ends, starts = np.tril_indices(10, -1)
    errors = np.random.default_rng(seed).random(len(ends)) * np.sqrt(ends - starts)
    prices = dict(zip(zip(starts, ends, strict=True), 1 + errors**planner.POWER, strict=True))
    plans = ([0, *inner, 9] for size in range(9) for inner in combinations(range(1, 9), size))
    best = min(plans, key=lambda plan: sum(prices[pair] for pair in pairwise(plan)))
    found = planner.Planner(np.arange(10), np.empty(0), starts, ends, errors).within(1.0)
    assert finish(found).tolist() == best


def test_smoothing_removes_noise_and_spares_a_clean_curve():
    rng = np.random.default_rng(3)
    clean = wander(rng, 400, pace=15).T
    noisy = clean + rng.normal(0, 0.02, clean.shape)
    assert np.std(smoothed(noisy) - clean) < 0.6 * 0.02
    np.testing.assert_allclose(smoothed(clean), clean, atol=2e-3)
