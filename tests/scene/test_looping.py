"""Loops and root motion, as Blender plays them."""

import bpy
import gaits
import laps
import numpy as np
import pytest
import rigs
from extracting import action_contents, curve_of, extract, poses_of, refuses, reload
from playback import curves_of, go_to, measured_bones
from strides import FRAMES, PERIOD, capture
from walks import move

import keypose
from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.scene import extraction, subjects
from keypose.scene.playback.evaluator import BlenderEvaluator
from keypose.scene.tools import measuring


def place(obj):
    obj.location, obj.rotation_euler, obj.scale = (3, -2, 1), (0, 0, 0.7), (0.5, 0.5, 0.5)
    bpy.context.view_layer.update()
    return obj


def three_laps(obj, report):
    return laps.played(obj, report.course.start + np.arange(3 * PERIOD + 1))


def assert_loops(obj, report):
    assert report.course.end - report.course.start == PERIOD
    points = three_laps(obj, report)
    assert laps.drift(points, PERIOD) < 0.02
    on_seam, inside = laps.jolts(points, PERIOD)
    assert on_seam <= inside
    return points


@pytest.mark.parametrize("mode", ["QUATERNION", "ZXY"])
@pytest.mark.parametrize("root_motion", ["KEEP", "EXTRACT"])
def test_a_stride_repeats_and_walks_straight_on(mode, root_motion):
    obj = place(capture(mode))
    source = obj.animation_data.action
    before = action_contents(source)
    report = extract(loop=True, root_motion=root_motion, tolerance=0.3)
    points, course, action = assert_loops(obj, report), report.course, obj.animation_data.action
    assert laps.slides(obj, points, report).max() < 1
    walked = np.linalg.norm(points[-1, 0, 0] - points[0, 0, 0]) * report.rig_size / 100
    assert walked == pytest.approx(3 * gaits.STRIDE / 2, rel=0.01)
    assert course.speed == pytest.approx(gaits.STRIDE / 2 / gaits.CYCLE, rel=0.01)
    assert course.turn == pytest.approx(np.degrees(0.001 * PERIOD), abs=0.1)
    assert action.use_cyclic
    assert action.frame_range[:] == action.curve_frame_range[:] == (course.start, course.end)
    assert action_contents(source) == before


@pytest.mark.parametrize(
    "options",
    [
        {"target": "COUNT", "count": 9},
        {"method": "SUMMARY", "count": 9},
        {"output": "LAYERS"},
        {"output": "LAYERS", "root_motion": "EXTRACT"},
        {"output": "MARK", "root_motion": "IN_PLACE"},
        {"denoise": True, "lock_feet": True},
    ],
    ids=str,
)
def test_other_options(options):
    obj = capture()
    assert_loops(obj, extract(loop=True, **options))
    assert len(poses_of(obj)) == options.get("count", len(poses_of(obj)))


@pytest.mark.parametrize("root", [False, True])
@pytest.mark.parametrize("ik", [False, True])
def test_extract_plays_as_before_and_gives_the_root_back(root, ik, tmp_path):
    obj = place(capture(root=root, ik=ik))
    before, name = laps.played(obj, FRAMES), "Root" if root else obj.name
    for _ in range(2):  # the second starts with the root wherever the first has put it
        go_to(40)
        assert extract(root_motion="EXTRACT").course.root == name
        assert np.linalg.norm(laps.played(obj, FRAMES) - before, axis=-1).max() <= 1
    owner, track = obj.pose.bones["Root"] if root else obj, []
    for frame in FRAMES:
        go_to(frame)
        track.append((obj.matrix_world @ owner.matrix if root else obj.matrix_world).translation[:])
    track = np.array(track) * 100 / (1.75 / 2)
    assert np.abs(track[:, :2] - before[:, 0, 0, :2]).max() < 1.5
    assert np.ptp(track[:, 2]) < 1e-3
    obj = reload(tmp_path)
    bpy.ops.keypose.switch()
    assert obj.location[:] == (3, -2, 1)
    assert np.allclose(laps.played(obj, FRAMES), before, atol=1e-3)


