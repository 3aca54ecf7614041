"""The panel's settings and its smaller buttons."""

import bpy
import gaits
import numpy as np
import pytest
import rigs
from extracting import extract, poses_of, reload
from playback import curves_of

from keypose.core.exporting import EXPORTING
from keypose.core.options import OPTIONS
from keypose.core.splitting import SPLITTING
from keypose.operators import settings
from keypose.scene.actions import is_selected
from keypose.state import analyses


@pytest.fixture
def obj():
    obj = rigs.armature(rigs.chain())
    rigs.animate(obj)
    return obj


def panel():
    return bpy.context.scene.keypose


def press_button(obj):
    return extract(**panel().values_for(obj))


def pin(frame):
    bpy.context.scene.frame_set(frame)
    bpy.ops.keypose.pin_frame()


def test_a_script_gets_defaults_whatever_the_panel_or_the_last_call_says(obj):
    panel().method, panel().count = "SUMMARY", 3
    extract(tolerance=5, frame_start=10, frame_end=20)
    report = extract()
    assert (report.method, report.tolerance, report.samples) == ("PLAYBACK", 1, 60)


@pytest.mark.parametrize("option", [{"count": -1}, {"tolerance": 0}, {"state_dim": 65}])
def test_a_bad_value_is_refused_and_not_clamped(obj, option):
    with pytest.raises(RuntimeError, match=next(iter(option))):
        extract(**option)


def test_the_poll_says_why():
    with pytest.raises(RuntimeError, match="Select something that is animated"):
        bpy.ops.keypose.extract()


def test_the_button_uses_the_preset_and_the_preview_range(obj):
    scene = bpy.context.scene
    scene.use_preview_range, scene.frame_preview_start, scene.frame_preview_end = True, 11, 40
    panel().method = "SUMMARY"
    bpy.ops.keypose.use_preview_range()
    bpy.ops.keypose.use_preset(preset="BLOCKING")
    report = press_button(obj)
    assert (report.method, report.tolerance) == ("PLAYBACK", 5)
    assert (report.key_frames[0], report.key_frames[-1]) == (11, 40)


def test_pins_toggle_and_become_key_poses(obj):
    for frame in (7, 8, 9, 8):
        pin(frame)
    for frame in (30, 500):
        bpy.context.scene.timeline_markers.new("Marker", frame=frame)
    bpy.ops.keypose.pin_markers()
    assert panel().pinned(obj) == (7, 9, 30)
    press_button(obj)
    assert {7, 9, 30} <= set(poses_of(obj))
    assert panel().pinned(obj) == (7, 9, 30)
    bpy.ops.keypose.clear_pins()
    assert not panel().pins


def test_pins_belong_to_their_clip(obj):
    pin(7)
    rigs.new_action(obj)
    rigs.animate(obj)
    assert panel().pinned(obj) == ()


def test_a_frame_outside_the_clip_cannot_be_pinned(obj):
    with pytest.raises(RuntimeError, match="outside the action"):
        pin(61)
    assert not panel().pins


def test_pins_and_ranges_follow_a_moved_strip(obj):
    data = obj.animation_data
    data.nla_tracks.new().strips.new("Take", 101, data.action)
    data.action = None
    pin(107)
    panel().use_range, panel().frame_start, panel().frame_end = True, 105, 120
    options = panel().options_for(obj)
    assert (options.pins, options.frame_start, options.frame_end) == ((7,), 5, 20)


def test_the_contacts_of_an_ik_walk_are_pinned_and_nothing_else():
    walker = rigs.rigify_walk(seconds=2.4)
    bpy.ops.keypose.pin_contacts()
    times = np.concatenate([gaits.stances(2.4, phase) for phase in gaits.PHASES.values()])
    wanted = np.unique(times[(times > 0) & (times < 2.4)]) * bpy.context.scene.render.fps
    assert panel().pinned(walker) == pytest.approx(wanted, abs=1)


def test_settings_and_pins_are_saved_with_a_version(obj, tmp_path):
    panel().tolerance, panel().show_ghosts = 3, True
    pin(7)
    obj = reload(tmp_path)
    assert (panel().tolerance, panel().show_ghosts, panel().pinned(obj)) == (3, True, (7,))
    assert panel().version == settings.VERSION


