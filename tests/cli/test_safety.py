"""A run loses nothing, and no input holds it up."""

import os
import re
import subprocess
import sys
from pathlib import Path

import bpy
import pytest
import rigs

from keypose.cli.locks import locked
from keypose.cli.outputs import Folder
from keypose.scene import files

unix = pytest.mark.skipif(sys.platform == "win32", reason="needs a Unix system call")

STALLING = """
import bpy, hashlib, runpy, time
def stall(name, word):
    if word in name:
        time.sleep(600)
digest = hashlib.file_digest
hashlib.file_digest = lambda file, kind: stall(file.name, "unread") or digest(file, kind)
on_load = bpy.app.handlers.persistent(lambda *_: stall(bpy.data.filepath, "endless"))
bpy.app.handlers.load_post.append(on_load)
runpy.run_path({script!r}, run_name="__main__")
"""
FULL_DISK = """
import resource, runpy, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))
runpy.run_path({script!r}, run_name="__main__")
"""


def contents(pattern="take*"):
    return {path.name: path.read_bytes() for path in Path("out").glob(pattern)}


@pytest.mark.parametrize("suffix", [".blend", ".png", ".glb", ".json"])
def test_an_edited_file_is_kept_and_is_no_input(batch, capture, suffix):
    capture("out/take.bvh")
    assert batch("out", "--format", "glb") == 0
    for number in (1, 2):
        Path(f"out/take{suffix}").write_text(f"edit {number}")
        assert batch("out", "--format", "glb", "--force") == 0
    assert contents("*kept*") == {
        f"take{suffix}.kept-{number}{suffix}": b"edit %d" % number for number in (1, 2)
    }


def test_an_edited_glb_that_is_no_longer_asked_for_stays(batch, capture):
    assert batch(capture(), "--format", "glb") == 0
    Path("out/take.glb").write_bytes(b"mine")
    assert batch("take.bvh") == batch("take.bvh", "--force") == 0
    assert contents("*.glb") == {"take.glb": b"mine"}


@pytest.mark.parametrize(("given", "reports"), [("out", 3), ("out/take.bvh", 2)])
def test_a_file_that_arrives_later_stays_where_it_is(batch, capture, given, reports):
    assert batch(capture("out/take.bvh")) == 0
    bpy.ops.export_scene.gltf(filepath=str(Path("out/take.glb").absolute()))
    before = contents()
    assert batch(given, "--format", "glb") == 0
    assert before.items() <= contents().items()
    assert "take.bvh.glb" in contents()
    assert len(contents("*.json")) == reports


def test_only_an_unchanged_index_is_replaced(batch, capture):
    assert batch(capture()) == batch(capture("other.bvh")) == 0
    mine = contents("*.html")["index.html"].replace(b"other.bvh", b"The best take")
    Path("out/index.html").write_bytes(mine)
    assert batch("take.bvh") == batch("take.bvh") == 0
    pages = contents("*.html")
    assert (sorted(pages), pages["index.html"]) == (["index-2.html", "index.html"], mine)


def test_a_run_that_stops_while_publishing_knows_its_files(batch, capture, monkeypatch):
    assert batch(capture()) == 0
    replace = Path.replace

    def fail_on_png(draft, target):
        if target.suffix == ".png":
            raise OSError(5, "Input/output error")
        return replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", fail_on_png)
        assert batch("take.bvh", "--count", 4) == 1
    assert batch("take.bvh", "--count", 4) == 0
    assert sorted(contents()) == ["take.blend", "take.json", "take.png"]