def test_in_place_keeps_the_sway():
    obj = place(capture())
    before = laps.played(obj, FRAMES)
    extract(root_motion="IN_PLACE", tolerance=0.2)
    after = laps.played(obj, FRAMES)
    assert np.abs(after[:, 0, 0, :2] - np.array([3, -2]) * 100 / (1.75 / 2)).max() < 1
    assert np.allclose(after[..., 2], before[..., 2], atol=0.2)
    assert np.allclose(after - after[:, :1, :1], before - before[:, :1, :1], atol=0.4)


def test_locked_feet_hold_in_every_lap():
    obj = capture(pace=1.2)
    report = extract(loop=True, lock_feet=True)
    assert laps.slides(obj, assert_loops(obj, report), report).max() < 0.1


def test_controls_loop_with_the_hips():
    obj = capture(ik=True)
    report = extract(loop=True, tolerance=0.3)
    assert laps.slides(obj, assert_loops(obj, report), report).max() < 1


def test_the_next_cycle_and_a_range():
    obj = capture()
    offered = extract(loop=True).course.cycles
    assert bpy.ops.keypose.use_cycle(cycle=2) == {"FINISHED"}
    assert poses_of(obj)[0] == offered[1].start != offered[0].start
    report = extract(loop=True, frame_start=40, frame_end=72)
    assert poses_of(obj)[0] >= 40
    assert_loops(obj, report)
    extract(loop=True, cycle=0, frame_start=3, frame_end=64)
    assert obj.animation_data.action.frame_range[:] == (3, 64)
    extract(frame_start=10, frame_end=30)
    assert obj.animation_data.action.frame_range[:] == (0, 75)
    assert len(bpy.data.actions) == 2


def test_refusals():
    obj = capture()
    refuses("Nothing repeats from frame 0 to 20", loop=True, frame_end=20)
    refuses("There is no cycle 9", loop=True, cycle=9)
    refuses("need all bones", root_motion="IN_PLACE", selected_only=True)
    curve_of(obj.pose.bones["Hips"], "location", 2).lock = True
    refuses('"Hips" has a curve that is locked', loop=True)
    refuses('"Hips" cannot move', root_motion="IN_PLACE")


def nod(obj, frame, key):
    go_to(frame)
    bone = obj.pose.bones["Chest"]
    bone.rotation_euler.x += 0.3
    if key is not None:
        bone.keyframe_insert("rotation_euler", options=key)


@pytest.mark.parametrize("key", [None, set(), {"INSERTKEY_CYCLE_AWARE"}], ids=str)
@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_a_spread_edit_goes_round_the_seam(key, output):
    obj = capture("XYZ")
    report = extract(loop=True, root_motion="EXTRACT", output=output)
    nod(obj, report.course.start, key)
    bpy.ops.keypose.spread_edit(frame=report.course.start, falloff=8)
    assert_loops(obj, report)
    for away, nodded in ((0, 0.3), (4, 0.15), (-4, 0.15), (15, 0)):
        go_to(report.course.end + away)
        assert obj.pose.bones["Chest"].rotation_euler.x == pytest.approx(nodded, abs=0.02)


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_contacts_are_held_round_the_seam(output):
    obj = capture()
    report = extract(loop=True, output=output)
    feet = [bone.name.startswith("Foot") for bone in measured_bones(obj)]
    before = three_laps(obj, report)[:, feet]
    move(obj, "Hips", (0, 0, -0.1))
    bpy.ops.keypose.hold_contacts()
    assert np.abs(assert_loops(obj, report)[:, feet] - before)[..., 2].max() < 1


