"""Loops that keep their turn or lack frames, and clips that start at the origin."""

import bpy
import gaits
import laps
import numpy as np
import pytest
import rigs
from extracting import curve_of, extract
from playback import curves_of, go_to
from scipy.spatial.transform import Rotation
from strides import FRAMES, PERIOD, capture

TURN = 0.5  # radians in a stride


def on_a_bend(mode="QUATERNION", root=False, turn=TURN, heading=1.0, rise=0.0, sway=0.0):
    """A walk on a circle, which starts away from the origin and turned by `heading`."""
    obj = capture(mode, root)
    hips = obj.pose.bones["Hips"]
    turns = Rotation.from_rotvec(np.outer(heading + turn * FRAMES / PERIOD, (0, 0, 1)))
    axes = np.array(hips.bone.matrix_local.to_3x3())
    straight = gaits.hips(FRAMES / 25)
    path = np.cumsum(turns.apply(np.diff(straight, axis=0, prepend=straight[:1])), 0) + straight[0]
    path[:, 2] += rise * FRAMES / PERIOD
    rigs.key(hips, "location", FRAMES, np.add(path, (2, 3, 0)) @ axes)
    turns *= Rotation.from_rotvec(np.outer(np.cos(2 * np.pi * FRAMES / PERIOD), (0, 0, sway)))
    rigs.rotate(hips, FRAMES, Rotation.from_rotvec(turns.as_rotvec() @ axes))
    return obj


def on_ground(points):
    return points[..., 0] + 1j * points[..., 1]


def assert_goes_round(obj, start, period, turn):
    """Each of fourteen laps is the one before, turned about one centre."""
    frames = start + np.arange(-2, 12)[:, None] * period + np.array([0, 0.2, 0.7]) * period
    points = on_ground(laps.played(obj, frames.ravel())).reshape(14, -1)
    shifts = points[1:] - points[:-1] * np.exp(1j * turn)
    assert np.abs(shifts - shifts.mean()).max() < 0.5
    return points


def across_hips(obj, frame):
    go_to(frame)
    left, right = (obj.matrix_world @ obj.pose.bones[f"Leg0.{side}"].head for side in "LR")
    return np.array((left - right).normalized())


@pytest.mark.parametrize(
    ("mode", "root", "options"),
    [
        ("QUATERNION", False, {}),
        ("QUATERNION", True, {"root_motion": "EXTRACT", "from_origin": True}),
        ("ZXY", True, {"output": "LAYERS"}),
        ("ZXY", False, {"root_motion": "IN_PLACE"}),
    ],
)
def test_a_loop_goes_on_round_its_bend(mode, root, options):
    obj = on_a_bend(mode, root)
    course = extract(loop=True, keep_turn=True, tolerance=0.2, **options).course
    assert course.turn == pytest.approx(np.degrees(TURN), abs=0.5)
    points = assert_goes_round(obj, course.start, PERIOD, TURN)
    assert (np.ptp(points[:, 0].real) < 20) == (options.get("root_motion") == "IN_PLACE")


@pytest.mark.parametrize("root_up", [True, False])
@pytest.mark.parametrize("root_motion", ["EXTRACT", "IN_PLACE"])
def test_a_spiral_stair_rises_on_the_root_or_on_the_hips(root_motion, root_up):
    obj = on_a_bend(root=True, rise=0.4)
    options = {"root_motion": root_motion, "root_up": root_up, "tolerance": 0.2}
    course = extract(loop=True, keep_turn=True, **options).course
    assert_goes_round(obj, course.start, PERIOD, TURN)
    heights = []
    for lap in (0, 3):
        go_to(course.start + lap * PERIOD)
        heights.append([obj.pose.bones[name].head.z for name in ("Root", "Hips")])
    extracts = root_motion == "EXTRACT"
    rises = 1.2 * (extracts and root_up), 1.2 * (extracts or not root_up)
    assert np.diff(heights, axis=0)[0] == pytest.approx(rises, abs=0.02)


@pytest.mark.parametrize("switch", ["root_forward", "root_turn"])
def test_a_bend_that_the_root_may_not_take_is_refused(switch):
    obj = on_a_bend(root=True)
    source, options = obj.animation_data.action, {"loop": True, "keep_turn": True, switch: False}
    with pytest.raises(RuntimeError, match="cannot go round this bend"):
        extract(root_motion="EXTRACT", **options)
    assert obj.animation_data.action == source
    assert_goes_round(obj, extract(tolerance=0.2, **options).course.start, PERIOD, TURN)


def test_a_walk_round_a_bend_needs_no_sideways_travel():
    obj = on_a_bend(root=True)
    options = {"root_motion": "EXTRACT", "root_sideways": False, "tolerance": 0.2}
    assert_goes_round(obj, extract(loop=True, keep_turn=True, **options).course.start, PERIOD, TURN)


def test_keep_leaves_a_roots_travel_on_it_whatever_the_switches_say():
    obj = on_a_bend(root=True, turn=0)
    extract(root_motion="EXTRACT", tolerance=0.1)
    del obj.animation_data.action["keypose"]  # now a source whose root travels
    curve_of(obj.pose.bones["Chest"], "rotation_quaternion", 2).keyframe_points[1].co.y += 0.01
    course = extract(loop=True, root_forward=False).course
    places = []
    for frame in (course.start, course.end):
        go_to(frame)
        places.append(obj.pose.bones["Root"].head.copy())
    assert (places[1] - places[0]).length == pytest.approx(course.stride, rel=0.02)


