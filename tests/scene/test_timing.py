"""Sources whose keys are not one to a frame, or that barely move."""

import numpy as np
import pytest
from extracting import curve_of, extract, keeps_promise, reduces
from playback import ROUNDING, Recording, assert_promise, curves_of, go_to, keys_of
from rigs import animate, armature, chain, figure, humanoid, key

from keypose.scene.store.records import PROPERTY

pytestmark = pytest.mark.slow

METHODS = [{}, {"target": "COUNT"}, {"method": "SUMMARY"}, {"output": "MARK"}]


@pytest.mark.parametrize("step", [0.25, 0.8, 1.25])
def test_keys_between_frames_give_key_poses_on_whole_frames(step):
    obj = animate(armature(chain()), 1 + step * np.arange(121), pace=10 / step)
    frames = np.array(reduces(obj).keyed_frames)
    assert (frames == frames.round()).all()


def test_a_key_pose_falls_between_frames_where_the_tolerance_needs_it():
    obj = armature(chain(), mode="XYZ")
    frames = np.arange(1, 21, 0.25)
    key(obj.pose.bones["Root"], "rotation_euler", frames, 0.5 * (frames == 10.5))
    assert 10.5 in keeps_promise(obj).keyed_frames


@pytest.mark.parametrize("options", [*METHODS, {"output": "LAYERS"}])
@pytest.mark.parametrize("stray", [60_000, -5000])
def test_a_stray_key_is_kept_and_the_way_to_it_is_not_sampled(limb, stray, options):
    curve = max(curves_of(limb), key=lambda curve: np.ptp(keys_of(curve)[:, 1]))
    curve.keyframe_points.insert(stray, 0.3)

    def far_poses():
        for frame in np.linspace(60 if stray > 0 else 1, stray, 5)[1:]:
            go_to(frame)
            yield [bone.matrix.copy() for bone in limb.pose.bones]

    before = np.array(list(far_poses()))
    report = extract(**options)
    assert (report.samples, report.key_frames[0], report.key_frames[-1]) == (60, 1, 60)
    assert [note.arguments for note in report.notes if note.code == "STRAY_KEY"] == [(str(stray),)]
    assert np.allclose(list(far_poses()), before, atol=1e-4)
    curve_of(limb.pose.bones[1], "rotation_quaternion", 1).keyframe_points.insert(30, 0.5)
    assert extract(keep_edits=True, **options).samples == 60
    assert np.allclose(list(far_poses()), before, atol=1e-4)


def test_a_bvh_with_a_scaled_frame_rate():
    reduces(figure(use_fps_scale=True))


@pytest.mark.parametrize("start", [0, -200, -30.5, 100_000, 1_000_000])
def test_the_range_may_start_anywhere(start):
    obj = animate(armature(chain()), start + np.arange(60))
    frames = reduces(obj).keyed_frames
    assert (frames[0], frames[-1]) == (start, start + 59)


@pytest.mark.parametrize("interpolation", ["LINEAR", "BEZIER", "CONSTANT"])
def test_gaps_play_as_they_did(interpolation):
    obj = animate(armature(chain()), [1, *range(20, 60), *range(90, 120)])
    for curve in curves_of(obj):
        for point in curve.keyframe_points:
            point.interpolation = interpolation
        curve.update()
    assert reduces(obj).samples == 119


@pytest.mark.parametrize("interpolation", ["BEZIER", "CONSTANT", "BOUNCE", "ELASTIC"])
def test_hand_keyed_and_stepped_sources(interpolation):
    obj = armature(chain(), mode="XYZ")
    rng = np.random.default_rng(0)
    for bone, frames in zip(obj.pose.bones, ([1, 20, 45, 80], [1, 33, 80], [8, 60]), strict=False):
        key(bone, "rotation_euler", frames, rng.normal(0, 0.4, (len(frames), 3)), interpolation)
    report = keeps_promise(obj)
    assert len(report.keyed_frames) <= {"BEZIER": 7, "CONSTANT": 12}.get(interpolation, 40)


