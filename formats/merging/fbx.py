"""Merges the takes of binary FBX files."""

import pickle
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, count
from typing import NamedTuple, cast

import numpy as np
from scipy.spatial.transform import Rotation

from ...core.errors import KeyposeError
from ..fbx import LINEAR, THIRDS, TRANSFORM
from ..fbx_tree import Node, Tree
from .paths import NodePath, check_in_model, node_paths

ANIMATION = {"AnimationStack", "AnimationLayer", "AnimationCurveNode", "AnimationCurve"}
# What can be animated on each class of object, with the values that it has unless stated.
DEFAULTS: dict[str, dict[str, list[float]]] = {
    "Model": {"Lcl Translation": [0] * 3, "Lcl Rotation": [0] * 3, "Lcl Scaling": [1] * 3},
    "BlendShapeChannel": {"DeformPercent": [0]},
    "Camera": {"FocalLength": [0]},
}
SAME = 1e-5  # values that differ by less are rounded versions of one
SAME_AXES = np.radians(0.1)
TO_PROPERTY = b"S\2\0\0\0OP"  # how the values start of a connection that names a property


class Property(NamedTuple):
    owner: NodePath  # a shape key's or a lens's goes on from that of its node
    name: str


Track = list[list[Node]]  # for each component, the fields of its curve


@dataclass(frozen=True)
class Take:
    name: str
    stop: np.int64  # in ticks. It starts at 0
    packed_tracks: bytes  # by property. As nodes, thousands of takes would fill the memory
    differing: dict[Property, list[float]]  # the still values that are not the model's


class FbxClips:
    """One of the files to merge."""

    def __init__(self, data: bytes) -> None:
        self.tree = Tree(data)
        self.objects = {node[0]: node for node in self.tree.root.find("Objects").children}
        # By id: the objects that are connected to it, each with the property that it drives.
        self._sources: dict[int, list[tuple[int, str]]] = defaultdict(list)
        for link in self.tree.root.all("Connections", "C"):
            _, source, target, *name = link.values()
            self._sources[target].append((source, b"".join(name).decode()))
        self.owners = self._owners()
        self.still = {
            Property(path, name): _stated(self.objects[owner], name, default)
            for path, owner in self.owners.items()
            for name, default in DEFAULTS[_class_of(self.objects[owner])].items()
        }
        driven = {
            source: Property(path, name)
            for path, owner in self.owners.items()
            for source, name in self._sources[owner]
            if name
        }
        stacks = (n for n, node in self.objects.items() if node.name == "AnimationStack")
        self.takes = {
            stack: {
                driven[group]: [self.objects[curve].children for curve, _ in self._sources[group]]
                for layer, _ in self._sources[stack]
                for group, _ in self._sources[layer]
            }
            for stack in stacks
        }

    @property
    def names(self) -> list[str]:
        return [_name(self.objects[stack]) for stack in self.takes]

    def _owners(self) -> dict[NodePath, int]:
        """The nodes, with their shape keys and lenses."""
        names = {n: _name(node) for n, node in self.objects.items() if node.name == "Model"}
        parents = {child: n for n in names for child, _ in self._sources[n] if child in names}
        bones = {n for n in names if self.objects[n][2] == "LimbNode"}
        owners = {}
        for node, path in node_paths(names, parents, bones).items():
            owners[path] = node
            owners |= {(*path, "lens"): lens for lens in self._below([node], "Camera")}
            deformers = self._below(self._below([node], "Mesh"), "BlendShape")
            for key in self._below(deformers, "BlendShapeChannel"):
                owners[*path, _name(self.objects[key])] = key
        return owners

    def _below(self, owners: list[int], subtype: str) -> list[int]:
        sources = (source for owner in owners for source, name in self._sources[owner] if not name)
        parts = (source for source in sources if self.objects[source].name != "Model")
        return [part for part in parts if self.objects[part][2] == subtype]

    def axes(self, owner: NodePath) -> tuple[list[float], Rotation]:
        """What a node's angles mean: their order, and the rotation that they start from."""
        node = self.objects[self.owners[owner]]
        rest = Rotation.from_euler("xyz", _stated(node, "PreRotation", [0] * 3), degrees=True)
        return _stated(node, "RotationOrder", [0]), rest


