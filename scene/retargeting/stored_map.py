"""What a character remembers of retargeting: its corrected bone maps, and which limbs use IK."""

import json
from hashlib import sha256
from typing import Any

import bpy

from ...core.errors import KeyposeError
from ..actions import naming, playing

# A registered property of objects, since a library override does not save new custom ones.
PROPERTY = "keypose_retargeting"
VERSION = 1


def corrections(capture: bpy.types.Object, character: bpy.types.Object) -> dict[str, str]:
    """From the capture's bones to the character's, for every capture with this skeleton."""
    return corrections_for(capture.data.bones.keys(), character)


def has_corrections(character: bpy.types.Object) -> bool:
    return bool(_read(character).get("maps"))


def corrections_for(capture_bones: list[str], character: bpy.types.Object) -> dict[str, str]:
    stored = _read(character).get("maps", {}).get(_skeleton_id(capture_bones))
    if not stored:
        return {}
    renamed = naming.since(character, stored["bones"])
    pairs = {source: renamed.get(target, target) for source, target in stored["pairs"].items()}
    bones = character.data.bones
    return {source: target for source, target in pairs.items() if not target or target in bones}


def set_corrections(
    capture: bpy.types.Object, character: bpy.types.Object, pairs: dict[str, str]
) -> None:
    maps = _read(character).get("maps", {})
    maps[_skeleton_id(capture.data.bones.keys())] = {
        "pairs": pairs,
        "bones": naming.landmarks(character),
    }
    _amend(character, maps={name: stored for name, stored in maps.items() if stored["pairs"]})


def ik(character: bpy.types.Object) -> str | None:
    return _read(character).get("ik")


def set_ik(character: bpy.types.Object, limbs: str) -> None:
    _amend(character, ik=limbs)


def _skeleton_id(bones: list[str]) -> str:
    """Two skeletons can use one name for different bones, so each has a map of its own."""
    return sha256(json.dumps(sorted(bones)).encode()).hexdigest()[:16]


def _stored(character: bpy.types.Object) -> dict[str, Any]:
    return dict(json.loads(getattr(character, PROPERTY, "") or "{}"))


def _read(character: bpy.types.Object) -> dict[str, Any]:
    stored = _stored(character)
    return stored if stored.get("version") == VERSION else {}


def _amend(character: bpy.types.Object, **changes: Any) -> None:
    if character.library:
        raise KeyposeError('"{}" is linked: make a library override first', character.name)
    if _stored(character).get("version", VERSION) > VERSION:
        raise KeyposeError('"{}" was made by a newer Keypose: update it', character.name)
    setattr(character, PROPERTY, json.dumps(_read(character) | changes | {"version": VERSION}))
    playing.keep_changes(character)
