"""Checksums of Blender data, which tell whether the user has touched a result.

The data is walked through its RNA description, so properties of future Blenders count too.
"""

from collections.abc import Collection
from hashlib import sha256
from typing import Any

import bpy
import numpy as np

from ...core.steps import Steps
from ..actions import keys

# Properties that change when data is only viewed or used. Every other property counts.
INCIDENTAL = {
    "rna_type",
    "original",
    "tag",
    "use_fake_user",
    "use_extra_user",
    "preview",  # Blender draws and scales it when it likes
    "active",
    "frame_range",  # follows from the keys of all slots, or from `frame_start` and `frame_end`
    "select",
    "select_control_point",
    "select_left_handle",
    "select_right_handle",
    "show_expanded",
    "show_expanded_graph",
    "color",  # the graph editor assigns it; a colour that the user sets shows in `color_mode`
}
FOLLOWED = "_keypose_followed"  # a custom property that only mirrors the keys
IN_BULK = {"keyframe_points", "sampled_points"}
SCALARS = {str, int, float, bool}
DTYPES: dict[str, Any] = {
    "FLOAT": np.float32,
    "BOOLEAN": np.bool_,
    "INT": np.int32,
    "ENUM": np.int32,
}


def of(structs: list[Any], ignore: str = "", skip: Collection[Any] = ()) -> str:
    """A checksum of the structs, without those in `skip` and the custom property `ignore`."""
    walk = _Walk(ignore, skip)
    for struct in structs:
        walk.struct(struct)
    return walk.checksum()


def of_curves(curves: list[bpy.types.FCurve]) -> Steps[str]:
    """The same checksum, in steps."""
    walk = _Walk("", ())
    for batch in keys.in_batches(curves):
        for curve in batch:
            walk.struct(curve)
        yield keys.WRITING
    return walk.checksum()


class _Walk:
    def __init__(self, ignore: str, skip: Collection[Any]) -> None:
        self.digest, self._ignore, self._skip = sha256(), ignore, set(skip)
        self._seen: dict[Any, int] = {}
        self._fields: dict[str, list[tuple[str, str, int]]] = {}

    def checksum(self) -> str:
        return self.digest.hexdigest()[:32]

    def struct(self, struct: Any) -> None:
        if struct in self._skip:
            return
        if struct in self._seen:
            self._note(self._seen[struct])
            return
        self._seen[struct] = len(self._seen)
        values = []
        for name, kind, _ in self._fields_of(struct):
            value = getattr(struct, name)
            if type(value) in SCALARS:
                values.append(value)
            elif kind not in {"COLLECTION", "POINTER"} or isinstance(value, bpy.types.ID):
                values.append(_plain(value))
            elif value:
                self._note(name)
                self._descend(name, [value] if kind == "POINTER" else value)
        self._note(values)
        if isinstance(struct, bpy.types.ID):
            for name in sorted(set(struct.keys()) - {self._ignore, FOLLOWED}):
                self._note(name, _plain(struct[name]), _settings(struct, name))

    def _descend(self, name: str, items: Any) -> None:
        if name not in IN_BULK:
            for item in items:
                self.struct(item)
            return
        count = len(items)
        for field, kind, size in self._fields_of(items[0]):
            if field != "co_ui":  # `co` again
                values = np.empty(count * size, DTYPES[kind])
                items.foreach_get(field, values)
                self.digest.update(values.data)

    def _fields_of(self, struct: Any) -> list[tuple[str, str, int]]:
        """Each property's name, type and size. Read-only values follow from the others."""
        rna = struct.bl_rna
        if rna.identifier not in self._fields:
            self._fields[rna.identifier] = sorted(
                (prop.identifier, prop.type, getattr(prop, "array_length", 0) or 1)
                for prop in rna.properties
                if prop.identifier not in INCIDENTAL
                and (prop.type in {"COLLECTION", "POINTER"} or not prop.is_readonly)
            )
        return self._fields[rna.identifier]

    def _note(self, *values: Any) -> None:
        self.digest.update(repr(values).encode())


def _plain(value: Any) -> Any:
    """The value in a form whose `repr` is the same after reopening the file."""
    if isinstance(value, (str, int, float, bytes)):
        return value
    if isinstance(value, bpy.types.ID):
        return value.name_full
    if isinstance(value, set):
        return sorted(value)
    if hasattr(value, "items"):
        return [(name, _plain(item)) for name, item in value.items()]
    if hasattr(value, "__len__"):
        return [_plain(item) for item in value]
    return value


def _settings(block: bpy.types.ID, name: str) -> Any:
    """A custom property's limits and description."""
    try:
        return block.id_properties_ui(name).as_dict()
    except TypeError:  # groups have none
        return None
