"""The default method, measured on what Blender plays."""

import numpy as np
import pytest
from extracting import (
    curve_of,
    extract,
    keeps_promise,
    poses_of,
    reduces,
    refuses,
    whole_body_frames,
)
from motions import EULER_MODES, MODES, wander
from playback import ROUNDING, Recording, assert_promise, curves_of, keys_of
from rigs import animate, armature, chain, figure, flip_signs, humanoid, key, rotate
from scipy.spatial.transform import Rotation

pytestmark = pytest.mark.slow

FRAMES = np.arange(1, 61)


def tangents(obj):
    """For all inner keys of moving curves: whether the handles are typed as aligned, and are."""
    typed, straight = [], []
    for curve in (curve for curve in curves_of(obj) if np.ptp(keys_of(curve)[:, 1])):
        for point in curve.keyframe_points[1:-1]:
            left, right = point.co - point.handle_left, point.handle_right - point.co
            typed.append(point.handle_left_type == point.handle_right_type == "ALIGNED")
            straight.append(abs(left.y / left.x - right.y / right.x) < 1e-5)
    return np.array(typed), np.array(straight)


def bouncing():
    """A swinging limb that bounces, with sharp corners on frames 21 and 41."""
    obj = animate(armature(chain(), mode="XYZ"), swing=0.1, pace=15)
    height = np.abs(np.sin((FRAMES - 1) * np.pi / 20))
    key(obj.pose.bones["Root"], "location", FRAMES, height[:, None] * (0, 1, 0))
    return obj


@pytest.mark.parametrize("mode", ["NATIVE", "QUATERNION"])
def test_the_default_click_on_a_walk_a_jump_and_a_flip(mode):
    obj = figure(rotate_mode=mode)
    source = Recording(obj)
    assert source.planted.sum() > 1000
    report = extract()
    assert_promise(source, whole_body_frames(obj))
    assert [contact.name for contact in report.contacts] == ["LeftFoot", "RightFoot"] * 6
    assert len(report.keyed_frames) < report.samples / 5


def test_tighter_tolerances_spend_more_key_poses(person):
    source, counts = Recording(person), []
    for tolerance in (0.5, 0.15, 0.04):
        counts.append(len(extract(tolerance=tolerance).keyed_frames))
        errors = assert_promise(source, whole_body_frames(person), tolerance)
        assert errors.worst > tolerance / 3  # or keys were wasted
    assert counts[0] < counts[1] < counts[2] < 45


@pytest.mark.parametrize("breakdowns", ["LIMBS", "NONE"])
def test_keys_on_every_frame_do_not_stutter(breakdowns):
    obj, quarters = animate(armature(chain(), mode="XYZ")), FRAMES[:-1] + 0.25

    def played():
        return np.array([[*map(curve.evaluate, quarters)] for curve in curves_of(obj)])

    source = played()
    assert len(extract(tolerance=0.02, breakdowns=breakdowns).keyed_frames) > 45
    assert np.degrees(np.abs(played() - source).max()) < 0.15


def test_a_curve_of_three_cubics_gets_its_four_keys_back():
    obj = armature(chain(), mode="XYZ")
    bone = obj.pose.bones["Root"]
    (curve,) = key(bone, "rotation_euler", [1, 14, 43, 60], [0, 1, -0.8, 0.4], "BEZIER")
    key(bone, "rotation_euler", FRAMES, [curve.evaluate(frame) for frame in FRAMES])
    assert keeps_promise(obj, tolerance=0.3).keyed_frames == [1, 14, 43, 60]


def test_planted_points_get_half_the_tolerance():
    obj = animate(armature(humanoid()), range(1, 121), swing=0.3, bones=["Thigh.L", "Arm.R"])
    shuffle = wander(np.random.default_rng(1), 120, 0.012, pace=5)
    key(obj.pose.bones["Hips"], "location", range(1, 121), shuffle)
    assert Recording(obj, halfway=False).planted.sum() > 100
    reduces(obj, tolerance=2)


