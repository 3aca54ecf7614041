"""The zip that an animator installs."""

import json
import os
import shutil
import subprocess
import tomllib
import zipfile
from pathlib import Path

import bpy
import pytest
from sample_motion import write_sample

CHECKOUT = Path(__file__).resolve().parents[2]
EXTRACT = """
import bpy, json, sys
clip, answer = sys.argv[-2:]
bpy.ops.import_anim.bvh(filepath=clip)
animation = bpy.context.object.animation_data
source = animation.action
status = bpy.ops.keypose.extract()
import scipy
with open(answer, "w") as file:
    json.dump([list(status), animation.action not in (None, source), scipy.__file__], file)
"""

pytestmark = pytest.mark.skipif(
    Path(bpy.app.binary_path).with_name("bpy").is_dir(),
    reason="the bpy module has no `extension` command",
)


@pytest.fixture(scope="module")
def archive(host_python, tmp_path_factory):
    out = tmp_path_factory.mktemp("dist")
    subprocess.check_call([*host_python, CHECKOUT / "tools/build.py", "--here", "--out", out])
    (path,) = out.iterdir()
    return path


@pytest.fixture
def clean_blender(tmp_path):
    """Runs Blender in a profile of its own, and returns the exit code."""
    (tmp_path / "profile").mkdir()
    env = {**os.environ, "BLENDER_USER_RESOURCES": str(tmp_path / "profile")}
    return lambda *args: subprocess.call([bpy.app.binary_path, *args], env=env)


def test_the_committed_manifest_is_valid(clean_blender):
    assert clean_blender("--command", "extension", "validate", CHECKOUT) == 0


def test_the_zip_holds_the_run_time_files_and_nothing_else(archive):
    with zipfile.ZipFile(archive) as file:
        names = {name for name in file.namelist() if not name.endswith("/")}
    wheels = {name for name in names if name.startswith("wheels/")}
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    roots = project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    roots.remove("batch.py")  # an extension may not edit sys.path
    expected = {
        path.relative_to(CHECKOUT).as_posix()
        for root in (*roots, "LICENSE", "blender_manifest.toml")
        for path in (CHECKOUT / root, *CHECKOUT.glob(f"{root}/**/*"))
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    assert names - wheels == expected
    assert all(name.startswith("wheels/scipy-") for name in wheels)
    pythons = ["cp311", "cp313"] if "macos_arm64" in archive.name else ["cp311", "cp313", "cp314"]
    assert sorted(name.split("-")[2] for name in wheels) == pythons


def test_nothing_in_the_zip_touches_the_module_path(archive):
    with zipfile.ZipFile(archive) as file:
        sources = [name for name in file.namelist() if name.endswith(".py")]
        assert not [name for name in sources if b"sys.path" in file.read(name)]


def test_the_zip_extracts_in_a_blender_without_scipy(archive, clean_blender, tmp_path):
    run = ["-b", "--python-exit-code", "1", "--python-expr"]
    if clean_blender(*run, "import scipy") == 0:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("this Blender has its own scipy, which would hide a missing wheel")
    install = ["--command", "extension", "install-file", "--repo", "user_default", "--enable"]
    assert clean_blender(*install, archive) == 0
    clip, answer = tmp_path / "sample.bvh", tmp_path / "answer.json"
    write_sample(clip)
    assert clean_blender(*run, EXTRACT, "--", clip, answer) == 0
    status, has_new_action, scipy = json.loads(answer.read_text())
    assert status == ["FINISHED"]
    assert has_new_action
    assert Path(scipy).is_relative_to(tmp_path / "profile")

    # Two files go to workers, which have only the zip to start from.
    other, out = shutil.copy(clip, tmp_path / "other.bvh"), tmp_path / "out"
    assert clean_blender("-c", "keypose", clip, other, "--out", out, "--count", "5") == 0
    for name in ("sample", "other"):
        (action,) = json.loads((out / f"{name}.json").read_text())["actions"]
        assert len(action["key_frames"]) == 5
