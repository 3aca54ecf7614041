"""`--combine`: names, resuming, failures and scaling. tests/export plays the files."""

import json
from pathlib import Path

import bpy
import numpy as np
import pytest

from keypose.cli import assembling, clip_names
from keypose.formats.gltf import Container
from keypose.scene import files, results
from keypose.scene.actions import clips
from keypose.scene.combining import gathering

OUT = Path("out")


def lengths(name="all"):
    """Of a .glb's animations, in seconds."""
    tree = Container((OUT / f"{name}.glb").read_bytes()).tree
    return {
        animation["name"]: max(
            tree["accessors"][s["input"]]["max"][0] for s in animation["samplers"]
        )
        for animation in tree["animations"]
    }


def change_times():
    return {
        path: path.stat().st_mtime_ns
        for path in OUT.glob("*.*")
        if path.stem != "index" and path.is_file()
    }


def test_names_are_told_apart_and_kept():
    inputs = [
        "a/walk.bvh",
        "b/walk.bvh",
        "walk.fbx",
        "run.bvh",
        "run.fbx",
        "Run-loop.glb",
        "v1.2.bvh",
    ]
    names = clip_names.of_inputs(inputs, {})
    expected = ["a_walk", "b_walk", "walk", "run_bvh", "run_fbx", "Run-loop_glb", "v1_2"]
    assert [names[path] for path in inputs] == expected
    assert clip_names.of_inputs(inputs[::-1], {}) == names
    later = clip_names.of_inputs(
        ["a/hop.bvh", "b/hop.bvh"], {"b/hop.bvh": "hop", "gone.bvh": "a_hop"}
    )
    assert later == {"a/hop.bvh": "a_hop", "b/hop.bvh": "hop"}


def test_the_takes_of_one_input_are_named_after_both():
    namer = clip_names.Namer(["fox", "fox_Run"])
    takes = ["Walk-loop", "Run", "fox jump"]
    assert namer.of_takes(takes, "fox", "fox.glb") == ["fox_Walk-loop", "fox_Run_2", "fox_jump"]
    assert namer.of_takes(["Take-loop"], "fox_Run", "fox_Run.fbx") == ["fox_Run-loop"]


def test_a_run_leaves_out_what_fails_and_redoes_only_what_changed(batch, capture, capsys):
    for seed, name in enumerate(["all", "slow", "tall", "wave"]):
        capture(f"in/{name}.bvh", seed)
    for name, old, new in (
        ("slow", "0.00833", "0.04"),
        ("tall", "OFFSET 0 1 0\n", "OFFSET 0 2 0\n"),
    ):
        path = Path(f"in/{name}.bvh")
        path.write_text(path.read_text().replace(old, new))
    Path("in/broken.bvh").write_text("HIERARCHY")
    command = "in", "--combine", "all", "--format", "glb"

    assert batch(*command) == 1
    assert "tall.bvh: It is left out of all. The rest pose" in capsys.readouterr().err
    expected = {"all": 39 * 0.00833, "slow": 39 * 0.04, "wave": 39 * 0.00833}
    assert lengths() == pytest.approx(expected, rel=1e-3)
    assert list(lengths("all.bvh")) == ["all"]
    files.load(OUT / "all.blend")
    for name, seconds in expected.items():
        [clip] = clips(bpy.data.actions[name])
        start, end = results.span(clip)
        assert (end - start) / 120 == pytest.approx(seconds, rel=1e-3)
        assert results.time_map(clip).to_source([end]) == pytest.approx([40])

    before = change_times()
    assert batch(*command) == 1
    assert "tall.bvh" in capsys.readouterr().err
    assert change_times() == before

    (OUT / "all.glb").write_bytes(b"edited")
    for name in ("broken", "tall", "slow"):
        Path(f"in/{name}.bvh").unlink()
    capture("in/wave.bvh", 9)
    assert batch(*command) == 0
    assert list(lengths()) == ["all", "wave"]
    assert (OUT / "all.glb.kept-1.glb").read_bytes() == b"edited"
    after = change_times()
    assert {path.stem for path in before if before[path] != after[path]} == {"all", "wave"}


def test_a_users_file_keeps_its_name(batch, capture):
    OUT.mkdir()
    (OUT / "hero.blend").write_bytes(b"mine")
    assert batch(capture(), "--combine", "hero.blend") == 0
    assert (OUT / "hero.blend").read_bytes() == b"mine"
    report = json.loads((OUT / "hero-combined.json").read_text())
    assert report["combined"]["animations"] == {"take.bvh": ["take"]}
    assert batch(capture(), "--combine", "../hero") == 2


def test_the_work_grows_as_the_clips_do(batch, capture, report, monkeypatch):
    assert batch(capture(), "--format", "glb,fbx") == 0
    actions = [{"name": report()["actions"][0]["name"], "take": "take", "object": "take"}]
    append, walked, sizes = gathering._append, [], []

    def counting(*arguments):
        walked[-1] += len(bpy.data.actions) + 1
        return append(*arguments)

    monkeypatch.setattr(gathering, "_append", counting)
    monkeypatch.setattr(gathering, "FAN_IN", 4)
    drafts = {suffix: f"all{suffix}" for suffix in (".blend", ".glb", ".fbx")}
    for count in (17, 65):
        names = [f"clip{number:02}" for number in range(count)]
        members = [assembling.Member(f"{n}.bvh", n, "out/take", 120, actions) for n in names]
        walked.append(0)
        assert assembling.assemble(members, names, drafts)["left_out"] == {}
        assert sorted(bpy.data.actions.keys()) == sorted(
            n + s for n in names for s in ("", " (source)")
        )
        sizes.append([Path(draft).stat().st_size for draft in drafts.values()])
    assert walked[1] < 8 * walked[0]  # one append after another would give 16
    assert all(large < 4 * small for small, large in zip(*sizes, strict=True))


def test_offsets_that_position_channels_replace_make_no_other_skeleton(batch, capture, capsys):
    def joints(path, action=None):
        files.load(path)
        [rig] = files.armatures()
        rig.animation_data.action = bpy.data.actions[action or path.stem]
        heads = []
        for frame in (1, 17, 40):
            bpy.context.scene.frame_set(frame)
            heads += [rig.matrix_world @ bone.head for bone in rig.pose.bones]
        return np.array(heads)

    for seed, (name, offset) in enumerate({"far": "30 9 -20", "near": "0 1 0.5"}.items()):
        path = capture(f"in/{name}.bvh", seed)
        path.write_text(path.read_text().replace("OFFSET 0 0 0", f"OFFSET {offset}"))
    assert batch("in", "--combine", "all") == 0
    for name in ("far", "near"):
        captured = joints(Path(f"in/{name}.bvh"))
        assert joints(OUT / "all.blend", name) == pytest.approx(captured, abs=0.02)
    assert batch("in", "--combine", "all") == 0
    assert "2 up to date" in capsys.readouterr().out
