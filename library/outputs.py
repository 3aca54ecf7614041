"""The output folder, which many runs may share.

Each result's name has a claim in `.keypose/`: a file that is locked during the work, and that says
which input the name belongs to. A result's report appears last, and so marks it as whole.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import unquote

from ..core.errors import KeyposeError
from .locks import locked
from .settings import Settings

VERSION = 1
SUFFIXES = (".blend", ".png", ".glb", ".json")

Record = dict[str, Any]


@dataclass(frozen=True)
class Job:
    path: Path
    name: str  # the input's, with its folders below the one that was searched
    result_names: list[str]  # in order of preference
    contested: set[str]  # those that other inputs of this run could have too


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.claims = self.path / ".keypose"

    def create(self) -> None:
        self.claims.mkdir(parents=True, exist_ok=True)

    def file(self, name: str, suffix: str) -> Path:
        return self.path / (name + suffix)

    def claim_file(self, name: str) -> Path:
        # Some file systems ignore case.
        return self.claims / hashlib.sha256(os.fsencode(name.casefold())).hexdigest()[:20]

    def holds_result(self, path: Path) -> bool:
        path = path.resolve()
        if not path.is_relative_to(self.path) or path.suffix not in SUFFIXES:
            return False
        return bool(self.owner(path.relative_to(self.path).with_suffix("").as_posix()))

    def owner(self, name: str) -> Record:
        """The input that has this name. Reports tell too, in a folder copied without its claims."""
        return (_read(self.claim_file(name)) or self.report(name)).get("input", {})

    def report(self, name: str) -> Record:
        return _read(self.file(name, ".json"))

    def reports(self) -> Iterator[tuple[str, Record]]:
        for claim in map(_read, self.claims.iterdir()):
            if claim and (report := self.report(claim["result"])):
                yield claim["result"], report

    @contextmanager
    def claim(self, job: Job, wait: bool) -> Iterator["Result"]:
        """Take the first name that is this input's or nobody's, for the time being."""
        identity = {
            "name": job.name,
            "path": os.path.realpath(job.path),
            "sha256": _digest(job.path, *_buffers(job.path)),
        }
        for name in job.result_names:
            with locked(self.claim_file(name), wait) as claim:
                owner = self.owner(name)
                taken = any(os.path.lexists(self.file(name, suffix)) for suffix in SUFFIXES)
                if _same_input(owner, identity) or not (taken or name in job.contested):
                    yield Result(self, name, identity, claim)
                    return
        raise KeyposeError(f'The name "{job.result_names[0]}" is taken in {self.path}')


@dataclass(frozen=True)
class Result:
    """The files of one input, while this run holds their claim."""

    folder: Folder
    name: str
    identity: Record
    claim: TextIO

    def file(self, suffix: str) -> Path:
        return self.folder.file(self.name, suffix)

    def is_current(self, settings: Settings) -> bool:
        report = self.folder.report(self.name)
        return (
            bool(report)
            and report["input"]["sha256"] == self.identity["sha256"]
            and report["settings"] == settings.as_json()
            and not report["failures"]
            and all(self.file(suffix).is_file() for suffix in settings.suffixes)
        )

    def sign(self) -> None:
        text = json.dumps({"version": VERSION, "result": self.name, "input": self.identity})
        self.claim.seek(0)
        if self.claim.read() != text:
            self.claim.truncate(0)
            self.claim.write(text)
            self.claim.flush()

    @contextmanager
    def drafts(self) -> Iterator[dict[str, str]]:
        """Hidden paths by suffix. They lie beside the result, or relative links would break."""
        parent, key = self.file(".json").parent, self.folder.claim_file(self.name).name
        parent.mkdir(parents=True, exist_ok=True)
        stem = f".{key}.{secrets.token_hex(4)}"
        try:
            yield {suffix: str(parent / f"{stem}{suffix}.part") for suffix in SUFFIXES}
        finally:
            for leftover in parent.glob(f".{key}.*"):  # those of killed runs too
                leftover.unlink(missing_ok=True)

    def publish(self, drafts: dict[str, str], settings: Settings, findings: Record) -> None:
        files = {suffix: _digest(Path(drafts[suffix])) for suffix in settings.suffixes}
        heading = {"input": self.identity, "settings": settings.as_json(), "files": files}
        text = json.dumps({"version": VERSION, **findings, **heading}, indent=1)
        Path(drafts[".json"]).write_text(text + "\n", encoding="utf-8")
        old = self.folder.report(self.name).get("files", {})
        blend = self.file(".blend")
        is_edited = blend.exists() and _digest(blend) != old.get(".blend")
        self.sign()
        self.file(".json").unlink(missing_ok=True)
        if is_edited:
            blend.replace(self._free_backup())
        if ".glb" in old:
            self.file(".glb").unlink(missing_ok=True)
        for suffix in (*files, ".json"):
            with Path(drafts[suffix]).open("rb+") as draft:
                os.fsync(draft.fileno())
            Path(drafts[suffix]).replace(self.file(suffix))

    def _free_backup(self) -> Path:
        number = 1
        while self.file(f".blend{number}").exists():
            number += 1
        return self.file(f".blend{number}")


def _same_input(one: Record, other: Record) -> bool:
    """The same file, changed or not, or else the same clip where another machine mounts it."""
    ways = (("path",), ("name", "sha256"))
    return any(all(one.get(field) == other[field] for field in way) for way in ways)


def _read(path: Path) -> Record:
    """A claim or a report; empty if the file is missing or something else."""
    try:
        record = json.loads(path.read_bytes())
        version, _ = int(record["version"]), record["input"]["sha256"]
    except (OSError, ValueError, LookupError, TypeError):
        return {}
    if version > VERSION:
        raise KeyposeError(f"{path} was written by a newer Keypose: update it")
    return dict(record)


def _digest(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _buffers(path: Path) -> list[Path]:
    """A .gltf keeps its motion in other files."""
    if path.suffix.lower() == ".gltf":
        with suppress(ValueError, LookupError, TypeError):  # the importer will say what is wrong
            uris = [buffer["uri"] for buffer in json.loads(path.read_bytes())["buffers"]]
            paths = [path.parent / unquote(uri) for uri in uris if not uri.startswith("data:")]
            return [buffer for buffer in paths if buffer.is_file()]
    return []
