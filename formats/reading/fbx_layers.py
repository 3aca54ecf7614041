"""An FBX take's animation layers, blended into one, since importers make an action of each."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ...core.steps import Array
from ..fbx_tree import Node, Tree
from . import fbx_curves
from .fbx_keys import Curve

ADDITIVE, OVERRIDE = 0, 1  # a layer's blend mode; the third fades between itself and those below
ORDERS = ("xyz", "xzy", "yzx", "yxz", "zxy", "zyx", "xyz")
ROTATION, SCALING = b"Lcl Rotation", b"Lcl Scaling"

Target = tuple[int, bytes]  # an object's id and its property


class LayerCurves(NamedTuple):
    """What one layer gives a property."""

    node: int
    components: dict[bytes, Curve | float]

    def play(self, names: list[bytes], frames: Array) -> Array:
        """(T, components)."""
        parts = (self.components.get(name, 0.0) for name in names)
        columns = [p.play(frames) if isinstance(p, Curve) else frames * 0 + p for p in parts]
        return np.stack(columns, 1)


def merge(tree: Tree, fps: float) -> bool:
    """Leave each take one layer, with a key on every frame. Returns whether any had more."""
    takes = [take.values()[0] for take in tree.root.all("Objects", "AnimationStack")]
    if len(list(tree.root.all("Objects", "AnimationLayer"))) <= len(takes):
        return False
    graph = _Graph(tree, fps)
    stacks = [[layer for layer, _ in graph.below(take, "AnimationLayer")] for take in takes]
    stacks = [layers for layers in stacks if any(map(graph.tracks, layers[1:]))]
    for layers in stacks:
        _merge(graph, layers)
    return bool(stacks)


def _merge(graph: "_Graph", layers: list[int]) -> None:
    tracks = {layer: graph.tracks(layer) for layer in layers}
    all_tracks = [
        (target, track)
        for layer_tracks in tracks.values()
        for target, track in layer_tracks.items()
    ]
    curves = [
        c for _, track in all_tracks for c in track.components.values() if isinstance(c, Curve)
    ]
    if not curves:
        return
    frames = fbx_curves.take_frames(curves)
    weights = {}
    for layer in layers:
        keyed = (track for target, track in all_tracks if target == (layer, b"Weight"))
        percent = graph.setting(layer, b"Weight", 100)
        for track in keyed:
            percent = track.play(list(track.components), frames)
        weights[layer] = np.clip(percent / 100, 0, 1) * np.ones((len(frames), 1))
    active = [layer for layer in layers if not graph.setting(layer, b"Mute", 0)]
    active = [layer for layer in active if graph.setting(layer, b"Solo", 0)] or active

    merged = {target: track for target, track in reversed(all_tracks) if target[0] not in layers}
    kept = {track.node for track in merged.values()}
    graph.unlink({track.node for _, track in all_tracks}, kept, layers)
    for target, track in merged.items():
        (owner, name), names = target, sorted(track.components)
        rest = graph.settings(owner).get(name, [float(name == SCALING)])
        values = np.broadcast_to(np.array(rest, float)[-len(names) :], (len(frames), len(names)))
        order = ORDERS[int(graph.setting(owner, b"RotationOrder", 0))]
        for layer in (layer for layer in active if target in tracks[layer]):
            above = tracks[layer][target].play(names, frames)
            mode = OVERRIDE if layer == layers[0] else graph.setting(layer, b"BlendMode", ADDITIVE)
            weight = weights[layer]
            if mode == OVERRIDE:
                values = above
            elif name == ROTATION and not graph.setting(layer, b"RotationAccumulationMode", 0):
                values = _blended_rotation(values, above, weight, order, mode == ADDITIVE)
            elif name == SCALING and not graph.setting(layer, b"ScaleAccumulationMode", 0):
                below = values if mode == ADDITIVE else _power(values, 1 - weight)
                values = below * _power(above, weight)
            else:
                values = values + weight * (above if mode == ADDITIVE else above - values)
        graph.link("OO", track.node, layers[0])
        for component, column in zip(names, values.T, strict=True):
            graph.link("OP", graph.add_curve(frames, column), track.node, component.decode())


def _blended_rotation(below: Array, above: Array, weight: Array, order: str, adds: bool) -> Array:
    """Euler angles in degrees, (T, 3): the product of two rotations, or their slerp."""
    axes = ["xyz".index(axis) for axis in order]
    start, end = (Rotation.from_euler(order, at[:, axes], degrees=True) for at in (below, above))
    turn = end if adds else start.inv() * end
    angles = (start * Rotation.from_rotvec(weight * turn.as_rotvec())).as_euler(order, degrees=True)
    return np.unwrap(angles, period=360, axis=0)[:, np.argsort(axes)]


def _power(values: Array, exponent: Array) -> Array:
    return np.where(exponent > 0, np.sign(values) * np.abs(values) ** exponent, 1)


class _Graph:
    """The file's objects by id, and the connections between them."""

    def __init__(self, tree: Tree, fps: float) -> None:
        self.tree, self.fps = tree, fps
        self.tick = fps / fbx_curves.ticks_a_second(tree)
        self.objects, self.links = tree.root.find("Objects"), tree.root.find("Connections")
        self.nodes = {node.values()[0]: node for node in self.objects.children}
        self.free_ids = (number for number in count(1) if number not in self.nodes)
        self.children, self.parents = defaultdict(list), defaultdict(list)
        for _, child, parent, *name in map(Node.values, self.links.all("C")):
            self.children[parent].append((child, b"".join(name[-1:])))
            self.parents[child].append((parent, b"".join(name[-1:])))

    def below(self, parent: int, kind: str) -> Iterator[tuple[int, bytes]]:
        """The children of this kind in order, each with the property that it is connected to."""
        for child, name in self.children[parent]:
            if child in self.nodes and self.nodes[child].name == kind:
                yield child, name

    def settings(self, owner: int) -> dict[bytes, list[Any]]:
        rows = self.nodes[owner].all("Properties70", "P") if owner in self.nodes else ()
        return {values[0]: values[4:] for values in map(Node.values, rows) if values[4:]}

    def setting(self, owner: int, name: bytes, default: float) -> Any:
        return self.settings(owner).get(name, [default])[0]

    def tracks(self, layer: int) -> dict[Target, LayerCurves]:
        tracks: dict[Target, LayerCurves] = {}
        for node, _ in self.below(layer, "AnimationCurveNode"):
            defaults = self.settings(node).items()
            components = {name: values[0] for name, values in defaults if name.startswith(b"d|")}
            for child, name in self.below(node, "AnimationCurve"):
                curve = fbx_curves.read_curve(self.tree, self.nodes[child], self.tick, self.fps)
                if len(curve.frames):
                    components[name] = curve
            if components and not any(isinstance(part, bytes) for part in components.values()):
                targets = (target for target in self.parents[node] if target[1])
                tracks |= dict.fromkeys(targets, LayerCurves(node, components))
        return tracks

    def unlink(self, tracks: set[int], kept: set[int], layers: list[int]) -> None:
        """Remove the upper layers and all curves. The `kept` tracks stay on their properties."""
        curves = {curve for track in tracks for curve, _ in self.below(track, "AnimationCurve")}
        gone = {*layers[1:], *curves, *(tracks - kept)}
        self.objects.children = [n for n in self.objects.children if n.values()[0] not in gone]
        pairs = ((link, *link.values()[1:3]) for link in self.links.children)
        self.links.children = [
            link
            for link, child, parent in pairs
            if not (child in gone or parent in gone or (child in kept and parent == layers[0]))
        ]

    def link(self, kind: str, child: int, parent: int, *name: str) -> None:
        self.links.children.append(self._node("C", kind, np.int64(child), np.int64(parent), *name))

    def add_curve(self, frames: Array, values: Array) -> int:
        number = next(self.free_ids)
        name = "\0\1AnimCurve" if self.tree.is_binary else "AnimCurve::"
        curve = self._node("AnimationCurve", np.int64(number), name, "")
        arrays = "KeyTime", "KeyValueFloat", "KeyAttrFlags", "KeyAttrDataFloat", "KeyAttrRefCount"
        curve.is_block, curve.children = True, [self._node(array) for array in arrays]
        for array in curve.children:
            array.is_block = not self.tree.is_binary
        fbx_curves.write(curve, np.round(frames / self.tick).astype(np.int64), values)
        self.objects.children.append(curve)
        return number

    def _node(self, name: str, *values: Any) -> Node:
        words = (f'"{value}"' if isinstance(value, str) else str(value) for value in values)
        node = Node(name, ",".join(words).encode())
        if self.tree.is_binary:
            node.set(*values)
        return node
