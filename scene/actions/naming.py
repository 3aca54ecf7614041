"""Finds out which bones were renamed. Blender updates only the actions that play at the time.

Bones have no identity but their names. So a result stores a fingerprint of each bone: its place in
the hierarchy and a checksum of its rest pose. Old and new bones are matched on those. It also
stores the order of the bones in its curves, which reveals the renames that Blender made there.
Shape keys count as bones here, with their vertices as the rest pose.
"""

import json
import zlib
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

import bpy
import numpy as np

from .slots import Clip, bone_of

Naming = dict[str, Any]  # "bones": [name, place, rest] of each; "order": the names in the curves
NAME, PLACE, REST = range(3)
# What may show two bones to be the same, from the strongest evidence to the weakest.
EVIDENCE = ((PLACE, REST), (NAME, REST), (NAME, PLACE), (REST,), (NAME,), (PLACE,))


def note(obj: bpy.types.Object, clip: Clip) -> Naming:
    """A record of the object's bones for `renames`, under the names that the clip's curves use."""
    curve_names = {new: old for old, new in clip.renames.items()}
    bones = [
        [curve_names.get(name, name), *fingerprint]
        for name, *fingerprint in _bones(obj)
        if name in curve_names or name not in clip.renames
    ]
    return {"bones": bones, "order": _order(clip)}


def renames(
    obj: bpy.types.Object, clip: Clip, noted: dict[Clip, Naming]
) -> tuple[dict[str, str], dict[str, str]]:
    """Two maps from old to new names: renames that the curves missed, and those they followed.

    `noted` has a `note` of each clip, all stored at one time. Its first entry must be a result's,
    since that had the same names as the rig.
    """
    missed: dict[str, str] = {}
    followed: dict[str, str] = {}
    stored, bones, order = noted[clip], _bones(obj), _order(clip)
    renamed = _renamed_since(noted, clip, bones)
    for chain in _chains(renamed):
        names = {*chain, *chain.values()}
        # After a swap the same names are in use, but the curves list them in another order.
        before, now = ([n for n in listing if n in names] for listing in (stored["order"], order))
        after = [chain.get(name, name) for name in before]
        if SequenceMatcher(None, now, after).ratio() > SequenceMatcher(None, now, before).ratio():
            followed |= chain
        elif now and chain.keys() >= set(now):  # otherwise a new name has its own curves
            missed |= chain
    # The curves may have a third name, from a rename in between or on another rig that plays them.
    known = {*stored["order"], *(bone[NAME] for bone in bones)}
    for old, used in zip(stored["order"], order, strict=False):
        name = renamed.get(old, old)
        if len(order) == len(stored["order"]) and used not in known and name not in order:
            missed[used] = name
    return missed, followed


def missed_beside(obj: bpy.types.Object, clip: Clip, twin: Clip) -> dict[str, str]:
    """Renames that a clip without a `note` missed, old to new.

    `twin` is a clip with the bones in the same order, under their present names.
    """
    names, twin_names, bones = _order(clip), _order(twin), {name for name, *_ in _bones(obj)}
    pairs = zip(names, twin_names, strict=False)
    return {old: new for old, new in pairs if old not in {*bones, *twin_names} and new not in names}


def landmarks(obj: bpy.types.Object) -> str:
    """The bones' fingerprints as JSON, to pass to `since` later."""
    return json.dumps(_bones(obj))


def since(obj: bpy.types.Object, noted: str) -> dict[str, str]:
    """An armature's renames since its `landmarks` were noted."""
    then = json.loads(noted or "[]")
    if not then or [bone[NAME] for bone in then] == obj.data.bones.keys():
        return {}
    return _renamed(then, _bones(obj), {})


def lacking(obj: bpy.types.Object, clip: Clip) -> set[str]:
    """The bones that have curves in the clip and are not in the rig."""
    return {clip.renames.get(name, name) for name in _order(clip)} - {b[NAME] for b in _bones(obj)}


