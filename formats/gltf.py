"""The glTF container, for reading and for writing: a JSON tree and a binary chunk."""

import json
import struct
from typing import Any

import numpy as np

from ..core.steps import Array

MAGIC = b"glTF"
JSON_LENGTH, JSON_START, CHUNK_HEADER = 12, 20, 8  # in the bytes of a .glb
DTYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
COMPONENT_TYPES = {np.dtype(dtype): code for code, dtype in DTYPES.items()}
TYPES = {width: name for name, width in WIDTHS.items()}


class Container:
    def __init__(self, data: bytes) -> None:
        """From a .glb, or from a .gltf, which has no binary chunk."""
        self.binary = bytearray()
        if data.startswith(MAGIC):
            end = JSON_START + struct.unpack_from("<I", data, JSON_LENGTH)[0]
            self.binary += memoryview(data)[end + CHUNK_HEADER :]
            data = data[JSON_START:end]
        self.tree: dict[str, Any] = json.loads(data)

    def __bytes__(self) -> bytes:
        """As a .glb, whose only buffer is the binary chunk."""
        self.binary += bytes(-len(self.binary) % 4)
        self.tree["buffers"] = [{"byteLength": len(self.binary)}]
        text = json.dumps(self.tree, separators=(",", ":"), allow_nan=False).encode()
        text += b" " * (-len(text) % 4)
        body = struct.pack("<I4s", len(text), b"JSON") + text
        body += struct.pack("<I4s", len(self.binary), b"BIN") + self.binary
        return struct.pack("<4sII", MAGIC, 2, 12 + len(body)) + body

    def add_accessor(self, rows: Array, **fields: Any) -> int:
        """Describe (count, width) rows. The `fields` say where their bytes are."""
        count, width = rows.shape
        layout = {"componentType": COMPONENT_TYPES[rows.dtype], "type": TYPES[width]}
        return append(self.tree, "accessors", fields | layout | {"count": count})


def append(holder: dict[str, Any], field: str, entry: dict[str, Any]) -> int:
    """Add an entry to one of the tree's lists, and give its index."""
    holder.setdefault(field, []).append(entry)
    return len(holder[field]) - 1
