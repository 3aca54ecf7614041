"""Preserves values that are set but not keyed, which Blender drops when it evaluates an action."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import bpy

from . import Clip, held_by

Place = tuple[bpy.types.ID, str, int | None]  # block, data path, and index if in a vector
INDIVISIBLE = ("rotation_quaternion", "rotation_axis_angle")  # restored only as a whole
# The path of a custom property: the owner's path, then ["name"].
CUSTOM = re.compile(r'(.*)\["((?:[^"\\]|\\.)*)"\]', re.DOTALL)


@contextmanager
def all_kept(*temporary: tuple[bpy.types.ID, Clip]) -> Iterator[None]:
    """Restore every animated value afterwards, keyed or not.

    `temporary` are clips that will be assigned meanwhile. What they animate is restored too.
    """
    bpy.context.view_layer.update()
    before = _read([*_playing(), *temporary])
    try:
        yield
    finally:
        _restore(before)


@contextmanager
def kept() -> Iterator[None]:
    """Let the keyed values follow a new action or frame, and put the others back afterwards."""
    bpy.context.view_layer.update()
    before, scene = _read(list(_playing())), bpy.context.scene
    # Evaluating the frame again changes exactly those values that were set without a key.
    scene.frame_set(scene.frame_current, subframe=scene.frame_subframe)
    unkeyed = {place: value for place, value in before.items() if _value(*place) != value}
    try:
        yield
    finally:
        _restore(unkeyed)


def _playing() -> Iterator[tuple[bpy.types.ID, Clip]]:
    """Every active action and NLA strip in the file, as a clip with its block."""
    for block in animatable():
        if data := block.animation_data:
            strips = (strip for track in data.nla_tracks for strip in track.strips)
            yield from ((block, clip) for clip in map(held_by, (data, *strips)) if clip)


def animatable() -> Iterator[bpy.types.ID]:
    """Every block in the file that can have animation, including embedded node trees."""
    for prop in bpy.data.bl_rna.properties:
        if prop.type == "COLLECTION" and "animation_data" in prop.fixed_type.properties:
            for block in getattr(bpy.data, prop.identifier):
                yield block
                if tree := getattr(block, "node_tree", None):
                    yield tree


def _read(clips: list[tuple[bpy.types.ID, Clip]]) -> dict[Place, Any]:
    """The present values of all properties that the clips animate."""
    paths = {(block, clip.path_of(curve)) for block, clip in clips for curve in clip.curves}
    values: dict[Place, Any] = {}
    for block, path in paths:
        value = _value(block, path, None)
        if isinstance(value, tuple) and not path.endswith(INDIVISIBLE):
            values |= {(block, path, index): component for index, component in enumerate(value)}
        elif value is not None:
            values[block, path, None] = value
    return values


def _value(block: bpy.types.ID, path: str, index: int | None) -> Any:
    with suppress(ValueError):  # the curve of something that is gone
        value = block.path_resolve(path)
        if isinstance(value, int | float | str):
            return value
        if hasattr(value, "__len__"):
            return tuple(value) if index is None else value[index]
    return None


def _restore(values: dict[Place, Any]) -> None:
    bpy.context.view_layer.update()
    for (block, path, index), value in values.items():
        if _value(block, path, index) == value:
            continue
        if index is not None:
            block.path_resolve(path)[index] = value
            block.update_tag()
            continue
        custom = CUSTOM.fullmatch(path)
        prefix, name = custom.groups() if custom else path.rpartition(".")[::2]
        owner = block.path_resolve(prefix) if prefix else block
        if custom:
            owner[bpy.utils.unescape_identifier(name)] = value
            block.update_tag()
        else:
            setattr(owner, name, value)
    bpy.context.view_layer.update()