@unix
def test_a_full_disk_leaves_the_good_result(batch, capture, launch):
    assert batch(capture()) == 0
    before = contents()
    code = FULL_DISK.format(size=len(before["take.blend"]) * 97 // 100, script=launch[3])
    words = ["--", "take.bvh", "--out", "out", "--force"]
    command = [bpy.app.binary_path, *launch[:2], "--python-expr", code, *words]
    run = subprocess.run(command, check=False, capture_output=True, text=True)
    assert run.returncode == 1
    assert re.search("take.bvh: Blender (cannot save|saved only part)", run.stderr), run.stderr
    assert contents() == before


def test_a_blend_with_a_part_missing_is_not_whole(tmp_path):
    files.save(path := tmp_path / "take.blend")
    whole = path.read_bytes()
    for cut in (b"", whole[:-1], whole[:-2000], whole[:-2000] + whole[-100:]):
        path.write_bytes(cut)
        assert not files._is_whole(path)


@pytest.fixture
def stalling(capture, launch, tmp_path):
    """Workers never finish reading one file, nor converting another."""
    (tmp_path / "stalling.py").write_text(STALLING.format(script=launch[3]))
    launch[3] = str(tmp_path / "stalling.py")
    capture("unread.bvh")
    files.save(tmp_path / "endless.blend")


def test_a_lone_input_times_out(batch, stalling, capsys):
    assert batch("unread.bvh", "--timeout", 2) == 1
    assert "unread.bvh: It was not done after 2 seconds" in capsys.readouterr().err


def test_a_new_worker_goes_on_after_a_timeout(batch, stalling, capsys):
    assert batch("endless.blend", "missing.bvh", "--timeout", 5) == 1
    first, second = capsys.readouterr().err.splitlines()
    assert "endless.blend: It was not done after 5 seconds" in first
    assert "missing.bvh: No such file" in second


@unix
def test_a_pipe_is_reported_and_the_rest_goes_on(batch, capture, capsys):
    capture("in/take.bvh")
    os.mkfifo("in/pipe.bvh")
    assert batch("in", "--timeout", 600) == 1
    assert "pipe.bvh: It is not a regular file" in capsys.readouterr().err
    assert "take.json" in contents()


def test_locked_files_hold_nothing_to_read(batch, capture):
    """On SMB, they could not be read."""
    assert batch(capture()) == 0
    folder = Folder(Path("out"))
    with locked(folder.claim_file("take")):
        assert folder.owner("take")["name"] == "take.bvh"
    assert [path.stat().st_size for path in folder.claims.glob("*.lock")] == [0, 0]


@unix
def test_results_have_the_permissions_of_any_new_file(batch, capture):
    assert batch(capture(), "--format", "glb") == 0
    modes = {path.stat().st_mode for path in Path("out").glob("[!.]*")}
    assert modes == {Path("take.bvh").stat().st_mode}


@pytest.mark.parametrize("kind", ["objects", "armatures"])
def test_a_missing_library_is_named(batch, tmp_path, capsys, kind):
    rigs.animate(rigs.armature(rigs.chain()))
    bpy.data.libraries.write(library := str(tmp_path / "rig.blend"), set(getattr(bpy.data, kind)))
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(library, link=True) as (held, wanted):
        setattr(wanted, kind, getattr(held, kind))
    (block,) = getattr(wanted, kind)
    obj = block if kind == "objects" else bpy.data.objects.new("Rig", block)
    bpy.context.scene.collection.objects.link(obj)
    files.save("take.blend")
    Path(library).unlink()
    assert batch("take.blend") == 1
    assert 'rig.blend" is missing' in capsys.readouterr().err


@pytest.mark.parametrize("relative", [False, True])
def test_a_changed_library_redoes_the_result(batch, report, tmp_path, capsys, relative):
    def write_library(bones):
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.data.libraries.write(str(tmp_path / "rig.blend"), {rigs.armature(bones).data})

    write_library(bones := rigs.chain())
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "rig.blend"), link=True) as (held, wanted):
        wanted.armatures = held.armatures
    obj = bpy.data.objects.new("Rig", wanted.armatures[0])
    bpy.context.scene.collection.objects.link(obj)
    bpy.context.view_layer.update()
    rigs.animate(obj, range(1, 21))
    if relative:
        obj.data.library.filepath = "//rig.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "take.blend"), relative_remap=False)
    assert batch("take.blend") == batch("take.blend") == 0
    assert "1 up to date" in capsys.readouterr().out
    write_library(bones | {"Tip": ("Lower", (0, 0, 1.5), (0, 0, 3))})
    assert batch("take.blend") == 0
    assert report()["actions"][0]["rig_size"] == pytest.approx(3)


def test_drivers_that_did_not_run_get_a_note(batch, report):
    obj = rigs.animate(rigs.armature(rigs.chain()), range(1, 21))
    obj.pose.bones["Tip"].driver_add("location", 0).driver.expression = "[0, 1][frame > 5]"
    files.save("take.blend")
    assert batch("take.blend") == 0
    assert '"Rig" has drivers that need Python: they did not run' in report()["actions"][0]["notes"]
