"""A glTF file on disk: reads its accessors, adds new ones, and saves a copy."""

import json
from base64 import b64decode
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from ...core.steps import Array
from ..gltf import DTYPES, WIDTHS, Container, append


class GltfFile(Container):
    def __init__(self, path: Path, decompress: Callable[[int], bytes]) -> None:
        """`decompress` gives the bytes of a buffer view that meshopt has packed."""
        super().__init__(path.read_bytes())
        self.folder, self.decompress = path.parent, decompress
        self.added = bytearray()  # the buffer of the new accessors
        self._buffers: dict[int, bytes] = {}

    def read(self, index: int) -> Array:
        """(count, width): an accessor's values as floats."""
        accessor = self.tree["accessors"][index]
        kind = np.dtype(DTYPES[accessor["componentType"]])
        shape = accessor["count"], WIDTHS[accessor["type"]]
        rows = self._rows(accessor, kind, shape) if "bufferView" in accessor else np.zeros(shape)
        if sparse := accessor.get("sparse"):
            count, places = sparse["count"], sparse["indices"]
            changed = self._rows(places, np.dtype(DTYPES[places["componentType"]]), (count, 1))
            rows[changed[:, 0].astype(int)] = self._rows(sparse["values"], kind, (count, shape[1]))
        if accessor.get("normalized") and kind.kind != "f":
            return np.maximum(rows / np.iinfo(kind).max, -1)
        return rows

    def add(self, rows: Array, kind: str) -> int:
        """A new accessor of floats."""
        rows = rows.astype("<f4").reshape(-1, WIDTHS[kind])
        buffer = len(self.tree.get("buffers", ()))
        view = {"buffer": buffer, "byteOffset": len(self.added), "byteLength": rows.nbytes}
        self.added += rows.tobytes()
        return self.add_accessor(rows, bufferView=append(self.tree, "bufferViews", view))

    def drop_variants(self) -> None:
        """Leave each mesh only its default material."""
        parts = (part for mesh in self.tree.get("meshes", ()) for part in mesh["primitives"])
        for entry in (self.tree, *parts):
            entry.get("extensions", {}).pop("KHR_materials_variants", None)

    def save(self, path: Path) -> None:
        """As a .gltf in another folder, which finds the original's buffers and images."""
        buffers = self.tree.setdefault("buffers", [])
        for entry in (*buffers, *self.tree.get("images", ())):
            if not entry.get("uri", "data:").startswith("data:"):
                entry["uri"] = quote(self._path(entry["uri"]).as_posix(), errors="surrogateescape")
        if self.binary:
            path.with_name("chunk.bin").write_bytes(self.binary)
            buffers[0].setdefault("uri", "chunk.bin")
        if self.added:
            path.with_name("added.bin").write_bytes(self.added)
            buffers.append({"uri": "added.bin", "byteLength": len(self.added)})
        path.write_text(json.dumps(self.tree), encoding="utf-8")

    def _rows(self, place: dict[str, Any], kind: np.dtype[Any], shape: tuple[int, int]) -> Array:
        view = self.tree["bufferViews"][place["bufferView"]]
        if any("meshopt" in name for name in view.get("extensions", ())):
            data, start = self.decompress(place["bufferView"]), 0
        else:
            data, start = self._buffer(view["buffer"]), view.get("byteOffset", 0)
        strides = view.get("byteStride", kind.itemsize * shape[1]), kind.itemsize
        start += place.get("byteOffset", 0)
        return np.ndarray(shape, kind, data, start, strides).astype(float)

    def _buffer(self, index: int) -> bytes:
        if index not in self._buffers:
            uri = self.tree["buffers"][index].get("uri")
            if uri is None:
                self._buffers[index] = bytes(self.binary)
            elif uri.startswith("data:"):
                self._buffers[index] = b64decode(uri.partition(",")[2])
            else:
                self._buffers[index] = self._path(uri).read_bytes()
        return self._buffers[index]

    def _path(self, uri: str) -> Path:
        return self.folder / unquote(uri.replace("\\", "/"))