def test_edits_outlive_the_slider_and_the_loop():
    obj = place(capture("XYZ"))
    before = laps.played(obj, FRAMES)
    report = extract(loop=True, root_motion="EXTRACT")
    assert bpy.context.scene.tool_settings.use_keyframe_cycle_aware
    nod(obj, report.course.start, set())
    assert_loops(obj, extract(loop=True, root_motion="EXTRACT", keep_edits=True, tolerance=0.5))
    assert curve_of(obj.pose.bones["Chest"], "rotation_euler").evaluate(
        report.course.end
    ) == pytest.approx(0.3, abs=0.01)
    extract(keep_edits=True)
    assert not any(curve.modifiers for curve in curves_of(obj))
    assert not obj.animation_data.action.use_cyclic
    assert np.abs(laps.played(obj, FRAMES) - before)[:, 0].max() <= 1


def test_flattened_layers_still_loop_and_give_the_root_back():
    obj = place(capture())
    report = extract(loop=True, root_motion="EXTRACT", output="LAYERS")
    bpy.ops.keypose.flatten()
    assert_loops(obj, report)
    bpy.ops.keypose.switch()
    assert obj.location[:] == (3, -2, 1)


def test_a_source_with_root_motion_keeps_it():
    obj = capture(root=True)
    extract(root_motion="EXTRACT", output="MARK")
    del obj.animation_data.action["keypose"]
    report = extract(loop=True)
    assert report.course.root == "Root"
    assert_loops(obj, report)


def test_shape_keys_loop_with_their_character():
    obj = capture()
    mesh = rigs.skin(obj, each=2)
    mesh.shape_key_add()
    shape = mesh.shape_key_add()
    shape.data[0].co.x += 0.1
    for frame in FRAMES.tolist():
        shape.value = 0.5 + 0.4 * np.sin(frame / 7)
        shape.keyframe_insert("value", frame=frame)
    course = extract(loop=True, scope="SELECTED").course
    [curve] = curves_of(mesh.data.shape_keys)
    assert curve.range()[:] == (course.start, course.end)
    assert curve.evaluate(course.start) == curve.evaluate(course.end)
    assert curve.evaluate(course.start + 7) == curve.evaluate(course.end + 7)


def test_an_object_that_circles():
    obj = rigs.cloud(np.eye(3))
    rigs.activate(obj)
    angles = 2 * np.pi * FRAMES / PERIOD
    rigs.key(obj, "location", FRAMES, np.c_[np.cos(angles), np.sin(angles), 0 * angles])
    rigs.key(obj, "rotation_euler", FRAMES, np.outer(np.sin(angles) + FRAMES / 300, (0, 0, 0.3)))
    course, curve = keypose.extract(obj, loop=True).course, curve_of(obj, "rotation_euler", 2)
    assert course.end - course.start == PERIOD
    assert curve.evaluate(course.start + 5) == curve.evaluate(course.end + 5)


def test_rigify_gives_the_travel_to_its_root():
    obj = rigs.rigify_walk(1.5)
    frames = np.arange(0, 37, 6)
    before = laps.played(obj, frames)
    assert extract(root_motion="EXTRACT", output="MARK").course.root == "root"
    assert np.abs(laps.played(obj, frames) - before).max() < 0.1
    assert obj.pose.bones["root"].location.y == pytest.approx(-1.125, abs=0.1)


def test_a_control_rig_is_played_on_a_proxy():
    obj, options = capture(root=True, ik=True), Options(root_motion="EXTRACT")
    subject, motion = subjects.lead(obj), finish(extraction.read(obj, options))
    assert motion.added
    assert finish(BlenderEvaluator(subject, subject.clips(), subject.clips(), motion).ready())


def test_an_impact_on_the_seam_keeps_the_tolerance():
    obj = rigs.cloud(np.eye(3))
    rigs.activate(obj)
    frames = np.arange(PERIOD + 1)
    heights = 3 * np.sin(np.pi * frames / PERIOD)
    rigs.key(obj, "location", frames, np.outer(heights, (0, 0, 1)))
    assert keypose.extract(obj, loop=True, cycle=0).worst_error <= 1


