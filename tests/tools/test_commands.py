"""The commands in tools/, run as a user runs them."""

import json
import re
import subprocess
from pathlib import Path

import bpy
import laps
import numpy as np
import pytest
from models import contents
from playback import rig_size
from profiles import site_folder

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


@pytest.mark.slow
def test_the_demo_does_the_whole_job(tool, tmp_path):
    result = tool("demo.py")
    assert result.returncode == 0, result.stdout + result.stderr
    scene, report, picture = (tmp_path / f"out/sample.{end}" for end in ("blend", "json", "png"))
    assert all(str(path) in result.stdout for path in (scene, report, picture))
    names = [action["name"] for action in json.loads(report.read_text())["actions"]]
    assert [names[0], names[-1]] == ["sample A", "sample A 2"]
    assert bpy.data.images.load(str(picture)).size[0] > 0
    assert [each["name"] for each in contents(tmp_path / "out/sneak.glb")["animations"]] == [
        "Sneak"
    ]
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out/sneak.blend"))
    obj, action = bpy.context.object, bpy.data.actions["Sneak"]
    period = round(action.frame_end - action.frame_start)
    points = laps.played(obj, action.frame_start + np.arange(3 * period + 1))
    assert laps.drift(points, period) < 0.05
    assert points[:, 0, 0, 2].max() * rig_size(obj) / 100 < 0.82  # the hips, which crouch
