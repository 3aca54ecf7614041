"""An FBX file with a model in it, whose nodes can be placed and given takes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from ..core.math.curves import LEFT, RIGHT, VALUE, Curves
from ..core.steps import Array
from .binds import Bind
from .fbx_tree import Node, Tree

SECOND = 46_186_158_000  # in FBX ticks
ORDERS = ("XYZ", "XZY", "YZX", "YXZ", "ZXY", "ZYX")  # the axes in the order that they apply
TRANSFORM = {"Lcl Translation": "T", "Lcl Rotation": "R", "Lcl Scaling": "S"}
CONSTANT, LINEAR, CUBIC, BROKEN = 0x2, 0x104, 0x408, 0x800  # the flags of a key
THIRDS = np.array(0x0D050D05, np.int32).view(np.float32)  # both handles' weights, packed
# The `TimeMode` of the rates that all readers know. Others are custom.
TIME_MODES: dict[float, int] = {120: 1, 100: 2, 60: 3, 50: 4, 48: 5, 30: 6, 25: 10, 24: 11}
CUSTOM_RATE = 14
SCENE = 0  # the id of the root node


@dataclass(frozen=True)
class CurveNode:
    owner: int  # the id of a node, a shape key or a lens
    name: str  # of the property
    channels: list[Curves]  # one for each component; in frames, and in degrees or percent


@dataclass(frozen=True)
class Timing:
    """The frame range and rate of a take, which starts at 0 s."""

    start: float
    end: float
    rate: float
    is_cubic: bool

    def ticks(self, frames: Array) -> Array:
        return np.round((frames.astype(float) - self.start) / self.rate * SECOND).astype(np.int64)


class FbxDocument:
    def __init__(self, data: bytes) -> None:
        self._tree = Tree(data)
        self._objects = self._tree.root.find("Objects")
        self._connections = self._tree.root.find("Connections")
        self._by_id = {node[0]: node for node in self._objects.children}
        self._free_ids = (number for number in count(1000) if number not in self._by_id)
        self._links = [(link[1], link[2], link) for link in self._connections.children]
        self._parent_links = {
            child: link
            for child, parent, link in self._links
            if self._by_id[child].name == "Model"
            and (parent == SCENE or self._by_id[parent].name == "Model")
        }
        self.new_names: dict[int, str] = {}  # by node. They apply when the file is written

    def __bytes__(self) -> bytes:
        for number, name in self.new_names.items():
            model = self._by_id[number]
            model.set(np.int64(number), f"{name}\0\1Model", model[2])
        definitions = self._tree.root.find("Definitions")
        kinds = {node[0]: node for node in definitions.all("ObjectType")}
        counts = Counter(node.name for node in self._objects.children)
        for kind, number in counts.items():
            (kinds.get(kind) or definitions.add("ObjectType", kind)).find("Count").set(number)
        definitions.find("Count").set(counts.total() + 1)  # the global settings count too
        return bytes(self._tree)

    @property
    def root(self) -> Node:
        return self._tree.root

    def name(self, owner: int) -> str:
        return str(self._by_id[owner][1]).partition("\0")[0]

    def objects(self) -> dict[str, int]:
        """The nodes that are not bones, by name."""
        return {self.name(n): n for n in self._parent_links if self._by_id[n][2] != "LimbNode"}

    def parents(self) -> dict[int, int]:
        return {node: link[2] for node, link in self._parent_links.items()}

    def bones(self, armature: int) -> dict[str, int]:
        nodes = [armature]
        for node in nodes:  # breadth first: the list grows as it is walked
            nodes += self._below(node, "Model", "LimbNode")
        return {self.name(node): node for node in nodes[1:]}

    def shape_keys(self, node: int) -> dict[str, int]:
        return {
            self.name(channel): channel
            for mesh in self._below(node, "Geometry", "Mesh")
            for deformer in self._below(mesh, "Deformer", "BlendShape")
            for channel in self._below(deformer, "Deformer", "BlendShapeChannel")
        }

    def lens(self, node: int) -> int:
        [camera] = self._below(node, "NodeAttribute", "Camera")
        return camera

    def add_empty(self, name: str, parent: int) -> int:
        return self._add_model(name, "Null", parent)

    def add_bone(self, name: str, armature: int) -> int:
        bone = self._add_model(name, "LimbNode", armature)
        attribute = self._add("NodeAttribute", name, "NodeAttribute", "LimbNode")
        attribute.add("TypeFlags", "Skeleton")
        self._connect(attribute, self._by_id[bone])
        return bone

    def rebind(self, binds: dict[int, Bind]) -> dict[int, Array]:
        """Keep the skins in place on bones that get other axes and another rest pose.

        Returns the world matrix that each skinned mesh has in that pose.
        """
        meshes = {}
        for mesh in self.objects().values():
            for cluster, bone in self._clusters(mesh):
                if bone in binds:
                    mesh_in_bone = np.linalg.solve(binds[bone].basis, _matrix(cluster, "Transform"))
                    _set_matrix(cluster, "Transform", mesh_in_bone)
                    _set_matrix(cluster, "TransformLink", binds[bone].rest)
                    _set_matrix(cluster, "TransformAssociateModel", np.eye(4))
                    meshes[mesh] = binds[bone].rest @ mesh_in_bone
        rests = meshes | {node: bind.rest for node, bind in binds.items()}
        for pose in self._objects.all("Pose"):
            entries = {entry.value("Node"): entry for entry in pose.all("PoseNode")}
            if entries.keys().isdisjoint(meshes):
                continue
            bones = (node for node in binds if self._by_id[node][2] == "LimbNode")
            for node in [bone for bone in bones if bone not in entries]:
                entries[node] = pose.add("PoseNode")
                entries[node].add("Node", np.int64(node))
            for node in entries.keys() & rests.keys():
                _set_matrix(entries[node], "Matrix", rests[node])
            pose.find("NbPoseNodes").set(len(entries))
        return meshes

    def hang(self, node: int, parent: int) -> None:
        """Give a node another parent."""
        self._parent_links[node].set("OO", np.int64(node), np.int64(parent))

    def place(
        self, node: int, transform: Iterable[Array], order: str, pre: Array, post: Array
    ) -> None:
        """Set a node's transform: translation @ pre @ rotation @ inverse(post) @ scale.

        `pre` and `post` are Euler angles in the order XYZ.
        """
        model = self._by_id[node]
        for name, values in zip(TRANSFORM, transform, strict=True):
            _set(model, name, name, "", "A", *map(float, values))
        _set(model, "RotationActive", "bool", "", "", 1)
        _set(model, "RotationOrder", "enum", "", "", ORDERS.index(order))
        _set(model, "PreRotation", "Vector3D", "Vector", "", *map(float, pre))
        _set(model, "PostRotation", "Vector3D", "Vector", "", *map(float, post))

    def set_rate(self, rate: float) -> None:
        """State the frames a second. The keys' times are in ticks, whatever the rate."""
        settings, mode = self._tree.root.find("GlobalSettings"), TIME_MODES.get(rate, CUSTOM_RATE)
        _set(settings, "TimeMode", "enum", "", "", mode)
        _set(settings, "CustomFrameRate", "double", "Number", "", float(rate))

    def add_take(self, name: str, tracks: Iterable[CurveNode], timing: Timing) -> int:
        """Returns the bytes that the take adds to the file."""
        objects, links = self._objects.children, self._connections.children
        first_object, first_link = len(objects), len(links)
        span = timing.ticks(np.array([timing.start, timing.end]))
        stack = self._add("AnimationStack", name, "AnimStack")
        for kind in ("Local", "Reference"):
            _set(stack, f"{kind}Start", "KTime", "Time", "", span[0])
            _set(stack, f"{kind}Stop", "KTime", "Time", "", span[1])
        layer = self._add("AnimationLayer", name, "AnimLayer")
        layer.is_block = True
        self._connect(layer, stack)
        for track in tracks:
            self._add_track(layer, track, timing)

        takes = self._tree.root.find("Takes")
        if not takes.find("Current")[0]:  # the first take is the one that the file opens on
            takes.find("Current").set(name)
            document = self._tree.root.find("Documents").find("Document")
            _set(document, "ActiveAnimStackName", "KString", "", "", name)
            settings = self._tree.root.find("GlobalSettings")
            _set(settings, "TimeSpanStop", "KTime", "Time", "", span[1])
        take = takes.add("Take", name)
        take.add("FileName", f"{name}.tak")
        take.add("LocalTime", *span)
        take.add("ReferenceTime", *span)
        return sum(map(self._tree.size, [*objects[first_object:], *links[first_link:], take]))

    def _add_track(self, layer: Node, track: CurveNode, timing: Timing) -> None:
        owner = self._by_id[track.owner]
        group = self._add(
            "AnimationCurveNode", TRANSFORM.get(track.name, track.name), "AnimCurveNode"
        )
        self._connect(group, layer)
        self._connect(group, owner, track.name)
        components = "XYZ" if track.name in TRANSFORM else [track.name]
        for component, channel in zip(components, track.channels, strict=True):
            _set(
                group, f"d|{component}", "Number", "", "A", channel.coefficients[0, VALUE, 0].item()
            )
            curve = self._add("AnimationCurve", "", "AnimCurve")
            _add_keys(curve, channel, timing)
            self._connect(curve, group, f"d|{component}")
        if stored := _property(owner, track.name):  # mark it as animated
            _, kind, label, _, *values = stored.values()
            stored.set(track.name, kind.decode(), label.decode(), "A+", *values)

    def _clusters(self, mesh: int) -> Iterator[tuple[Node, int]]:
        """The clusters of a node's skin, each with its bone."""
        for geometry in self._below(mesh, "Geometry", "Mesh"):
            for skin in self._below(geometry, "Deformer", "Skin"):
                for cluster in self._below(skin, "Deformer", "Cluster"):
                    for bone in self._below(cluster, "Model", "LimbNode"):
                        yield self._by_id[cluster], bone

    def _add_model(self, name: str, subtype: str, parent: int) -> int:
        model = self._add("Model", name, "Model", subtype)
        model.add("Version", 232)
        _set(model, "InheritType", "enum", "", "", 1)  # as Blender's own nodes have it
        self._connect(model, self._by_id[parent])
        self._by_id[model[0]] = model
        if subtype == "LimbNode":
            _set(model, "DefaultAttributeIndex", "int", "Integer", "", 0)
            self._parent_links[model[0]] = self._connections.children[-1]
        return int(model[0])

    def _add(self, kind: str, name: str, suffix: str, subtype: str = "") -> Node:
        number = np.int64(next(self._free_ids))
        return self._objects.add(kind, number, f"{name}\0\1{suffix}", subtype)

    def _connect(self, child: Node, parent: Node, *name: str) -> None:
        ids = np.int64(child[0]), np.int64(parent[0])
        self._connections.add("C", "OP" if name else "OO", *ids, *name)

    def _below(self, owner: int, kind: str, subtype: str) -> list[int]:
        children = [self._by_id[child] for child, parent, _ in self._links if parent == owner]
        return [node[0] for node in children if node.name == kind and node[2] == subtype]


