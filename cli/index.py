"""`index.html`: one self-contained page of all results in a folder, whichever run made them."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from operator import itemgetter
from pathlib import Path
from urllib.parse import quote

from ..scene.store import cuts
from .locks import locked
from .outputs import Folder
from .records import Record, keyed_frames
from .settings import EXPORTS

TEMPLATE = Path(__file__).with_suffix(".html")
FIGURES = ("samples", "keys_removed", "worst_error", "mean_error", "worst_bone", "worst_frame")
SEAL = b"<!-- Keypose replaces this page while it has the SHA-256 "
# The earliest pages have no seal. This is their digest, without the line of data.
UNSEALED = "53330af9ded5d2f9a6b06f63ad3d045241e26bf7296be64b931b06ae18b5c484"


def write(folder: Folder, failures: Mapping[str, str]) -> Path:
    """Write the page, and return its path. A user's own `index.html` is never replaced.

    `failures` has the cause for each input that failed in this run.
    """
    with locked(folder.claims / "index"):
        names = (f"index-{number}.html" if number > 1 else "index.html" for number in count(1))
        path = next(filter(_is_replaceable, map(folder.path.joinpath, names)))
        draft = folder.claims / "index.part"
        with draft.open("wb") as file:
            file.write(_sealed(page(folder.reports(), failures).encode()))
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


def page(reports: Iterable[tuple[str, Record]], failures: Mapping[str, str]) -> str:
    """Takes the reports one by one, and keeps only what the page shows of each."""
    rows: list[Record] = []
    combined, causes = [], {}
    for name, report in reports:
        rows += _rows(name, report)
        if "combined" in report:
            animations = list(report["combined"]["animations"].items())
            combined.append({"name": name, "animations": animations, **_files(name, report)})
        elif report["failures"]:
            causes[report["input"]["name"]] = "; ".join(report["failures"])
    summary = {
        "combined": sorted(combined, key=itemgetter("name")),
        "failures": sorted({**causes, **failures}.items()),
    }
    data = {"clips": sorted(rows, key=itemgetter("link")), "summary": summary}
    template = TEMPLATE.read_text(encoding="utf-8")
    return re.sub(r"{{(\w+)}}", lambda slot: _embedded(data[slot[1]]), template)


def _embedded(data: object) -> str:
    # Escape "<", so that no name can close the script element that holds the data.
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _files(name: str, report: Record) -> Record:
    return {"link": "./" + quote(os.fsencode(name)), "suffixes": [*report["files"], ".json"]}


def _rows(name: str, report: Record) -> Iterator[Record]:
    for action in report["actions"]:
        clip = action.get("clip")  # only a split has them
        course = action["course"]
        yield {
            "file": report["input"]["name"],
            "action": clip["name"] if clip else action["source"].removesuffix(cuts.SUFFIX),
            "span": clip and [clip["start"], clip["end"]],
            "armature": action["armature"],
            **_files(name, report),
            "fps": report["fps"],
            "poses": keyed_frames(action),
            "exports": [
                {"kind": kind, "size": action[kind]["size"], "error": action[kind]["worst_error"]}
                for kind in EXPORTS
                if kind in action
            ],
            "speed": course["speed"] if course and course["is_loop"] else None,
            # Earlier reports have neither.
            "main": [
                [pose["frame"], *dict.fromkeys(pose["kinds"])]
                for pose in action.get("main_poses", ())
            ],
            "measures": action.get("measures", []),
            **{field: action[field] for field in (*FIGURES, "notes", "storyboard")},
        }
