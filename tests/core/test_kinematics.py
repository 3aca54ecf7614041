import numpy as np
import pytest
from rigs import MODES
from scipy.spatial.transform import Rotation

from keypose.core.kinematics import Kinematics

STEP = 4e-3  # the kinematics are single precision


def posed(motion):
    """A pose with every kind of component in use. Only bones without children scale unevenly."""
    rng = np.random.default_rng(0)
    pose = motion.pose(motion.values)
    pose[3:7, 0] = pose[3:7, 2]
    pose[:3] += rng.normal(0, 0.1, pose[:3].shape)
    pose[7:] *= rng.uniform(0.7, 1.3, pose.shape[1:])
    leaves = np.setdiff1d(range(len(motion.rig)), motion.rig.parents)
    pose[7:, leaves] *= rng.uniform(0.7, 1.3, pose[7:, leaves].shape)
    return pose


def velocities(kinematics, pose):
    """(10, J, J, 4, 3, T): how the points move with each component, by central differences."""
    steps = STEP * np.eye(pose[..., 0].size, dtype=np.float32).reshape(-1, *pose.shape[:2], 1)
    moves = [kinematics(pose + step).points - kinematics(pose - step).points for step in steps]
    return np.reshape(moves, (*pose.shape[:2], *moves[0].shape)) / (2 * STEP)


def test_points_equal_a_plain_product_of_matrices(make_motion):
    motion = make_motion(frames=1)
    rig, pose = motion.rig, posed(motion)
    pose[7:, 1, 0] = (0.5, 1, 2)
    found, worlds = Kinematics(rig)(pose).points[..., 0], {-1: np.eye(4)}
    for joint, values in enumerate(pose[..., 0].T):
        basis = np.eye(4)
        basis[:3, :3] = Rotation.from_quat(values[3:7], scalar_first=True).as_matrix() * values[7:]
        basis[:3, 3] = values[:3]
        worlds[joint] = worlds[rig.parents[joint]] @ rig.offsets[joint] @ basis
        x, y, z, head = worlds[joint][:3].T / rig.size
        sides = [head + 0.02 * axis / np.linalg.norm(axis) for axis in (x, z)]
        expected = [head, head + y * rig.lengths[joint], *sides]
        np.testing.assert_allclose(found[joint], expected, atol=1e-5)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("mode", MODES)
def test_the_gradient_equals_finite_differences(make_motion, mode, mirrored):
    motion = make_motion(mode, frames=4)
    motion.rig.connected[3] = True
    kinematics, pose = Kinematics(motion.rig), posed(motion)
    pose[7, 0] *= -1 if mirrored else 1
    forces = np.random.default_rng(1).normal(size=(len(motion.rig), 4, 3, 4)).astype(np.float32)
    expected = np.einsum("cjbpit,bpit->cjt", velocities(kinematics, pose), forces)
    found = kinematics.gradient(kinematics(pose), forces)
    np.testing.assert_allclose(found[:7], expected[:7], atol=2e-3)


def test_the_gradient_of_scale_equals_finite_differences_on_heads_and_tails(make_motion):
    motion = make_motion(frames=4)
    kinematics, pose = Kinematics(motion.rig), posed(motion)
    forces = np.random.default_rng(1).normal(size=(len(motion.rig), 4, 3, 4)).astype(np.float32)
    forces[:, 2:] = 0  # the side points keep their distance from the head
    expected = np.einsum("cjbpit,bpit->cjt", velocities(kinematics, pose), forces)
    found = kinematics.gradient(kinematics(pose), forces)
    np.testing.assert_allclose(found[7:], expected[7:], atol=2e-3)


@pytest.mark.parametrize("mode", MODES)
def test_inertia_equals_finite_differences(make_motion, mode):
    motion = make_motion(mode, frames=4)
    kinematics, pose = Kinematics(motion.rig), posed(motion)
    masses = np.random.default_rng(1).random((len(motion.rig), 4, 4), np.float32)
    expected = np.einsum("cjbpit,bpt->cjt", velocities(kinematics, pose) ** 2, masses)
    found = kinematics.inertia(kinematics(pose), masses)
    np.testing.assert_allclose(found[:7], expected[:7], rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("scale", [(2, 2, 2), (-1, 1, 1), (1, 2, 3)])
@pytest.mark.parametrize("mode", ["QUATERNION", "ZXY"])
def test_settling_what_stays_the_same_changes_nothing(make_motion, mode, scale):
    motion = make_motion(mode, frames=6)
    motion.rig.still[7:, 2] = scale
    motion.values[motion.joints == 3] = motion.values[motion.joints == 3, :1]
    pose, moving = motion.pose(motion.values), motion.joints != 3
    forces = np.random.default_rng(1).normal(size=(len(motion.rig), 4, 3, 6)).astype(np.float32)
    general, settled = Kinematics(motion.rig), Kinematics(motion.rig, motion)
    np.testing.assert_allclose(settled(pose).points, general(pose).points, atol=1e-5)
    found, expected = (each.gradient(each(pose), forces) for each in (settled, general))
    places = motion.components[moving], motion.joints[moving]
    np.testing.assert_allclose(found[places], expected[places], atol=1e-4)
