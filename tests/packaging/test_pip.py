"""The package that a pipeline installs with pip, used far from the checkout and from Blender."""

import shutil
import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
USE_CORE = """
import importlib, pkgutil, sys
sys.path.insert(0, sys.argv[1])
import keypose.core
from keypose.core import lds, segmentation
for module in pkgutil.walk_packages(keypose.core.__path__, "keypose.core."):
    importlib.import_module(module.name)
assert lds.__file__.startswith(sys.argv[1])
assert "bpy" not in sys.modules
"""


@pytest.fixture(scope="module")
def pip(host_python):
    if subprocess.call([*host_python, "-c", "import sys; sys.exit(sys.version_info < (3, 11))"]):
        pytest.skip("the package needs Python 3.11")
    return lambda *args: subprocess.check_call([*host_python, "-m", "pip", "--quiet", *args])


@pytest.fixture
def source(tmp_path):
    """A copy of the checkout, with a sub-package and a data file that no list names."""
    folder = tmp_path / "source"
    ignore = shutil.ignore_patterns(".git", ".*_cache", ".venv", "dist", "out", "node_modules")
    shutil.copytree(CHECKOUT, folder, ignore=ignore)
    (folder / "core/added").mkdir()
    (folder / "core/added/__init__.py").touch()
    (folder / "core/added/table.json").write_text("[]")
    return folder


def test_the_core_runs_from_a_wheel(pip, host_python, source, tmp_path):
    site = tmp_path / "site"
    pip("wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    pip("install", "--no-compile", "--target", site, *tmp_path.glob("keypose-*.whl"))
    # -S hides the host's packages, so the wheel's own requirements have to be enough.
    subprocess.check_call([*host_python, "-I", "-S", "-c", USE_CORE, site], cwd=site)


def test_a_git_url_installs_the_package_alone(pip, host_command, source, tmp_path):
    git = host_command(["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@test"])
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Test"]):
        subprocess.check_call([*git, *step])
    site = tmp_path / "site"
    pip("install", "--no-deps", "--target", site, f"git+{source.as_uri()}")
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"keypose"}
    for name in ("__init__.py", "scene/__init__.py", "core/added/table.json"):
        assert (site / "keypose" / name).is_file()
    for name in ("tests", "tools", "docs"):
        assert not (site / "keypose" / name).exists()
