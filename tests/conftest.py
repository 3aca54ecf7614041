"""Load the checkout as the package `keypose`, and share fixtures between the test folders."""

import importlib.util
import json
import os
import subprocess
import sys
from contextlib import suppress
from itertools import chain, groupby, pairwise
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[1]
WHICH = "import shutil, sys; print(shutil.which(sys.argv[1]) or str())"

spec = importlib.util.spec_from_file_location("keypose", CHECKOUT / "__init__.py")
keypose = sys.modules["keypose"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(keypose)


def pytest_addoption(parser):
    parser.addoption("--claims", type=Path, help="a folder through which Blenders share the tests")


def claimed(items, folder):
    """The tests of each file that no other Blender has taken by the time that it is asked for."""
    for number, (_, tests) in enumerate(groupby(items, lambda item: item.path)):
        with suppress(FileExistsError):
            (folder / str(number)).mkdir()
            yield from tests


def pytest_runtestloop(session):
    options = session.config.option
    if not options.claims or options.collectonly or session.testsfailed:
        return None
    for item, following in pairwise(chain(claimed(session.items, options.claims), [None])):
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        if session.shouldfail:
            raise session.Failed(session.shouldfail)
    return True


@pytest.fixture(scope="session")
def registered():
    import bpy

    from keypose.scene.files import retie_context

    keypose.register()
    # Tests also call Blender's glTF add-on themselves.
    bpy.app.handlers.load_post.append(bpy.app.handlers.persistent(lambda *_: retie_context()))
    yield
    keypose.unregister()


@pytest.fixture(autouse=True)
def empty_scene(request):
    if not request.path.is_relative_to(CHECKOUT / "tests" / "core"):
        import bpy  # `tests/core` runs without it

        request.getfixturevalue("registered")
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


@pytest.fixture(scope="session")
def host_command():
    """Turns a command into one that `subprocess` can run on the machine itself.

    A fetched Blender has a Debian of its own, without the machine's programs.
    """
    prefix = json.loads(os.environ.get("KEYPOSE_HOST", "[]"))

    def command(args):
        program, *rest = map(str, args)
        which = [os.environ["KEYPOSE_HOST_PYTHON"], "-c", WHICH, program]
        path = subprocess.check_output([*prefix, *which], text=True).strip()
        if not path:
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up(f"{program} is not installed")
        return [*prefix, path, *rest]

    return command


@pytest.fixture(scope="session")
def host_python(host_command):
    """The command for the Python that started the tests."""
    return host_command([os.environ["KEYPOSE_HOST_PYTHON"]])
