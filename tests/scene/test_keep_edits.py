"""Extracting again with `keep_edits`, as Blender plays it."""

import bpy
import numpy as np
import pytest
from extracting import action_contents, curve_of, extract, poses_of, reload
from playback import curves_of, go_to
from rigs import animate, armature, chain, rigify
from things import camera, face, select
from turning import FRAMES, degrees, turn, turns

from keypose.core.filters.edited import APART
from keypose.core.model import keyed
from keypose.core.model.motion import SAME_FRAME
from keypose.core.steps import finish
from keypose.scene import results, subjects
from keypose.scene.actions import playing
from keypose.scene.store import edit_state, history
from keypose.scene.tools import measuring


def with_change(source, before, after):
    return [s @ b.inverted() @ a for s, b, a in zip(source, before, after, strict=True)]


def edited(obj, frame=27, name="Upper", **options):
    """Extract loosely and edit. Returns the rotations that keeping the edit should give."""
    source = turns(obj, name)
    extract(**{"tolerance": 5} | options)
    before = turns(obj, name)
    turn(obj, frame, name)
    return with_change(source, before, turns(obj, name))


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ", "ZXY", "AXIS_ANGLE"])
def test_a_tighter_tolerance_brings_the_detail_back_under_the_edit(mode):
    obj = animate(armature(chain(), mode=mode))
    goal = edited(obj)
    assert degrees(turns(obj), goal).max() > 1
    report = extract(tolerance=0.02, keep_edits=True)
    assert degrees(turns(obj), goal).max() < 0.15
    assert "EDIT" in next(pose.kinds for pose in report.main_poses if pose.frame == 27)


def test_twenty_drags_add_no_error_and_no_actions(limb):
    source = limb.animation_data.action
    before = action_contents(source)
    edited(limb)
    by_hand = limb.animation_data.action
    keys = action_contents(by_hand)
    extract(tolerance=1, keep_edits=True)
    first = action_contents(limb.animation_data.action)
    for tolerance in [*np.random.default_rng(0).uniform(2, 9, 19), 1]:
        assert 27 in extract(tolerance=tolerance, keep_edits=True).key_frames
    assert action_contents(limb.animation_data.action) == first
    assert len(bpy.data.actions) == 3
    assert (action_contents(source), action_contents(by_hand)) == (before, keys)


def test_edits_on_kept_edits_survive_renaming_and_reopening(limb, tmp_path):
    goal = edited(limb)
    extract(tolerance=4, keep_edits=True)
    before = turns(limb)
    turn(limb, 31, axis=(0, 0, 1))
    goal = with_change(goal, before, turns(limb))
    limb.data.bones["Upper"].name = 'Arm "L"'
    extract(count=6, target="COUNT", keep_edits=True)
    assert {27, 31} < set(poses_of(limb))
    assert len(poses_of(limb)) == 6
    limb.data.bones['Arm "L"'].name = "Arm"
    obj = reload(tmp_path)
    bpy.ops.keypose.switch()
    extract(tolerance=0.02, keep_edits=True)
    assert degrees(turns(obj, "Arm"), goal).max() < 0.15


def test_deleted_moved_and_eased_keys_are_kept(limb):
    source = turns(limb)
    extract(tolerance=3)
    before = turns(limb)
    for index in range(4):
        curve = curve_of(limb.pose.bones["Upper"], "rotation_quaternion", index)
        curve.keyframe_points.remove(curve.keyframe_points[1])
        curve.keyframe_points[0].interpolation = "SINE"
        curve.keyframe_points[-1].co_ui.x += 6
        curve.update()
    unmoved = int(curve.keyframe_points[-2].co.x)  # after it, the detail follows the moved key
    goal, end = with_change(source, before, turns(limb)), turns(limb, frames=[66])
    extract(tolerance=0.02, keep_edits=True)
    assert degrees(turns(limb), goal)[:unmoved].max() < 0.15
    assert degrees(turns(limb, frames=[66]), end).max() < 0.15


def test_what_the_source_lacks_stays_as_it_was_made(limb):
    extract(tolerance=3)
    tip = limb.pose.bones["Tip"]
    for frame, size in ((10, 1), (23, 2)):
        tip.scale = [size] * 3
        tip.keyframe_insert("scale", frame=frame)
    limb.animation_data.action.pose_markers.new("Hit")
    curves_of(limb).remove(curve_of(limb.pose.bones["Root"], "location"))
    for tolerance in (1, 2):
        report = extract(tolerance=tolerance, keep_edits=True)
    assert [key.co[:] for key in curve_of(tip, "scale").keyframe_points] == [(10, 1), (23, 2)]
    assert {10, 23} < {pose.frame for pose in report.main_poses}
    assert curve_of(limb.pose.bones["Root"], "location") is None
    assert limb.animation_data.action.pose_markers.keys() == ["Hit"]


