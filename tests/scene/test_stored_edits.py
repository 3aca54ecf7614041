"""Edits are stored in one record, and those of earlier formats come through whole.

`stored/version_2.blend` was written by commit 1045258 in Blender 4.3. Each object in `MADE_WITH`
holds a result of `strides.capture(root=True)`. All but "Root Motion" were edited: the chest was
bent by Spread Edit, or for "Held" the hips were lowered before Hold Contacts. "Retimed", "Retimed
Layers" and "Kept" have the pose of frame 41 on 44. "Kept" was then fitted again with its edits,
lost a pose and was bent once more. Each object has what that commit played, as custom properties.
"""

from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
import pytest
from extracting import action_contents, extract, poses_of, reload
from playback import Recording, curves_of

from keypose.core.math.time_map import TimeMap
from keypose.scene import results
from keypose.scene.actions import playing
from keypose.scene.store import edit_state, records, timing

K = bpy.ops.keypose
MADE_WITH = {
    "Layers": {"output": "LAYERS"},
    "Retimed Layers": {"output": "LAYERS"},
    "Loop": {"loop": True, "root_motion": "EXTRACT"},
    "Layered Loop": {"loop": True, "root_motion": "IN_PLACE", "output": "LAYERS"},
    "Root Motion": {"root_motion": "EXTRACT"},
    "Retimed": {},
    "Held": {},
    "Kept": {},
}
RETIMED = ["Retimed", "Retimed Layers", "Kept"]


def opened(name, file="version_2.blend"):
    bpy.ops.wm.open_mainfile(filepath=str(Path(__file__).with_name("stored") / file))
    for obj in bpy.data.objects:
        obj.select_set(obj.name == name)
    bpy.context.view_layer.objects.active = bpy.data.objects[name]
    return bpy.context.object


def distance_from_stored(obj):
    """The worst distance from what the earlier version played, in percent of rig size."""
    points = Recording(obj, obj["frames"], halfway=False, size=obj["size"]).points
    stored = np.frombuffer(obj["played"], "<f4").reshape(points.shape)
    return np.linalg.norm(points - stored, axis=-1).max()


@pytest.mark.parametrize("name", MADE_WITH)
def test_a_second_version_result_is_whole_before_and_after_its_upgrade(name, tmp_path):
    obj = opened(name)
    clip = playing.current(obj)
    assert clip.action["keypose"]["version"] == 2
    state, was_edited = repr(edit_state.read(clip)), results.is_edited(clip)
    assert distance_from_stored(obj) < 0.01
    results.amend(clip)
    obj = reload(tmp_path)
    clip = playing.current(obj)
    assert clip.action["keypose"]["version"] == records.VERSION
    assert set(clip.action.keys()) <= {"keypose", "_keypose_detail", "_keypose_followed"}
    assert (repr(edit_state.read(clip)), results.is_edited(clip)) == (state, was_edited)
    assert results.source_of(clip).action.name == "Take"
    assert results.key_frames(clip).tolist() == list(obj["key_poses"])
    assert distance_from_stored(obj) < 0.01


@pytest.mark.parametrize("name", MADE_WITH)
def test_a_new_fit_keeps_second_version_edits(name):
    obj = opened(name)
    extract(keep_edits=True, tolerance=0.3, **MADE_WITH[name])
    assert distance_from_stored(obj) < 1.3  # the two fits' tolerances
    if name != "Root Motion":
        extract(**MADE_WITH[name])
        assert distance_from_stored(obj) > 3


@pytest.mark.parametrize("name", RETIMED)
def test_a_second_version_retiming_goes_on_from_where_it_was(name):
    obj = opened(name)
    assert results.time_map(playing.current(obj)).to_source(44) == pytest.approx(41, abs=0.01)
    K.retime_pose(frame=44, to=45)
    assert results.time_map(playing.current(obj)).to_source(45) == pytest.approx(41, abs=0.01)
    played = Recording(obj, obj["frames"], halfway=False)
    extract(keep_edits=True, tolerance=0.3, **MADE_WITH[name])
    assert results.time_map(playing.current(obj)).to_source(45) == pytest.approx(41, abs=0.01)
    assert played.errors().worst < 2


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_second_version_root_goes_back_to_rest_with_the_source(upgraded):
    obj = opened("Root Motion")
    if upgraded:
        results.amend(playing.current(obj))
    bpy.context.scene.frame_set(60)
    assert obj.pose.bones["Root"].location.length > 0.5
    K.switch()
    assert obj.pose.bones["Root"].location.length == 0


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_second_version_loop_keeps_its_stride(upgraded):
    obj = opened("Loop")
    if upgraded:
        results.amend(playing.current(obj))
    curve = next(c for c in curves_of(obj) if c.modifiers[0].mode_after == "REPEAT_OFFSET")
    first, last = curve.keyframe_points[0], curve.keyframe_points[-1]
    stride = last.co.y - first.co.y
    first.co.y += 0.25
    bpy.context.view_layer.update()
    assert last.co.y - first.co.y == pytest.approx(stride, abs=1e-5)


