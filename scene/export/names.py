"""The names of a file's animations: free of what importers add, and each used once."""

import re
from itertools import count

import bpy

from ..actions import imported
from ..retargeting import sources

LOOP_SUFFIX = "-loop"
COPY = r"(\.\d{3,}| \d+)?"  # the number with which Blender or a split tells two names apart
# FBX importers join the object's name, the take's and the layer's with "|".
OWNER = re.compile(r"Armature(\.\d{3,})?")
LAYER = re.compile(rf"(?i)(.*:)?((Base|Anim)? ?Layer ?\d*|BaseAnimation){COPY}")
# What programs call a take that nobody has named. A person might type a generic name too.
UNNAMED = re.compile(rf"(?i)(mixamo[._]com|Take ?0\d\d|Unreal Take|Default Take){COPY}")
GENERIC = re.compile(rf"(?i)(Take|Scene|Anim|Animation|(Armature)?Action)[ _]?\d*{COPY}")


def clean_name(name: str, stand_in: str) -> str:
    """The take's own name in an action's. If it has none: that of its file, or else `stand_in`."""
    name = sources.take_named_in(name)
    file_name = imported.file_of(name)
    take = take_in(name)
    is_importers = bool(file_name) or take != name
    if not take or UNNAMED.fullmatch(take) or (is_importers and GENERIC.fullmatch(take)):
        # A split numbers the clip that it names after the take.
        return file_name or imported.file_of(name.rpartition(" ")[0]) or stand_in
    return take


def take_in(name: str) -> str:
    """The name without the objects that come before the take, and the layer that comes after."""
    words = _without_object(name).split("|")
    if len(words) > 1 and LAYER.fullmatch(words[-1]):
        return words[-2]
    if UNNAMED.fullmatch(words[-1]):
        return words[-1]
    if len(words) > 1 and imported.file_of(name):  # its object may be gone, or renamed
        words.pop(0)
    while len(words) > 1 and _is_owner(words[0]):
        words.pop(0)
    return "|".join(words)


def _without_object(name: str) -> str:
    """Before Blender 4.4, glTF's importer adds the object's name, and names a track without it."""
    for obj in bpy.data.objects if bpy.app.version < (4, 4) else ():
        for track in obj.animation_data.nla_tracks if obj.animation_data else ():
            if re.fullmatch(re.escape(f"{track.name}_{obj.name}") + COPY, name):
                return str(track.name)
    return name


def _is_owner(word: str) -> bool:
    owners = bpy.data.objects, bpy.data.armatures, bpy.data.shape_keys
    return bool(OWNER.fullmatch(word)) or any(word in blocks for blocks in owners)


def distinct_names(names: list[str], suffixed: list[bool], stand_in: str) -> list[str]:
    """A clean name for each, with the loop's suffix where it is asked for.

    Godot takes the suffix off, so names must differ without it. Those that were clean choose first.
    """
    cleaned = [clean_name(name, stand_in) for name in names]
    stems = [name.removesuffix(LOOP_SUFFIX) for name in cleaned]
    distinct, used = list(cleaned), set[str]()
    for row in sorted(range(len(names)), key=lambda row: cleaned[row] != names[row]):
        stem = stems[row]
        if stem in used:
            numbered = (f"{stems[row]}.{number:03}" for number in count(1))
            stem = next(name for name in numbered if name not in used and name not in stems)
        used.add(stem)
        distinct[row] = stem + LOOP_SUFFIX * (suffixed[row] or stems[row] != cleaned[row])
    return distinct
