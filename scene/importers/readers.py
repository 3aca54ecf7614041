"""Imports BVH, FBX and glTF: writes a normalised copy, and runs Blender's importer on that."""

import os
import re
import struct
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import addon_utils
import bpy

from ...core.errors import KeyposeError
from ...formats import bvh, fbx_tree
from ...formats.reading import fbx_curves, fbx_layers, gltf_curves, gltf_file, vrm
from ..actions import clips, imported
from . import avatars, corrections

OLDEST_ADDON_FBX = 7100
# What parsing a damaged file can raise.
PARSE_ERRORS = (
    AttributeError,
    LookupError,
    StopIteration,
    TypeError,
    ValueError,
    struct.error,
    zlib.error,
)


@dataclass(frozen=True)
class Dialect:
    """The conventions that a BVH file does not state: its up axis and text encoding."""

    up: str = "Y"
    encoding: str = "utf-8"
    free_offsets: tuple[str, ...] = ()  # in place of the file's own: see `bvh.Hierarchy`


@dataclass(frozen=True)
class Import:
    """A file that has been read, and is ready to be added to the current scene."""

    run: Callable[[], None]
    fps: float  # at which it then plays
    notes: tuple[str, ...] = ()


@contextmanager
def prepared(path: Path, dialect: Dialect, fps: float | None = None) -> Iterator[Import]:
    """Read a file for a frame rate, or else for its own. The scene changes only when it is run."""
    suffix = path.suffix.lower()
    with tempfile.TemporaryDirectory() as folder:
        try:
            read = partial(_bvh, dialect=dialect) if suffix == ".bvh" else _ALL[suffix]
            file = read(path, Path(folder), fps)
        except OSError as error:
            raise KeyposeError('Cannot read "{}": {}', error.filename, error.strerror) from None
        except PARSE_ERRORS:
            raise KeyposeError("It is damaged, or is not a {} file", suffix) from None
        yield replace(file, run=partial(_run_and_note, file.run, path))


def _run_and_note(run: Callable[[], None], path: Path) -> None:
    before, objects = {*bpy.data.actions}, {*bpy.data.objects}
    run()
    if objects.issuperset(bpy.data.objects):  # an importer may give up without an error
        raise KeyposeError("Blender finds no objects in it")
    imported.note({*bpy.data.actions} - before, path.stem)


def retie_context() -> None:
    """Call this after a change of file, before Blender's glTF importer or exporter runs.

    In Blender 4.3, reading the layer collection, as Rigify does, ties the context to a scene. Those
    two then write to that scene even if it went with an earlier file. Reading again renews the tie.
    """
    _ = bpy.context.layer_collection


@contextmanager
def explained() -> Iterator[None]:
    """Turn an operator's failure, which arrives as traceback text, into a `KeyposeError`."""
    try:
        yield
    except RuntimeError as error:
        lines = str(error).partition("\nLocation:")[0].strip().splitlines()
        cause = lines[-1].removeprefix("Error: ")
        raise KeyposeError("Blender cannot read it: {}", cause) from None


@contextmanager
def _importer(addon: str) -> Iterator[list[bpy.types.FCurve]]:
    """Enable an importer. On exit, the yielded list has the new curves and the fps is restored."""
    retie_context()
    if not addon_utils.check(addon)[1]:
        addon_utils.enable(addon)
    render, curves = bpy.context.scene.render, list[bpy.types.FCurve]()
    rate, actions = (render.fps, render.fps_base), {*bpy.data.actions}
    try:
        with explained():
            yield curves
    finally:
        render.fps, render.fps_base = rate
    for action in {*bpy.data.actions} - actions:
        curves += (curve for clip in clips(action, None) for curve in clip.curves)


def _bvh(path: Path, folder: Path, fps: float | None, dialect: Dialect) -> Import:
    try:
        text, notes = bvh.tidy(path.read_text(encoding=dialect.encoding), dialect.free_offsets)
    except (UnicodeError, LookupError):
        raise KeyposeError(
            "It is not {} text: set BVH Encoding, such as shift_jis, gbk, cp1252 or utf-16",
            dialect.encoding,
        ) from None
    # The importer names the armature and the action after the file.
    copy = folder / (path.stem.encode(errors="replace").decode() + ".bvh")
    copy.write_text(text, encoding="utf-8")
    file_fps = bvh.rate(text)

    def run() -> None:
        axes = {"axis_up": dialect.up, "axis_forward": "Y" if "Z" in dialect.up else "-Z"}
        with _importer("io_anim_bvh") as curves:
            bpy.ops.import_anim.bvh(filepath=str(copy), **axes)
        if fps:
            corrections.stretch(curves, fps / file_fps)

    return Import(run, fps or file_fps, tuple(notes))


