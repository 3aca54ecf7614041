"""The new action, and the source that it comes from."""

import json

import bpy
import numpy as np
import pytest
from extracting import action_contents, contents, curve_of, extract, poses_of, reload, snapshot
from playback import Recording, curves_of, go_to, keys_of

from keypose.core.options import Options
from keypose.scene import extraction, results
from keypose.scene.actions import playing

METHODS = [{"method": "PLAYBACK"}, {"method": "SUMMARY", "count": 6}]


@pytest.mark.parametrize("output", ["REDUCE", "MARK"])
@pytest.mark.parametrize("options", METHODS, ids=lambda options: options["method"])
def test_the_result_is_a_new_action_and_the_source_is_untouched(limb, options, output):
    source, before = limb.animation_data.action, contents(curves_of(limb))
    go_to(17.5)
    extract(output=output, **options)
    assert limb.animation_data.action != source
    assert action_contents(source) == [before]
    assert bpy.context.scene.frame_current_final == 17.5


def test_the_new_action_plays_without_a_change_of_frame(limb):
    go_to(20)
    extract(method="SUMMARY", count=2)
    bpy.context.view_layer.update()
    root = limb.pose.bones["Root"]
    assert root.location.x == pytest.approx(curve_of(root, "location").evaluate(20))


@pytest.mark.parametrize("options", METHODS, ids=lambda options: options["method"])
def test_mark_keeps_every_sample_and_greys_all_but_the_key_poses(limb, options):
    source = Recording(limb, halfway=False)
    reduced = extract(**options).keyed_frames
    assert extract(output="MARK", **options).keyed_frames == reduced
    assert source.errors().worst == 0
    for curve in curves_of(limb):
        points = curve.keyframe_points
        assert [key.co.x for key in points] == list(range(1, 61))
        assert [key.co.x for key in points if key.type != "GENERATED"] == reduced
        assert not any(key.select_control_point for key in points)  # selected keys are not grey


def test_the_source_survives_save_and_reload(limb, tmp_path):
    before = contents(curves_of(limb))
    report = extract()
    obj = reload(tmp_path)
    bpy.data.orphans_purge(do_recursive=True)
    clip = playing.current(obj)
    assert results.report_of(clip) == report
    assert contents(results.source_of(clip).curves) == before


def test_one_button_switches_between_source_and_result(limb, tmp_path):
    source = contents(curves_of(limb))
    extract()
    result = contents(curves_of(limb))
    for expected in (source, result, source):
        assert bpy.ops.keypose.switch() == {"FINISHED"}
        assert contents(curves_of(reload(tmp_path))) == expected


def test_extracting_again_starts_from_the_source(limb):
    extract()
    first = contents(curves_of(limb))
    extract(method="SUMMARY", count=2)
    extract()
    assert contents(curves_of(limb)) == first
    assert len(bpy.data.actions) == 2


def raise_a_key(curve):
    curve.keyframe_points[1].co.y += 0.1


def drag_a_handle(curve):
    curve.keyframe_points[1].handle_right.y += 0.1


def add_a_key(curve):
    curve.keyframe_points.insert(2.5, 1)


def add_a_modifier(curve):
    curve.modifiers.new("NOISE")


@pytest.mark.parametrize("edit", [raise_a_key, drag_a_handle, add_a_key, add_a_modifier])
def test_an_edited_result_is_never_overwritten(limb, edit, tmp_path):
    extract()
    edit(curves_of(limb)[0])
    edited = contents(curves_of(limb))
    extract(tolerance=3)
    extract(tolerance=2)
    reload(tmp_path)
    assert [edited] in [action_contents(action) for action in bpy.data.actions]


def test_a_result_that_another_armature_plays_is_kept(limb):
    extract()
    twin = limb.copy()
    bpy.context.scene.collection.objects.link(twin)
    before = contents(curves_of(twin))
    extract(tolerance=5)
    assert contents(curves_of(twin)) == before != contents(curves_of(limb))


def test_key_poses_follow_the_users_edits(limb):
    frames = extract().key_frames
    add_a_key(curves_of(limb)[0])
    assert results.key_frames(playing.current(limb)).tolist() == sorted([*frames, 2.5])


def test_an_option_left_out_takes_its_default(limb):
    default = extract().keyed_frames
    extract(method="SUMMARY", count=3, output="MARK", pins="30")
    extract()
    assert poses_of(limb) == default


def test_undo_brings_the_source_back(limb):
    before = contents(curves_of(limb))
    bpy.ops.ed.undo_push()
    bpy.ops.keypose.extract("EXEC_DEFAULT", True)
    assert len(bpy.data.actions) == 2
    bpy.ops.ed.undo()
    assert len(bpy.data.actions) == 1
    assert contents(curves_of(bpy.data.objects["Rig"])) == before
    assert "REGISTER" in bpy.ops.keypose.extract.bl_options


@pytest.mark.parametrize("constrained", [False, True])
def test_nothing_changes_before_the_last_step(limb, constrained):
    if constrained:
        limb.pose.bones["Lower"].constraints.new("LIMIT_ROTATION").use_limit_x = True
    before = snapshot()
    unchanged = []
    for _ in extraction.extract(limb, Options()):
        actions, *rest = snapshot()
        drafts = [name for name in actions if name not in before[0]]
        assert len(drafts) <= 1
        assert not any(bpy.data.actions[name].users for name in drafts)
        unchanged.append(({name: actions[name] for name in before[0]}, *rest) == before)
    assert len(unchanged) > 3
    assert all(unchanged)
    assert snapshot() != before


def test_pose_mode_stays_on(limb):
    bpy.ops.object.mode_set(mode="POSE")
    extract()
    assert limb.mode == "POSE"
    assert np.ptp(keys_of(curves_of(limb)[0])[:, 0]) == 59


def test_an_animated_scale_gives_one_rig_size_on_every_frame(limb):
    for frame, scale in ((1, 1), (40, 3)):
        limb.scale = [scale] * 3
        limb.keyframe_insert("scale", frame=frame)
    sizes = set()
    for frame in (1, 20, 40):
        go_to(frame)
        sizes.add(round(extract().rig_size, 5))
    assert len(sizes) == 1


def test_a_script_finds_the_report_and_the_source_in_the_results_property(limb):
    source, report = limb.animation_data.action, extract()
    stored = limb.animation_data.action["keypose"]
    assert json.loads(stored["report"])["key_frames"] == report.key_frames
    assert stored["source"] == source