def test_a_new_fit_keeps_an_edit_of_a_first_version_result():
    obj = opened("walk", "version_1.blend")
    curve = next(c for c in curves_of(obj) if c.data_path.endswith("location"))
    place = curve.data_path, curve.array_index
    value = curve.evaluate(20) + 0.5
    curve.keyframe_points.insert(20, value)
    extract(keep_edits=True)
    refitted = curves_of(obj).find(place[0], index=place[1])
    assert refitted.evaluate(20) == pytest.approx(value, abs=1e-3)


def shift_keys(clip, after, by):
    for curve in clip.curves:
        for key in [key for key in curve.keyframe_points if key.co.x > after]:
            for point in (key.co, key.handle_left, key.handle_right):
                point.x += by


@pytest.mark.parametrize(
    ("file", "name", "frame", "shown"),
    [
        ("version_1.blend", "walk", 20, 20),
        ("version_2.blend", "Layers", 41, 41),
        *(("version_2.blend", name, 44, 41) for name in RETIMED),
    ],
)
def test_moved_keys_of_an_earlier_result_are_known_again(file, name, frame, shown, tmp_path):
    shift_keys(playing.current(opened(name, file)), frame - 0.5, 6)
    clip = playing.current(reload(tmp_path))
    assert timing.read(clip).body.to_source(frame + 6) == pytest.approx(shown, abs=0.01)


@pytest.mark.skipif(bpy.app.version < (4, 3), reason="no handler for appending")
def test_an_appended_earlier_result_gets_its_stamps():
    folder = Path(__file__).with_name("stored") / "version_2.blend" / "Object"
    bpy.ops.wm.append(directory=str(folder), filename="Retimed")
    clip = playing.current(bpy.data.objects["Retimed"])
    shift_keys(clip, 43.5, 6)
    assert timing.read(clip).body.to_source(50) == pytest.approx(41, abs=0.01)


def test_stamps_and_the_upgrade_are_no_edit():
    clip = playing.current(opened("Root Motion"))
    assert not results.is_reshaped(clip)
    if bpy.app.version[:2] == (4, 3):  # other versions give an action other properties
        assert not results.is_edited(clip)
        results.amend(clip)
        assert not results.is_edited(clip)


def test_the_state_survives_saving(limb, tmp_path):
    extract()
    clip = playing.current(limb)
    state = replace(
        edit_state.read(clip),
        time_map=TimeMap(np.array([1.0, 30, 60]), np.array([1.0, 33.5, 60])),
        part_frames=np.zeros(0),
        held=[['Foot "L"', 3, 9.5]],
        moved=[['Foot "L"', 4, [0.1, 0, 0], 0]],
        rest=[["location", 0, 2, 0.25]],
        ends=[[1, 0, 60, 2.5]],
    )
    edit_state.write(clip, state)
    assert not results.is_edited(clip)
    assert repr(edit_state.read(playing.current(reload(tmp_path)))) == repr(state)


def test_refits_give_the_same_keys_whether_or_not_the_file_was_reopened(limb, tmp_path):
    extract(breakdowns="NONE")
    frame, name = poses_of(limb)[2], limb.name
    start = str(tmp_path / "start.blend")
    bpy.ops.wm.save_as_mainfile(filepath=start)
    outcomes = []
    for reopens in (False, True):
        bpy.ops.wm.open_mainfile(filepath=start)
        K.slide_pose(frame=frame, to=frame + 1)
        if reopens:
            reload(tmp_path)
        K.slide_pose(frame=frame + 1, to=frame)
        outcomes.append(action_contents(bpy.data.objects[name].animation_data.action))
    assert outcomes[0] == outcomes[1]