def _fbx(path: Path, folder: Path, fps: float | None) -> Import:
    """The add-on, which every Blender has, reads all but ASCII and old files."""
    content = path.read_bytes()
    # Blender's reader ends a comment only at a line feed.
    has_bare_returns = not content.startswith(fbx_tree.MAGIC) and re.search(rb"\r(?!\n)", content)
    tree = fbx_tree.Tree(re.sub(rb"\r\n?", b"\n", content) if has_bare_returns else content)
    by_addon = tree.is_binary and tree.version >= OLDEST_ADDON_FBX
    if not by_addon and "fbx_import" not in dir(bpy.ops.wm):
        raise KeyposeError("Blender cannot read it: before 4.5, it needs binary FBX 7.1 or later")
    rate, copy = fps or fbx_curves.rate(tree), path
    had_layers = fbx_layers.merge(tree, rate)
    landings = fbx_curves.resample(tree, rate)
    if has_bare_returns or had_layers or landings is not None:
        # As deep as the original, so that a texture's path cannot climb out of the folder.
        copy = Path(folder, *"_" * len(path.parents), path.name)
        copy.parent.mkdir(parents=True)
        copy.write_bytes(bytes(tree))

    def run() -> None:
        render, before = (
            bpy.context.scene.render,
            {*bpy.data.images, *bpy.data.objects, *bpy.data.shape_keys},
        )
        with _importer("io_scene_fbx") as curves:
            (bpy.ops.import_scene.fbx if by_addon else bpy.ops.wm.fbx_import)(filepath=str(copy))
            # The add-on counts 30 frames to the second where the file has 29.97.
            imported_fps = render.fps / (1 if by_addon else render.fps_base)
        corrections.stretch(curves, rate / imported_fps)
        corrections.widen_sliders({*bpy.data.shape_keys} - before, curves)
        for obj in {*bpy.data.objects} - before:
            if obj.type == "ARMATURE":
                corrections.disconnect(obj, curves)
        if landings is not None:
            corrections.restore_holds(curves, landings + corrections.FIRST_FRAME)
        if copy != path:
            for image in {*bpy.data.images} - before:
                _find_again(image, copy.parent, path.parent)

    return Import(run, rate)


def _find_again(image: bpy.types.Image, copies: Path, originals: Path) -> None:
    """Look for a texture from the original's folder, as the importer did from the copy's."""
    sought = Path(bpy.path.abspath(image.filepath))
    if image.packed_file or sought.is_file():
        return
    if sought.is_relative_to(copies.parents[len(originals.parents)]):
        sought = Path(os.path.normpath(originals / os.path.relpath(sought, copies)))
    if not sought.is_file():
        below = (
            Path(top, sought.name) for top, _, names in os.walk(originals) if sought.name in names
        )
        sought = next(below, sought)
    image.filepath = str(sought)


def _gltf(path: Path, folder: Path, fps: float | None) -> Import:
    file = gltf_file.GltfFile(path, _decompressor(path))
    rate, copy = fps or gltf_curves.rate(file), folder / f"{path.stem}.gltf"
    gltf_curves.rewrite_samplers(file, rate)
    roles = vrm.named_roles(file.tree)

    def run() -> None:
        if getattr(bpy.data.scenes[0], "gltf2_KHR_materials_variants_variants", None):
            file.drop_variants()  # or the importer would clear those that the scene has
        file.save(copy)
        render, shapes = bpy.context.scene.render, {*bpy.data.shape_keys}
        objects = {*bpy.data.objects}
        with _importer("io_scene_gltf2") as curves:
            render.fps = render.fps_base = 1  # the copy counts in frames
            bpy.ops.import_scene.gltf(filepath=str(copy), disable_bone_shape=True)
        avatars.adopt({*bpy.data.objects} - objects, roles, vrm.faces_backwards(file.tree))
        corrections.fold_handles(curves)
        corrections.widen_sliders({*bpy.data.shape_keys} - shapes, curves)

    return Import(run, rate)


def _decompressor(path: Path) -> Callable[[int], bytes]:
    """A function that decompresses a buffer view, with Blender's glTF importer."""

    @cache
    def opened() -> object:
        from io_scene_gltf2.io.imp.gltf2_io_gltf import glTFImporter

        importer = glTFImporter(str(path), {"import_user_extensions": []})
        importer.read()
        importer.checks()
        return importer

    @cache
    def decompress(view: int) -> bytes:
        from io_scene_gltf2.io.imp.gltf2_io_binary import BinaryData

        try:
            return bytes(BinaryData.get_buffer_view(opened(), view))
        except (ImportError, RuntimeError) as error:
            raise KeyposeError("Blender cannot read it: {}", str(error)) from None

    return decompress


READERS: dict[str, Callable[..., Import]] = {
    ".bvh": _bvh,
    ".fbx": _fbx,
    ".glb": _gltf,
    ".gltf": _gltf,
}
CHARACTER_READERS = {suffix: READERS[suffix] for suffix in (".fbx", ".glb", ".gltf")}
CHARACTER_READERS[".vrm"] = _gltf
_ALL = READERS | CHARACTER_READERS
