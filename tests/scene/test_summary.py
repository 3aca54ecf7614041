"""The paper's method, through the operator."""

import numpy as np
import pytest
from extracting import extract, poses_of, refuses
from motions import MODES
from playback import ROUNDING, Recording
from rigs import animate, armature, chain, flip_signs, humanoid, key, rotate
from scipy.spatial.transform import Rotation

pytestmark = pytest.mark.slow


def spinner(mode, turns):
    """A limb whose second bone turns about its X axis, over frames 1 to 121."""
    obj = armature(chain(), mode=mode)
    angles = np.linspace(0, turns * 2 * np.pi, 121)
    rotate(
        obj.pose.bones["Upper"], range(1, 122), Rotation.from_rotvec(angles[:, None] * (1, 0, 0))
    )
    return obj


@pytest.mark.parametrize("mode", MODES)
def test_keys_hold_the_exact_source_poses(mode):
    obj = animate(armature(chain(), mode=mode), swing=1.2)
    source = Recording(obj, halfway=False)
    report = extract(method="SUMMARY", count=7)
    frames = poses_of(obj)
    assert frames == report.key_frames
    assert (len(frames), frames[0], frames[-1]) == (7, 1, 60)
    errors = source.errors()
    assert errors.table[np.isin(source.frames, frames)].max() < 10 * ROUNDING
    assert report.worst_error == pytest.approx(errors.worst, rel=1e-3)


def test_each_held_pose_ends_on_a_key():
    obj = armature(chain(), mode="XYZ")
    held = np.repeat([(0, 0, 0), (1, 0, 0), (0, 0, 1), (-1, 0.5, 0)], [12, 30, 9, 19], axis=0)
    key(obj.pose.bones["Upper"], "rotation_euler", range(1, 71), held)
    extract(method="SUMMARY", count=5, velocity_weight=0)
    assert poses_of(obj) == [1, 12, 42, 51, 70]


def test_velocity_weight_separates_the_way_up_from_the_way_down():
    obj = armature(chain(), mode="XYZ")
    key(obj.pose.bones["Root"], "rotation_euler", range(61), 1 - np.abs(np.arange(61) - 30) / 30)
    by_place = extract(method="SUMMARY", count=3, velocity_weight=0).key_frames[1]
    by_speed = extract(method="SUMMARY", count=3, velocity_weight=5).key_frames[1]
    assert abs(by_speed - 30) <= 1 < abs(by_place - 30)


def test_min_length_keeps_key_poses_apart(limb):
    frames = extract(method="SUMMARY", count=6, min_length=11).key_frames
    assert len(frames) == 6
    assert np.diff([0, *frames[1:]]).min() >= 11


def test_the_state_size_can_be_set(person):
    found = [extract(method="SUMMARY", count=8, state_dim=size).key_frames for size in (1, 12)]
    assert found[0] != found[1]


def test_without_a_count_it_picks_a_few_poses(person):
    assert 3 <= len(extract(method="SUMMARY").key_frames) <= 30


@pytest.mark.parametrize(
    ("options", "largest"), [({"count": 61}, 60), ({"count": 8, "min_length": 10}, 7)]
)
def test_an_impossible_count_names_the_largest_possible(limb, options, largest):
    refuses(rf"\b{largest}\b", method="SUMMARY", **options)
    assert len(extract(method="SUMMARY", **options | {"count": largest}).key_frames) == largest


@pytest.mark.parametrize("mode", ["QUATERNION", "AXIS_ANGLE", "XYZ", "YXZ"])
@pytest.mark.filterwarnings("ignore:Gimbal lock")
def test_rotations_between_keys_go_the_way_the_source_went(mode):
    source = Recording(spinner(mode, turns=2), halfway=False)
    report = extract(method="SUMMARY", count=10)
    assert source.errors().worst < 25  # the wrong way round would be 150
    assert not any("Upper" in note for note in report.notes)


@pytest.mark.parametrize("mode", ["QUATERNION", "AXIS_ANGLE", "XYZ"])
def test_a_turn_of_over_half_between_two_keys_is_kept(mode):
    source = Recording(spinner(mode, turns=0.6), halfway=False)
    extract(method="SUMMARY", count=2)
    assert source.errors().worst < 50


def test_the_report_names_a_bone_whose_turns_do_not_fit_the_count():
    spinner("QUATERNION", turns=3)
    assert any("Upper" in note for note in extract(method="SUMMARY", count=2).notes)


def test_key_poses_ignore_scale_place_and_quaternion_signs():
    frames = range(1, 121)
    animate(armature(humanoid()), frames)
    expected = extract(method="SUMMARY", count=9).key_frames

    large = {name: (parent, *np.multiply(ends, 40)) for name, (parent, *ends) in humanoid().items()}
    obj = animate(armature(large), frames, travel=0.2 * 40)
    obj.location, obj.scale = (30, -200, 5), (0.01, 0.01, 0.01)
    flip_signs(obj)
    assert extract(method="SUMMARY", count=9).key_frames == expected
