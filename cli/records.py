"""Reports and claims as they are stored, and their migration to today's format.

A new setting or figure needs only a default. A change of name or meaning needs a higher `VERSION`,
and a step in `_migrated` for the versions before it.
"""

import json
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

from ..core.errors import KeyposeError
from ..core.model.report import Report
from .settings import EXPORTS, Settings

VERSION = 2

Record = dict[str, Any]


def text(record: Record) -> str:
    return json.dumps({"version": VERSION, **record}, indent=1) + "\n"


def read(path: Path) -> Record:
    """A claim or a report; empty if the file is missing or something else."""
    try:
        record = json.loads(path.read_bytes())
        version, _ = int(record["version"]), record["input"]["sha256"]
        if version > VERSION:
            raise KeyposeError(f"{path} was written by a newer Keypose: update it")
        return _migrated(record)
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def keyed_frames(action: Record) -> int:
    """How many frames of a report's action have any key."""
    return len(action["key_frames"]) + len(action["part_frames"])


def _migrated(record: Record) -> Record:
    record = {"files": {}} | record  # the earliest claims list none
    if "result" in record:  # a claim
        return record
    if record["version"] < 2:  # an export's figures had no name and no size
        for action in record["actions"]:
            for kind in action.keys() & EXPORTS:
                action[kind] |= {"animation": None, "size": None}
    figures, earlier = _default_figures(), Settings().as_json()
    earlier["options"]["breakdowns"] = "DETAILS"  # nearest to what was done without the option
    return record | {
        "revision": record.get("revision", 1),
        "settings": _completed(record["settings"], earlier),
        "actions": [_completed(action, figures) for action in record["actions"]],
    }


def _default_figures() -> Record:
    defaults = {
        field.name: field.default if field.default_factory is MISSING else field.default_factory()
        for field in fields(Report)
    }
    return {name: value for name, value in defaults.items() if value is not MISSING}


def _completed(stored: Any, defaults: Any) -> Any:
    """What is stored, with the defaults of whatever has been added since, at any depth."""
    if not (isinstance(stored, dict) and isinstance(defaults, dict)):
        return stored
    return defaults | {name: _completed(v, defaults.get(name)) for name, v in stored.items()}
