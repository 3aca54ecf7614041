"""What a batch run makes of one file."""

from dataclasses import fields
from pathlib import Path

import bpy
import numpy as np
import pytest
import rigs
import things
from playback import Recording, assert_promise, curves_of, keyed_frames

from keypose.cli import arguments, conversion
from keypose.core.options import Options
from keypose.scene import files


def test_the_saved_scene_keeps_the_promise(batch, capture, report, tmp_path):
    files.load(capture())
    source = Recording(bpy.context.object)
    assert batch("take.bvh", "--tolerance", 0.5) == 0
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out/take.blend"))
    (action,) = report()["actions"]
    source.obj = bpy.data.objects[action["armature"]]
    errors = assert_promise(source, action["key_frames"], 0.5)
    assert action["worst_error"] == pytest.approx(errors.worst, abs=0.01)
    keyed = sorted(action["key_frames"] + action["part_frames"])
    assert keyed_frames(curves_of(source.obj)).tolist() == keyed
    assert len(keyed) < 20
    assert source.obj.animation_data.action.name == action["name"] != action["source"]
    assert action["source"] in bpy.data.actions
    assert (report()["version"], report()["fps"], bpy.context.scene.frame_end) == (2, 120, 40)
    assert bpy.data.images.load(str(tmp_path / "out/take.png")).size[0] > 200


@pytest.mark.parametrize("method", ["playback", "summary"])
def test_count_and_pins(batch, capture, report, method):
    assert batch(capture(), "--method", method, "--count", 6, "--pins", "13,14") == 0
    (action,) = report()["actions"]
    assert action["method"] == method.upper()
    assert len(action["key_frames"]) == 6
    assert {13, 14} <= set(action["key_frames"])


@pytest.mark.parametrize("name", ["Arm", "A*"])
def test_a_range_of_some_bones(batch, capture, name):
    assert batch(capture(), "--bones", name, "--frame-start", 10, "--frame-end", 30) == 0
    files.load("out/take.blend")
    for curve in curves_of(bpy.context.object):
        frames = set(keyed_frames([curve]))
        assert frames >= {*range(1, 11), *range(30, 41)}
        assert (len(frames) < 40) == ("Arm" in curve.data_path)


def test_every_option_has_a_flag():
    words = "--method summary --count 3 --output mark --handles smooth --state-dim 2 --denoise "
    words += '--denoise-strength 2 --lock-feet --contacts {"Foot":[[1,4]]} '
    words += "--velocity-weight 1 --min-length 2 --frame-start -2 --frame-end 9 --pins=-1,4 "
    lines = words + "--selected-only", "--tolerance 2 --breakdowns none --keep-edits"
    lines += ("--loop --cycle 2 --root-motion in_place --travel-from-feet --keep-turn",)
    lines += ("--no-root-forward --no-root-sideways --no-root-up --no-root-turn",)
    lines += ("--from-origin --no-face-forward",)
    parsed = [arguments.parse(f"a --out b {line}".split(), "batch")[1].options for line in lines]
    for field in fields(Options):
        assert any(getattr(options, field.name) != field.default for options in parsed), field.name


