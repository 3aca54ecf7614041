import bpy
import numpy as np
import pytest
import rigs
from extracting import (
    action_contents,
    curve_of,
    extract,
    poses_of,
    reload,
    snapshot,
    whole_body_frames,
)
from playback import Recording, assert_promise, go_to
from routines import performer

from keypose.core.options import Options
from keypose.core.splitting import Splitting
from keypose.scene import results
from keypose.scene.actions import playing
from keypose.scene.split import clips
from keypose.scene.split.takes import LongTake

ops = bpy.ops.keypose


def markers():
    return sorted((marker.frame, marker.name) for marker in bpy.context.scene.timeline_markers)


def mark(*marks):
    for frame, name in marks:
        bpy.context.scene.timeline_markers.new(name, frame=frame)


def names():
    return sorted(action.name for action in bpy.data.actions if "(source)" not in action.name)


def heads(obj, frames, only_deforming=False):
    found = []
    for frame in frames:
        go_to(frame)
        bones = [bone for bone in obj.pose.bones if bone.bone.use_deform or not only_deforming]
        found.append([obj.matrix_world @ bone.head for bone in bones])
    return np.array(found)


@pytest.fixture
def rig():
    obj = rigs.animate(rigs.armature(rigs.chain()), range(1, 61))
    mark((1, "Walk"), (31, "Jump"))
    return obj


def test_markers_name_the_activities_and_the_users_are_left_alone():
    performer([("walk", 4), ("squat", 4), ("walk", 4), ("wave", 4)])
    mark((50, "B"))
    before = snapshot()
    ops.find_activities()
    found = [each for each in markers() if each != (50, "B")]
    assert [name for _, name in found] == ["A", "B", "A", "C"]
    assert [frame for frame, _ in found] == pytest.approx([1, 97, 193, 289], abs=9)
    assert snapshot() == before

    by_frame = {marker.frame: marker for marker in bpy.context.scene.timeline_markers}
    by_frame[found[1][0]].name = "Squat"
    by_frame[found[2][0]].frame += 25
    edited = markers()
    for _ in range(2):
        ops.find_activities()
        assert markers() == edited
    ops.find_activities(count=1)
    assert markers() == edited[:-1]


def test_each_span_becomes_a_clip_that_keeps_the_promise(rig):
    take = rig.animation_data.action
    sources = {"Walk": Recording(rig, range(1, 31)), "Jump": Recording(rig, range(31, 61))}
    before = action_contents(take)
    bpy.context.scene.keypose.tolerance = 0.3
    bpy.context.scene.keypose.set_pinned(rig, [44])
    ops.split()
    assert names() == ["Jump", "Take", "Walk"]
    assert (rig.animation_data.action, action_contents(take)) == (take, before)
    for name, ends in (("Walk", [1, 30]), ("Jump", [31, 60])):
        ops.show_clip(name=name)
        poses = poses_of(rig)
        assert [poses[0], poses[-1]] == ends
        assert len(poses) < 20
        assert_promise(sources[name], whole_body_frames(rig), 0.3)
    assert 44 in poses
    ops.show_clip()
    assert rig.animation_data.action == take


def test_a_clip_is_a_result_like_any_other(rig, tmp_path):
    extract()
    ops.split(target="COUNT", count=4)
    assert rig.animation_data.action.name == "Take Keypose"
    rig = reload(tmp_path)
    ops.show_clip(name="Jump")
    assert len(poses_of(rig)) == 4
    extract(target="COUNT", count=6)
    assert (rig.animation_data.action.name, len(poses_of(rig))) == ("Jump", 6)
    ops.switch()
    assert poses_of(rig) == list(range(31, 61))
    with pytest.raises(RuntimeError, match="a clip already"):
        ops.split()
    ops.show_clip()
    assert rig.animation_data.action.name == "Take Keypose"


