"""A binary glTF file in memory, and the parts of it that an animation touches."""

import json
import struct
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.model.curves import VALUE
from ..core.model.rig import LOCATION, ROTATION, SCALE
from ..core.steps import Array

# Each property's components in a pose, in glTF's order: its quaternions end with w.
PATHS = {
    "translation": np.r_[LOCATION],
    "rotation": np.roll(np.r_[ROTATION], -1),
    "scale": np.r_[SCALE],
}
FLOAT = 5126
TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4"}


class Track(NamedTuple):
    """One animated property of a node."""

    node: int
    path: str
    seconds: Array  # (K,), float32
    knots: Array  # (K, 3, 3 or 4), with slopes per second


@dataclass
class Document:
    tree: dict[str, Any]
    binary: bytearray

    @classmethod
    def parse(cls, data: bytes) -> "Document":
        end = 20 + struct.unpack_from("<I", data, 12)[0]
        return cls(json.loads(data[20:end]), bytearray(data[end + 8 :]))

    def __bytes__(self) -> bytes:
        self.tree["buffers"] = [{"byteLength": len(self.binary)}]
        text = json.dumps(self.tree, separators=(",", ":"), allow_nan=False).encode()
        text += b" " * (-len(text) % 4)
        body = struct.pack("<I4s", len(text), b"JSON") + text
        body += struct.pack("<I4s", len(self.binary), b"BIN") + self.binary
        return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body

    def parents(self) -> dict[int, int]:
        nodes = enumerate(self.tree["nodes"])
        return {child: index for index, node in nodes for child in node.get("children", ())}

    def joints(self, skin_name: str) -> dict[str, int]:
        """The nodes of an armature's bones, by name."""
        skin = next(skin for skin in self.tree["skins"] if skin["name"] == skin_name)
        return {self.tree["nodes"][node]["name"]: node for node in reversed(skin["joints"])}

    def hang(self, node: int, parent: int | None, transform: Array) -> None:
        """Put a node under a parent, or in the scene, with these ten components."""
        nodes, old = self.tree["nodes"], self.parents().get(node)
        for path, components in PATHS.items():
            nodes[node][path] = [float(f"{value:.7g}") for value in transform[components]]
        if old == parent:
            return
        scene = self.tree["scenes"][0]
        holder, field = (scene, "nodes") if old is None else (nodes[old], "children")
        holder[field].remove(node)
        if not holder[field]:
            del holder[field]
        holder, field = (scene, "nodes") if parent is None else (nodes[parent], "children")
        holder.setdefault(field, []).append(node)

    def add_animation(self, name: str, tracks: list[Track]) -> None:
        view = {"buffer": 0, "byteOffset": len(self.binary)}
        view_index = _append(self.tree, "bufferViews", view)

        def accessor(rows: Array, **bounds: list[float]) -> int:
            offset = len(self.binary) - view["byteOffset"]
            self.binary += rows.astype("<f4").tobytes()
            place = {"bufferView": view_index, "byteOffset": offset}
            shape = {"componentType": FLOAT, "count": len(rows), "type": TYPES[rows.shape[1]]}
            return _append(self.tree, "accessors", place | shape | bounds)

        animation: dict[str, Any] = {"name": name}
        inputs: dict[bytes, int] = {}
        for node, path, seconds, knots in tracks:
            if seconds.tobytes() not in inputs:
                bounds = {"min": seconds[:1].tolist(), "max": seconds[-1:].tolist()}
                inputs[seconds.tobytes()] = accessor(seconds[:, None], **bounds)
            # A spline needs two keys.
            kind, rows = ("CUBICSPLINE", knots) if len(knots) > 1 else ("STEP", knots[:, VALUE])
            output = accessor(rows.reshape(-1, knots.shape[2]))
            sampler = {"input": inputs[seconds.tobytes()], "interpolation": kind, "output": output}
            channel = {"sampler": _append(animation, "samplers", sampler)}
            _append(animation, "channels", channel | {"target": {"node": node, "path": path}})
        view["byteLength"] = len(self.binary) - view["byteOffset"]
        _append(self.tree, "animations", animation)


def _append(holder: dict[str, Any], field: str, entry: dict[str, Any]) -> int:
    holder.setdefault(field, []).append(entry)
    return len(holder[field]) - 1