@pytest.mark.parametrize(
    "between",
    [
        {"output": "MARK"},
        {"output": "LAYERS"},
        {"method": "SUMMARY", "count": 5},
        {"frame_start": 20, "frame_end": 40},
        {"frame_start": 45},
        {"denoise": True},
    ],
    ids=str,
)
def test_other_options_in_between_lose_nothing(limb, between):
    goal, shown = edited(limb), turns(limb, frames=[27])
    extract(keep_edits=True, **between)
    if between.get("frame_start", 1) > 27:  # outside the range, the loose fit plays on
        assert degrees(turns(limb, frames=[27]), shown)[0] < 0.1
    else:
        assert degrees(turns(limb, frames=[27]), goal[26:27])[0] < 6
    extract(tolerance=0.02, keep_edits=True)
    assert degrees(turns(limb), goal).max() < 0.15


def test_moving_a_whole_curve_makes_no_main_poses(limb):
    plain = extract(tolerance=5)
    extract(tolerance=0.2)
    curve = curve_of(limb.pose.bones["Root"], "location")
    for key in curve.keyframe_points:
        key.co_ui.y += 1
    curve.update()
    assert len(extract(tolerance=5, keep_edits=True).keyed_frames) <= len(plain.keyed_frames) + 1


def test_scripts_start_from_the_source_and_the_panel_keeps_edits(limb):
    source = turns(limb)
    edited(limb)
    extract(**bpy.context.scene.keypose.values_for(limb))
    carrier = limb.animation_data.action
    assert degrees(turns(limb), source).max() > 40
    extract(tolerance=0.1)
    assert degrees(turns(limb), source).max() < 1
    assert carrier in bpy.data.actions[:]


def test_the_detail_follows_a_retiming(limb):
    source = turns(limb, frames=np.arange(1, 60.1, 0.5))
    extract(tolerance=5)
    for curve in curves_of(limb):
        for key in curve.keyframe_points:
            for point in (key.co, key.handle_left, key.handle_right):
                point.x = 2 * point.x - 1
    for tolerance in (3, 0.02):
        extract(tolerance=tolerance, keep_edits=True, pins="20")
    assert degrees(turns(limb, frames=range(1, 120)), source).max() < 0.2
    assert 39 in poses_of(limb)
    assert results.report_now(playing.current(limb)).keyed_frames == poses_of(limb)


def test_a_result_without_a_history_keeps_what_it_plays(limb):
    edited(limb)
    clip, played = playing.current(limb), turns(limb)
    edit_state.amend(clip, history="", history_keys=b"")
    extract(tolerance=0.02, keep_edits=True)
    assert degrees(turns(limb), played).max() < 0.15


@pytest.mark.slow
@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_edits_survive_on_a_control_rig(output):
    obj = rigify()
    goal = edited(obj, name="head", output=output)
    report = extract(tolerance=0.5, keep_edits=True)
    assert degrees(turns(obj, "head"), goal).max() < 3
    assert report.worst_error <= 0.5
    assert measured(obj).worst > 3


@pytest.mark.parametrize("seed", range(5))
def test_stored_keys_play_as_blender_plays_them(limb, seed):
    rng = np.random.default_rng(seed)
    extract(tolerance=0.5)
    curve = curve_of(limb.pose.bones["Root"], "location")
    for key in curve.keyframe_points:
        key.interpolation = rng.choice(["BEZIER"] * 4 + ["LINEAR", "CONSTANT", "BOUNCE"])
        key.handle_left_type = key.handle_right_type = "FREE"
        key.handle_left = np.array(key.co) - rng.uniform((0, -1), (12, 1))
        key.handle_right = np.array(key.co) + rng.uniform((0, -1), (12, 1))
    times = np.arange(-3.0, 65)
    played = [curve.evaluate(time) for time in times]
    assert keyed.played(history.plain(curve), times) == pytest.approx(played, abs=1e-4)


def tips(obj):
    found = []
    for frame in FRAMES:
        go_to(frame)
        found.append([bone.tail[:] for bone in obj.pose.bones])
    return np.array(found)


def measured(obj):
    return finish(measuring.change(subjects.lead(obj)))


def test_the_change_is_measured_apart_from_the_error_and_only_where_it_is(limb):
    report = extract(tolerance=0.1)
    assert measured(limb) is None
    before = tips(limb)
    turn(limb, 27)
    moved = 100 * np.linalg.norm(tips(limb) - before, axis=2).max(1) / report.rig_size
    for _ in range(2):
        change = measured(limb)
        assert len(change.frames) < len(FRAMES) * 0.7
        assert np.interp(FRAMES, change.frames, change.amounts) == pytest.approx(moved, abs=0.3)
        assert (change.name, change.frame) == ("Tip", FRAMES[moved.argmax()])
        assert extract(tolerance=2, keep_edits=True).worst_error <= 2


