"""Imports point one way: from `ui`, `operators` and `cli`, through `scene`, to `core`."""

import ast
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from os.path import commonpath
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


# The lowest first. Names in one string share a layer, and no modules import each other in a circle.
LAYERS = {
    "core": [
        "errors exporting messages options progress retargeting spans splitting steps",
        "math",
        "lds segmentation",
        "model",
        "body",
        "filters",
        "summary",
        "fit",
        "edit",
        "stages",
        "pipeline",
    ],
    "scene": [
        "requirements actions fixed_model",
        "subjects",
        "height motions",
        "playback",
        "store results",
        "importers pictures reducing scaling",
        "extraction files",
        "retargeting",
        "tools",
        "export",
        "assets fbx gltf split",
        "onto",
        "combining",
    ],
}


def module_name(path):
    return Path(path).with_suffix("").as_posix().removesuffix("/__init__").replace("/", ".")


MODULES = {module_name(path): path for path in SOURCES}


def imported_names(path, code):
    """Yields (line, is relative, dotted name as a list), with relative names from the root."""
    package = Path(path).parts[:-1]
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield node.lineno, False, alias.name.split(".")
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else []
            for alias in node.names:
                yield node.lineno, node.level > 0, [*base, *module, alias.name]


def layer_of(package, name):
    return next(number for number, names in enumerate(LAYERS[package]) if name in names.split())


def forbidden(path, code):
    package, *inner = module_name(path).split(".")
    for line, relative, (name, *rest) in imported_names(path, code):
        if relative and name == package and package in LAYERS:
            allowed = layer_of(package, rest[0]) <= layer_of(package, inner[0])
        elif relative:
            allowed = package not in MAY_IMPORT or name in {package, *MAY_IMPORT[package]}
        elif package in {"core", "formats"}:
            allowed = name in CORE_DEPENDENCIES
        else:
            allowed = name not in {"keypose", "bl_ext", "tools", *MAY_IMPORT}
        if not allowed:
            yield f"{path}:{line} imports {'.'.join([name, *rest])}"


def imported_modules(path):
    for _, relative, name in imported_names(path, (CHECKOUT / path).read_text(encoding="utf-8")):
        if relative:
            yield ".".join(name if ".".join(name) in MODULES else name[:-1])


@pytest.mark.parametrize("package", LAYERS)
@pytest.mark.parametrize("by_folder", [False, True], ids=["modules", "folders"])
def test_there_is_no_import_circle(package, by_folder):
    """Between modules, or between the folders that lie side by side in another."""
    graph = defaultdict(set)
    for module, path in MODULES.items():
        for other in imported_modules(path) if module.startswith(package) else ():
            ends = module.split("."), other.split(".")
            if by_folder:
                depth = 1 + len(Path(commonpath(["/".join(end) for end in ends])).parts)
                ends = [end[:depth] for end in ends]
                if not all(CHECKOUT.joinpath(*end).is_dir() and len(end) == depth for end in ends):
                    continue
            graph[".".join(ends[0])].add(".".join(ends[1]))
    assert list(TopologicalSorter(graph).static_order())


@pytest.mark.parametrize("path", SOURCES)
def test_imports_point_one_way(path):
    assert not list(forbidden(path, (CHECKOUT / path).read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("core/a.py", "import bpy"),
        ("core/a.py", "def f():\n    from mathutils import Vector"),
        ("core/a.py", "from ..scene import curves"),
        ("core/model/a.py", "from ..fit.goal import Goal"),
        ("scene/actions/a.py", "from .. import results"),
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