def _property(owner: Node, name: str) -> Node | None:
    return next((entry for entry in owner.all("Properties70", "P") if entry[0] == name), None)


def _set(owner: Node, name: str, *values: object) -> None:
    (_property(owner, name) or owner.find("Properties70").add("P")).set(name, *values)


def _matrix(owner: Node, name: str) -> Array:
    return np.asarray(owner.value(name).reshape(4, 4).T)


def _set_matrix(owner: Node, name: str, matrix: Array) -> None:
    owner.find(name).set(matrix.T.astype("<f8").ravel())


def _add_keys(curve: Node, channel: Curves, timing: Timing) -> None:
    """A key's attributes shape the segment after it, so they hold the next key's left slope."""
    coefficients = (channel.coefficients[..., 0] * [timing.rate, 1, timing.rate]).astype(np.float32)
    # A row of `shapes`: the right slope, the next left slope, the packed weights, and a zero.
    flags, shapes = (
        np.full(len(coefficients), LINEAR, np.int32),
        np.zeros((len(coefficients), 4), np.float32),
    )
    shapes[:, 2] = THIRDS
    if timing.is_cubic:
        flags[:] = np.where(coefficients[:, LEFT] == coefficients[:, RIGHT], CUBIC, CUBIC | BROKEN)
        shapes[:, 0], shapes[:-1, 1] = coefficients[:, RIGHT], coefficients[1:, LEFT]
    if channel.constant is not None:
        flags[channel.constant[:, 0]], shapes[channel.constant[:, 0], :2] = CONSTANT, 0
    # A run of keys with the same attributes stores them once, with its length.
    run_starts = np.flatnonzero(np.append(True, np.diff(np.c_[flags, shapes], axis=0).any(1)))
    curve.add("Default", coefficients[0, VALUE].item())
    curve.add("KeyVer", 4008)
    curve.add("KeyTime", timing.ticks(channel.times))
    curve.add("KeyValueFloat", coefficients[:, VALUE])
    curve.add("KeyAttrFlags", flags[run_starts])
    curve.add("KeyAttrDataFloat", shapes[run_starts])
    curve.add("KeyAttrRefCount", np.diff(run_starts, append=len(coefficients)).astype(np.int32))
