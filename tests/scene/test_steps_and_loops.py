"""Steps stay steps, and loops stay closed and smooth."""

import bpy
import numpy as np
import pytest
from extracting import curve_of, extract, keeps_promise, poses_of
from playback import Recording, curves_of, is_stepped, seam
from rigs import activate, add_noise, animate, armature, chain, flip_signs, key, rotate
from scipy.spatial.transform import Rotation

import keypose

FRAMES = np.arange(1, 62)


def stepped():
    obj, frames = armature(chain(), mode="XYZ"), FRAMES[::4]
    for number, bone in enumerate(obj.pose.bones):
        key(bone, "rotation_euler", frames, 0.4 * np.sin(frames / (7 + number)), "CONSTANT")
    return obj


def cut(owner):
    """A steady drift that leaps 5 m on frame 32, after holding for two frames."""
    frames = FRAMES[FRAMES != 31]
    (curve,) = key(owner, "location", frames, 0.3 * np.sin(frames / 9) + 5 * (frames > 31))
    curve.keyframe_points[29].interpolation = "CONSTANT"


def loop(travel=0.0):
    obj, rng = armature(chain()), np.random.default_rng(0)
    phase = 2 * np.pi * (FRAMES[:, None] - 1) / 60
    for bone in obj.pose.bones:
        waves = sum(np.sin(n * phase + rng.uniform(0, 6, 3)) / n for n in (1, 2))
        rotate(bone, FRAMES, Rotation.from_rotvec(0.3 * waves))
    if travel:
        key(obj.pose.bones[0], "location", FRAMES, travel * FRAMES + 0.05 * np.sin(phase[:, 0]))
    return obj


def test_stepped_keys_hold_between_frames():
    obj = stepped()
    between = Recording(obj, np.arange(1, 61, 0.25), halfway=False)
    keeps_promise(obj)
    assert between.errors().worst <= 1


@pytest.mark.parametrize("method", ["PLAYBACK", "SUMMARY"])
def test_steps_by_count_stay_steps_on_their_own_frames(method):
    source = Recording(obj := stepped(), halfway=False)
    own = poses_of(obj)
    report = extract(method=method, target="COUNT", count=6)
    assert all(map(is_stepped, curves_of(obj)))
    assert set(report.keyed_frames) <= set(own)
    assert len(report.keyed_frames) == 6
    assert report.worst_error == pytest.approx(source.errors().worst, rel=1e-3)


def test_steps_in_a_range():
    obj = stepped()
    between = Recording(obj, np.arange(1, 61, 0.25), halfway=False)
    extract(frame_start=11, frame_end=43)
    assert between.errors().worst <= 1
    assert all(map(is_stepped, curves_of(obj)))


def test_a_cut_inside_dense_capture():
    obj = animate(armature(chain()), FRAMES, travel=0)
    cut(obj.pose.bones[0])
    around = Recording(obj, np.arange(30, 32.1, 0.25), halfway=False)
    assert len(keeps_promise(obj).keyed_frames) < 31
    assert around.errors().worst <= 2


def test_a_camera_cut():
    camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    bpy.context.scene.collection.objects.link(camera)
    activate(camera)
    cut(camera)
    source, report = curve_of(camera, "location"), keypose.extract(camera)
    result = curve_of(camera, "location")
    assert len(result.keyframe_points) < 20
    for frame in np.arange(30, 32.1, 0.25):
        assert abs(result.evaluate(frame) - source.evaluate(frame)) <= report.rig_size / 100


@pytest.mark.parametrize("kind", ["PLAIN", "FLIPPED", "TRAVELLING"])
def test_a_loop_stays_closed_and_smooth(kind):
    obj = loop(0.03 * (kind == "TRAVELLING"))
    if kind == "FLIPPED":
        flip_signs(obj)
    for curve in curves_of(obj):
        modifier = curve.modifiers.new("CYCLES")
        if curve.data_path.endswith("location"):
            modifier.mode_before = modifier.mode_after = "REPEAT_OFFSET"
    next_lap = Recording(obj, FRAMES + 60, halfway=False)
    assert len(keeps_promise(obj).keyed_frames) < 31
    gap, jump = seam(obj, 1, 61)
    assert gap < 0.01
    assert jump < 0.1
    assert next_lap.errors().worst <= 1
    assert all(curve.modifiers[0].type == "CYCLES" for curve in curves_of(obj))


def test_denoise_keeps_a_loop_closed():
    obj = loop()
    add_noise(obj, 0.02)
    for curve in curves_of(obj):
        curve.keyframe_points[-1].co.y = curve.keyframe_points[0].co.y
    extract(denoise=True)
    gap, jump = seam(obj, 1, 61)
    assert gap < 0.01
    assert jump < 0.1
