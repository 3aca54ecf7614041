"""Keypose turns dense motion capture into a few editable key poses.

Importing this loads neither bpy nor numpy, so that `keypose.core` works without Blender.
"""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from collections.abc import Iterable

    import bpy

    from .core.model.report import Report
    from .core.options import Options
    from .core.steps import Steps
    from .scene.onto import Landed

Outcome = TypeVar("Outcome")

PARTS = (".operators", ".ui", ".cli.command")


def extract(obj: bpy.types.Object, **options: Any) -> Report:
    """Reduce an object and its data, as `bpy.ops.keypose.extract` would, and return the report."""
    from .scene import extraction

    return _finished(extraction.extract(obj, _options(options)))


def retarget(capture: bpy.types.Object, character: bpy.types.Object, **options: Any) -> Report:
    """Give the character a source that plays like the capture, and extract that."""
    from .core.retargeting import RETARGETING, Retargeting
    from .scene.retargeting import flow

    wishes = Retargeting(**{name: options.pop(name) for name in RETARGETING if name in options})
    return _finished(flow.retarget(capture, character, wishes, _options(options)))


def retarget_files(
    paths: Iterable[str | Path], character: bpy.types.Object, **options: Any
) -> Landed:
    """Make each clip of these motion files an action of the character. Failures are listed."""
    from .core.retargeting import RETARGETING, Retargeting
    from .scene import onto
    from .scene.importers.readers import Dialect

    wishes = Retargeting(**{name: options.pop(name) for name in RETARGETING if name in options})
    dialect = Dialect(**{name: options.pop(name) for name in ("up", "encoding") if name in options})
    files = [Path(paths)] if isinstance(paths, str | Path) else list(map(Path, paths))
    return _finished(onto.retarget_files(files, character, wishes, _options(options), dialect))


def bake(rig: bpy.types.Object, **options: Any) -> Report:
    """Key a rig that follows a capture through constraints, extract it, and return the report."""
    from .scene.retargeting import flow

    return _finished(flow.bake(rig, _options(options)))


def add_root_bone(rig: bpy.types.Object) -> str:
    """Give the armature a root bone to take its root motion, and return the bone's name."""
    from .scene.reducing import root_bone

    return root_bone.add(rig)


def _options(values: dict[str, Any]) -> Options:
    from .core.options import Options, parse_pins

    pins = values.pop("pins", ())
    words = pins if hasattr(pins, "__iter__") else [pins]
    text = pins if isinstance(pins, str) else " ".join(map(str, words))
    return Options(**values, pins=parse_pins(text))


def _finished(steps: Steps[Outcome]) -> Outcome:
    from .core.errors import within_memory
    from .core.steps import finish
    from .scene.export import stock_gltf

    stock_gltf.restore()
    with within_memory():
        return finish(steps)


def register() -> None:
    for part in PARTS:
        import_module(part, __name__).register()


def unregister() -> None:
    for part in reversed(PARTS):
        import_module(part, __name__).unregister()


# Blender's glTF exporter looks for these two names in every add-on.


def glTF2_pre_export_callback(_settings: Any) -> None:
    import_module(".scene.export.stock_gltf", __name__).merge_all()


def glTF2ExportUserExtension() -> Any:
    return import_module(".scene.export.stock_gltf", __name__).Extension()
