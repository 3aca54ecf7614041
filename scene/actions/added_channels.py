"""Rest values of added channels: those that a result animates and its source does not.

A root that took over the travel is an example. Blender leaves a property at the value that its
curve last gave it, so the result stores the original values, to restore them when it is unassigned.
`homing.py` does that when Blender, and not Keypose, changes the action.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import bpy

from . import edit_fields
from .slots import Clip

Values = dict[tuple[str, int], float]  # by data path and index

# On an object that was moved since an extraction: the values that replace its results' own.
MOVED = "_keypose_moved_rest"
VERSION = 1


def remember(clip: Clip, values: Mapping[tuple[str, int], float]) -> None:
    places = [(curve.data_path, curve.array_index) for curve in clip.curves]
    entries = [[*at, places.index(at), values[at]] for at in values]
    edit_fields.put(clip.action, "rest", json.dumps(entries) if entries else "")


def rest_values(block: bpy.types.ID, clip: Clip | None) -> Values:
    """The stored rest values. A renamed bone is found by the position of its curve in the clip."""
    if clip is None or not (stored := edit_fields.get(clip.action, "rest")):
        return {}
    places, values = [(clip.path_of(curve), curve.array_index) for curve in clip.curves], {}
    moved = _moved(block)
    for path, index, position, value in json.loads(stored):
        renamed = [
            (p, i) for p, i in places[position:][:1] if i == index and _name(p) == _name(path)
        ]
        for place in [(path, index), *renamed]:
            if read(block, {place: value}):
                values[place] = moved.get(place, value)
                break
    return values


def note_moved(block: bpy.types.ID, values: Values) -> None:
    """Store new rest values for these channels, whichever result animates them."""
    entries = [[*place, value] for place, value in (_moved(block) | values).items()]
    block[MOVED] = json.dumps({"version": VERSION, "values": entries})


def _moved(block: bpy.types.ID) -> Values:
    stored = json.loads(block.get(MOVED, "{}"))
    entries = stored["values"] if stored.get("version") == VERSION else ()
    return {(path, index): value for path, index, value in entries}


def restore(block: bpy.types.ID, values: Values) -> None:
    for (path, index), value in values.items():
        block.path_resolve(path)[index] = value
        block.update_tag()


@contextmanager
def at_rest(block: bpy.types.ID, clip: Clip | None) -> Iterator[None]:
    """Temporarily give the clip's added channels their rest values."""
    values = rest_values(block, clip)
    before = read(block, values)
    restore(block, values)
    try:
        yield
    finally:
        restore(block, before)


def read(block: bpy.types.ID, places: Values) -> Values:
    values = {}
    for path, index in places:
        with suppress(ValueError):  # a bone that is gone
            values[path, index] = block.path_resolve(path)[index]
    return values


def _name(path: str) -> str:
    return path.rpartition(".")[2]
