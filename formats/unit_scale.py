"""Applies a node's uniform scale, as Apply Scale does in Blender. The file plays as before.

The node gets a scale of one, and all lengths below it take the factor: translations, vertices and
bind poses. A scale that is uneven, mirrored or animated stays, and so does one over a mesh that
other nodes share.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.math.curves import Curves
from ..core.steps import Array
from .fbx import SCENE, CurveNode, FbxDocument
from .fbx_tree import Node
from .glb import GlbDocument, Sampler

EVEN = 1e-5  # the relative spread of a scale that counts as uniform


def in_glb(document: GlbDocument, names: Collection[str], takes: list[list[Sampler]]) -> None:
    """For those of the named objects that have no parent. The takes are changed in place."""
    nodes, parents = document.tree["nodes"], document.parents()
    targets = [sampler.target for take in takes for sampler in take]
    animated = {target["node"] for target in targets if target["path"] == "scale"}
    rigid = {
        n: node["mesh"] for n, node in enumerate(nodes) if "mesh" in node and "skin" not in node
    }
    for name, top in document.objects().items():
        factor = _uniform(nodes[top].get("scale", [1]))
        below = _below(top, parents)
        meshes = _unshared({top, *below}, rigid.items())
        if name not in names or top in parents or top in animated or not factor or meshes is None:
            continue
        nodes[top].pop("scale", None)
        _scale_lengths(document, below, meshes, takes, factor)
        for matrices in _inverse_binds(document, below):
            matrices[..., :3] *= factor


def glb_to_metres(document: GlbDocument, metres_a_unit: float, takes: list[list[Sampler]]) -> None:
    """glTF cannot state a unit, so all of its lengths are converted."""
    nodes, meshes = (set(range(len(document.tree.get(kind, ())))) for kind in ("nodes", "meshes"))
    _scale_lengths(document, nodes, meshes, takes, metres_a_unit)
    for matrices in _inverse_binds(document, nodes):
        matrices[:, 3, :3] *= metres_a_unit
    for camera in document.tree.get("cameras", ()):
        projection = camera[camera["type"]]
        for length in {"znear", "zfar", "xmag", "ymag"} & projection.keys():
            projection[length] *= metres_a_unit


def _scale_lengths(
    document: GlbDocument,
    below: set[int],
    meshes: set[int],
    takes: list[list[Sampler]],
    factor: float,
) -> None:
    """The translations of the nodes in `below`, and the meshes' vertices."""
    nodes = document.tree["nodes"]
    for node in (nodes[node] for node in below if "translation" in nodes[node]):
        node["translation"] = [float(f"{factor * value:.7g}") for value in node["translation"]]
    for take in takes:
        for index, sampler in enumerate(take):
            if sampler.target["path"] == "translation" and sampler.target["node"] in below:
                take[index] = sampler._replace(curves=_times(sampler.curves, factor))
    for accessor in {a for mesh in meshes for a in _positions(document.tree["meshes"][mesh])}:
        _floats(document, accessor, 3)[:] *= np.float32(factor)
        entry = document.tree["accessors"][accessor]
        for end in {"min", "max"} & entry.keys():
            entry[end] = (np.float32(factor) * np.array(entry[end], np.float32)).tolist()


def _inverse_binds(document: GlbDocument, nodes: set[int]) -> list[Array]:
    """Views of the (J, 4, 4) column-major matrices of the skins on those nodes."""
    skins = (skin for skin in document.tree.get("skins", ()) if skin["joints"][0] in nodes)
    accessors = {skin["inverseBindMatrices"] for skin in skins}
    return [_floats(document, accessor, 16).reshape(-1, 4, 4) for accessor in accessors]


def _positions(mesh: dict[str, Any]) -> list[int]:
    shapes = (
        s for part in mesh["primitives"] for s in (part["attributes"], *part.get("targets", ()))
    )
    return [shape["POSITION"] for shape in shapes if "POSITION" in shape]


def _floats(document: GlbDocument, accessor: int, width: int) -> Array:
    """A view of the values that an accessor stores. Blender's exporter packs them tightly."""
    entry = document.tree["accessors"][accessor]
    if "sparse" in entry:
        entry = entry["sparse"]["values"] | {"count": entry["sparse"]["count"]}
    if "bufferView" not in entry:  # all zeros
        return np.zeros(0)
    view = document.tree["bufferViews"][entry["bufferView"]]
    start = view.get("byteOffset", 0) + entry.get("byteOffset", 0)
    return np.frombuffer(document.binary, "<f4", entry["count"] * width, start)


