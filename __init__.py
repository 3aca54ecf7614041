"""Keypose turns dense motion capture into a few editable key poses.

Importing this loads neither bpy nor numpy, so that `keypose.core` works without Blender.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import bpy

    from .core.model.report import Report

PARTS = (".operators", ".ui", ".cli.command")


def extract(obj: bpy.types.Object, **options: Any) -> Report:
    """Reduce an object and its data, as `bpy.ops.keypose.extract` would, and return the report."""
    from .core.errors import within_memory
    from .core.options import Options, parse_pins
    from .core.steps import finish
    from .scene import extraction
    from .scene.export import stock_gltf

    pins = options.pop("pins", ())
    words = pins if hasattr(pins, "__iter__") else [pins]
    text = pins if isinstance(pins, str) else " ".join(map(str, words))
    stock_gltf.restore()
    with within_memory():
        return finish(extraction.extract(obj, Options(**options, pins=parse_pins(text))))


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
