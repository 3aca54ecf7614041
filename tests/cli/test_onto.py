"""`--onto`: a folder of captures on one character."""

from pathlib import Path

import bpy
import pytest
import rigs
from motion_files import SECONDS, new_hero, write_walk

from keypose.formats.gltf import Container
from keypose.scene import files


def test_clips_land_on_a_blend_and_are_redone_when_it_changes(batch, capture, report, capsys):
    hero = new_hero()
    rigs.animate(hero, range(1, 9))
    hero.animation_data.action.name = "fast"
    Path("in/textures").mkdir(parents=True)
    image = bpy.data.images.new("skin", 2, 2)
    image.save(filepath=str(texture := Path("in/textures/skin.png").absolute()))
    image.source, image.filepath, image.use_fake_user = "FILE", "//textures/skin.png", True
    files.save("in/hero.blend")
    write_walk(Path("in/fast.bvh"), 120)
    capture("in/stick.bvh")
    words = ["in", "--onto", "in/hero.blend", "--format", "glb", "--height", 2, "--lock-feet"]

    assert batch(*words) == 1
    output = capsys.readouterr()
    assert "stick.bvh: Found no" in output.out + output.err
    assert [path.name for path in Path("out").glob("*.blend")] == ["fast.blend"]
    (entry,) = report("fast")["actions"]
    assert (entry["source"], entry["armature"], report("fast")["fps"]) == ("fast", "Hero", 30)
    tree = Container(Path("out/fast.glb").read_bytes()).tree
    (animation,) = tree["animations"]
    ends = [tree["accessors"][sampler["input"]]["max"][0] for sampler in animation["samplers"]]
    assert (animation["name"], max(ends)) == ("fast", pytest.approx(SECONDS))
    files.load("out/fast.blend")
    assert sorted(bpy.data.actions.keys()) == ["fast", "fast (original)", "fast Keypose"]
    assert [obj.name for obj in files.armatures()] == ["Hero"]
    assert bpy.data.objects["Hero"].scale.x > 1.05
    assert Path(bpy.path.abspath(bpy.data.images["skin"].filepath)).samefile(texture)

    words[0] = "in/fast.bvh"
    assert batch(*words) == 0
    assert "1 up to date" in capsys.readouterr().out
    texture.write_bytes(texture.read_bytes() + b"\0")
    assert batch(*words) == 0
    assert "1 done" in capsys.readouterr().out


def test_an_inputs_markers_split_it_on_an_imported_character(batch, report):
    new_hero()
    bpy.ops.export_scene.fbx(filepath="hero.fbx", bake_anim=False)
    files.load(write_walk(Path("take.bvh").absolute(), 60))
    for name, frame in (("set off", 1), ("go on", 41)):
        bpy.context.scene.timeline_markers.new(name, frame=frame)
    files.save("take.blend")
    assert batch("take.blend", "--onto", "hero.fbx", "--split", "--output", "layers") == 0
    clips = [entry["clip"] for entry in report()["actions"]]
    spans = [(clip["name"], clip["start"], clip["end"]) for clip in clips]
    assert spans == [("set off", 1, 20), ("go on", 21, 46)]


def test_a_bad_character_stops_the_run_before_any_work(batch, capture, capsys):
    assert batch(capture(), "--ik", "all") == 2
    assert batch(capture(), "--onto", "empty.blend", "--bone-map", "{") == 2
    files.save("empty.blend")
    assert batch(capture(), "--onto", "empty.blend") == 1
    assert "empty.blend: It has no armature" in capsys.readouterr().err
    assert not Path("out").exists()


def test_a_gltf_character_without_motion_plays_at_30_until_it_changes(batch, report, capsys):
    hero = new_hero()
    bpy.ops.export_scene.gltf(filepath="hero.glb")
    hero.scale *= 2
    bpy.ops.export_scene.gltf(filepath="giant.glb")
    words = write_walk(Path("walk.bvh"), 120), "--onto", "hero.glb", "--count", 4
    assert batch(*words) == 0
    before = report("walk")
    assert before["fps"] == 30
    assert batch(*words) == 0
    assert "1 up to date" in capsys.readouterr().out
    Path("giant.glb").replace("hero.glb")
    assert batch(*words) == 0
    size = report("walk")["actions"][0]["rig_size"]
    assert size == pytest.approx(2 * before["actions"][0]["rig_size"], rel=0.05)
