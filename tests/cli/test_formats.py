"""`--format`, and an FBX that is both an input and a result."""

from pathlib import Path

import bpy
import pytest
import rigs
from sample_motion import write_sample

from keypose.cli import arguments


@pytest.mark.parametrize(
    ("words", "stored"),
    [
        ("a.bvh", "blend"),
        ("--format blend a.bvh", "blend"),
        ("--format glb a.bvh", "glb"),
        ("--format fbx glb a.bvh", "glb,fbx"),
        ("a.bvh --format=blend,FBX", "fbx"),
        ("a.bvh --format fbx --format glb", "glb,fbx"),
    ],
)
def test_ways_to_name_formats(words, stored):
    given, settings = arguments.parse([*words.split(), "--out", "out"], "batch")
    assert (given.inputs, settings.format) == ([Path("a.bvh")], stored)


def test_a_folder_named_like_a_format_is_an_input(batch, capture, report):
    capture("fbx/take.bvh")
    assert batch("--format", "glb", "fbx") == 0
    assert report()["settings"]["format"] == "glb"


def test_an_unknown_format_is_refused(capsys):
    with pytest.raises(SystemExit):
        arguments.parse(["a.bvh", "--format", "glb,usd", "--out", "out"], "batch")
    assert "blend, glb, fbx" in capsys.readouterr().err


def test_both_formats_and_then_neither(batch, capture, report):
    assert batch(capture(), "--format", "glb", "fbx") == 0
    [action] = report()["actions"]
    assert max(action[name]["worst_error"] for name in ("glb", "fbx")) <= 1
    assert Path("out/take.fbx").read_bytes().startswith(b"Kaydara")
    assert batch("take.bvh") == 0
    assert {path.suffix for path in Path("out").glob("take.*")} == {".blend", ".png", ".json"}


@pytest.mark.parametrize(("kind", "name"), [("blend", "take"), ("fbx", "take.fbx")])
def test_an_fbx_beside_its_results_is_never_replaced(batch, tmp_path, report, kind, name):
    rigs.animate(rigs.armature(rigs.chain()))
    (source := tmp_path / "out/take.fbx").parent.mkdir()
    bpy.ops.export_scene.fbx(filepath=str(source))
    before = source.read_bytes()
    for _ in range(2):
        assert batch("out", "--format", kind, "--force") == 0
    assert source.read_bytes() == before
    assert [path.stem for path in source.parent.glob("*.json")] == [name]
    assert report(name)["actions"]


def test_a_height_reaches_the_blend_and_the_exports(batch, report):
    write_sample(Path("take.bvh"))
    assert batch("take.bvh", "--format", "glb", "--height", "150", "--tolerance", "5") == 0
    [tall] = report()["actions"]
    assert "HEIGHT" in [code for code, *_ in tall["glb"]["note_codes"]]
    assert batch("take.bvh", "--format", "glb", "--height", "1.5", "--tolerance", "5") == 0
    [small] = report()["actions"]
    assert "HEIGHT" not in [code for code, *_ in small["glb"]["note_codes"]]
    assert small["rig_size"] == pytest.approx(tall["rig_size"] / 100)
    assert batch("take.bvh", "--height=-1") == 2