def test_a_second_pass_over_a_reduced_action(person):
    first = extract()
    del person.animation_data.action[PROPERTY]  # as if it came from elsewhere
    assert len(reduces(person).keyed_frames) <= len(first.keyed_frames)


@pytest.mark.parametrize("options", [{}, {"output": "MARK"}, {"frame_end": 50}], ids=str)
def test_curves_that_are_baked_to_samples(limb, options):
    for curve in curves_of(limb):
        curve.convert_to_samples(1, 60)
    source = list(curves_of(limb))
    assert len(reduces(limb, range(1, 61), **options).keyed_frames) > 2
    assert all(curve.keyframe_points and not curve.sampled_points for curve in curves_of(limb))
    assert all(curve.sampled_points for curve in source)


@pytest.mark.parametrize("options", METHODS, ids=str)
@pytest.mark.parametrize("frames", [[7], [7, 8], [7, 8, 9]], ids=len)
def test_the_shortest_clips(frames, options):
    obj = animate(armature(chain()), frames, pace=0.5)
    source = Recording(obj)
    report = extract(**options)
    assert {frames[0], frames[-1]} <= set(report.keyed_frames) <= set(frames)
    assert source.errors().table[[0, -1]].max() < 10 * ROUNDING


@pytest.mark.parametrize("options", METHODS, ids=str)
def test_no_motion_at_all(options):
    obj = armature(chain(), mode="XYZ")
    key(obj.pose.bones["Upper"], "rotation_euler", range(1, 51), np.full((50, 3), 0.3))
    source = Recording(obj)
    report = extract(**options)
    assert len(report.keyed_frames) <= 2
    assert source.errors().worst < ROUNDING


def test_a_still_clip_can_have_any_count():
    obj = armature(chain(), mode="XYZ")
    key(obj.pose.bones["Upper"], "rotation_euler", range(1, 51), np.full((50, 3), 0.3))
    assert len(extract(method="SUMMARY", count=5).key_frames) == 5
    assert len(extract(target="COUNT", count=5).key_frames) == 5


@pytest.mark.parametrize("depth", [0.004, 0.0005])
def test_an_idle_still_breathes(depth):
    obj = armature(humanoid(), mode="XYZ")
    breath = depth * np.sin(np.arange(241) * np.pi / 40)
    key(obj.pose.bones["Chest"], "rotation_euler", range(241), breath)
    source = Recording(obj)
    movement = np.linalg.norm(np.ptp(source.points, axis=0), axis=-1).max()
    assert movement < 0.3
    frames = extract().keyed_frames
    assert assert_promise(source, frames).worst < movement / 4
    assert len(frames) < 30


def calibrated(name):
    """The motion of frames 2 to 101 far from the origin, after a T-pose if the name says so."""
    obj = animate(armature(humanoid(), name, "ZXY"), range(2, 102), swing=0.5, pace=12)
    for curve in curves_of(obj):
        if curve.data_path.endswith("location"):
            for point in curve.keyframe_points:
                point.co.y += 1
        if name == "T-pose":
            curve.keyframe_points.insert(1, 0).interpolation = "LINEAR"
    return obj


@pytest.mark.parametrize("options", [{"method": "SUMMARY"}, {"target": "COUNT"}], ids=str)
def test_a_calibration_pose_stays_without_using_up_the_count(options):
    calibrated("Clean")
    clean = extract(count=8, **options)
    source = Recording(calibrated("T-pose"), halfway=False)
    report = extract(count=8, **options)
    assert report.keyed_frames == [1, *clean.keyed_frames]
    assert source.errors().table[0].max() < 10 * ROUNDING
    assert any("calibration" in note.lower() or "T-pose" in note for note in report.notes)
    assert not clean.notes


def test_the_promise_covers_a_calibration_pose():
    assert reduces(calibrated("T-pose")).key_frames[:2] == [1, 2]
