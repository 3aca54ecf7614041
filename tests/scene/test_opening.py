"""Open Motion File adds to the scene, and takes nothing from it."""

import bpy
import numpy as np
import pytest
import rigs
from playback import curves_of, keys_of
from sample_motion import write_sample


@pytest.fixture
def capture(tmp_path):
    write_sample(path := tmp_path / "take.bvh")
    return str(path)


def timing():
    scene = bpy.context.scene
    return scene.render.fps, scene.frame_start, scene.frame_end


def frames():
    return keys_of(curves_of(bpy.context.object)[0])[:, 0]


def test_a_still_scene_takes_the_files_rate_and_range(capture):
    prop, scene = rigs.cloud(np.eye(3)), bpy.context.scene
    scene.render.fps = 7
    bpy.data.scenes.new("Other").keyframe_insert("gravity")
    assert bpy.ops.keypose.open_motion(filepath=capture) == {"FINISHED"}
    assert timing() == (60, 1, len(frames()))
    assert set(scene.objects) == {prop, bpy.context.object}
    assert bpy.ops.keypose.extract.poll()


def test_an_animated_scene_keeps_its_timing_and_its_unkeyed_pose(capture):
    rigs.animate(rig := rigs.armature(rigs.chain()))
    bpy.context.scene.frame_set(9)
    bpy.ops.object.mode_set(mode="POSE")
    rig.pose.bones["Tip"].rotation_quaternion = 0, 1, 0, 0
    before = timing()
    bpy.ops.keypose.open_motion(filepath=capture)
    assert (timing(), bpy.context.scene.frame_current) == (before, 9)
    assert bpy.context.object != rig
    assert np.diff(frames()) == pytest.approx(24 / 60, abs=1e-4)
    assert rig.pose.bones["Tip"].rotation_quaternion[:] == (0, 1, 0, 0)


def test_one_undo_takes_it_back(capture):
    rigs.cloud(np.eye(3))
    before = timing()
    bpy.ops.ed.undo_push()
    bpy.ops.keypose.open_motion("EXEC_DEFAULT", True, filepath=capture)
    bpy.ops.ed.undo()
    assert (bpy.data.objects.keys(), len(bpy.data.actions), timing()) == (["Cloud"], 0, before)


@pytest.mark.parametrize("name", ["bad.bvh", "bad.fbx", "bad.glb", "bad.blend", "missing.gltf"])
def test_a_bad_file_is_named_and_changes_nothing(tmp_path, name):
    if "bad" in name:
        (tmp_path / name).write_text("{[")
    rigs.armature(rigs.chain())
    bpy.ops.object.mode_set(mode="POSE")
    before = set(bpy.data.user_map())
    with pytest.raises(RuntimeError, match=f'^Error: Cannot open "{name}"'):
        bpy.ops.keypose.open_motion(filepath=str(tmp_path / name))
    assert (set(bpy.data.user_map()), bpy.context.mode) == (before, "POSE")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("empty.fbx", "; FBX 7.4.0 project file\nFBXHeaderExtension: {\nFBXVersion: 7400\n}\n"),
        ("empty.gltf", '{"asset": {"version": "2.0"}, "scenes": [{}]}'),
    ],
)
def test_a_file_that_gives_nothing_is_an_error(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(RuntimeError, match=f'^Error: Cannot open "{name}"'):
        bpy.ops.keypose.open_motion(filepath=str(tmp_path / name))
