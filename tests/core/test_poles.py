"""Pole targets from a limb's joints."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from keypose.core.filters.retarget.poles import bend_directions, poles


def limb(bends, turns):
    """A leg that hangs down, bends about X with its knee towards -Y, and is turned as a whole."""
    zero, sine, cosine = 0 * bends, np.sin(bends / 2), np.cos(bends / 2)
    knee, ankle = np.c_[zero, -sine, -cosine], np.c_[zero, zero, -2 * cosine]
    return [turns.apply(v).T for v in (0 * knee, knee, ankle, np.c_[zero + 1, zero, zero])]


@pytest.mark.parametrize("seed", range(3))
def test_a_bent_joint_is_met_though_the_hinge_is_off(seed):
    rng = np.random.default_rng(seed)
    turns = Rotation.from_rotvec(rng.normal(size=(50, 3)))
    hip, knee, ankle, hinge = limb(rng.uniform(0.6, 2.6, 50), turns)
    hinge += rng.uniform(-0.3, 0.3, hinge.shape)
    expected = ankle / 2 + turns.apply([0, -2, 0]).T
    assert np.abs(poles(hip, knee, ankle, hinge) - expected).max() < 0.005


def test_the_pole_is_steady_through_a_straight_and_overstretched_knee():
    turns = Rotation.from_rotvec(np.linspace(0, 7, 200)[:, None] * [0.6, 0, 0.8])
    hip, knee, ankle, hinge = limb(np.linspace(0.5, -0.3, 200), turns)
    knee += np.random.default_rng(0).normal(0, 0.001, knee.shape)
    ahead = (bend_directions(hip, knee, ankle, hinge) * turns.apply([0, -1, 0]).T).sum(0)
    assert ahead.min() > np.cos(np.radians(5))
