"""The two fields of the edit record that belong to the action itself: `rest` and `ends`.

An action needs them for as long as it plays, even when its source is gone or it is a copy that is
no result. `store/edit_state.py` reads the whole record.
"""

from typing import Any

import bpy

PROPERTY, EDITS = "keypose", "edits"
FORMAT_2 = {"rest": "_keypose_rest", "ends": "_keypose_ends"}  # had a property for each


def get(action: bpy.types.Action, name: str) -> str:
    """The field's JSON, or nothing."""
    return str(action.get(FORMAT_2[name]) or _edits(action).get(name, ""))


def of(action: bpy.types.Action) -> dict[str, str]:
    """Those of the fields that the action has."""
    return {name: text for name in FORMAT_2 if (text := get(action, name))}


def put(action: bpy.types.Action, name: str, text: str) -> None:
    """Set the field, or remove it if the text is empty."""
    action.pop(FORMAT_2[name], None)
    if edits := _edits(action):
        edits.pop(name, None)
    if not text:
        return
    if not hasattr(action.get(PROPERTY), "get"):
        action[PROPERTY] = {}
    action[PROPERTY][EDITS] = dict(_edits(action)) | {name: text}


def _edits(action: bpy.types.Action) -> Any:
    """The stored group. A source may have a property of the user's under the same name."""
    record = action.get(PROPERTY)
    edits = record.get(EDITS) if hasattr(record, "get") else None
    return edits if hasattr(edits, "get") else {}