@pytest.mark.parametrize(("shakes", "length"), [(1.3, 75), (4, 10)])
def test_a_closed_source_stays_whole_unless_a_part_repeats(shakes, length):
    obj = rigs.cloud(np.eye(3))
    rigs.activate(obj)
    angles = 2 * np.pi * (FRAMES / 10 - 1.5).clip(0, shakes)
    raised = np.interp(FRAMES, (0, 12, 60, 75), (0, 1, 1, 0))
    path = np.c_[0.2 * np.cos(angles), 0.2 * np.sin(angles), 1 + 0 * angles]
    rigs.key(obj, "location", FRAMES, path * raised[:, None])
    course = keypose.extract(obj, loop=True).course
    assert course.end - course.start == length
    assert any(each.end - each.start == 10 for each in course.cycles)


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
@pytest.mark.parametrize("end", ["start", "end"])
def test_hips_that_are_keyed_on_one_end_keep_the_stride(end, output):
    obj = capture()
    report = extract(loop=True, output=output)
    before, hips = three_laps(obj, report)[::PERIOD, 0, 0], obj.pose.bones["Hips"]
    go_to(getattr(report.course, end))
    hips.location = np.add(hips.location, (0.02, -0.04, 0.02))
    hips.keyframe_insert("location", options={"INSERTKEY_CYCLE_AWARE"})
    moves = three_laps(obj, report)[::PERIOD, 0, 0] - before
    assert np.linalg.norm(moves[0]) > 2
    assert np.allclose(moves, moves[0], atol=0.01)
    bpy.ops.keypose.hold_contacts()
    assert laps.drift(three_laps(obj, report), PERIOD) < 0.05


def test_without_key_both_ends_the_stride_can_change():
    obj = capture()
    extract(loop=True)
    bpy.context.scene.tool_settings.use_keyframe_cycle_aware = False
    first, *_, last = curve_of(obj.pose.bones["Hips"], "location", 2).keyframe_points
    before = first.co.y
    last.co.y += 0.1
    obj.animation_data.action.update_tag()
    bpy.context.view_layer.update()
    assert first.co.y == before


def test_an_unevenly_scaled_rig():
    obj = place(capture())
    obj.scale = 1, 1.5, 0.8
    before = laps.played(obj, FRAMES)
    extract(root_motion="EXTRACT")
    assert np.linalg.norm(laps.played(obj, FRAMES) - before, axis=-1).max() <= 1
    points = assert_loops(obj, extract(loop=True))
    assert points[-1, 0, 0, 2] == pytest.approx(points[0, 0, 0, 2], abs=0.05)


def test_locked_feet_hold_on_ground_that_moves_at_the_reported_speed():
    obj = capture(pace=1.2)
    rigs.add_noise(obj, 0.01)
    travelling = three_laps(obj, extract(loop=True, lock_feet=True))
    report = extract(loop=True, lock_feet=True, root_motion="IN_PLACE")
    step = (travelling[PERIOD, 0, 0] - travelling[0, 0, 0]) / PERIOD
    ground = np.outer(np.arange(3 * PERIOD + 1), step)[:, None, None]
    assert laps.slides(obj, three_laps(obj, report) + ground, report).max() < 0.1


def test_loop_stays_off_when_making_one_fails():
    rigs.animate(rigs.armature(rigs.humanoid()), range(1, 21))
    with pytest.raises(RuntimeError, match="Nothing repeats"):
        bpy.ops.keypose.use_cycle()
    assert not bpy.context.scene.keypose.loop


@pytest.mark.parametrize("loop", [False, True])
def test_retiming_is_no_departure_where_the_root_has_new_curves(loop):
    obj = capture()
    frames = extract(loop=loop, root_motion="EXTRACT").key_frames
    bpy.ops.keypose.retime_pose(frame=frames[3], to=frames[3] + 1)
    found = finish(measuring.change(subjects.lead(obj)))
    assert found is None or found.worst < 2
