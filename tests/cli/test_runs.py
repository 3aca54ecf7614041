"""Libraries: names, failures, resuming, and runs that share a folder."""

import json
import shutil
import subprocess
from pathlib import Path

import bpy
import pytest
import rigs

from keypose.cli.locks import locked
from keypose.cli.outputs import Folder
from keypose.scene import files

CRASHING = """
import bpy, os, runpy
@bpy.app.handlers.persistent
def crash(*_):
    if "fatal" in bpy.data.filepath:
        os.abort()
bpy.app.handlers.load_post.append(crash)
runpy.run_path({script!r}, run_name="__main__")
"""


def listing(pattern="*.json", folder="out"):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob(pattern))


def stamp(path="out/take.blend"):
    return Path(path).stat().st_mtime_ns


@pytest.fixture
def start(launch, tmp_path):
    """Starts batch.py in a Blender of its own."""

    def popen(*words):
        command = [bpy.app.binary_path, *launch, *words, "--out", "out"]
        return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True)

    return popen


def test_folders_keep_their_layout_and_names_do_not_collide(batch, capture, report):
    for name in ("a.bvh", "deep/er/走.BVH", ".hidden/b.bvh", "._a.bvh"):
        capture(f"in/{name}")
    files.load("in/a.bvh")
    bpy.ops.export_scene.fbx(filepath="in/a.fbx")
    Path("in/notes.txt").touch()
    Path("in/deep/loop").symlink_to("..")
    assert batch("in", "in/a.bvh", "--jobs", 2) == 0
    assert listing() == ["in/a.bvh.json", "in/a.fbx.json", "in/deep/er/走.json"]
    assert report("in/a.fbx")["input"]["name"] == "in/a.fbx"


def test_separate_runs_do_not_take_each_others_names(batch, capture, report):
    paths = [capture(f"{seed}/take.bvh", seed) for seed in range(3)]
    for path in paths * 2:
        assert batch(path) == 0
    owners = [report(name.removesuffix(".json"))["input"]["path"] for name in listing()]
    assert sorted(owners) == list(map(str, paths))
    assert Path("out/index.html").read_text().count('"file":"take.bvh"') == 3


def test_inputs_survive_results_in_their_own_folder(batch, capture):
    files.load(capture("in/take.bvh"))
    files.save("in/take.blend")
    before = Path("in/take.blend").read_bytes()
    assert batch("in/take.bvh", out="in") == 0
    for _ in range(2):
        assert batch("in", out="in") == 0
        assert listing("*.blend", "in") == ["take.blend", "take.blend.blend", "take.bvh.blend"]
    assert Path("in/take.blend").read_bytes() == before


def test_bad_files_and_crashes_do_not_stop_the_rest(batch, capture, launch, tmp_path, capsys):
    (tmp_path / "crashing.py").write_text(CRASHING.format(script=launch[3]))
    launch[3] = str(tmp_path / "crashing.py")
    capture("in/good.bvh")
    files.save("in/fatal.blend")
    files.save("in/empty.blend")
    rigs.armature(rigs.chain())
    files.save("in/still.blend")
    Path("in/corrupt.fbx").write_bytes(b"\1" * 9999)
    assert batch("in", "missing.bvh") == 1
    errors = capsys.readouterr().err
    assert len(errors.splitlines()) == 5
    for cause in (
        "fatal.blend: Blender crashed",
        "empty.blend: Nothing in it is animated",
        "still.blend: No armature has an action",
        "corrupt.fbx: Blender cannot read it",
        "missing.bvh: No such file",
    ):
        assert cause in errors
    assert listing("*", "out/in") == ["good.blend", "good.json", "good.png"]


def test_a_folder_without_clips_is_an_error(batch, tmp_path):
    assert batch(tmp_path) == 1


@pytest.mark.parametrize("change", ["input", "options", "force", ".json", ".png", ".blend"])
def test_only_a_change_redoes_a_result(batch, capture, change):
    path = capture()
    assert batch(path) == 0
    first = stamp()
    path.touch()
    assert batch(path) == 0
    assert stamp() == first
    if change == "input":
        capture(seed=1)
    Path(f"out/take{change}").unlink(missing_ok=True)
    assert batch(path, *{"options": ["--count", 5], "force": ["--force"]}.get(change, [])) == 0
    assert stamp() != first
    assert listing() == ["take.json"]


def test_a_changed_gltf_buffer_redoes_the_result(batch, capture, tmp_path):
    for seed in range(2):
        files.load(capture(seed=seed))
        bpy.ops.export_scene.gltf(filepath=f"{tmp_path}/{seed}.gltf", export_format="GLTF_SEPARATE")
    assert batch("0.gltf") == 0
    first = stamp("out/0.blend")
    shutil.copy("1.bin", "0.bin")
    assert batch("0.gltf") == 0
    assert stamp("out/0.blend") != first


def test_another_mount_of_the_library_finds_its_results(batch, capture):
    capture("here/take.bvh")
    assert batch("here") == 0
    first = stamp()
    shutil.move("here", "there")
    shutil.rmtree("out/.keypose")
    assert batch("there") == 0
    assert (listing(), stamp()) == (["take.json"], first)
    assert "take.bvh" in Path("out/index.html").read_text()


def test_an_edited_result_is_set_aside(batch, capture):
    assert batch(capture(), "--format", "glb") == batch("take.bvh", "--count", 4) == 0
    assert listing("take*") == ["take.blend", "take.json", "take.png"]
    Path("out/take.blend").write_bytes(b"edited")
    assert batch("take.bvh") == 0
    assert Path("out/take.blend.kept-1.blend").read_bytes() == b"edited"


def test_a_newer_format_is_left_alone(batch, capture, report, capsys):
    assert batch(capture()) == 0
    Path("out/take.json").write_text(json.dumps(report() | {"version": 99}))
    assert batch("take.bvh", "--force") == 1
    assert "newer Keypose" in capsys.readouterr().err
    assert report()["version"] == 99


def test_a_killed_run_resumes(batch, capture, start):
    for seed in range(8):
        capture(f"in/{seed}.bvh", seed)
    with start("in") as run:
        next(line for line in run.stdout if "key poses" in line)
        run.kill()
    done = {name: stamp(f"out/{name}") for name in listing()}
    assert done
    assert batch("in") == 0
    assert {name: stamp(f"out/{name}") for name in done} == done
    assert len(listing()) == len(listing("*.blend")) == 8


def test_two_runs_share_the_work(batch, capture, start):
    for seed in range(8):
        capture(f"in/{seed}.bvh", seed)
    runs = [start("in"), start("in")]
    assert sum(run.communicate()[0].count("key poses") for run in runs) == 8
    assert [run.returncode for run in runs] == [0, 0]
    assert Path("out/index.html").read_text().count('"file":') == 8


def test_a_run_takes_over_what_another_gave_up(batch, capture, start):
    capture("in/held.bvh")
    capture("in/other.bvh")
    Path("in/broken.bvh").touch()
    folder = Folder(Path("out"))
    folder.create()
    with locked(folder.claim_file("held")):
        run = start("in")
        next(line for line in run.stdout if "key poses" in line)
        assert listing() == ["other.json"]
    run.communicate()
    assert (run.returncode, listing()) == (1, ["held.json", "other.json"])


@pytest.mark.parametrize(("word", "code"), [("--help", 0), ("--nonsense", 2)])
def test_exit_codes_reach_the_shell(start, word, code):
    run = start(word)
    assert ("--tolerance" in run.communicate()[0], run.returncode) == (code == 0, code)