def test_first_keys_are_measured_from_the_pose_that_was_there(limb):
    tip = limb.pose.bones["Tip"]
    tip.scale = [2] * 3
    report = extract()
    tip.keyframe_insert("scale", frame=10)
    assert measured(limb) is None
    tip.scale = [3] * 3
    tip.keyframe_insert("scale", frame=20)
    assert measured(limb).worst == pytest.approx(100 * tip.bone.length / report.rig_size, 0.01)


@pytest.mark.parametrize("mode", ["QUATERNION", "ZXY"])
@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_the_pose_tools_work_survives(mode, output):
    obj = animate(armature(chain(), mode=mode))
    report = extract(tolerance=0.02, output=output)
    bpy.ops.keypose.retime_pose(frame=(pose := report.main_poses[2].frame), to=pose + 3, falloff=12)
    bpy.ops.keypose.add_pose(frame=50)
    turn(obj, 27)
    goal = turns(obj)
    for each in ("LAYERS", "REDUCE", "LAYERS", "MARK"):
        extract(tolerance=0.02, output=each, keep_edits=True)
        assert degrees(turns(obj), goal).max() < 0.3
        assert bool(obj.animation_data.nla_tracks) == (each == "LAYERS")
        assert 27 in results.key_frames(playing.current(obj), main_only=True)


def test_moving_the_detail_to_other_poses_is_no_change(limb):
    report = extract(output="LAYERS")
    bpy.ops.keypose.remove_pose(frame=report.main_poses[1].frame)
    assert measured(limb) is None


@pytest.mark.parametrize("make", [camera, face])
def test_edits_of_plain_numbers_survive(make):
    obj = make()
    select(obj)
    block = getattr(obj.data, "shape_keys", obj.data)

    def played():
        return np.array([curves_of(block)[0].evaluate(frame) for frame in FRAMES])

    source = played()
    bpy.ops.keypose.extract(tolerance=5)
    before = played()
    curves_of(block)[0].keyframe_points.insert(27, before[26] + 0.3 * np.ptp(source))
    goal = source + played() - before
    assert measured(obj).frame == pytest.approx(27, abs=2)
    bpy.ops.keypose.extract(tolerance=0.02, keep_edits=True)
    assert played() == pytest.approx(goal, abs=0.01 * np.ptp(source))


# What a pose tool misses of the motion is no edit: a tighter fit brings it back.
TIGHT = {"tolerance": 0.02, "keep_edits": True}


def remove(frame):
    bpy.ops.keypose.remove_pose(frame=frame)


def slide(frame):
    bpy.ops.keypose.slide_pose(frame=frame, to=frame + 2)


def middle_pose(report):
    return min(report.key_frames, key=lambda frame: abs(frame - 30))


def edit(obj, goal, frame, axis):
    before = turns(obj)
    turn(obj, frame, axis=axis)
    return with_change(goal, before, turns(obj))


def edit_frames(report):
    return {pose.frame for pose in report.main_poses if "EDIT" in pose.kinds}


@pytest.mark.parametrize("tool", [remove, slide])
def test_the_error_of_rekeying_is_no_edit(limb, tool):
    source = turns(limb)
    frame = middle_pose(extract(tolerance=3))
    before = turns(limb)
    tool(frame)
    assert degrees(turns(limb), before).max() > 0.3
    assert measured(limb) is None
    extract(**TIGHT)
    assert degrees(turns(limb), source).max() < 0.15


@pytest.mark.parametrize("tool", [remove, slide])
def test_edits_before_and_after_rekeying_are_kept(limb, tool, tmp_path):
    goal = turns(limb)
    frame = middle_pose(extract(tolerance=3))
    goal = edit(limb, goal, frame - 3, (1, 0, 0))
    bpy.ops.keypose.add_pose(frame=57)
    tool(frame)
    goal = edit(limb, goal, frame + 3, (0, 0, 1))
    obj = reload(tmp_path)
    assert {frame - 3, frame + 3, 57} <= edit_frames(extract(**TIGHT))
    assert degrees(turns(obj), goal).max() < 0.15


def test_an_added_pose_goes_where_it_is_slid_and_is_gone_once_removed(limb):
    extract(tolerance=5)
    for frame in (3, 57):
        bpy.ops.keypose.add_pose(frame=frame)
    slide(3)
    remove(57)
    assert edit_frames(extract(**TIGHT)) == {5}


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_a_retimed_result_is_fitted_to_every_sample_of_the_source(limb, output):
    goal = turns(limb)
    frame = middle_pose(extract(tolerance=3, output=output))
    goal = edit(limb, goal, frame, (1, 0, 0))
    bpy.ops.keypose.retime_pose(frame=frame, to=frame + 4, falloff=10)
    landed = results.time_map(playing.current(limb)).to_result(np.array(FRAMES))
    from_whole = np.abs(landed - landed.round())
    assert from_whole.max() > 0.3
    can_be_keyed = (from_whole < SAME_FRAME) | (from_whole > APART)
    report = extract(**TIGHT)
    assert frame in edit_frames(report)  # the report counts the source's frames
    assert degrees(turns(limb, frames=landed), goal)[can_be_keyed].max() < 0.15