def test_by_count_gives_exactly_that_many_and_reports_the_error(person):
    source, reached = Recording(person, halfway=False), []
    for count in (2, 3, 7, 15, 45, 90):
        report = extract(target="COUNT", count=count)
        errors = source.errors()
        assert len(poses_of(person)) == count
        assert errors.table[[0, -1]].max() < 10 * ROUNDING
        assert report.worst_error == pytest.approx(errors.worst, rel=1e-3, abs=10 * ROUNDING)
        reached.append(errors.worst)
    assert reached == sorted(reached, reverse=True)


def test_by_count_plays_much_closer_than_a_summary(person):
    fitted = extract(target="COUNT", count=10).worst_error
    assert fitted < extract(method="SUMMARY", count=10).worst_error / 3


@pytest.mark.parametrize(("count", "possible"), [(1, 2), (61, 60)])
def test_an_impossible_count_names_the_nearest_possible(limb, count, possible):
    refuses(rf"\b{possible}\b", target="COUNT", count=count)


def test_a_loop_stays_closed():
    obj = armature(chain())
    phase = np.linspace(0, 2 * np.pi, 60)[:, None]
    for shift, bone in enumerate(obj.pose.bones):
        rotate(bone, FRAMES, Rotation.from_rotvec(0.5 * np.sin(phase + shift + (0, 1, 2))))
    source = Recording(obj)
    extract(tolerance=5)
    first, last = source.play([1, 60])
    assert np.abs(first - last).max() < ROUNDING


def test_curves_do_not_overshoot_between_noisy_samples():
    obj = animate(armature(chain(), mode="XYZ"))
    rng = np.random.default_rng(0)
    spikes = rng.normal(0, 0.15, (60, 3)) * (rng.random((60, 1)) < 0.2)
    key(obj.pose.bones["Upper"], "rotation_euler", FRAMES, spikes)
    keeps_promise(obj)


def test_smooth_motion_keeps_its_tangents_aligned(person):
    report = extract()
    typed, straight = tangents(person)
    assert straight[typed].all()
    assert typed.mean() > 0.5
    assert report.aligned_share == pytest.approx(typed.mean(), abs=0.02)


def test_only_the_tangents_at_a_corner_break():
    obj = bouncing()
    report = keeps_promise(obj)
    points = curve_of(obj.pose.bones["Root"], "location", 1).keyframe_points
    assert {21, 41} <= {point.co.x for point in points if point.handle_left_type == "FREE"}
    assert 0.7 < report.aligned_share < 1


def test_smooth_handles_are_all_aligned_and_cost_more_keys():
    obj = bouncing()
    source = Recording(obj)
    broken, smooth = extract(), extract(handles="SMOOTH")
    assert_promise(source, smooth.key_frames)
    assert np.all(tangents(obj))
    assert smooth.aligned_share == 1
    assert len(smooth.keyed_frames) > len(broken.keyed_frames)


@pytest.mark.parametrize("handles", ["AUTO", "SMOOTH"])
def test_blender_keeps_the_fit_when_it_recalculates_handles(handles):
    obj = bouncing()
    extract(handles=handles)
    result = Recording(obj, halfway=False)
    for curve in curves_of(obj):
        curve.update()
    assert result.errors().worst < 10 * ROUNDING


def test_handles_reach_a_third_of_their_segment(limb):
    extract()
    for curve in curves_of(limb):
        frames = keys_of(curve)[:, 0]
        thirds = pytest.approx(np.diff(frames) / 3, abs=1e-4)
        assert (keys_of(curve, "handle_right")[:, 0] - frames)[:-1] == thirds
        assert (frames - keys_of(curve, "handle_left")[:, 0])[1:] == thirds