def _bones(obj: bpy.types.Object) -> list[list[Any]]:
    """[name, place, rest] of each bone. A place is the hierarchy's checksum plus the index."""
    if isinstance(obj, bpy.types.Key):
        hierarchy = _checksum(len(obj.key_blocks))
        return [
            [key.name, hierarchy + number, _shape(key)] for number, key in enumerate(obj.key_blocks)
        ]
    bones = obj.data.bones[:] if getattr(obj, "pose", None) else []
    index = {bone: number for number, bone in enumerate(bones)}
    hierarchy = _checksum([index.get(bone.parent) for bone in bones])
    return [
        [bone.name, hierarchy + number, _checksum([round(x, 4) + 0.0 for x in _ends(bone)])]
        for bone, number in index.items()
    ]


def _ends(bone: bpy.types.Bone) -> tuple[float, ...]:
    return (*bone.head_local, *bone.tail_local)


def _shape(key: bpy.types.ShapeKey) -> int:
    places = np.empty(3 * len(key.data), np.float32)
    key.data.foreach_get("co", places)
    return zlib.crc32(places.data)


def _checksum(value: Any) -> int:
    return zlib.crc32(repr(value).encode())


def _order(clip: Clip) -> list[str]:
    """The bones' names, in the order of their first curves."""
    return list(dict.fromkeys(filter(None, (bone_of(curve.data_path) for curve in clip.curves))))


def _renamed_since(noted: dict[Clip, Naming], clip: Clip, bones: list[list[Any]]) -> dict[str, str]:
    """Map the clip's bone names to today's, by way of the rig's names when they were stored."""
    earlier = next(iter(noted.values()))["bones"]
    to_rig_names = {
        noted_clip: _renamed(then["bones"], earlier, {}) for noted_clip, then in noted.items()
    }
    seen_in_curves = {
        to_rig_names[noted_clip].get(old, old): new
        for noted_clip, then in noted.items()
        for old, new in _seen_in(noted_clip, then, bones).items()
    }
    rig_renames = _renamed(earlier, bones, seen_in_curves)
    names = {name: to_rig_names[clip].get(name, name) for name, *_ in noted[clip]["bones"]}
    present = {old: rig_renames.get(name, name) for old, name in names.items()}
    return {old: new for old, new in present.items() if old != new}


def _seen_in(clip: Clip, then: Naming, bones: list[list[Any]]) -> dict[str, str]:
    """The renames that Blender has made in the clip's curves, which keep their order."""
    order = _order(clip)
    if len(order) != len(then["order"]):
        return {}
    before, now = ({bone[NAME] for bone in rig} for rig in (then["bones"], bones))
    rests = {bone[NAME]: bone[REST] for bone in then["bones"]}
    unchanged = {bone[NAME] for bone in bones if rests.get(bone[NAME]) == bone[REST]}
    changed = {old: new for old, new in zip(then["order"], order, strict=True) if old != new}
    seen: dict[str, str] = {}
    for chain in _chains(changed):
        first, *_, last = *chain, *chain.values()
        # A true rename removes a name from the rig and adds one. Reordering curves does not.
        if first in before - now and last in now - before and unchanged.isdisjoint(chain):
            seen |= chain
    return seen


def _renamed(old: list[list[Any]], new: list[list[Any]], seen: dict[str, str]) -> dict[str, str]:
    """Old names to new ones: those already `seen`, then unique matches by each kind of evidence."""
    matches = dict(seen)
    for fields in EVIDENCE:
        taken = set(matches.values())
        before = _unique([bone for bone in old if bone[NAME] not in matches], fields)
        after = _unique([bone for bone in new if bone[NAME] not in taken], fields)
        matches |= {name: after[key] for key, name in before.items() if key in after}
    return {before: after for before, after in matches.items() if before != after}


def _unique(bones: list[list[Any]], fields: tuple[int, ...]) -> dict[tuple, str]:
    """The bones' names by their values in these fields, for values that only one bone has."""
    keys = [tuple(bone[field] for field in fields) for bone in bones]
    counts = Counter(keys)
    return {key: bone[NAME] for key, bone in zip(keys, bones, strict=True) if counts[key] == 1}


def _chains(renamed: dict[str, str]) -> Iterator[dict[str, str]]:
    """Group the renames into chains, such as a to b and b to c."""
    remaining, taken = dict(renamed), set(renamed.values())
    for start in sorted(renamed, key=taken.__contains__):
        chain, name = {}, start
        while name in remaining:
            chain[name] = remaining.pop(name)
            name = chain[name]
        if chain:
            yield chain
