"""`index.html`: one self-contained page of all results in a folder, whichever run made them."""

import hashlib
import json
import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .locks import locked
from .outputs import Folder
from .records import keyed_frames

TEMPLATE = Path(__file__).with_suffix(".html")
FIGURES = ("samples", "keys_removed", "worst_error", "mean_error", "worst_bone", "worst_frame")
SEAL = b"<!-- Keypose replaces this page while it has the SHA-256 "
# The earliest pages have no seal. This is their digest, without the line of data.
UNSEALED = "53330af9ded5d2f9a6b06f63ad3d045241e26bf7296be64b931b06ae18b5c484"


def write(folder: Folder) -> Path:
    """Write the page, and return its path. A user's own `index.html` is never replaced."""
    with locked(folder.claims / "index"):
        names = (f"index-{number}.html" if number > 1 else "index.html" for number in count(1))
        path = next(filter(_is_replaceable, map(folder.path.joinpath, names)))
        reports = sorted(folder.reports(), key=lambda entry: entry[0])
        draft = folder.claims / "index.part"
        with draft.open("wb") as file:
            file.write(_sealed(page(reports).encode()))
            file.flush()
            os.fsync(file.fileno())
        return draft.replace(path)


def _sealed(body: bytes) -> bytes:
    return body + SEAL + hashlib.sha256(body).hexdigest().encode() + b" -->\n"


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return not os.path.lexists(path)
    contents = path.read_bytes()
    frame = b"".join(line + b"\n" for line in contents.splitlines() if b'id="clips"' not in line)
    is_sealed = contents == _sealed(contents.rpartition(SEAL)[0])
    return is_sealed or hashlib.sha256(frame).hexdigest() == UNSEALED


def page(reports: list[tuple[str, dict[str, Any]]]) -> str:
    rows = [row for name, report in reports for row in _rows(name, report)]
    # Escape "<", so that no name can close the script element that holds the data.
    data = json.dumps(rows, separators=(",", ":")).replace("<", "\\u003c")
    return TEMPLATE.read_text(encoding="utf-8").replace("{{clips}}", data)


def _rows(name: str, report: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for action in report["actions"]:
        clip = action.get("clip")  # only a split has them
        yield {
            "file": report["input"]["name"],
            "action": clip["name"] if clip else action["source"],
            "span": clip and [clip["start"], clip["end"]],
            "armature": action["armature"],
            "link": "./" + quote(os.fsencode(name)),
            "suffixes": [*report["files"], ".json"],
            "fps": report["fps"],
            "poses": keyed_frames(action),
            # Earlier reports have neither.
            "main": [
                [pose["frame"], *dict.fromkeys(pose["kinds"])]
                for pose in action.get("main_poses", ())
            ],
            "measures": action.get("measures", []),
            **{field: action[field] for field in (*FIGURES, "notes", "storyboard")},
        }
