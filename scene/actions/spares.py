"""Curves that a result has and its source has not, such as those of a root that took the travel.

Blender leaves a value wherever its curve last put it, so the result remembers where each stood.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import bpy

from .slots import Clip

REST = "_keypose_rest"  # on the result's action
Values = dict[tuple[str, int], float]  # by data path and index


def remember(clip: Clip, values: Mapping[tuple[str, int], float]) -> None:
    places = [(curve.data_path, curve.array_index) for curve in clip.curves]
    clip.action.pop(REST, None)
    if values:
        clip.action[REST] = json.dumps([[*at, places.index(at), values[at]] for at in values])


def resting(block: bpy.types.ID, clip: Clip | None) -> Values:
    """Where they stood. A renamed bone is known by the position of its curve."""
    if clip is None or REST not in clip.action:
        return {}
    places, found = [(clip.path_of(curve), curve.array_index) for curve in clip.curves], {}
    for path, index, position, value in json.loads(clip.action[REST]):
        there = [(p, i) for p, i in places[position:][:1] if i == index and _name(p) == _name(path)]
        for place in [(path, index), *there]:
            if _read(block, {place: value}):
                found[place] = value
                break
    return found


def put_back(block: bpy.types.ID, values: Values) -> None:
    for (path, index), value in values.items():
        block.path_resolve(path)[index] = value
        block.update_tag()


@contextmanager
def at_rest(block: bpy.types.ID, clip: Clip | None) -> Iterator[None]:
    """As if the clip had never played, for the time being."""
    values = resting(block, clip)
    before = _read(block, values)
    put_back(block, values)
    try:
        yield
    finally:
        put_back(block, before)


def _read(block: bpy.types.ID, places: Values) -> Values:
    found = {}
    for path, index in places:
        with suppress(ValueError):  # a bone that is gone
            found[path, index] = block.path_resolve(path)[index]
    return found


def _name(path: str) -> str:
    return path.rpartition(".")[2]
