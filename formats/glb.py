"""An exported .glb in memory, whose nodes can be placed and given animations."""

import json
from typing import Any, NamedTuple

import numpy as np

from ..core.math.curves import LEFT, RIGHT, VALUE, Curves
from ..core.model.motion import SAME_FRAME
from ..core.model.rig import LOCATION, ROTATION, SCALE
from ..core.steps import Array
from .binds import Bind
from .gltf import Container, append

# Each property's components in a pose, in glTF's order: its quaternions end with w.
PATHS = {
    "translation": np.r_[LOCATION],
    "rotation": np.roll(np.r_[ROTATION], -1),
    "scale": np.r_[SCALE],
}
DEFAULTS = {"translation": [0, 0, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}
SHORT = 32767  # the 16-bit integer that stands for 1
POINTER = "KHR_animation_pointer"
TIMES_COST = 9  # the size of an accessor's JSON text, counted in 16-bit keys
CUT = 0.8 * SAME_FRAME  # in frames: how long a jump takes in a track that also has smooth keys


class Sampler(NamedTuple):
    """One animated property."""

    target: dict[str, Any]
    curves: Curves  # in frames
    columns: Array  # of the curves, in the file's order
    rounded: bool = False  # a rotation that may be stored in 16 bits


def rounded(quaternions: Array) -> Array:
    return np.asarray(np.round(quaternions * SHORT) / SHORT)


class GlbDocument(Container):
    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self.new_names: dict[int, str] = {}  # by node. They apply when the file is written

    def __bytes__(self) -> bytes:
        for node, name in self.new_names.items():
            self.tree["nodes"][node]["name"] = name
        return super().__bytes__()

    def parents(self) -> dict[int, int]:
        nodes = enumerate(self.tree["nodes"])
        return {child: index for index, node in nodes for child in node.get("children", ())}

    def joints(self, skin_name: str) -> dict[str, int]:
        """The nodes of an armature's bones, by name."""
        skin = next(skin for skin in self.tree["skins"] if skin["name"] == skin_name)
        return {self.tree["nodes"][node]["name"]: node for node in reversed(skin["joints"])}

    def objects(self) -> dict[str, int]:
        """The nodes that are not bones, by name."""
        bones = {node for skin in self.tree.get("skins", ()) for node in skin["joints"]}
        nodes = enumerate(self.tree.get("nodes", ()))
        return {node.get("name"): index for index, node in nodes if index not in bones}

    def add_empty(self, name: str) -> None:
        node = append(self.tree, "nodes", {"name": name})
        self.tree["scenes"][0].setdefault("nodes", []).append(node)

    def add_bone(self, name: str, armature: int) -> int:
        """Add a joint to an armature's skins. `rebind` must follow, to give it a bind matrix."""
        bone, holder = append(self.tree, "nodes", {"name": name}), self.tree["nodes"][armature]
        for skin in self.tree["skins"]:
            if not set(skin["joints"]).isdisjoint(holder["children"]):
                skin["joints"].append(bone)
        holder["children"].append(bone)
        return bone

    def rebind(self, binds: dict[int, Bind]) -> None:
        """Keep the skins in place on joints that get other axes, and bind the added joints."""
        for skin in (skin for skin in self.tree["skins"] if skin["joints"][0] in binds):
            accessor = self.tree["accessors"][skin["inverseBindMatrices"]]
            start = self.tree["bufferViews"][accessor["bufferView"]].get("byteOffset", 0)
            stored = np.frombuffer(bytes(self.binary), "<f4", 16 * accessor["count"], start)
            bases, rests = np.array([binds[joint] for joint in skin["joints"]]).swapaxes(0, 1)
            old = stored.reshape(-1, 4, 4).swapaxes(1, 2)
            kept = np.linalg.solve(bases[: len(old)], old)
            added = np.linalg.solve(rests[len(old) :], (rests[0] @ kept[0])[None])
            inverses = np.concatenate([kept, added])
            inverses[:, 3] = 0, 0, 0, 1  # the validator wants this row exact
            data = inverses.swapaxes(1, 2).astype("<f4").tobytes()
            self._replace_view(accessor["bufferView"], data)
            accessor["count"] = len(inverses)

    def _replace_view(self, index: int, data: bytes) -> None:
        """Give a buffer view other bytes, and shift the views that follow it."""
        view = self.tree["bufferViews"][index]
        start, length = view.get("byteOffset", 0), view["byteLength"]
        self.binary[start : start + length] = data
        view["byteLength"] = len(data)
        for later in self.tree["bufferViews"]:
            if later.get("byteOffset", 0) > start:
                later["byteOffset"] += len(data) - length

    def morphs(self, mesh: int) -> list[str]:
        return list(self.tree["meshes"][mesh].get("extras", {}).get("targetNames", ()))

    def pointer(self, path: str) -> dict[str, Any]:
        """A target outside the nodes, by KHR_animation_pointer. Other players ignore it."""
        if POINTER not in self.tree.setdefault("extensionsUsed", []):
            self.tree["extensionsUsed"].append(POINTER)
        return {"path": "pointer", "extensions": {POINTER: {"pointer": path}}}

    def hang(self, node: int, parent: int | None, transform: Array) -> None:
        """Put a node under a parent, or in the scene, with these ten components."""
        nodes, old = self.tree["nodes"], self.parents().get(node)
        for path, components in PATHS.items():
            nodes[node][path] = _shortened(transform[components])
            if nodes[node][path] == DEFAULTS[path]:
                del nodes[node][path]
        if old == parent:
            return
        scene = self.tree["scenes"][0]
        holder, field = (scene, "nodes") if old is None else (nodes[old], "children")
        holder[field].remove(node)
        if not holder[field]:
            del holder[field]
        holder, field = (scene, "nodes") if parent is None else (nodes[parent], "children")
        holder.setdefault(field, []).append(node)

    def add_animation(
        self, name: str, channels: list[Sampler], interpolation: str, start: float, rate: float
    ) -> int:
        """Add an animation that starts at the frame `start` and plays `rate` frames a second.

        Returns the bytes that it takes: its keys, and the text that describes them.
        """
        view = {"buffer": 0, "byteOffset": len(self.binary)}
        view_index = append(self.tree, "bufferViews", view)
        known: dict[tuple[Any, ...], int] = {}

        def accessor(rows: Array, **more: Any) -> int:
            content = rows.tobytes(), rows.shape, *more
            if content not in known:
                offset = len(self.binary) - view["byteOffset"]
                place = {"bufferView": view_index, "byteOffset": offset}
                known[content] = self.add_accessor(rows, **place, **more)
                self.binary += rows.tobytes()
            return known[content]

        animation: dict[str, Any] = {"name": name}
        for target, curves, columns, is_rounded in channels:
            kind, seconds, coefficients = _keys(curves, interpolation, start, rate)
            rows = (coefficients if kind == "CUBICSPLINE" else coefficients[:, VALUE])[..., columns]
            rows = rows.reshape(-1, 1 if target["path"] == "weights" else len(columns))
            low, high = ([float(str(time))] for time in seconds[[0, -1]])
            sampler: dict[str, Any] = {"input": accessor(seconds[:, None], min=low, max=high)}
            if is_rounded and kind == "LINEAR" and np.ptp(rows, axis=0).any():
                sampler["output"] = accessor(np.round(rows * SHORT).astype("<i2"), normalized=True)
            else:
                sampler["output"] = accessor(rows.astype("<f4"))
            if kind != "LINEAR":
                sampler["interpolation"] = kind
            channel = {"sampler": append(animation, "samplers", sampler), "target": target}
            append(animation, "channels", channel)
        view["byteLength"] = len(self.binary) - view["byteOffset"]
        append(self.tree, "animations", animation)
        accessors = [self.tree["accessors"][index] for index in known.values()]
        text = json.dumps([animation, view, *accessors], separators=(",", ":"))
        return view["byteLength"] + len(text)


def _keys(
    curves: Curves, interpolation: str, start: float, rate: float
) -> tuple[str, Array, Array]:
    """A sampler's interpolation, its times, and its coefficients with slopes per second."""
    seconds = ((curves.times - start) / rate).astype("<f4")
    coefficients = curves.coefficients * [[rate], [1], [rate]]
    kind = "CUBICSPLINE" if interpolation == "CUBIC" and len(coefficients) > 1 else "LINEAR"
    if curves.constant is None:
        return kind, seconds, coefficients
    # A step must have happened on its own frame, however a player rounds the time.
    held = curves.constant[:-1]
    cuts = np.flatnonzero(held.any(1)) + 1
    seconds[cuts] = np.nextafter(seconds[cuts], np.float32(0))
    if held.all():
        return "STEP", seconds, coefficients
    before = coefficients[cuts]
    before[:, VALUE] = np.where(held[cuts - 1], coefficients[cuts - 1, VALUE], before[:, VALUE])
    before[:, LEFT] *= ~held[cuts - 1]
    coefficients[cuts - 1, RIGHT] *= ~held[cuts - 1]
    before[:, RIGHT] = coefficients[cuts, LEFT] = 0
    early = seconds[cuts] - np.maximum(np.float32(CUT / rate), np.spacing(seconds[cuts]))
    return kind, np.insert(seconds, cuts, early), np.insert(coefficients, cuts, before, 0)


def _shortened(vector: Array) -> list[float]:
    """The vector, rounded to about six digits of its largest component."""
    largest = float(np.abs(vector).max())
    decimals = 6 - int(np.ceil(np.log10(largest) - 0.3)) if largest else 0
    values = (round(value, decimals) for value in vector.tolist())
    return [int(value) if value.is_integer() else value for value in values]
