import numpy as np
import pytest
from motions import MODES
from scipy.spatial.transform import Rotation

from keypose.core.model.kinematics import Kinematics

STEP = 4e-3  # the kinematics are single precision


def posed(motion):
    """A pose with every kind of component in use. Only bones without children scale unevenly."""
    rng = np.random.default_rng(0)
    pose = motion.pose(motion.values)
    pose[3:7, 0] = pose[3:7, 2]
    pose[:3] += rng.normal(0, 0.1, pose[:3].shape)
    pose[7:10] *= rng.uniform(0.7, 1.3, pose.shape[1:])
    leaves = np.setdiff1d(range(len(motion.rig)), motion.rig.parents)
    pose[7:10, leaves] *= rng.uniform(0.7, 1.3, pose[7:10, leaves].shape)
    return pose


def velocities(kinematics, pose):
    """(11, J, J, 4, 3, T): how transforms change with each component, by central differences."""
    steps = STEP * np.eye(pose[..., 0].size, dtype=np.float32).reshape(-1, *pose.shape[:2], 1)
    moves = [kinematics(pose + step).world - kinematics(pose - step).world for step in steps]
    return np.reshape(moves, (*pose.shape[:2], *moves[0].shape)) / (2 * STEP)


def test_transforms_equal_a_plain_product_of_matrices(make_motion):
    motion = make_motion(frames=1)
    rig, pose = motion.rig, posed(motion)
    pose[7:10, 1, 0] = (0.5, 1, 2)
    found, worlds = Kinematics(rig)(pose).world[..., 0], {-1: np.eye(4)}
    for joint, values in enumerate(pose[..., 0].T):
        basis = np.eye(4)
        basis[:3, :3] = (
            Rotation.from_quat(values[3:7], scalar_first=True).as_matrix() * values[7:10]
        )
        basis[:3, 3] = values[:3]
        worlds[joint] = worlds[rig.parents[joint]] @ rig.offsets[joint] @ basis
        np.testing.assert_allclose(found[joint], worlds[joint][:3].T / rig.size, atol=1e-5)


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
    np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize("mode", MODES)
def test_inertia_equals_finite_differences(make_motion, mode):
    motion = make_motion(mode, frames=4)
    kinematics, pose = Kinematics(motion.rig), posed(motion)
    rng = np.random.default_rng(1)
    points = np.append(
        rng.normal(0, 0.2, (len(motion.rig), 5, 3)), np.ones((len(motion.rig), 5, 1)), 2
    )
    weights = rng.random((len(motion.rig), 5, 4))
    speeds = np.einsum("cjbkit,bpk->cjbpit", velocities(kinematics, pose), points)
    expected = np.einsum("cjbpit,bpt->cjt", speeds**2, weights)
    masses = np.einsum("bpt,bpk,bpl->bklt", weights, points, points).astype(np.float32)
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
    np.testing.assert_allclose(settled(pose).world, general(pose).world, atol=1e-5)
    found, expected = (each.gradient(each(pose), forces) for each in (settled, general))
    places = motion.components[moving], motion.joints[moving]
    np.testing.assert_allclose(found[places], expected[places], atol=1e-4)