def test_still_rotations_and_components_are_keyed_on_the_main_poses_at_most(limb):
    root, tip = limb.pose.bones["Root"], limb.pose.bones["Tip"]
    key(root, "location", FRAMES, np.sin(FRAMES / 9)[:, None] * (1, 0, 0))
    key(tip, "rotation_quaternion", FRAMES, np.tile((1, 0, 0, 0), (60, 1)))
    key(tip, "location", FRAMES, np.full((60, 3), 0.1))
    key(tip, "scale", FRAMES, np.full((60, 3), 1.5))
    frames = reduces(limb).key_frames
    single = {tip.path_from_id("location"), tip.path_from_id("scale")}
    for curve in curves_of(limb):
        found = keys_of(curve)[:, 0].tolist()
        if curve.data_path in single:
            assert len(found) == 1
        elif curve.data_path == tip.path_from_id("rotation_quaternion"):
            assert found == frames
        elif not np.ptp(keys_of(curve)[:, 1]):
            assert set(found) <= set(frames)


def test_sign_flips_cost_no_key_poses():
    plain = reduces(animate(armature(chain())))
    flipped = animate(armature(chain()))
    flip_signs(flipped)
    assert reduces(flipped).keyed_frames == plain.keyed_frames


@pytest.mark.parametrize("mode", MODES)
def test_full_turns_cause_no_spin_and_keep_the_rotation_mode(mode):
    obj = armature(chain(), mode=mode)
    angles = np.linspace(0, 4 * np.pi, 160)[:, None]
    rotate(obj.pose.bones["Root"], range(160), Rotation.from_rotvec(angles * (0.8, 0.36, 0.48)))
    source = Recording(obj)
    report = reduces(obj)
    assert source.overshoot([]) < 4  # between neighbouring key poses too
    assert {bone.rotation_mode for bone in obj.pose.bones} == {mode}
    assert len(report.keyed_frames) < 40


@pytest.mark.parametrize("miss", [0, 0.02])
@pytest.mark.parametrize("mode", EULER_MODES)
@pytest.mark.filterwarnings("ignore:Gimbal lock")
def test_gimbal_lock_causes_no_pop(mode, miss):
    obj = armature(chain(), mode=mode)
    sweep = Rotation.from_euler(mode[1], np.radians(np.arange(30, 151, 2))[:, None])
    tilt = Rotation.from_euler(mode[0], miss)
    rotate(obj.pose.bones["Root"], range(61), tilt * sweep * Rotation.from_euler(mode[0], 0.4))
    source = Recording(obj)
    reduces(obj)
    assert source.overshoot([]) < 4


@pytest.mark.parametrize("name", ["location", "rotation_euler", "scale"])
@pytest.mark.parametrize("on_object", [False, True], ids=["bone", "object"])
def test_every_kind_of_transform_counts(name, on_object):
    obj = armature(chain(), mode="XYZ")
    values = wander(np.random.default_rng(0), 60, 0.2, pace=6) + (name == "scale")
    key(obj if on_object else obj.pose.bones["Upper"], name, FRAMES, values)
    assert len(reduces(obj).keyed_frames) > 3


def test_twist_counts():
    obj = armature(chain(), mode="XYZ")
    key(obj.pose.bones["Tip"], "rotation_euler", FRAMES, np.sin(FRAMES / 4)[:, None] * (0, 1.5, 0))
    assert len(reduces(obj, tolerance=0.3).keyed_frames) > 3


def test_the_report_tells_what_blender_plays(person):
    person.scale = (3, 3, 3)
    source = Recording(person, halfway=False)
    report = extract()
    errors = source.errors()
    assert report.keyed_frames == poses_of(person)
    counts = [len(curve.keyframe_points) for curve in curves_of(person)]
    assert report.keys_removed == pytest.approx(1 - np.mean(counts) / 90)
    assert report.rig_size == pytest.approx(3 * 1.75)
    assert report.worst_error == pytest.approx(errors.worst, abs=10 * ROUNDING)
    assert report.mean_error == pytest.approx(errors.mean, abs=ROUNDING)
    named = errors.table[int(report.worst_frame) - 1, source.bones.index(report.worst_bone)]
    assert named == pytest.approx(errors.worst, abs=10 * ROUNDING)