@pytest.mark.parametrize("kind", ["bones", "object", "rigify"])
def test_moved_to_the_origin_and_to_frame_1(kind):
    if kind == "rigify":
        obj, hips = rigs.rigify_walk(1), "DEF-pelvis.L"
    else:
        obj, hips = performer([("walk", 1.05)]), "Hips"
        obj.rotation_euler, obj.scale, obj.location = (0, 0, 1), (2, 2, 2), (5, 0, 0)
    if kind == "object":
        rigs.key(obj, "location", [1, 24], [(5, 0, 0), (9, 3, 0)])
    mark((12, "Late"))
    bpy.context.scene.keypose.use_range = True
    bpy.context.scene.keypose.frame_start = 12
    before = heads(obj, range(12, 25), only_deforming=True)
    ops.split(to_origin=True, to_start=True, output="MARK")
    ops.show_clip(name="Late")
    shifts = heads(obj, range(1, 14), only_deforming=True) - before
    assert np.ptp(shifts, axis=(0, 1)).max() < 1e-3
    assert abs(shifts[0, 0, 2]) < 1e-4
    go_to(1)
    start = (obj.matrix_world @ obj.pose.bones[hips].head)[:2]
    assert start == pytest.approx((5 * (kind == "bones"), 0), abs=1e-3)


def test_splitting_again_replaces_only_untouched_clips(rig, tmp_path):
    ops.split()
    ops.show_clip(name="Jump")
    curve_of(rig.pose.bones["Root"], "location").keyframe_points[1].co.y += 1
    ops.show_clip()
    edited = action_contents(bpy.data.actions["Jump"])
    reload(tmp_path)
    ops.split(tolerance=5)
    assert names() == ["Jump", "Jump 2", "Take", "Walk"]
    assert len(bpy.data.actions) == 7
    assert action_contents(bpy.data.actions["Jump"]) == edited


def test_names_stay_text_and_take_no_others(rig):
    bpy.data.actions.new("Walk")
    odd = 'a"]{0}/\\' + "長" * 18
    mark((45, odd), (20, ""), (500, "Outside"))
    bpy.context.scene.timeline_markers.new("Shot", frame=10).camera = bpy.data.objects.new(
        "C", None
    )
    ops.split(tolerance=5)
    assert names() == ["Jump", "Take", "Take 2", "Walk", "Walk 2", odd[:21]]
    assert not any(action_contents(bpy.data.actions["Walk"]))


def test_a_strip_shifts_the_markers(rig):
    data = rig.animation_data
    strip = data.nla_tracks.new().strips.new("Take", 101, data.action)
    data.action, strip.scale = None, 2
    mark((141, "Turn"))
    ops.split()
    ops.show_clip(name="Turn")
    assert [poses_of(rig)[i] for i in (0, -1)] == [21, 60]
    assert strip.action.name == "Take"
    ops.show_clip()
    assert data.action is None


def test_edits_come_along(rig):
    extract()
    for key in curve_of(rig.pose.bones["Root"], "location").keyframe_points:
        for point in (key.co, key.handle_left, key.handle_right):
            point.y += 1
    edited = Recording(rig, range(31, 61))
    ops.split()
    ops.show_clip(name="Jump")
    assert_promise(edited, whole_body_frames(rig))


def test_shape_keys_and_props_are_cut_along(rig):
    mesh, blade = rigs.skin(rig), rigs.prop(rig, "Tip")
    mesh.shape_key_add()
    smile = mesh.shape_key_add(name="Smile")
    smile.data[0].co.z += 0.1
    for frame, value in ((1, 0), (60, 1)):
        smile.value = blade.location.x = value
        smile.keyframe_insert("value", frame=frame)
        blade.keyframe_insert("location", frame=frame)
    go_to(40)
    wanted = smile.value, blade.location.x
    ops.split(to_start=True)
    ops.show_clip(name="Jump")
    go_to(10)
    assert (smile.value, blade.location.x) == pytest.approx(wanted, abs=0.02)
    ops.show_clip()
    go_to(40)
    assert (smile.value, blade.location.x) == wanted