def test_jumping_skips_the_grey_keys(obj):
    frames, scene = extract(output="MARK").keyed_frames, bpy.context.scene
    scene.frame_set(1)
    visited = [1]
    while bpy.ops.keypose.jump_to_key_pose() == {"FINISHED"}:
        visited.append(scene.frame_float)
    assert visited == frames
    bpy.ops.keypose.jump_to_key_pose(forward=False)
    assert scene.frame_float == frames[-2]


def test_the_arrows_and_the_list_visit_the_main_poses(obj):
    report, scene = extract(tolerance=0.3), bpy.context.scene
    main = [pose.frame for pose in report.main_poses]
    assert 2 < len(main) < len(report.keyed_frames)
    rows = bpy.context.window_manager.keypose_main_poses
    scene.frame_set(1)
    visited = [(rows.current, 1)]
    while bpy.ops.keypose.jump_to_key_pose(main_only=True) == {"FINISHED"}:
        visited.append((rows.current, scene.frame_float))
    assert visited == list(enumerate(main))
    rows.current = 1
    assert scene.frame_float == main[1]
    scene.frame_set(-3)
    assert rows.current == -1


@pytest.mark.parametrize("tip", [0.5, 0.01])
def test_jump_to_worst_follows_the_measure_nearest_its_limit(tip):
    path = (0, 0, 0), (0, 0, 1), (0, 0, 1 + tip)
    obj = rigs.animate(rigs.armature(rigs.limb(None, ["Root", "Tip"], *path)), swing=0.02)
    rigs.animate(obj, bones=["Tip"], pace=3)
    report = extract(tolerance=3, breakdowns="NONE")
    nearest = max(report.measures, key=lambda worst: worst.error / worst.limit)
    assert (nearest.measure == "BONES") == (tip == 0.5)
    bpy.ops.keypose.jump_to_worst()
    assert bpy.context.scene.frame_float == nearest.frame
    assert [bone.name for bone in obj.pose.bones if is_selected(bone)] == [nearest.name]
    assert bpy.context.active_pose_bone.name == nearest.name


def test_editing_the_source_drops_the_chart_and_switching_does_not(obj):
    extract()
    bpy.ops.keypose.analyse()
    bpy.ops.keypose.switch()
    bpy.context.view_layer.update()
    assert analyses.chart(obj)
    curves_of(obj)[0].keyframe_points.insert(10, 0.5)
    bpy.context.view_layer.update()
    assert analyses.chart(obj) is None


def test_an_edit_reaches_the_exported_file(obj, tmp_path):
    frame = int(extract().key_frames[1])
    bpy.context.scene.frame_set(frame)
    root = obj.pose.bones["Root"]
    root.location.y += 0.5
    root.keyframe_insert("location")
    bpy.context.view_layer.update()
    raised = obj.matrix_world @ obj.pose.bones["Tip"].head
    bpy.ops.keypose.export_gltf(filepath=str(tmp_path / "a.glb"))
    bpy.data.objects.remove(obj)
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "a.glb"))
    bpy.context.scene.frame_set(frame - 1)  # the file starts at 0 s
    obj = next(obj for obj in bpy.data.objects if obj.type == "ARMATURE")
    assert (obj.matrix_world @ obj.pose.bones["Tip"].head - raised).length < 0.03


@pytest.mark.parametrize(
    ("button", "name", "start"),
    [("save_storyboard", "a.png", b"\x89PNG"), ("export_gltf", "a.glb", b"glTF")],
)
def test_the_file_buttons_write_files(obj, tmp_path, button, name, start):
    extract()
    getattr(bpy.ops.keypose, button)(filepath=str(tmp_path / name))
    assert (tmp_path / name).read_bytes().startswith(start)


def test_the_last_report_says_what_was_done(obj, tmp_path, capfd):
    def last_report():
        return [line for line in capfd.readouterr().out.splitlines() if "Info" in line][-1]

    report = extract(output="LAYERS", denoise=True)
    assert f"{len(report.main_poses)} main poses, worst error" in last_report()
    bpy.ops.keypose.export_gltf(filepath=str(tmp_path / "a.glb"))
    assert 'Saved "a.glb", worst error' in last_report()


def test_no_two_options_share_a_label():
    declared = [*OPTIONS.values(), *SPLITTING.values(), *EXPORTING.values()]
    labels = [option.label for option in declared]
    assert len(set(labels)) == len(labels)
