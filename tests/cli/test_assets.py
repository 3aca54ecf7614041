"""`--as-assets`, and applying what it makes."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bpy
import numpy as np
import pytest
from sample_motion import write_sample

from keypose.cli import library
from keypose.cli.outputs import Conversion, Folder
from keypose.cli.settings import Settings
from keypose.formats.catalogs import FILE_NAME, catalog_id
from keypose.scene import files, results
from keypose.scene.actions import playing, stack
from keypose.scene.pictures import png

ops = bpy.ops.keypose


def listed(folder):
    """The names of the assets that the browser would find."""
    names = []
    for path in folder.rglob("*.blend"):
        with bpy.data.libraries.load(str(path), assets_only=True) as (assets, _):
            names += [*assets.actions, *assets.objects]
    return sorted(names)


def played(obj, frames=(1, 7, 20, 33, 90)):
    positions = []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        positions.append([obj.matrix_world @ bone.tail for bone in obj.pose.bones])
    return np.array(positions)


def bare_character(path):
    files.load(path)
    bpy.context.scene.frame_set(1)
    bpy.data.batch_remove(bpy.data.actions)
    return bpy.context.object


def animation_names(path):
    data = path.read_bytes()
    tree = json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")])
    return [animation["name"] for animation in tree["animations"]]


def test_each_clip_is_listed_once_in_its_folders_catalog(batch, capture, report, tmp_path):
    take, out = capture("in/moves/odd: one/wave.bvh"), tmp_path / "out"
    assert batch("in", "--format", "glb", out="plain") == 0
    assert batch("in", "--format", "glb", "--as-assets") == 0
    name = "moves/odd: one/wave"
    assert f"{catalog_id('moves/odd: one')}:moves/odd- one:" in (out / FILE_NAME).read_text()
    assert animation_names(out / f"{name}.glb") == animation_names(tmp_path / f"plain/{name}.glb")
    [entry] = report(name)["actions"]
    assert (entry["name"], entry["source"]) == ("wave", "wave (source)")

    bpy.ops.wm.open_mainfile(filepath=str(out / f"{name}.blend"))
    assert not results.is_edited(playing.current(bpy.context.object))
    ops.extract(tolerance=3)  # replaces the result, and keeps it in the library
    action = bpy.context.object.animation_data.action
    assert action.name == "wave"
    assert action.asset_data.catalog_id == catalog_id("moves/odd: one")
    assert action.asset_data.tags.keys() == ["under 1 s", "120 fps"]
    assert "wave.bvh" in action.asset_data.description
    pixels = np.array(action.preview.image_pixels_float).reshape(256, 256, 4)
    assert 0.005 < (pixels[..., 0] < 0.5).mean() < 0.3

    bpy.ops.wm.save_mainfile()
    capture(take.relative_to(tmp_path), seed=1)
    assert batch("in", "--format", "glb", "--as-assets") == 0
    assert (out / f"{name}.blend.kept-1.blend1").is_file()
    assert listed(out) == ["wave"]


def test_a_split_lists_its_clips_and_no_source_detail_or_copy(batch, capture, report, tmp_path):
    files.load(capture())
    bpy.context.object.animation_data.action.asset_mark()
    for name, frame in (("In", 1), ("Out", 20)):
        bpy.context.scene.timeline_markers.new(name, frame=frame)
    files.save("take.blend")
    assert (
        batch("take.blend", "--split", "--output", "layers", "--as-assets", "--combine", "all") == 0
    )
    assert (tmp_path / "out/all.blend").is_file()
    assert listed(tmp_path / "out") == ["In", "Out"]
    assert [entry["name"] for entry in report()["actions"]] == ["In", "Out"]


def test_a_split_gives_each_clip_one_picture(batch, capture, report, monkeypatch):
    calls, set_preview = [], png.set_preview
    monkeypatch.setattr(png, "set_preview", lambda *args: calls.append(set_preview(*args)))
    assert batch(capture(), "--split", "--as-assets") == 0
    assert len(calls) == len(report()["actions"]) > 0


def test_clips_on_a_character_do_not_repeat_its_assets(batch, tmp_path):
    write_sample(take := tmp_path / "walk.bvh")
    hero = bare_character(take)
    hero.asset_mark()
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object.parent = hero  # which would not follow travel on a bone
    files.save("hero.blend")
    travel = ("--root-motion", "extract", "--frame-end", 60)
    assert batch(take, "--onto", "hero.blend", "--as-assets", *travel) == 0
    assert listed(tmp_path / "out") == ["walk"]
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out/walk.blend"))
    assert "root" in bpy.data.objects["walk"].pose.bones
    expected = played(bpy.data.objects["walk"])

    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "hero.blend"))
    hero = bpy.context.view_layer.objects.active = bpy.data.objects["walk"]
    ops.apply_clip(filepath=str(tmp_path / "out/walk.blend"), name="walk")
    np.testing.assert_allclose(played(hero), expected, atol=1e-3)


def test_runs_at_once_lose_no_catalog(tmp_path):
    (folder := Folder(tmp_path)).create()

    def add(number):
        job = Conversion(Path(), f"{number}/a.bvh", [], set(), Settings())
        return library.catalogued([job], folder)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(add, range(16)))
    text = (tmp_path / FILE_NAME).read_text()
    assert all(text.count(catalog_id(str(number))) == 1 for number in range(16))


def test_a_layered_loop_is_applied_whole_and_stays_editable(batch, tmp_path):
    write_sample(take := tmp_path / "walk.bvh")
    loop = (
        "--loop",
        "--root-motion",
        "extract",
        "--cycle",
        0,
        "--frame-start",
        85,
        "--frame-end",
        151,
    )
    assert batch(take, "--as-assets", "--output", "layers", *loop) == 0
    clip = {"filepath": str(tmp_path / "out/walk.blend"), "name": "walk"}
    bpy.ops.wm.open_mainfile(filepath=clip["filepath"])
    assert {"loop", "root motion", "layers"} < {*bpy.data.actions["walk"].asset_data.tags.keys()}
    expected, fps = played(bpy.context.object), bpy.context.scene.render.fps
    ops.apply_clip(**clip)  # from the open file
    np.testing.assert_allclose(played(bpy.context.object), expected, atol=1e-4)

    hero = bare_character(take)
    bpy.context.scene.render.fps = 7
    for _ in range(2):
        assert ops.apply_clip(**clip) == {"FINISHED"}
        assert len(bpy.data.actions) == 3
    assert bpy.context.scene.render.fps == fps
    np.testing.assert_allclose(played(hero), expected, atol=1e-4)
    result = playing.current(hero)
    assert stack.detail_of(result)
    assert results.source_of(result).action.name == "walk (source)"
    assert not results.is_edited(result)
    assert not any(action.asset_data or action.library for action in bpy.data.actions)

    result.curves[0].keyframe_points[1].co.y += 0.1
    ops.apply_clip(**clip)  # the edited one stays, and the library's comes anew
    assert result.action.use_fake_user
    assert playing.current(hero) != result
    assert len(hero.animation_data.nla_tracks) == 1
    np.testing.assert_allclose(played(hero), expected, atol=1e-4)
    assert ops.flatten() == {"FINISHED"}


def test_a_clip_that_cannot_play_is_refused_and_nothing_changes(batch, capture, tmp_path):
    take = capture()
    assert batch(take, "--as-assets") == 0
    path = str(tmp_path / "out/take.blend")
    files.load(take)
    hero = bpy.context.object
    expected = played(hero)

    def refuses(cause, **clip):
        before = bpy.data.actions[:], hero.animation_data.action
        with pytest.raises(RuntimeError, match=cause):
            ops.apply_clip(**{"filepath": path, "name": "take"} | clip)
        assert (bpy.data.actions[:], hero.animation_data.action) == before

    refuses("refresh", name="gone")
    refuses("refresh", filepath=str(take))
    refuses("Select a clip", filepath="")
    hero.pose.bones["Arm"].rotation_mode = "QUATERNION"
    hero.pose.bones["Arm"].keyframe_insert("rotation_quaternion")
    refuses("rotation mode")
    hero.animation_data.action = None
    ops.apply_clip(filepath=path, name="take")
    np.testing.assert_allclose(played(hero)[:4], expected[:4], atol=0.05)
    for bone in hero.data.bones:
        bone.name += " 2"
    refuses("another skeleton")


def test_a_camera_is_one_asset_with_its_lens(batch, tmp_path):
    bpy.ops.object.camera_add()
    camera = bpy.context.object
    for frame in range(1, 31):
        camera.location.x, camera.data.lens = frame**2 / 100, 20 + frame
        camera.keyframe_insert("location", frame=frame)
        camera.data.keyframe_insert("lens", frame=frame)
    files.save("dolly.blend")
    assert batch("dolly.blend", "--as-assets") == 0
    assert listed(tmp_path / "out") == ["dolly"]
    bpy.data.batch_remove([*bpy.data.actions, camera])
    bpy.ops.object.camera_add()
    ops.apply_clip(filepath=str(tmp_path / "out/dolly.blend"), name="dolly")
    bpy.context.scene.frame_set(20)
    assert bpy.context.object.location.x == pytest.approx(4, abs=0.1)
    assert bpy.context.object.data.lens == pytest.approx(40, abs=0.5)
