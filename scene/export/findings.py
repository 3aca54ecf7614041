"""What an export says about the model that it wrote."""

from collections.abc import Iterator
from pathlib import Path

import bpy

from ...core.messages import Note, listed
from .. import fixed_model, height
from .parts import parts


def findings(obj: bpy.types.Object) -> Iterator[Note]:
    if height.is_figure(obj):
        metres = fixed_model.once("height", {obj, *parts(obj)}, lambda: height.of(obj))
        if not height.is_plausible(metres):
            yield Note("HEIGHT", obj.name, f"{metres:.4g}")
    materials = {slot.material for part in parts(obj) for slot in part.material_slots} - {None}
    images = {image for material in materials for image in _images(material.node_tree)}
    if missing := [image.name for image in images if _is_missing(image)]:
        yield Note("NO_TEXTURE", listed(missing))


def _images(tree: bpy.types.NodeTree | None) -> Iterator[bpy.types.Image]:
    for node in tree.nodes if tree else ():
        if node.type == "GROUP":
            yield from _images(node.node_tree)
        elif node.type == "TEX_IMAGE" and node.image and any(o.is_linked for o in node.outputs):
            yield node.image


def _is_missing(image: bpy.types.Image) -> bool:
    path = Path(bpy.path.abspath(image.filepath, library=image.library))
    return image.source == "FILE" and not (image.packed_file or image.has_data or path.is_file())
