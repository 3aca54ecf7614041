"""Which file an action was imported from, so that an export can name it after that file."""

from collections.abc import Iterable

import bpy

PROPERTY = "_keypose_import"
VERSION = 1


def note(actions: Iterable[bpy.types.Action], file_name: str) -> None:
    text = file_name.encode(errors="replace").decode()
    for action in actions:
        action[PROPERTY] = {"version": VERSION, "file": text, "name": action.name}


def file_of(name: str) -> str:
    """The file of the action with this name, if it still has the name that its importer gave it."""
    action = bpy.data.actions.get(name)
    stored = action.get(PROPERTY) if action else None
    is_known = stored and stored.get("version") == VERSION and stored["name"] == name
    return str(stored["file"]) if stored and is_known else ""
