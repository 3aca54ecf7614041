"""The pose vector, and what the key poses must not depend on."""

from dataclasses import replace

import numpy as np
import pytest
from motions import MODES, wander
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from keypose.core import pipeline
from keypose.core.model.sensitivity import sensitivities
from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.core.summary.pose_vectors import log_map, pose_vectors

ANGLES = np.linspace(0, 1, 400)[:, None] * 2 * np.pi
WOBBLE = Rotation.from_rotvec(wander(np.random.default_rng(0), 400, 0.3, pace=30))
TURNS = {
    "half turn": Rotation.from_rotvec(ANGLES * (0.6, 0, 0)),
    "backflip": Rotation.from_rotvec(ANGLES * (-1, 0, 0)) * WOBBLE,
    "double pirouette": Rotation.from_rotvec(ANGLES * (0, 0, 2)) * WOBBLE,
    "twisting flip": Rotation.from_euler("yx", ANGLES * (2, 1)),
    "sway about a half turn": Rotation.from_rotvec((0, np.pi, 0)) * WOBBLE,
    "there and back": Rotation.from_rotvec(np.sin(ANGLES / 2) * (0, 2 * np.pi, 0)) * WOBBLE,
}


@pytest.mark.parametrize("name", TURNS)
def test_the_log_map_has_no_jump_where_the_motion_has_none(name):
    turns = TURNS[name]
    signs = np.random.default_rng(0).choice([-1, 1], len(turns))
    logs = log_map(turns.as_quat(scalar_first=True).T[:, None] * signs)[:, 0]
    steps = 2 * np.linalg.norm(np.diff(logs), axis=0)
    ratios = steps / (turns[:-1].inv() * turns[1:]).magnitude()
    assert 0.99 < ratios.min() <= ratios.max() < 1.6


def vectors(motion, weighted=False):
    return finish(pose_vectors(motion, sensitivities(motion), weighted))


def rescaled(make_motion):
    return make_motion(size=300)


def moved(make_motion):
    motion = make_motion()
    motion.rig.still[:3, 0] = (4, -7, 1)
    motion.values[motion.components < 3] += 5
    return motion


def flipped(make_motion):
    motion = make_motion()
    signs = np.random.default_rng(0).choice([-1, 1], (len(motion.rig), len(motion.times)))
    rotation = motion.components >= 3
    motion.values[rotation] *= signs[motion.joints[rotation]]
    return motion


def key_frames(motion, options):
    return finish(
        pipeline.reduce(finish(pipeline.study(motion, options)), options)
    ).report.key_frames


@pytest.mark.parametrize("change", [rescaled, moved, flipped])
@pytest.mark.parametrize("weighted", [False, True])
def test_pose_distances_ignore_scale_place_and_signs(make_motion, change, weighted):
    ours, theirs = (vectors(m, weighted) for m in (change(make_motion), make_motion()))
    np.testing.assert_allclose(pdist(ours), pdist(theirs), atol=1e-4)


@pytest.mark.parametrize("change", [rescaled, moved, flipped])
@pytest.mark.parametrize(
    "options", [Options(method="SUMMARY", count=9), Options()], ids=["summary", "playback"]
)
def test_key_poses_ignore_scale_place_and_signs(make_motion, change, options):
    assert key_frames(change(make_motion), options) == key_frames(make_motion(), options)


@pytest.mark.parametrize("mode", MODES[1:])
def test_every_rotation_mode_gives_the_same_poses(make_motion, mode):
    ours, theirs = (vectors(make_motion(m)) for m in (mode, "QUATERNION"))
    np.testing.assert_allclose(pdist(ours), pdist(theirs), atol=1e-4)


def test_weighted_poses_count_a_bone_by_how_far_it_moves_the_body(make_motion):
    motion = make_motion()

    def spread(joint, weighted):
        only = (motion.joints == joint) & (motion.components >= 3)
        return vectors(replace(motion, free=only), weighted).std()

    root, leaf = (spread(joint, True) / spread(joint, False) for joint in (1, 7))
    reach = motion.rig.tails[7, 1] / motion.rig.size + 0.02
    assert root > leaf == pytest.approx(2 * reach, rel=1e-4)  # the log is half the angle
