import numpy as np
import pytest

from keypose.core.math import bezier


def test_the_parameter_reaches_its_time_with_handles_of_any_length():
    random, count = np.random.default_rng(0), 20_000
    first, second = random.uniform(-0.2, 1.2, (2, count)).clip(0, 1)
    control_times = 100 + 7 * np.array([np.zeros(count), first, second, np.ones(count)])
    times = 100 + 7 * random.random(count)
    u = bezier.parameter_at(control_times, times)
    assert ((u >= 0) & (u <= 1)).all()
    assert np.abs(bezier.evaluate(control_times, u) - times).max() < 1e-10


def test_both_parts_of_a_split_follow_the_whole():
    points, u = np.random.default_rng(0).normal(size=(4, 1)), np.linspace(0, 1, 9)
    before, after = bezier.split(points, 0.3)
    assert bezier.evaluate(before, u) == pytest.approx(bezier.evaluate(points, 0.3 * u))
    assert bezier.evaluate(after, u) == pytest.approx(bezier.evaluate(points, 0.3 + 0.7 * u))