@pytest.mark.parametrize(
    "words",
    [
        "--count 3 --tolerance 1",
        "--count -1",
        "--tolerance 0",
        "--frame-start nan",
        "--jobs 0",
        "--timeout -1",
        "--encoding hex",
        "--pins x",
        "--method summary --tolerance 2",
    ],
)
def test_wrong_arguments_write_nothing(batch, capture, tmp_path, words):
    assert batch(capture(), *words.split()) == 2
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("words", "cause"), [("--count 99", "40"), ("--bones Leg", '"Leg"')])
def test_an_impossible_request_names_file_and_cause(batch, capture, tmp_path, capsys, words, cause):
    capture()
    assert batch("take.bvh", *words.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line.partition("take.bvh: ")[2]
    assert not list(tmp_path.glob("out/take*"))


@pytest.fixture
def crowd(tmp_path):
    """Two armatures, with actions that are active, in a strip, and on nobody."""
    hero, dog = rigs.armature(rigs.chain(), "Hero"), rigs.armature(rigs.quadruped(), "Dog")
    for seed, (obj, name) in enumerate([(dog, "Loose"), (dog, "Trot"), (hero, "Strip")]):
        rigs.new_action(obj, name).use_fake_user = True
        rigs.animate(obj, range(1, 31), seed)
    track = hero.animation_data.nla_tracks.new()
    track.strips.new("Strip", 100, bpy.data.actions["Strip"])
    track.mute = True
    rigs.new_action(hero, "Short")
    rigs.animate(hero, range(1, 9))
    files.save(tmp_path / "take.blend")
    return tmp_path / "take.blend"


def test_every_armature_and_action(batch, crowd, report):
    assert batch(crowd, "--format", "glb") == 0
    names = {(a["armature"], a["source"]): a["name"] for a in report()["actions"]}
    assert set(names) == {("Dog", "Loose"), ("Dog", "Trot"), ("Hero", "Strip"), ("Hero", "Short")}
    assert all(action["glb"]["worst_error"] <= 1 for action in report()["actions"])
    files.load("out/take.blend")
    hero, dog = (bpy.data.objects[name].animation_data for name in ("Hero", "Dog"))
    assert dog.action.name == names["Dog", "Trot"]
    assert hero.action.name == names["Hero", "Short"]
    assert hero.nla_tracks[0].strips[0].action.name == names["Hero", "Strip"]
    assert len(bpy.data.actions) == 8
    assert len(files.animations()) == 4  # a second pass would not take results for sources
    files.load("out/take.glb")
    assert len(files.animations()) == 4


def test_strips_in_tweak_mode_take_their_results(batch, report):
    obj = rigs.armature(rigs.chain())
    for seed in range(2):
        action = rigs.new_action(obj)
        data = rigs.animate(obj, seed=seed).animation_data
        data.nla_tracks.new().strips.new("Strip", 100 * seed, action)
    data.action, data.use_tweak_mode = None, True
    files.save("take.blend")
    assert batch("take.blend") == 0
    files.load("out/take.blend")
    data = bpy.context.object.animation_data
    assert data.use_tweak_mode
    held = {track.strips[0].action.name for track in data.nla_tracks}
    assert held == {action["name"] for action in report()["actions"]}


def test_one_action_can_fail_alone(batch, crowd, report, capsys):
    assert batch(crowd, "--count", 12) == 1
    assert '"Short" on "Hero"' in capsys.readouterr().err
    assert len(report()["failures"]) == 1
    assert np.array([action["key_frames"] for action in report()["actions"]]).shape == (3, 12)


def test_relative_paths_still_lead_to_their_files(batch, crowd, tmp_path):
    files.load(crowd)
    image = bpy.data.images.new("Skin", 1, 1)
    image.source, image.filepath, image.use_fake_user = "FILE", "//skin.png", True
    bpy.ops.wm.save_mainfile()
    assert batch(crowd) == 0
    files.load("out/take.blend")
    assert bpy.data.images["Skin"].filepath.replace("\\", "/") == "//../skin.png"


def test_a_file_without_an_armature_is_reduced(tmp_path):
    things.camera(), things.cube(), things.face()
    path = str(tmp_path / "shot.blend")
    bpy.ops.wm.save_as_mainfile(filepath=path)
    _, settings = arguments.parse([path, "--out", str(tmp_path / "out")], "keypose")
    drafts = {suffix: str(tmp_path / f"draft{suffix}") for suffix in (".blend", ".png")}
    found = conversion.convert(path, drafts, settings)
    assert not found["failures"]
    assert [len(each["key_frames"] + each["part_frames"]) < 45 for each in found["actions"]] == [
        True
    ] * 3


@pytest.mark.parametrize("alone", [False, True])
def test_an_action_that_fits_no_armature_is_a_failure(batch, capsys, alone):
    other = rigs.armature(rigs.quadruped())
    rigs.new_action(other, "Trot").use_fake_user = True
    bpy.data.objects.remove(rigs.animate(other))
    obj = rigs.armature(rigs.chain())
    if not alone:
        rigs.animate(obj)
    files.save("take.blend")
    assert batch("take.blend") == 1
    assert '"Trot" fits no armature' in capsys.readouterr().err
    assert Path("out/take.blend").exists() != alone


def test_an_action_that_nothing_plays_gets_a_note(batch, report):
    thing = rigs.cloud([])
    rigs.new_action(thing, "Spin").use_fake_user = True
    rigs.key(thing, "location", [1, 9], np.eye(2, 3))
    bpy.data.objects.remove(thing)
    rigs.animate(rigs.armature(rigs.chain()))
    files.save("take.blend")
    assert batch("take.blend") == 0
    assert '"Spin" is left as it is: nothing plays it' in report()["actions"][0]["notes"]


@pytest.mark.parametrize(
    "place",
    ["cli.conversion.convert", "cli.outputs.OutputFiles.publish", "scene.extraction.extract_all"],
)
def test_running_out_of_memory_names_the_file(batch, capture, capsys, monkeypatch, place):
    monkeypatch.setattr(f"keypose.{place}", lambda *_: np.empty(2**60, np.uint8))
    assert batch(capture()) == 1
    assert capsys.readouterr().err.strip().endswith("take.bvh: There is not enough memory")
