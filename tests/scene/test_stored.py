"""Files of earlier versions open whole.

`stored/version_1.blend` was written by commit b456dbd in Blender 4.3: the sample motion's first 40
frames, extracted at a tolerance of 2 with smooth handles and a pin on frame 20.

`stored/settings_1.blend` was written by commit 1045258 in Blender 4.3: copies of `strides.capture`,
each extracted by the panel's button with the settings in `MADE_WITH`, at a tolerance of 5. It was
saved on the copy that has no result, with Loop, In Place and the range still on.
"""

import json
from pathlib import Path

import bpy
import pytest
from extracting import action_contents, extract, refuses, reload
from playback import curves_of

from keypose.operators import settings
from keypose.operators.clip_settings import DEFAULTS
from keypose.scene import results
from keypose.scene.actions import playing, stored_clip
from keypose.scene.store import records
from keypose.state import cache

MADE_WITH = {
    "Untouched": {},
    "Plain": {},
    "Denoised": {"denoise": True, "denoise_strength": 2},
    "Locked": {"lock_feet": True},
    "Second Cycle": {"loop": True, "cycle": 2},
    "In Place": {"loop": True, "root_motion": "IN_PLACE"},
    "Rooted": {"root_motion": "EXTRACT"},
    "Closed": {"loop": True, "cycle": 0, "use_range": True, "frame_start": 10, "frame_end": 42},
}


def opened(file, name):
    bpy.ops.wm.open_mainfile(filepath=str(Path(__file__).with_name("stored") / file))
    bpy.context.view_layer.objects.active = bpy.data.objects[name]
    return bpy.context.object


@pytest.fixture
def walk():
    return opened("version_1.blend", "walk")


@pytest.fixture
def walker():
    return opened("settings_1.blend", "Walker")


def settings_on(obj, name):
    playing.assign(obj, stored_clip(bpy.data.actions[name], 0))
    return {name: getattr(bpy.context.scene.keypose, name) for name in DEFAULTS}


def test_a_first_version_result_has_its_source_and_report(walk):
    clip = playing.current(walk)
    assert clip.action["keypose"]["version"] == 1
    assert results.source_of(clip).action.name == "walk"
    assert results.report_of(clip).key_frames == results.key_frames(clip).tolist() == [1, 20, 40]
    assert not results.is_reshaped(clip)
    curves_of(walk)[0].keyframe_points[0].co.y += 1
    assert results.is_reshaped(clip)


def test_a_first_version_result_may_hold_edits_and_so_is_kept(walk, tmp_path):
    before = [action_contents(action) for action in bpy.data.actions]
    extract()
    extract()
    reload(tmp_path)
    after = [action_contents(action) for action in bpy.data.actions]
    assert len(after) == 3
    assert all(contents in after for contents in before)


def test_a_first_version_result_follows_a_renamed_bone(walk):
    walk.data.bones["Spine"].name = "Back"
    paths = [curve.data_path for curve in curves_of(walk)]
    extract()
    assert [curve.data_path for curve in curves_of(walk)] == paths


def test_a_first_version_result_that_was_denoised_does_not_stand_for_its_source(walk):
    clip = playing.current(walk)
    assert not results.is_altered(clip)
    record, notes = clip.action["keypose"], ["Errors are measured from the smoothed motion"]
    record["report"] = json.dumps(json.loads(record["report"]) | {"notes": notes})
    assert results.is_altered(clip)


def test_first_version_settings_are_whole(walk):
    stored = bpy.context.scene.keypose
    assert (stored.tolerance, stored.handles, stored.show_ghosts) == (2, "SMOOTH", True)
    assert (stored.version, stored.pinned(walk)) == (settings.VERSION, (20,))


def test_a_scene_that_never_set_breakdowns_gets_the_default(walker):
    assert bpy.context.scene.keypose.values_for(walker)["breakdowns"] == "LIMBS"


@pytest.mark.parametrize(("position", "choice"), list(enumerate(["DETAILS", "LIMBS", "NONE"])))
def test_a_scene_that_set_breakdowns_keeps_them(walker, tmp_path, position, choice):
    stored = bpy.context.scene.keypose
    raw = stored.bl_system_properties_get() if bpy.app.version >= (5, 0) else stored
    raw["breakdowns"] = position
    reload(tmp_path)
    assert bpy.context.scene.keypose.breakdowns == choice


def test_each_clip_inherits_the_settings_that_its_result_was_made_with(walker, tmp_path):
    stored = bpy.context.scene.keypose
    assert (stored.version, stored.tolerance, stored.pinned(walker)) == (settings.VERSION, 5, (20,))
    wanted = {name: DEFAULTS | changed for name, changed in MADE_WITH.items()}
    assert {name: settings_on(walker, name) for name in MADE_WITH} == wanted
    walker = reload(tmp_path)
    assert {name: settings_on(walker, name) for name in MADE_WITH} == wanted


@pytest.mark.parametrize("name", ["Second Cycle", "In Place", "Closed"])
def test_a_click_on_an_earlier_loop_makes_that_loop_again(walker, name):
    settings_on(walker, f"{name} Keypose")
    before = results.course_of(playing.current(walker))
    after = extract(**bpy.context.scene.keypose.values_for(walker)).course
    assert (after.start, after.end, after.root) == (before.start, before.end, before.root)


def test_a_clip_whose_first_version_result_was_denoised_stays_denoised(walk, tmp_path):
    record = walk.animation_data.action["keypose"]
    notes = ["Errors are measured from the smoothed motion"]
    record["report"] = json.dumps(json.loads(record["report"]) | {"notes": notes})
    assert not bpy.context.scene.keypose.denoise
    cache.clear()
    bpy.context.scene.keypose.version = 1
    reload(tmp_path)
    assert bpy.context.scene.keypose.denoise


def test_settings_go_through_each_upgrade_once(monkeypatch, request, tmp_path):
    steps = {settings.VERSION: lambda stored: setattr(stored, "count", stored.count + 7)}
    monkeypatch.setattr(settings, "UPGRADES", settings.UPGRADES | steps)
    request.getfixturevalue("walk")
    reload(tmp_path)
    assert bpy.context.scene.keypose.count == 7


def test_a_report_may_have_fields_that_are_not_known(limb):
    report = extract()
    record = limb.animation_data.action["keypose"]
    record["report"] = json.dumps(json.loads(record["report"]) | {"mood": 1})
    assert results.report_of(playing.current(limb)) == report


def test_a_later_version_is_refused(limb):
    extract()
    limb.animation_data.action["keypose"]["version"] = records.VERSION + 1
    refuses("newer Keypose")