def test_layers_play_like_the_take(rig):
    before = heads(rig, range(31, 61))
    ops.split(output="LAYERS")
    assert not rig.animation_data.nla_tracks
    assert rig.animation_data.action_blend_type == "REPLACE"
    ops.show_clip(name="Jump")
    assert np.abs(heads(rig, range(31, 61)) - before).max() < 1e-3
    ops.show_clip()
    count = len(bpy.data.actions)
    ops.split(output="LAYERS")
    assert len(bpy.data.actions) == count


def test_assets_have_a_preview(rig, tmp_path):
    ops.split(as_assets=True)
    reload(tmp_path)
    action = bpy.data.actions["Jump"]
    pixels = np.array(action.preview.image_pixels_float).reshape(256, 256, 4)
    assert action.asset_data
    assert not bpy.data.actions["Jump (source)"].asset_data
    assert 0.005 < (pixels[..., 0] < 0.5).mean() < 0.3


def test_cancelling_or_failing_changes_nothing(rig):
    ops.split()
    before, take = snapshot(), LongTake.of(rig, Options())
    steps = clips.split(take, take.marked(bpy.context.scene), Splitting(to_origin=True))
    while len(bpy.data.actions) < 7 or next(steps) == "Cutting the take":
        next(steps)
    steps.close()
    assert snapshot() == before
    with pytest.raises(RuntimeError, match=r'With "Walk".*impossible'):
        ops.split(method="SUMMARY", count=20, min_length=10)
    with pytest.raises(RuntimeError, match="sensitivity must be at least"):
        ops.find_activities(sensitivity=0)
    bpy.context.scene.timeline_markers.clear()
    with pytest.raises(RuntimeError, match="No marker"):
        ops.split()
    assert snapshot() == before
    assert not results.is_result(playing.current(rig))


def test_each_clip_loops_if_it_can_and_gives_its_travel_to_the_root():
    obj = performer([("walk", 4), ("idle", 3)])
    mark((1, "Walk"), (100, "Rest"))
    before = heads(obj, [20, 150])
    ops.split(root_motion="EXTRACT")
    assert np.allclose(heads(obj, [20, 150]), before, atol=1e-5)
    ops.split(loop=True, root_motion="EXTRACT")
    assert np.allclose(heads(obj, [20, 150]), before, atol=1e-5)
    ops.show_clip(name="Walk")
    assert bpy.data.actions["Walk"].use_cyclic
    assert results.report_of(playing.current(obj)).course.root == obj.name
    ops.show_clip(name="Rest")
    assert not bpy.data.actions["Rest"].use_cyclic
    assert "NOT_LOOPED" in [note.code for note in results.report_of(playing.current(obj)).notes]
    assert np.allclose(heads(obj, [150]), before[1], atol=0.02)
    ops.show_clip()
    assert np.allclose(heads(obj, [20, 150]), before, atol=1e-5)


def test_an_object_is_split_too():
    obj = rigs.cloud(np.eye(3))
    rigs.activate(obj)
    turn = np.arange(240) / 4
    rigs.key(obj, "location", range(1, 241), np.c_[np.sin(turn) * (turn < 30), 0 * turn, 0 * turn])
    ops.find_activities()
    assert [name for _, name in markers()] == ["A", "Idle"]
    ops.split(to_origin=True, as_assets=True)
    assert names() == ["A", "Idle", "Take"]


@pytest.mark.parametrize("muted", [True, False])
def test_the_whole_take_comes_back_when_it_is_also_in_a_track(rig, muted):
    data = rig.animation_data
    take = data.action
    for action in (take, take.copy()):  # as the glTF importer stashes them
        track = data.nla_tracks.new()
        track.strips.new(action.name, 1, action).select = False
        track.mute = muted
    ops.split(tolerance=5)
    ops.show_clip(name="Jump")
    ops.show_clip()
    assert data.action == take


