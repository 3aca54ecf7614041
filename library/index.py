"""`index.html`: one self-contained page of all results in a folder, whichever run made them."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .locks import locked
from .outputs import Folder

TEMPLATE = Path(__file__).with_suffix(".html")
FIGURES = ("samples", "keys_removed", "worst_error", "mean_error", "worst_bone", "worst_frame")


def write(folder: Folder) -> None:
    with locked(folder.claims / "index"):
        draft = folder.claims / "index.part"
        draft.write_text(page(sorted(folder.reports(), key=lambda entry: entry[0])), "utf-8")
        draft.replace(folder.path / "index.html")


def page(reports: list[tuple[str, dict[str, Any]]]) -> str:
    rows = [row for name, report in reports for row in _rows(name, report)]
    # No name can end the script element that holds the data.
    data = json.dumps(rows, separators=(",", ":")).replace("<", "\\u003c")
    return TEMPLATE.read_text(encoding="utf-8").replace("{{clips}}", data)


def _rows(name: str, report: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for action in report["actions"]:
        yield {
            "file": report["input"]["name"],
            "action": action["source"],
            "armature": action["armature"],
            "link": "./" + quote(os.fsencode(name)),
            "suffixes": [*report["files"], ".json"],
            "fps": report["fps"],
            "poses": len(action["key_frames"]),
            **{field: action[field] for field in (*FIGURES, "notes", "storyboard")},
        }
