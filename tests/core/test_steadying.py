"""Taking the tremor out of an IK control."""

import numpy as np
import pytest

from keypose.core.filters.retarget.steadying import steadied, steadied_turns

LIMIT = 0.01


@pytest.mark.parametrize("rate", [24, 30, 120])
def test_a_trembling_step_rests_exactly_and_keeps_its_path(rate):
    seconds = np.arange(3 * rate) / rate
    swing = np.clip((seconds - 1) / 0.4, 0, 1)
    path = np.array([0 * swing, swing**2 * (3 - 2 * swing), 0.2 * np.sin(np.pi * swing)])
    path += np.random.default_rng(rate).uniform(-0.002, 0.002, path.shape)
    steady = steadied(path, LIMIT, rate)
    assert np.linalg.norm(steady - path, axis=0).max() < 1.2 * LIMIT
    assert not np.ptp(steady[:, seconds < 0.9], axis=1).any()
    assert not np.ptp(steady[:, seconds > 1.5], axis=1).any()


def test_a_slow_slide_does_not_become_steps():
    path = np.outer([1, 0, 0], np.linspace(0, 0.2, 90))
    assert np.abs(steadied(path, LIMIT, 30) - path).max() < 1e-6


def test_whole_turns_survive_flips_of_sign():
    halves = np.linspace(0, 2 * np.pi, 60)
    turns = np.array([np.cos(halves), np.sin(halves), 0 * halves, 0 * halves])
    flipped = turns * np.random.default_rng(0).choice([-1, 1], 60)
    assert np.abs((steadied_turns(flipped, 0.05, 30) * turns).sum(0)).min() > np.cos(0.03)
