"""Imports point one way: from `ui`, `operators` and `cli`, through `scene`, to `core`."""

import ast
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
MAY_IMPORT = {
    "core": set(),
    "formats": {"core"},
    "scene": {"formats", "core"},
    "state": {"scene", "core"},
    "operators": {"state", "scene", "core"},
    "cli": {"scene", "formats", "core"},
    "ui": {"operators", "state", "scene", "formats", "core"},
}
CORE_DEPENDENCIES = {*sys.stdlib_module_names, "numpy", "scipy"}
SOURCES = [
    path.relative_to(CHECKOUT).as_posix()
    for pattern in ("__init__.py", *(f"{layer}/**/*.py" for layer in MAY_IMPORT))
    for path in sorted(CHECKOUT.glob(pattern))
]


def imports(path, code):
    """Yields (line, is relative, first name), with relative names resolved from the root."""
    package = Path(path).parts[:-1]
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield node.lineno, False, alias.name.split(".")[0]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else []
            for alias in node.names:
                yield node.lineno, node.level > 0, [*base, *module, alias.name][0]


def forbidden(path, code):
    layer = Path(path).parts[0]
    for line, relative, name in imports(path, code):
        if relative:
            allowed = layer not in MAY_IMPORT or name in {layer, *MAY_IMPORT[layer]}
        elif layer in {"core", "formats"}:
            allowed = name in CORE_DEPENDENCIES
        else:
            allowed = name not in {"keypose", "bl_ext", "tools", *MAY_IMPORT}
        if not allowed:
            yield f"{path}:{line} imports {name}"


@pytest.mark.parametrize("path", SOURCES)
def test_imports_point_one_way(path):
    assert not list(forbidden(path, (CHECKOUT / path).read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("core/a.py", "import bpy"),
        ("core/a.py", "def f():\n    from mathutils import Vector"),
        ("core/a.py", "from ..scene import curves"),
        ("core/fit/a.py", "from ... import scene"),
        ("scene/a.py", "from ..operators.extract import run"),
        ("scene/a.py", "from keypose.core import lds"),
        ("operators/a.py", "from .. import ui"),
        ("cli/a.py", "from ..operators import extract"),
        ("formats/a.py", "import bpy"),
        ("__init__.py", "import operators"),
    ],
)
def test_a_wrong_import_is_found(path, code):
    assert list(forbidden(path, code))
