"""Merges the animations of .glb files."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import KeyposeError
from ..glb import DEFAULTS, POINTER, GlbDocument
from ..gltf import append
from .paths import NodePath, check_in_model, node_paths

SAME = 1e-5  # values that differ by less are rounded versions of one


class Property(NamedTuple):
    node: NodePath
    name: str  # glTF's path: translation, rotation, scale, weights, or pointer for a camera's view


class GlbClips(GlbDocument):
    """One of the files to merge."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        nodes = self.tree["nodes"]
        bones = {node for skin in self.tree.get("skins", ()) for node in skin["joints"]}
        names = {index: node.get("name", "") for index, node in enumerate(nodes)}
        paths = node_paths(names, self.parents(), bones)
        self.targets: dict[Property, dict[str, Any]] = {}
        self.still: dict[Property, list[float]] = {}  # the values that no animation has set
        for index, node in enumerate(nodes):
            for name, values in self._values(node).items():
                self.still[Property(paths[index], name)] = values
                self.targets[Property(paths[index], name)] = _target(index, node, name)
        by_address = {_address(target): prop for prop, target in self.targets.items()}
        # Each animation's name, and the sampler of each property that it sets.
        self.animations: dict[str, dict[Property, dict[str, Any]]] = {
            animation["name"]: {
                by_address[_address(channel["target"])]: animation["samplers"][channel["sampler"]]
                for channel in animation["channels"]
            }
            for animation in self.tree["animations"]
        }

    @property
    def names(self) -> list[str]:
        return list(self.animations)

    def _values(self, node: dict[str, Any]) -> dict[str, list[float]]:
        values = {name: node.get(name, default) for name, default in DEFAULTS.items()}
        if "mesh" in node and (morphs := self.morphs(node["mesh"])):
            mesh = self.tree["meshes"][node["mesh"]]
            values["weights"] = node.get("weights") or mesh.get("weights", [0] * len(morphs))
        if "camera" in node and (lens := self.tree["cameras"][node["camera"]].get("perspective")):
            values["pointer"] = [lens["yfov"]]
        return values

    def morphs_by_property(self) -> dict[Property, list[str]]:
        return {
            prop: self.morphs(self.tree["nodes"][target["node"]]["mesh"])
            for prop, target in self.targets.items()
            if prop.name == "weights"
        }


class GlbMerger:
    """Call `add` for each file, and then take the bytes."""

    def __init__(self, model: bytes) -> None:
        self._model = GlbClips(model)
        self._model_binary = bytes(self._model.binary)
        self._paths = {prop.node for prop in self._model.still}
        self._morphs = self._model.morphs_by_property()
        self._shared: dict[Property, None] = {}  # what every animation must set, in order
        self._animations: list[tuple[str, dict[Property, Any], dict[Property, list[float]]]] = []
        self._constants: dict[tuple[Any, ...], int] = {}

    def read(self, data: bytes) -> GlbClips:
        """Raises KeyposeError if the model could not play the file's animations."""
        clips = GlbClips(data)
        moved = {prop: None for samplers in clips.animations.values() for prop in samplers}
        check_in_model((prop.node for prop in moved), self._paths, "glTF")
        for prop, morphs in clips.morphs_by_property().items():
            if prop in moved and morphs != self._morphs.get(prop):
                raise KeyposeError('"{}" has other shape keys in the combined file', prop.node[-1])
        return clips

    def add(self, clips: GlbClips, names: dict[str, str]) -> None:
        """`names` has the new name of each animation to take."""
        still = self._model.still
        differing = {
            prop: values
            for prop, values in clips.still.items()
            if len(values) == len(still.get(prop, ()))
            and any(abs(a - b) > SAME for a, b in zip(values, still[prop], strict=True))
        }
        copied = self._copier(clips)
        for old_name, name in names.items():
            samplers = {
                prop: sampler | {end: copied(sampler[end]) for end in ("input", "output")}
                for prop, sampler in clips.animations[old_name].items()
            }
            self._shared |= dict.fromkeys([*samplers, *differing])
            self._animations.append((name, samplers, differing))

    def __bytes__(self) -> bytes:
        model = self._model
        model.tree["animations"] = []
        channels = [
            {"sampler": index, "target": model.targets[prop]}
            for index, prop in enumerate(self._shared)
        ]
        if any(prop.name == "pointer" for prop in self._shared):
            model.pointer("")  # declares the extension
        for name, samplers, differing in self._animations:
            complete = [
                samplers.get(prop) or self._constant(prop, differing.get(prop, model.still[prop]))
                for prop in self._shared
            ]
            animation = {"name": name, "channels": channels, "samplers": complete}
            append(model.tree, "animations", animation)
        return bytes(model)

    def _copier(self, clips: GlbClips) -> Callable[[int], int]:
        """A function that gives the model one of the file's accessors, and returns its index."""
        if clips.binary == self._model_binary and self._has_accessors_of(clips):
            return lambda index: index
        views: dict[int, int] = {}
        accessors: dict[int, int] = {}

        def copied(index: int) -> int:
            if index not in accessors:
                accessor = clips.tree["accessors"][index]
                if (view := accessor["bufferView"]) not in views:
                    place = clips.tree["bufferViews"][view]
                    start = place.get("byteOffset", 0)
                    views[view] = self._add_view(clips.binary[start : start + place["byteLength"]])
                entry = accessor | {"bufferView": views[view]}
                accessors[index] = append(self._model.tree, "accessors", entry)
            return accessors[index]

        return copied

    def _has_accessors_of(self, clips: GlbClips) -> bool:
        return all(
            clips.tree[kind] == self._model.tree[kind][: len(clips.tree[kind])]
            for kind in ("accessors", "bufferViews")
        )

    def _add_view(self, data: bytes | bytearray) -> int:
        binary = self._model.binary
        binary += bytes(-len(binary) % 4)
        view = {"buffer": 0, "byteOffset": len(binary), "byteLength": len(data)}
        binary += data
        return append(self._model.tree, "bufferViews", view)

    def _constant(self, prop: Property, values: list[float]) -> dict[str, Any]:
        """A sampler with one key."""
        width = 1 if prop.name == "weights" else len(values)
        start = self._accessor([0], 1, min=[0], max=[0])
        return {"input": start, "output": self._accessor(values, width)}

    def _accessor(self, values: list[float], width: int, **bounds: list[float]) -> int:
        content = *values, width, *bounds
        if content not in self._constants:
            rows = np.array(values, "<f4").reshape(-1, width)
            view = self._add_view(rows.tobytes())
            self._constants[content] = self._model.add_accessor(rows, bufferView=view, **bounds)
        return self._constants[content]


def _target(index: int, node: dict[str, Any], name: str) -> dict[str, Any]:
    if name != "pointer":
        return {"node": index, "path": name}
    pointer = f"/cameras/{node['camera']}/perspective/yfov"
    return {"path": name, "extensions": {POINTER: {"pointer": pointer}}}


def _address(target: dict[str, Any]) -> tuple[int | str, str]:
    is_node = "node" in target
    return target["node"] if is_node else target["extensions"][POINTER]["pointer"], target["path"]
