"""The switches and the pose that a character had before a retargeted clip animated them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import bpy

from .slots import Clip
from .unkeyed import CUSTOM

# On a retargeted source, whose results inherit it: the values that its curves replace.
PROPERTY = "_keypose_replaced_values"
VERSION = 1

Values = dict[tuple[str, int], Any]  # by data path and index


def value_of(obj: bpy.types.Object, path: str, index: int) -> Any:
    """The number that a curve would animate, or None if there is none."""
    try:
        value = obj.path_resolve(path)
        value = value[index] if hasattr(value, "__len__") and not isinstance(value, str) else value
    except (ValueError, IndexError):
        return None
    return value if isinstance(value, int | float) else None


def put(obj: bpy.types.Object, values: Mapping[tuple[str, int], Any]) -> None:
    for (path, index), value in values.items():
        if value_of(obj, path, index) in {None, value}:
            continue
        if hasattr(vector := obj.path_resolve(path), "__len__"):
            vector[index] = value
        elif custom := CUSTOM.fullmatch(path):
            owner = obj.path_resolve(custom[1]) if custom[1] else obj
            owner[bpy.utils.unescape_identifier(custom[2])] = value
        else:
            prefix, _, name = path.rpartition(".")
            setattr(obj.path_resolve(prefix) if prefix else obj, name, value)
        obj.update_tag()


def remember(clip: Clip, values: Values) -> None:
    entries = [[*channel, value] for channel, value in values.items() if value is not None]
    clip.action[PROPERTY] = json.dumps({"version": VERSION, "values": entries})


def replaced_by(clip: Clip | None) -> Values:
    return parsed(clip.action.get(PROPERTY, "")) if clip else {}


def parsed(text: str) -> Values:
    stored = json.loads(text or "{}")
    entries = stored["values"] if stored.get("version") == VERSION else ()
    return {(path, index): value for path, index, value in entries}


def left_behind(current: Clip | None, other: Clip) -> Values:
    """The replaced values of the channels that the current clip animates and the other does not."""
    if current is None or not (replaced := replaced_by(current)):
        return {}
    return {channel: replaced[channel] for channel in replaced.keys() & _only_in(current, other)}


@contextmanager
def put_back(obj: bpy.types.Object, values: Values) -> Iterator[None]:
    """Set the values temporarily."""
    before = {channel: value_of(obj, *channel) for channel in values}
    put(obj, values)
    try:
        yield
    finally:
        put(obj, before)


def _only_in(clip: Clip, other: Clip) -> set[tuple[str, int]]:
    ours, theirs = (
        {(keyed.path_of(curve), curve.array_index) for curve in keyed.curves}
        for keyed in (clip, other)
    )
    return ours - theirs
