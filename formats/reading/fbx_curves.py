"""Resamples an FBX's curves for Blender's importers, which join all keys with straight lines.

They also convert Euler angles key by key, which loses all tangents. So each curve that they would
get wrong is given a key on every frame.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...core.steps import Array
from ..fbx_tree import Node, Tree
from . import fbx_keys as keys
from .fbx_keys import Curve
from .frames import MERGED, is_near, rounded, with_whole_frames

NTSC = 1000 / 1001
RATES = {1: 120, 2: 100, 3: 60, 4: 50, 5: 48, 6: 30, 7: 30, 8: 30 * NTSC, 9: 30 * NTSC, 10: 25}
RATES |= {0: 30, 11: 24, 12: 1000, 13: 24 * NTSC, 15: 96, 16: 72, 17: 60 * NTSC, 18: 120 * NTSC}
DEFAULT_RATE = 24
TIME_CODE_HEADER = 1004  # the first header version in which `TCDefinition` counts
OLD_TICKS, NEW_TICKS = 46_186_158_000, 141_120_000  # in a second
MOST_KEYS_A_FRAME = 8


def rate(tree: Tree) -> float:
    rows = (
        *tree.root.all("GlobalSettings", "Properties70", "P"),
        *tree.root.all("Objects", "GlobalSettings", "Properties60", "Property"),
    )
    settings = {values[0]: values[-1] for values in map(Node.values, rows)}
    old = tree.root.value("Version5", "Settings", "FrameRate", default=0)
    fps = float(RATES.get(settings.get(b"TimeMode", -1), settings.get(b"CustomFrameRate", old)))
    return fps if fps > 0 else DEFAULT_RATE


def resample(tree: Tree, fps: float) -> Array | None:
    """Resample in place. Gives the frames where constant keys jump, or None if nothing changed."""
    tick = fps / ticks_a_second(tree)  # in frames
    landings = []
    for nodes in _takes(tree):
        read = ((node, read_curve(tree, node, tick, fps)) for node in nodes)
        curves = [(node, curve) for node, curve in read if len(curve.frames)]
        if not curves:
            continue
        frames = take_frames([curve for _, curve in curves])
        for node, curve in curves:
            if _imports_correctly(curve, frames):
                continue
            values = curve.play(frames)
            kept = slice(None) if np.ptp(values) else np.unique([0, len(frames) - 1])
            write(node, np.round(frames[kept] / tick).astype(np.int64), values[kept])
            landings.append(_landings(curve, frames))
    return np.unique(np.concatenate(landings)) if landings else None


def ticks_a_second(tree: Tree) -> int:
    code = tree.root.value("FBXHeaderExtension", "OtherFlags", "TCDefinition")
    header = tree.root.value("FBXHeaderExtension", "FBXHeaderVersion", default=0)
    is_new = tree.version >= 8000 if code is None or header < TIME_CODE_HEADER else code != 127
    return NEW_TICKS if is_new else OLD_TICKS


def _takes(tree: Tree) -> list[list[Node]]:
    """The curves of each take's layers. Before FBX 7, they are inside the take."""
    old = (list(_channels(take)) for take in tree.root.all("Takes", "Take"))
    return [*old, *_layers(tree, _links(tree)).values()]


def _links(tree: Tree) -> dict[int, list[int]]:
    """Each object's parents, by id."""
    links = defaultdict(list)
    for _, child, parent, *_ in map(Node.values, tree.root.all("Connections", "C")):
        links[child].append(parent)
    return links


def _layers(tree: Tree, links: dict[int, list[int]]) -> dict[int, list[Node]]:
    layers = {node.values()[0] for node in tree.root.all("Objects", "AnimationLayer")}
    curves = defaultdict(list)
    for node in tree.root.all("Objects", "AnimationCurve"):
        above = (owner for parent in links[node.values()[0]] for owner in links[parent])
        curves[next((owner for owner in above if owner in layers), 0)].append(node)
    return curves


def _channels(node: Node) -> Iterator[Node]:
    if any(node.all("Key")):
        yield node
    for child in node.children:
        yield from _channels(child)


def take_frames(curves: list[Curve]) -> Array:
    """The take's whole frames, and its keys between them unless those are too many."""
    keyed = np.unique(np.concatenate([curve.frames for curve in curves]))
    whole = with_whole_frames(np.unique(keyed[[0, -1]]))
    between = keyed[(np.diff(keyed, append=np.inf) > MERGED) & ~is_near(whole, keyed)]
    return np.union1d(whole, between) if len(between) < MOST_KEYS_A_FRAME * len(whole) else whole


