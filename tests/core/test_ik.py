"""The limb solver, on arrays."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from skeletons import SIZE, biped, chain, moving, rig_of

from keypose.core.body.chains import chains
from keypose.core.body.ik import EffectorTarget, end_of, solve_ik
from keypose.core.math import rotations
from keypose.core.model.evaluator import kinematic_playback
from keypose.core.model.rest import rest_world
from keypose.core.steps import finish

FRAMES = 120


def standing(heights):
    """The biped with its hips raised, and a target that keeps its left foot on the ground."""
    motion = moving({"Hips": np.outer(heights, (0, 0, 1))}, 30)
    rig, rest = motion.rig, rest_world(motion.rig)
    [leg] = [each for each in chains(rig, rest) if rig.names[each.end] == "Foot.L"]
    return motion, EffectorTarget(leg, *end_of(leg, rig, rest.repeat(FRAMES, -1)), np.ones(FRAMES))


def knee_angles(motion, leg):
    hip, knee, ankle = kinematic_playback(motion)[[*leg.pivots, leg.end], 3].astype(float)
    across = np.cross(knee - hip, ankle - knee, axis=0)[0]
    return np.degrees(np.arctan2(across, ((knee - hip) * (ankle - knee)).sum(0)))


def test_matrices_become_scipys_quaternions():
    turns = Rotation.random(200, random_state=0)
    matrices = turns.as_matrix().transpose(2, 1, 0)
    for scale in (1, -3):
        found = rotations.from_matrix(scale * matrices)[[1, 2, 3, 0]].T
        assert np.abs((found * turns.as_quat()).sum(1)) == pytest.approx(1)


@pytest.mark.parametrize("mode", ["XYZ", "ZYX", "QUATERNION", "AXIS_ANGLE"])
def test_any_target_within_reach_is_met(mode):
    rng = np.random.default_rng(0)
    motion, target = standing(rng.uniform(-0.5, -0.15, FRAMES))
    still = motion.rig.still.copy()
    still[3] = mode == "QUATERNION"
    motion = replace(motion, rig=replace(motion.rig, modes=[mode] * len(motion.rig), still=still))
    place = target.place + rng.uniform(-0.04, 0.04, (3, FRAMES))
    target = replace(
        target, place=place, orientation=rotations.exp(rng.normal(0, 0.3, place.shape))
    )
    solved, errors = finish(solve_ik(motion, [target]))
    assert errors.max() < 1e-4
    assert np.abs(kinematic_playback(solved)[target.chain.end, 3] - place).max() < 1e-4


def test_a_knee_neither_snaps_straight_nor_flips():
    motion, target = standing(np.linspace(-0.01, 0.01, FRAMES))
    solved, errors = finish(solve_ik(motion, [target]))
    angles = knee_angles(solved, target.chain)
    assert angles.min() > 3
    assert np.abs(np.diff(angles, 2)).max() < 0.1
    assert errors[0, : FRAMES // 2].max() < 1e-4
    assert errors[0, -1] == pytest.approx(0.0065 / SIZE, rel=0.1)


def test_the_hips_help_smoothly_when_asked():
    heights = 0.1 * np.exp(-(np.linspace(-5, 5, FRAMES) ** 2)) - 0.05
    motion, target = standing(heights)
    assert finish(solve_ik(motion, [target]))[1].max() > 0.02
    solved, errors = finish(solve_ik(motion, [target], hips=1))
    assert errors.max() < 1e-3
    assert solved.values[2, :20] == pytest.approx(heights[:20])
    assert np.abs(np.diff(solved.values[2] - heights, 2)).max() < 0.003


@pytest.mark.parametrize("elbow", [0.03, 0])
def test_collar_bones_belong_to_the_torso(elbow):
    bones = {name: bone for name, bone in biped().items() if name[:3] not in ("Arm", "For", "Han")}
    path = np.array([(0.02, 0, 1.4), (0.2, 0, 1.45), (0.2, elbow, 1.18), (0.2, 0, 0.92)])
    for side, x in (("L", 1), ("R", -1)):
        names = [f"{name}.{side}" for name in ("Collar", "Arm", "Forearm", "Hand")]
        bones |= chain("Chest", names, *np.vstack([path, (0.2, 0, 0.84)]) * (x, 1, 1))
    rig, _ = rig_of(bones)
    found = [[rig.names[joint] for joint in each.pivots] for each in chains(rig, rest_world(rig))]
    assert ["Arm.L", "Forearm.L"] in found
