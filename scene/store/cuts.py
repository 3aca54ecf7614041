"""The record of a cut, which is a source that Split made from part of a longer take."""

from typing import Any

import bpy

from ..actions import Clip, stored_clip

PROPERTY = "_keypose_cut"
SUFFIX = " (source)"
VERSION = 1
LONGEST_NAME = 48  # bytes, which leaves room for a number and a suffix in Blender 4's 63


def record(action: bpy.types.Action) -> Any:
    """A cut's record. None for any other action, even a result that inherited the property."""
    stored = action.get(PROPERTY)
    is_result = hasattr(action.get("keypose"), "get")
    return stored if stored and not is_result and stored.get("version") == VERSION else None


def take_of(clip: Clip) -> Clip | None:
    """The source that a cut was made from, while the file has it."""
    stored = record(clip.action)
    return stored_clip(stored["take"], stored["slot"]) if stored and stored.get("take") else None


def whole(source: Clip) -> Clip:
    """The take that a source is, or was cut from."""
    return take_of(source) or source


def of(take: Clip) -> list[Clip]:
    """The take's cuts, in the order of their frames."""
    candidates = (
        Clip(action, stored["own_slot"])
        for action in bpy.data.actions
        if (stored := record(action))
    )
    cuts = [cut for cut in candidates if take_of(cut) == take]
    return sorted(cuts, key=lambda cut: record(cut.action)["start"])


def along_with(cut: Clip, take: Clip) -> Clip | None:
    """The take's cut that was made together with this one."""
    group = record(cut.action)["group"]
    return next((other for other in of(take) if record(other.action)["group"] == group), None)


def clip_name(source: bpy.types.Action) -> str:
    """What a source's results and exports are called. Those of cuts and assets have a suffix."""
    return str(source.name.removesuffix(SUFFIX))


def unused_name(name: str, longest: int = LONGEST_NAME) -> str:
    """The name, or the name and a number, that no action has."""
    stem = name.encode()[:longest].decode(errors="ignore")
    taken = {action.name.removesuffix(SUFFIX) for action in bpy.data.actions}
    names = (stem, *(f"{stem} {number}" for number in range(2, len(taken) + 2)))
    return next(candidate for candidate in names if candidate not in taken)