def _imports_correctly(curve: Curve, frames: Array) -> bool:
    if is_near(curve.frames, frames).all():
        return not curve.has(keys.CONSTANT).any() or np.diff(curve.frames).max(initial=0) < 1.5
    if curve.frames[0] > frames[0]:
        return False  # until its first key, the importer would play the rest pose
    if not np.ptp(curve.values):
        return not curve.data[:-1, :2].any()
    is_dense = np.diff(curve.frames, append=frames[-1]).max() < 1 + MERGED
    return bool(is_dense and not curve.has(keys.CONSTANT | keys.CUBIC)[:-1].any())


def _landings(curve: Curve, frames: Array) -> Array:
    """For each constant key, the first of the frames that shows the value after its jump."""
    jumps = np.where(curve.has(keys.NEXT)[:-1], curve.frames[:-1] + MERGED, curve.frames[1:])
    return frames[np.searchsorted(frames[:-1], jumps[curve.has(keys.CONSTANT)[:-1]])]


def read_curve(tree: Tree, node: Node, tick: float, fps: float) -> Curve:
    ticks, values, flags, data, weights = (
        _old_keys(node) if node.name == "Channel" else _keys(tree, node)
    )
    frames, first = np.unique(rounded(ticks * tick), return_index=True)
    extrapolation = tuple(_extrapolation(node, f"{side}-Extrapolation") for side in ("Pre", "Post"))
    return Curve(
        frames, values[first], flags[first], data[first], weights[first], fps, extrapolation
    )


def _extrapolation(node: Node, name: str) -> tuple[str, float]:
    mode = node.value(name, "Type", default=b"C")
    repeats = node.value(name, "Repetition", default=-1)
    return mode.decode() if isinstance(mode, bytes) else chr(mode), (
        repeats if repeats >= 0 else np.inf
    )


def _keys(tree: Tree, node: Node) -> tuple[Array, ...]:
    names = "KeyTime", "KeyValueFloat", "KeyAttrFlags", "KeyAttrDataFloat", "KeyAttrRefCount"
    ticks, values, flags, data, runs = (node.value(name, default=np.zeros(0)) for name in names)
    # Not all of these floats are numbers, so newer ASCII files give their bits.
    has_bits = not tree.is_binary and tree.version >= 7200
    data = data.astype(np.int64).astype("<u4").view("<f4") if has_bits else data.astype("<f4")
    rows = np.repeat(np.arange(len(runs)), runs.astype(int))
    data, flags = data.reshape(-1, 4)[rows], flags.astype(np.int64)[rows]
    is_weighted = (flags[:, None] & keys.WEIGHTED) != 0
    weights = np.where(is_weighted, data.view("<u2")[:, 4:6] / 10_000, 1 / 3)
    data[(flags & keys.TCB) == 0, 2] = 0
    return ticks, values.astype(float), flags, data[:, :3].astype(float), weights


def _old_keys(node: Node) -> tuple[Array, ...]:
    """Before FBX 7, a curve is one list of numbers and letters."""
    words, rows = iter(next(node.all("Key")).values()), []
    for ticks in words:
        value, kind = next(words), next(words)
        flags, slopes, weights = keys.LINEAR, [0.0, 0.0], [1 / 3, 1 / 3]
        if kind == b"C":
            flags = keys.CONSTANT | (keys.NEXT if next(words) == b"n" else 0)
        elif kind == b"U":
            flags, slopes, weights = _old_tangents(words)
        rows.append([ticks, value, flags, *slopes, 0, *weights])
    table = np.array(rows, float).reshape(-1, 8)
    return table[:, 0], table[:, 1], table[:, 2].astype(int), table[:, 3:6], table[:, 6:]


def _old_tangents(words: Iterator[Any]) -> tuple[int, list[float], list[float]]:
    mode, weights = next(words), [1 / 3, 1 / 3]
    numbers = [next(words) for _ in range({b"a": 0, b"t": 3}.get(mode, 2))]
    for _ in range({b"t": 0, b"p": 2}.get(mode, 1)):
        for side in {b"a": [0, 1], b"r": [0], b"l": [1]}.get(next(words), []):
            weights[side] = next(words)
    kind = keys.TIME_INDEPENDENT | keys.NO_OVERSHOOT if mode == b"a" else keys.USER
    return keys.CUBIC | kind, numbers if mode in b"sb" else [0, 0], weights


def write(node: Node, ticks: Array, values: Array) -> None:
    fields = {child.name: child for child in node.children}
    if node.name == "Channel":
        rows = zip(ticks.tolist(), values.tolist(), strict=True)
        fields["Key"].set_values("LDC" * len(ticks), [w for row in rows for w in (*row, b"L")])
        fields["KeyCount"].set_values("I", [len(ticks)])
    else:
        fields["KeyTime"].set_array("l", ticks)
        fields["KeyValueFloat"].set_array("f", values)
        fields["KeyAttrFlags"].set_array("i", [keys.LINEAR])
        fields["KeyAttrDataFloat"].set_array("f", [0, 0, 0, 0])
        fields["KeyAttrRefCount"].set_array("i", [len(ticks)])