def test_locked_feet_stay_planted_round_the_bend():
    obj = on_a_bend(root=True, turn=0.25)
    report = extract(loop=True, keep_turn=True, lock_feet=True, tolerance=0.3)
    points = laps.played(obj, report.course.start + np.arange(3 * PERIOD + 1))
    assert laps.slides(obj, points, report).max() < 0.6
    on_seam, inside = laps.jolts(points, PERIOD)
    assert on_seam <= inside


def test_the_bend_follows_scaled_keys_and_leaves_with_the_loop():
    obj = on_a_bend(root=True)
    course = extract(loop=True, keep_turn=True, tolerance=0.2).course
    for curve in curves_of(obj):
        for key in curve.keyframe_points:
            for point in (key.co, key.handle_left, key.handle_right):
                point.x *= 2
    obj.animation_data.action.update_tag()
    bpy.context.view_layer.update()
    assert_goes_round(obj, 2 * course.start, 2 * PERIOD, TURN)
    extract()
    assert not any(curve.modifiers for curve in curves_of(obj))


@pytest.mark.parametrize("root", [False, True])
def test_a_loop_that_was_retimed_unevenly_stays_on_its_circle(root):
    obj, options = on_a_bend(root=root), {"loop": True, "keep_turn": True, "tolerance": 0.2}
    start = extract(**options).course.start
    before = laps.played(obj, start + PERIOD * np.arange(-2, 8))
    for curve in curves_of(obj):
        for key in curve.keyframe_points:
            if key.co.x > start + PERIOD / 2:
                for point in (key.co, key.handle_left, key.handle_right):
                    point.x += 6
    obj.animation_data.action.update_tag()
    bpy.context.view_layer.update()
    extract(keep_edits=True, **options)
    after = laps.played(obj, start + (PERIOD + 6) * np.arange(-2, 8))
    assert np.abs(after - before).max() < 0.5


def test_an_edited_loop_keeps_its_turn():
    obj = on_a_bend(root=True)
    extract(loop=True, keep_turn=True, tolerance=0.2)
    curve_of(obj.pose.bones["Chest"], "rotation_quaternion", 2).keyframe_points[1].co.y += 0.05
    course = extract(loop=True, keep_turn=True, tolerance=0.2, keep_edits=True).course
    assert_goes_round(obj, course.start, PERIOD, TURN)


@pytest.mark.parametrize("root_motion", ["KEEP", "IN_PLACE", "EXTRACT"])
@pytest.mark.parametrize("loop", [False, True])
def test_a_clip_starts_at_the_origin_facing_forward(loop, root_motion):
    obj = on_a_bend(root=True, turn=0, heading=2.5)
    course = extract(from_origin=True, loop=loop, root_motion=root_motion, tolerance=0.2).course
    assert across_hips(obj, course.start) == pytest.approx((1, 0, 0), abs=0.02)
    assert obj.pose.bones["Hips"].head[:2] == pytest.approx((0, 0), abs=0.04)
    go_to(course.end)
    distance = course.stride * (root_motion != "IN_PLACE")
    assert obj.pose.bones["Hips"].head[:2] == pytest.approx((0, -distance), abs=0.06)


def test_a_walk_cut_in_mid_sway_starts_its_root_at_the_origin_and_goes_forward():
    obj = on_a_bend(root=True, turn=0, heading=2.5, sway=0.15)
    course = extract(from_origin=True, root_motion="EXTRACT", tolerance=0.2).course
    go_to(course.start)
    assert np.array(obj.pose.bones["Root"].matrix_basis) == pytest.approx(np.eye(4), abs=0.005)
    go_to(course.end)
    assert obj.pose.bones["Root"].head[:2] == pytest.approx((0, -course.stride), abs=0.08)


def test_forward_is_the_bodys_own_whatever_its_rest_pose():
    obj = on_a_bend(turn=0)
    obj.rotation_euler.z = 2
    extract(from_origin=True)
    assert across_hips(obj, 0) == pytest.approx((1, 0, 0), abs=0.03)


@pytest.mark.parametrize("options", [{}, {"output": "LAYERS"}, {"output": "MARK"}])
def test_a_stride_without_its_last_frames_gets_them_back(options):
    obj = on_a_bend(turn=0)
    whole = laps.played(obj, range(PERIOD + 1))
    for curve in curves_of(obj):
        while curve.keyframe_points[-1].co.x > PERIOD - 2:
            curve.keyframe_points.remove(curve.keyframe_points[-1])
    for keep_edits in (False, True):
        course = extract(loop=True, tolerance=0.2, keep_edits=keep_edits, **options).course
        assert (course.start, course.end) == (0, PERIOD)
        assert obj.animation_data.action.curve_frame_range[:] == (0, PERIOD)
        points = laps.played(obj, range(2 * PERIOD + 1))
        assert np.linalg.norm(points[: PERIOD + 1] - whole, axis=-1).max() < 3
        assert laps.drift(points, PERIOD) < 0.02
        curve_of(obj.pose.bones["Chest"], "rotation_quaternion", 2).keyframe_points[1].co.y += 0.005


def test_deforming_bones_that_stay_at_the_origin_hide_no_stride():
    obj = capture(root=True)
    bpy.ops.object.mode_set(mode="EDIT")
    bones = obj.data.edit_bones
    for name, parent, height in ("Helpers", "Root", 0), ("Grip", "Helpers", 1.4):
        bone = bones.new(name)
        bone.head, bone.tail, bone.parent = (0, 0, height), (0, 0.2, height), bones[parent]
    bones["Root"].use_deform = True
    bpy.ops.object.mode_set(mode="OBJECT")
    course = extract(loop=True).course
    assert (course.end - course.start, course.is_lone) == (PERIOD, False)
