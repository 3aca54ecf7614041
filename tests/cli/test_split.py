import json
import re
import struct

import bpy
import pytest
import rigs
from routines import performer


def animations(path):
    data = path.read_bytes()
    document = json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])
    return {each["name"]: each for each in document["animations"]}, document


def test_one_command_gives_a_clip_for_each_activity(batch, report, tmp_path, capsys):
    performer([("walk", 3), ("squat", 3)])
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "take.blend"))
    words = "take.blend", "--split", "--to-start", "--tolerance", 4, "--format", "glb,fbx"
    assert batch(*words) == 0
    assert "2 clips" in capsys.readouterr().out
    first, second = actions = report()["actions"]
    assert [action["name"] for action in actions] == ["Take A", "Take B"]
    assert second["clip"]["start"] == first["clip"]["end"] + 1 == pytest.approx(73, abs=9)
    assert all(a["key_frames"][0] == 1 and a["glb"]["samples"] == a["samples"] for a in actions)
    assert list(animations(tmp_path / "out/take.glb")[0]) == ["Take A", "Take B"]
    assert all(name in (tmp_path / "out/take.fbx").read_bytes() for name in (b"Take A", b"Take B"))
    page = (tmp_path / "out/index.html").read_text()
    rows = json.loads(re.search(r'application/json">(.*)</script>', page)[1])
    assert [row["action"] for row in rows] == ["Take A", "Take B"]
    assert rows[0]["storyboard"] != rows[1]["storyboard"]
    assert batch(*words) == 0
    assert "1 up to date" in capsys.readouterr().out


def test_calibration_poses_are_left_out_and_reported(batch, report, tmp_path, capsys):
    performer([("t", 1), ("wave", 2), ("a", 1)])
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "take.blend"))
    assert batch("take.blend", "--split", "--tolerance", 4) == 0
    (clip,) = (action["clip"] for action in report()["actions"])
    start, end = clip["start"], clip["end"]
    assert (start, end) == pytest.approx((25, 72), abs=6)
    assert clip["left_out"] == [{"start": 1, "end": start - 1}, {"start": end + 1, "end": 96}]
    said = f"calibration poses left out: frames 1 to {start - 1}, {end + 1} to 96"
    assert said in capsys.readouterr().out


def test_markers_of_a_blend_are_used_and_shape_keys_join_their_clip(batch, report, tmp_path):
    mesh = rigs.skin(rigs.animate(rigs.armature(rigs.chain()), range(1, 41)))
    mesh.data.loops.add(3)
    mesh.data.polygons.add(1)
    mesh.data.loops.foreach_set("vertex_index", [0, 1, 2])
    mesh.data.update(calc_edges=True)
    mesh.shape_key_add()
    smile = mesh.shape_key_add(name="Smile")
    smile.data[0].co.z += 0.1
    for frame in (1, 40):
        smile.value = frame / 40
        smile.keyframe_insert("value", frame=frame)
    for frame, name in ((1, "../up"), (21, "</script>")):
        bpy.context.scene.timeline_markers.new(name, frame=frame)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "take.blend"))
    assert batch("take.blend", "--split", "--format", "glb") == 0
    assert [action["name"] for action in report()["actions"]] == ["../up", "</script>"]
    found, _ = animations(tmp_path / "out/take.glb")
    assert list(found) == ["../up", "</script>"]
    assert all("weights" in {c["target"]["path"] for c in a["channels"]} for a in found.values())
    assert (tmp_path / "out/index.html").read_text().count("</script>") == 3


def test_a_split_is_another_result_and_its_flags_need_it(batch, capture, report):
    assert batch(capture(), "--to-origin") == 2
    assert batch(capture(), "--split", "--sensitivity", 0) == 2
    assert batch(capture()) == 0
    assert "clip" not in report()["actions"][0]
    assert batch(capture(), "--split") == 0
    assert report()["actions"][0]["clip"] == {
        "name": "take A",
        "marker": "take A",
        "start": 1,
        "end": 40,
    }


@pytest.mark.parametrize("playing", [True, False])
def test_each_stashed_action_takes_its_own_props_along(batch, tmp_path, playing):
    obj = rigs.armature(rigs.chain())
    blade = rigs.prop(obj, "Tip")
    for seed, name in enumerate(["Walk", "Run"]):
        rigs.new_action(obj, name)
        rigs.animate(obj, range(1, 31), seed)
        rigs.new_action(blade, f"Blade {name}")
        rigs.key(blade, "location", [1, 30], [(0, 0, 0), (seed + 1, 0, 0)])
        for data in (obj.animation_data, blade.animation_data):
            track = data.nla_tracks.new()
            track.name, track.mute = name, True
            track.strips.new(name, 1, data.action).select = False
            data.action = data.action if playing else None
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "take.blend"))
    assert batch("take.blend", "--split", "--format", "glb") == 0
    assert sorted(animations(tmp_path / "out/take.glb")[0]) == ["Run A", "Walk A"]
