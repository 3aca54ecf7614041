import numpy as np
import pytest
from motions import EULER_MODES, MODES, spelled
from scipy.spatial.transform import Rotation, Slerp

from keypose.core.math import rotations

RANDOM = Rotation.from_quat(np.random.default_rng(0).normal(size=(200, 4)))
OTHERS = RANDOM[::-1]


def quaternions(turns):
    return turns.as_quat(scalar_first=True).T


def values_of(mode, turns):
    values = spelled(mode, turns).T
    return np.pad(values, ((0, 4 - len(values)), (0, 0)))


def assert_same(q, turns, atol=1e-7):
    assert (Rotation.from_quat(q.T, scalar_first=True) * turns.inv()).magnitude().max() < atol


@pytest.mark.parametrize("mode", MODES)
def test_conversions_equal_scipys(mode):
    values = values_of(mode, RANDOM)
    assert_same(rotations.to_quaternion(mode, values), RANDOM)
    assert_same(rotations.to_quaternion(mode, rotations.twin(mode, values)), RANDOM)
    matrices = np.empty((3, 3, len(RANDOM)))
    rotations.to_matrix(mode, values, matrices)
    np.testing.assert_allclose(matrices.T, RANDOM.as_matrix(), atol=1e-9)


@pytest.mark.parametrize("mode", MODES)
def test_the_nearest_spelling_is_found(mode):
    values = values_of(mode, RANDOM)
    values[:, ::2] = rotations.twin(mode, values[:, ::2])
    values[rotations.angles(mode), ::3] -= 4 * np.pi
    found = rotations.from_quaternion(mode, quaternions(RANDOM), values + 0.05)
    np.testing.assert_allclose(found, values, atol=1e-7)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("mode", EULER_MODES)
def test_in_gimbal_lock_the_angles_stay_where_they_were(mode, side):
    values = np.zeros((4, 1))
    values[["XYZ".index(axis) for axis in mode], 0] = angles = 0.7, side * np.pi / 2, -0.4
    q = quaternions(Rotation.from_euler(mode.lower(), [angles]))
    np.testing.assert_allclose(rotations.from_quaternion(mode, q, values), values, atol=1e-6)


def test_lengths_of_quaternions_and_axes_do_not_count():
    assert_same(rotations.to_quaternion("QUATERNION", -7 * quaternions(RANDOM)), RANDOM)
    stretched = values_of("AXIS_ANGLE", RANDOM) * [[1], [3], [3], [3]]
    assert_same(rotations.to_quaternion("AXIS_ANGLE", stretched), RANDOM)


def test_products_and_logs_equal_scipys():
    p, q = quaternions(RANDOM), quaternions(OTHERS)
    assert_same(rotations.multiply(p, rotations.conjugate(q)), RANDOM * OTHERS.inv())
    np.testing.assert_allclose(2 * rotations.log(p).T, RANDOM.as_rotvec(), atol=1e-9)
    assert_same(rotations.exp(RANDOM.as_rotvec().T / 2), RANDOM)


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_slerp_equals_scipys(share):
    q = quaternions(RANDOM)
    expected = Slerp(np.arange(200), RANDOM)(np.arange(199) + share)
    assert_same(rotations.slerp(q[:, :-1], q[:, 1:], share), expected)
    assert_same(rotations.slerp(q, -q, share), RANDOM)


@pytest.mark.parametrize("mode", MODES)
def test_continuous_values_spell_the_same_turns_without_a_jump(mode):
    path = Rotation.from_rotvec(np.linspace(0.1, 14, 2000)[:, None] * (0.8, 0.36, 0.48))
    values = values_of(mode, path)
    smooth = rotations.continuous(mode, values)
    assert_same(rotations.to_quaternion(mode, smooth), path)
    assert np.abs(np.diff(smooth)).max() < 0.3 < np.abs(np.diff(values)).max()