@pytest.mark.parametrize("root_motion", ["KEEP", "IN_PLACE", "EXTRACT"])
def test_a_loop_starts_at_the_origin_and_at_frame_1(root_motion):
    obj = performer([("squat", 3), ("walk", 5)])
    mark((1, "Squat"), (50, "Walk"))
    ops.split(loop=True, root_motion=root_motion, to_origin=True, to_start=True)
    ops.show_clip(name="Walk")
    assert bpy.data.actions["Walk"].use_cyclic
    assert bpy.data.actions["Walk"].frame_range[0] == poses_of(obj)[0] == 1
    go_to(1)
    assert (obj.matrix_world @ obj.pose.bones["Hips"].head)[:2] == pytest.approx((0, 0), abs=0.03)


def test_an_asset_is_replaced_like_any_clip_until_the_user_files_it(rig, tmp_path):
    ops.split(as_assets=True)
    reload(tmp_path)
    ops.split(as_assets=True)
    assert names() == ["Jump", "Take", "Walk"]
    pixels = bpy.data.actions["Jump"].preview.image_pixels[:]
    ops.show_clip(name="Jump")
    extract(tolerance=5)
    assert names() == ["Jump", "Take", "Walk"]
    assert bpy.data.actions["Jump"].asset_data
    assert bpy.data.actions["Jump"].preview.image_pixels[:] == pixels
    bpy.data.actions["Walk"].asset_data.tags.new("Hero")
    ops.show_clip()
    ops.split()
    assert "Hero" in bpy.data.actions["Walk"].asset_data.tags


def test_splitting_again_keeps_a_clip_that_has_its_own_settings(rig):
    ops.split()
    ops.show_clip(name="Jump")
    extract(loop=True, cycle=0)
    ops.show_clip()
    ops.split()
    assert names() == ["Jump", "Jump 2", "Take", "Walk"]
    assert bpy.data.actions["Jump"].use_cyclic


@pytest.mark.parametrize("keyed", [True, False])
def test_moving_to_the_origin_leaves_no_planted_foot_behind(keyed):
    bones = rigs.humanoid() | {"Foot": (None, (0.2, 0, 0), (0.2, -0.3, 0))}
    obj = rigs.armature(bones)
    rigs.skin(obj)
    rigs.activate(obj)
    rigs.key(obj.pose.bones["Hips"], "location", [1, 20], [(0, 0, 0), (0.3, 0, 0)])
    if keyed:
        rigs.key(obj.pose.bones["Foot"], "location", [1, 20], np.zeros((2, 3)))
    mark((10, "Lean"))
    before = heads(obj, [10])[0]
    ops.split(to_origin=True)
    ops.show_clip(name="Lean")
    rows = [obj.pose.bones.find(name) for name in ("Hips", "Foot")]
    hips, foot = (heads(obj, [10])[0] - before)[rows]
    assert foot == pytest.approx(hips, abs=1e-4)
    assert hips[0] == pytest.approx(-before[rows[0], 0], abs=1e-4)


def test_calibration_poses_are_left_out_unless_renamed():
    obj = performer([("t", 1), ("wave", 2), ("a", 2), ("squat", 2)])
    ops.find_activities()
    (_, _), (wave, _), (pose, _), (squat, _) = markers()
    ops.split(tolerance=4)
    assert names() == ["A", "B", "Take"]
    for name, start, end in (("A", 1, wave - 1), ("B", pose, squat - 1)):
        ops.show_clip(name=name)
        notes = results.report_of(playing.current(obj)).notes
        assert f"Left out as a calibration pose: frames {start} to {end}" in notes
    ops.show_clip()
    bpy.context.scene.timeline_markers[0].name = "T-pose"
    ops.split(tolerance=4)
    assert names() == ["A", "B", "T-pose", "Take"]


@pytest.mark.parametrize("plan", [[("t", 1), ("wave", 2)], [("t", 3)]])
def test_a_name_alone_leaves_nothing_out_and_a_clip_always_remains(plan):
    performer(plan)
    mark((1, "Calibration"))
    ops.split(tolerance=4)
    assert names() == ["Calibration", "Take"]