def in_fbx(document: FbxDocument, names: Collection[str], takes: list[list[CurveNode]]) -> None:
    """As `in_glb`."""
    root = document.root
    objects = {node[0]: node for node in root.find("Objects").children}
    links = [(link[1], link[2]) for link in root.all("Connections", "C")]
    shown = [(node, mesh) for mesh, node in links if _is(objects.get(mesh), "Geometry", "Mesh")]
    animated = {track.owner for take in takes for track in take if track.name == "Lcl Scaling"}
    parents, factors = document.parents(), dict[int, float]()
    for name, top in document.objects().items():
        scale = next(iter(_rows(objects[top], "Lcl Scaling")), None)
        factor, below = scale and _uniform(scale.values()[4:]), _below(top, parents)
        meshes = _unshared({top, *below}, shown)
        is_free = name in names and parents[top] == SCENE and top not in animated
        if not (is_free and scale and factor) or meshes is None:
            continue
        factors |= dict.fromkeys([top, *below], factor)
        _set_vector(scale, np.ones(3))
        for row in (row for node in below for row in _rows(objects[node], "Lcl Translation")):
            _set_vector(row, factor * np.array(row.values()[4:]))
        for take in takes:
            for index, track in enumerate(take):
                if track.name == "Lcl Translation" and track.owner in below:
                    take[index] = replace(
                        track, channels=[_times(c, factor) for c in track.channels]
                    )
        shapes = _sources(_sources(_sources(meshes, links), links), links)  # by way of deformers
        for geometry in (objects[node] for node in meshes | shapes):
            for vertices in geometry.all("Vertices"):
                vertices.set(factor * vertices[0])
    if factors:
        _rebind(objects, links, factors)


def _rebind(
    objects: dict[int, Node], links: list[tuple[int, int]], factors: dict[int, float]
) -> None:
    """Take the factors out of the skins' and the bind poses' matrices."""

    def scaling(nodes: Iterable[int]) -> Array:
        factor = next((factors[node] for node in nodes if node in factors), 1.0)
        return np.diag([factor, factor, factor, 1])

    def convert(field: Node, source: Array, target: Array) -> None:
        """The matrix leads from one space to another, and is stored for row vectors."""
        field.set((np.linalg.inv(source) @ field[0].reshape(4, 4) @ target).ravel())

    world, reverse = np.eye(4), [(parent, child) for child, parent in links]
    for number, node in objects.items():
        for entry in node.all("PoseNode"):
            convert(entry.find("Matrix"), scaling([entry.value("Node")]), world)
        if _is(node, "Deformer", "Cluster"):
            bone = scaling(_sources({number}, links))
            mesh = scaling(_sources(_sources(_sources({number}, reverse), reverse), reverse))
            convert(node.find("Transform"), mesh, bone)
            for name in ("TransformLink", "TransformAssociateModel"):
                convert(node.find(name), bone, world)


def _sources(nodes: set[int], links: list[tuple[int, int]]) -> set[int]:
    return {source for source, target in links if target in nodes}


def _is(node: Node | None, kind: str, subtype: str) -> bool:
    return node is not None and (node.name, node[2]) == (kind, subtype)


def _rows(model: Node, name: str) -> list[Node]:
    return [row for row in model.all("Properties70", "P") if row[0] == name]


def _set_vector(row: Node, vector: Array) -> None:
    row.set(*(row[index] for index in range(4)), *vector.tolist())


def _uniform(scale: list[float]) -> float | None:
    return float(np.mean(scale)) if np.ptp(scale) < EVEN * min(scale) else None


def _below(top: int, parents: dict[int, int]) -> set[int]:
    children = {node for node, parent in parents.items() if parent == top}
    return children.union(*(_below(child, parents) for child in children))


def _unshared(nodes: set[int], shown: Collection[tuple[int, int]]) -> set[int] | None:
    """The nodes' meshes, or None if another node shows one too. `shown` pairs nodes and meshes."""
    meshes = {mesh for node, mesh in shown if node in nodes}
    return None if any(mesh in meshes for node, mesh in shown if node not in nodes) else meshes


def _times(curves: Curves, factor: float) -> Curves:
    return replace(curves, coefficients=curves.coefficients * factor)
