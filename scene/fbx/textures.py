"""Shows Blender's FBX exporter a material's images.

It finds only those that are wired straight into a Principled BSDF, and reads only saved files. So
materials are rewired while it runs, and the images are encoded here.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import bpy
import numpy as np

from ...core.steps import Array
from ...formats.fbx_media import Picture

COLOURS = ("Base Color", "Emission Color")
NUMBERS = ("Alpha", "Emission Strength", "Specular IOR Level", "Roughness", "Metallic")
CHANNELS = ("Red", "Green", "Blue")
SIGNATURES = {b"\x89PNG": ".png", b"\xff\xd8\xff": ".jpg"}  # what every engine reads
Socket: TypeAlias = bpy.types.NodeSocket


@contextmanager
def wired_directly(objects: Iterable[bpy.types.Object]) -> Iterator[None]:
    materials = {slot.material for obj in objects for slot in obj.material_slots} - {None}
    with ExitStack() as undo:
        for material in sorted(materials, key=lambda material: material.name_full):
            if material.node_tree:
                _rewire(undo, material.node_tree)
        yield


def picture(image: bpy.types.Image) -> Picture:
    """The image's own file if it is a PNG or JPEG with no unsaved changes, or else a new PNG."""
    path, content = Path(bpy.path.abspath(image.filepath, library=image.library)), b""
    if image.packed_file:
        content = image.packed_file.data
    elif image.source == "FILE" and path.is_file():
        content = path.read_bytes()
    for signature, suffix in SIGNATURES.items():
        if content.startswith(signature) and not image.is_dirty:
            return Picture(suffix, content)
    if not all(image.size):
        return Picture(path.suffix, b"")
    with ExitStack() as undo:
        copy = _new_image(undo, image.name, image, _pixels(image))
        path = Path(undo.enter_context(TemporaryDirectory()), "image.png")
        copy.file_format = "PNG"
        copy.save(filepath=str(path))
        return Picture(".png", path.read_bytes())


def _rewire(undo: ExitStack, tree: bpy.types.NodeTree) -> None:
    output = tree.get_output_node("ALL")
    if not (output and output.inputs[0].is_linked):
        return
    surface = output.inputs[0]
    shaders = (socket.node for socket, _ in _upstream(surface) if socket.id_data == tree)
    shader = next((node for node in shaders if node.type == "BSDF_PRINCIPLED"), None)
    if shader:
        sources = {shader.inputs[name]: shader.inputs[name] for name in (*COLOURS, *NUMBERS)}
        for socket, _ in _upstream(shader.inputs["Normal"]):
            if socket.node.type == "NORMAL_MAP" and socket.id_data == tree:
                sources[socket.node.inputs["Color"]] = socket.node.inputs["Color"]
                _link(undo, socket, shader.inputs["Normal"])
                break
    elif _image_behind(surface):  # an unlit or toon material: its image becomes the diffuse one
        shader = _new_node(undo, tree, "ShaderNodeBsdfPrincipled")
        sources = {shader.inputs["Base Color"]: surface}
    else:
        return
    for target, source in sources.items():
        if texture := _image_behind(source):
            _link(undo, _image_node(undo, tree, *texture).outputs["Color"], target)
    _link(undo, shader.outputs[0], surface)


def _upstream(socket: Socket) -> Iterator[tuple[Socket, str]]:
    """The outputs that feed an input, nearest first, each with the colour channel taken from it."""
    inputs, seen = [(socket, "")], set()
    for target, channel in inputs:  # breadth first: the list grows as it is walked
        for source in (link.from_socket for link in target.links if not link.is_muted):
            if source in seen:
                continue
            seen.add(source)
            yield source, channel
            node = source.node
            taken = source.name if node.type == "SEPARATE_COLOR" and node.mode == "RGB" else channel
            if node.type == "GROUP" and node.node_tree:
                ends = (end for end in node.node_tree.nodes if end.type == "GROUP_OUTPUT")
                inner = (entry for end in ends for entry in end.inputs)
                inputs += [(e, taken) for e in inner if e.identifier == source.identifier]
            # A mix's factor is a mask, so its colours come first.
            inputs += [(entry, taken) for entry in sorted(node.inputs, key=_is_factor)]


def _is_factor(socket: Socket) -> bool:
    return socket.name in {"Fac", "Factor"}


def _image_behind(socket: Socket) -> tuple[bpy.types.Node, str] | None:
    for source, channel in _upstream(socket):
        if source.node.type == "TEX_IMAGE" and source.node.image:
            return source.node, channel
    return None


def _image_node(
    undo: ExitStack, tree: bpy.types.NodeTree, original: bpy.types.Node, channel: str
) -> bpy.types.Node:
    """glTF packs roughness and metal into one image's channels. FBX needs a grey image of each."""
    is_split = channel in CHANNELS and all(original.image.size)
    if original.id_data == tree and not is_split:
        return original
    node, image = _new_node(undo, tree, "ShaderNodeTexImage"), original.image
    if is_split:
        pixels = _pixels(image)
        pixels[:, :3], pixels[:, 3] = pixels[:, [CHANNELS.index(channel)]], 1
        image = _new_image(undo, f"{image.name} {channel}", image, pixels)
    node.image, node.extension = image, original.extension
    for link in original.inputs["Vector"].links if original.id_data == tree else ():
        tree.links.new(link.from_socket, node.inputs["Vector"])
    return node


def _link(undo: ExitStack, source: Socket, target: Socket) -> None:
    links, earlier = target.id_data.links, next(iter(target.links), None)
    if earlier and earlier.from_socket == source:
        return
    if earlier:
        undo.callback(_relink, earlier.from_socket, target, earlier.is_muted)
    links.new(source, target)


def _relink(source: Socket, target: Socket, is_muted: bool) -> None:
    target.id_data.links.new(source, target).is_muted = is_muted


def _new_node(undo: ExitStack, tree: bpy.types.NodeTree, kind: str) -> bpy.types.Node:
    undo.callback(setattr, tree.nodes, "active", tree.nodes.active)
    node = tree.nodes.new(kind)
    undo.callback(tree.nodes.remove, node)
    return node


def _pixels(image: bpy.types.Image) -> Array:
    """(N, 4)."""
    flat = np.empty(len(image.pixels), np.float32)
    image.pixels.foreach_get(flat)
    pixels = flat.reshape(-1, image.channels)
    return pixels if image.channels == 4 else np.c_[pixels * np.ones(3), np.ones(len(pixels))]


def _new_image(undo: ExitStack, name: str, like: bpy.types.Image, pixels: Array) -> bpy.types.Image:
    is_data = like.colorspace_settings.is_data
    image = bpy.data.images.new(
        name, *like.size, alpha=True, float_buffer=like.is_float, is_data=is_data
    )
    undo.callback(bpy.data.images.remove, image)
    image.pixels.foreach_set(pixels.astype(np.float32).ravel())
    return image