class FbxMerger:
    """Call `add` for each file, and then take the bytes."""

    def __init__(self, model: bytes) -> None:
        self._model = FbxClips(model)
        self._axes = {path: self._model.axes(path) for path in self._model.owners}
        self._shared: dict[Property, None] = {}  # what every take must set, in order
        self._takes: list[Take] = []
        self._free_ids = (np.int64(n) for n in count(1000) if n not in self._model.objects)

    def read(self, data: bytes) -> FbxClips:
        """Raises KeyposeError if the model could not play the file's takes."""
        clips = FbxClips(data)
        moved = (prop.owner for tracks in clips.takes.values() for prop in tracks)
        check_in_model(moved, self._model.owners, "FBX")
        for path in filter(self._axes.__contains__, clips.owners):
            (order, rest), (model_order, model_rest) = clips.axes(path), self._axes[path]
            if order != model_order or not rest.approx_equal(model_rest, SAME_AXES):
                raise KeyposeError('"{}" has other axes in the combined FBX', path[-1])
        return clips

    def add(self, clips: FbxClips, names: dict[str, str]) -> None:
        """`names` has the new name of each take to add."""
        still = self._model.still
        differing = {
            prop: values
            for prop, values in clips.still.items()
            if any(abs(a - b) > SAME for a, b in zip(values, still.get(prop, values), strict=True))
        }
        for number, tracks in clips.takes.items():
            stack = clips.objects[number]
            if not (name := names.get(_name(stack))):
                continue
            [stop] = _stated(stack, "LocalStop", [0])
            packed = zlib.compress(pickle.dumps(tracks), 1)
            self._shared |= dict.fromkeys([*tracks, *differing])
            self._takes.append(Take(name, np.int64(stop), packed, differing))

    def __bytes__(self) -> bytes:
        model, root = self._model, self._model.tree.root
        objects, connections = root.find("Objects"), root.find("Connections")
        old = {number for number, node in model.objects.items() if node.name in ANIMATION}
        objects.children = [node for number, node in model.objects.items() if number not in old]
        connections.children = [link for link in connections.children if link[1] not in old]
        self._describe(root)
        # The takes' nodes are made while the file is written, which comes to the links last.
        links: list[bytes] = []
        made = (node for take in self._takes for node in self._nodes(take, links))
        linked = (Node("C", raw, 3 + raw.startswith(TO_PROPERTY)) for raw in links)
        objects.children = cast(list[Node], chain(objects.children, made))
        connections.children = cast(list[Node], chain(connections.children, linked))
        return bytes(model.tree)

    def _describe(self, root: Node) -> None:
        """Bring all that the file says about its takes up to date."""
        takes, first = root.find("Takes"), self._takes[0]
        takes.children = []
        takes.add("Current", first.name)
        for take in self._takes:
            entry = takes.add("Take", take.name)
            entry.add("FileName", f"{take.name}.tak")
            entry.add("LocalTime", np.int64(0), take.stop)
            entry.add("ReferenceTime", np.int64(0), take.stop)
        _restate(root.find("Documents").find("Document"), "ActiveAnimStackName", first.name)
        _restate(root.find("GlobalSettings"), "TimeSpanStop", first.stop)
        for prop in self._shared:
            owner = self._model.objects[self._model.owners[prop.owner]]
            _restate(owner, prop.name, *map(float, self._model.still[prop]), flags="A+")

        curves = sum(len(self._model.still[prop]) for prop in self._shared)
        per_take = {"Stack": 1, "Layer": 1, "CurveNode": len(self._shared), "Curve": curves}
        counts = Counter(node.name for node in root.find("Objects").children)
        counts.update({f"Animation{kind}": n * len(self._takes) for kind, n in per_take.items()})
        definitions = root.find("Definitions")
        for kind in definitions.all("ObjectType"):
            if kind[0] in ANIMATION:
                kind.find("Count").set(counts[kind[0]])
        definitions.find("Count").set(counts.total() + 1)  # the global settings count too

    def _nodes(self, take: Take, links: list[bytes]) -> Iterator[Node]:
        """A take's objects. The values of their connections are added to `links`."""
        made, link = Node(""), Node("C")

        def add(kind: str, name: str) -> tuple[np.int64, Node]:
            number = next(self._free_ids)
            node = made.add(f"Animation{kind}", number, f"{name}\0\1Anim{kind}", "")
            node.is_block = True
            return number, node

        def connect(source: np.int64, target: int | np.int64, *name: str) -> None:
            link.set("OP" if name else "OO", source, np.int64(target), *name)
            links.append(link.raw)

        (stack_id, stack), (layer_id, _) = add("Stack", take.name), add("Layer", take.name)
        connect(layer_id, stack_id)
        for kind in ("Local", "Reference"):
            for end, ticks in (("Start", np.int64(0)), ("Stop", take.stop)):
                stack.find("Properties70").add("P", kind + end, "KTime", "Time", "", ticks)
        tracks: dict[Property, Track] = pickle.loads(zlib.decompress(take.packed_tracks))
        for prop in self._shared:
            still = take.differing.get(prop, self._model.still[prop])
            track = tracks.get(prop) or [_constant(value, take.stop) for value in still]
            group_id, group = add("CurveNode", TRANSFORM.get(prop.name, prop.name))
            connect(group_id, layer_id)
            connect(group_id, self._model.owners[prop.owner], prop.name)
            components = "XYZ" if prop.name in TRANSFORM else [prop.name]
            for component, fields in zip(components, track, strict=True):
                curve_id, curve = add("Curve", "")
                curve.children = fields
                default = curve.value("Default")
                group.find("Properties70").add("P", f"d|{component}", "Number", "", "A", default)
                connect(curve_id, group_id, f"d|{component}")
        return iter(made.children)


def _constant(value: float, stop: np.int64) -> list[Node]:
    """The fields of a curve that has one value throughout a take."""
    curve, times = Node(""), np.array(sorted({0, int(stop)}), np.int64)
    curve.add("Default", float(value))
    curve.add("KeyVer", 4008)
    curve.add("KeyTime", times)
    curve.add("KeyValueFloat", np.full(len(times), value, np.float32))
    curve.add("KeyAttrFlags", np.array([LINEAR], np.int32))
    curve.add("KeyAttrDataFloat", np.array([0, 0, THIRDS, 0], np.float32))
    curve.add("KeyAttrRefCount", np.array([len(times)], np.int32))
    return curve.children


def _name(node: Node) -> str:
    return str(node[1]).partition("\0")[0]


def _class_of(node: Node) -> str:
    return "Model" if node.name == "Model" else str(node[2])


def _rows(owner: Node, name: str) -> Iterator[Node]:
    return (
        row for row in owner.all("Properties70", "P") if name.encode() in row.raw and row[0] == name
    )


def _stated(owner: Node, name: str, default: list[float]) -> list[float]:
    return next((row.values()[4:] for row in _rows(owner, name)), default)


def _restate(owner: Node, name: str, *values: object, flags: str = "") -> None:
    for row in _rows(owner, name):
        row.set(name, row[1], row[2], flags, *values)
