"""The commands in tools/, run as a user runs them."""

import re
import subprocess
from pathlib import Path

import bpy
import laps
import numpy as np
import pytest
import rigs
from models import contents
from profiles import site_folder
from sample_motion import STEP, STEP_TIME

TOOLS = Path(__file__).resolve().parents[2] / "tools"


@pytest.fixture
def tool(host_python, tmp_path):
    def run(name, *args):
        command = [*host_python, TOOLS / name, *args]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


def test_the_site_folder_is_the_one_that_blender_searches():
    assert site_folder() == Path(bpy.utils.user_resource("SCRIPTS"), "addons", "modules")
    assert (site_folder() / "scipy").is_dir()
    assert not list(site_folder().glob("numpy*"))


def test_blender_gets_the_arguments_and_the_working_folder(tool, tmp_path):
    code = "import sys, scipy; open('args', 'w').write(repr(sys.argv[-2:])); sys.exit(7)"
    result = tool("blender.py", "-b", "--python-expr", code, "--", "--blender", "a b")
    assert result.returncode == 7, result.stderr
    assert (tmp_path / "args").read_text() == "['--blender', 'a b']"


def test_blender_can_start_another_that_has_scipy():
    code = "import sys, scipy; sys.exit(7)"
    assert subprocess.call([bpy.app.binary_path, "-b", "--python-expr", code]) == 7


def test_an_unknown_blender_is_named(tool):
    result = tool("blender.py", "--blender", "3.6")
    assert result.returncode == 1
    assert "3.6 is neither a program nor one of 4.2" in result.stderr


def test_a_failing_test_fails_the_command(tool, tmp_path):
    (tmp_path / "test_wrong.py").write_text("def test_wrong():\n    assert 1 == 2\n")
    result = tool("test.py", tmp_path, "-p", "no:cacheprovider")
    assert result.returncode == 1
    assert "1 failed" in result.stdout


def test_two_blenders_run_each_test_once(tool):
    files = ["tests/core/test_planner.py", "tests/scene/test_whole_file.py"]
    result = tool("test.py", "--jobs", "2", "-v", "-p", "no:cacheprovider", *files)
    assert result.returncode == 0, result.stdout
    passed = re.findall(r"(\S+) PASSED", result.stdout)
    assert len(passed) == len(set(passed)) == int(re.search(r"collected (\d+)", result.stdout)[1])


def test_the_demo_refuses_a_missing_file(tool):
    result = tool("demo.py", "missing.bvh")
    assert result.returncode == 2
    assert "missing.bvh is not a file" in result.stderr


def demo_files(result, out, stem):
    """Open the scene that the demo has left, and return its rig and its game file's contents."""
    assert result.returncode == 0, result.stdout + result.stderr
    scene, game_file, picture = (out / f"{stem}.{end}" for end in ("blend", "glb", "png"))
    assert all(str(path) in result.stdout for path in (scene, game_file, picture))
    assert bpy.data.images.load(str(picture)).size[0] > 0
    bpy.ops.wm.open_mainfile(filepath=str(scene))
    return bpy.context.object, contents(game_file)


@pytest.mark.slow
def test_the_demo_does_the_whole_job(tool, tmp_path):
    rig, gltf = demo_files(tool("demo.py"), tmp_path / "out", "sample")
    assert [animation["name"] for animation in gltf["animations"]] == ["sample"]
    assert gltf["skins"]
    assert bpy.context.scene.keypose.loop  # so the next click makes a loop again
    assert contents(tmp_path / "out/mannequin.glb")["skins"]
    action = rig.animation_data.action
    period = round(action.frame_end - action.frame_start)
    assert period / bpy.context.scene.render.fps == pytest.approx(2 * STEP_TIME, abs=0.05)
    points = laps.played(rig, action.frame_start + np.arange(3 * period + 1))
    assert laps.drift(points, period) < 0.05
    bpy.context.scene.frame_set(round(action.frame_start))
    start = rig.pose.bones["root"].head.copy()
    bpy.context.scene.frame_set(round(action.frame_end))
    assert 0.8 < (rig.pose.bones["root"].head - start).length < 2 * STEP  # on shorter legs


@pytest.mark.slow
def test_the_demo_leaves_a_clip_with_no_body_or_cycle_whole_on_its_own_rig(tool, tmp_path):
    tail = rigs.armature(rigs.chain(), "Tail", mode="XYZ")
    frames = np.arange(1, 31)
    rigs.key(tail.pose.bones["Upper"], "rotation_euler", frames, np.outer(frames / 30, (1, 0, 0)))
    bpy.ops.export_anim.bvh(filepath=str(tmp_path / "curl.bvh"), frame_start=1, frame_end=30)
    result = tool("demo.py", "curl.bvh")
    rig, gltf = demo_files(result, tmp_path / "out", "curl")
    assert "its own skeleton" in result.stdout
    assert list(bpy.data.objects) == [rig]
    assert np.ptp(rig.animation_data.action.frame_range) == 29
    assert len(gltf["animations"]) == 1
