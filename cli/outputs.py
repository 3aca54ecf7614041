"""The output folder, which many runs may share.

Each result's name has a claim in `.keypose/`, which says what input the name belongs to and what
files were written under it. A result's report appears last, and so marks it as whole.
"""

import hashlib
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ..core.errors import KeyposeError
from . import digests, records
from .locks import BusyError, locked
from .records import Record
from .settings import SUFFIXES, Settings

KEPT = re.compile(r"(\.\w+)\.kept-\d+\1$")
DRAFT = re.compile(r"\.([0-9a-f]{20})\.[0-9a-f]{8}\..*")  # starts with its claim's name

Written = dict[str, list[str]]  # by suffix, the digests of what a run may have left there


@dataclass(frozen=True)
class Conversion:
    path: Path
    name: str  # the input's, with its folders below the one that was searched
    result_names: list[str]  # in order of preference
    contested: set[str]  # those that other inputs of this run could have too
    settings: Settings  # the flags, and the tables that match it


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.claims = self.path / ".keypose"
        self.drafted_in: set[Path] = set()  # the folders in which this run has made drafts

    def create(self) -> None:
        self.claims.mkdir(parents=True, exist_ok=True)

    def file(self, name: str, suffix: str) -> Path:
        return self.path / (name + suffix)

    def claim_file(self, name: str) -> Path:
        # Some file systems ignore case.
        return self.claims / hashlib.sha256(os.fsencode(name.casefold())).hexdigest()[:20]

    def holds_result(self, path: Path) -> bool:
        """Whether a run wrote the file, or set it aside. It may have been edited since."""
        path = path.resolve()
        if not path.is_relative_to(self.path) or path.suffix not in SUFFIXES:
            return False
        name = path.relative_to(self.path).with_suffix("").as_posix()
        return path.suffix in self.written(name) or bool(KEPT.search(path.name))

    def owner(self, name: str) -> Record:
        """The input that has this name. Reports tell too, in a folder copied without its claims."""
        return (records.read(self.claim_file(name)) or self.report(name)).get("input", {})

    def written(self, name: str) -> Written:
        written = records.read(self.claim_file(name)).get("files", {})
        if (report := self.report(name)) and not written:
            listed = report["files"] | {".json": digests.of_files(self.file(name, ".json"))}
            return {suffix: [digest] for suffix, digest in listed.items()}
        return dict(written)

    def report(self, name: str) -> Record:
        return records.read(self.file(name, ".json"))

    def reports(self) -> Iterator[tuple[str, Record]]:
        for claim in (records.read(path) for path in self.claims.iterdir() if not path.suffix):
            if claim and (report := self.report(claim["result"])):
                yield claim["result"], report

    def sweep(self) -> None:
        """Delete the drafts that killed runs left beside this one's. Each folder is listed once."""
        for path in (path for parent in self.drafted_in for path in parent.glob(".*")):
            if draft := DRAFT.fullmatch(path.name):
                with suppress(BusyError), locked(self.claims / draft[1], wait=False):
                    path.unlink(missing_ok=True)

    @contextmanager
    def claim(
        self, job: Conversion, digest: str, settings: Settings, wait: bool
    ) -> Iterator["OutputFiles"]:
        """Take the first name that is this input's or nobody's, with no other file in the way."""
        identity = {"name": job.name, "path": os.path.realpath(job.path), "sha256": digest}
        for name in job.result_names:
            with locked(self.claim_file(name), wait):
                suffixes = {*settings.reserved, *self.written(name)}
                present = {s for s in suffixes if os.path.lexists(self.file(name, s))}
                if _same_input(self.owner(name), identity):
                    is_free = present & {*settings.suffixes, ".json"} <= self.written(name).keys()
                else:
                    is_free = not present and name not in job.contested
                if is_free:
                    yield OutputFiles(self, name, identity, settings)
                    return
        raise KeyposeError(f'The name "{job.result_names[0]}" is taken in {self.path}')


@dataclass(frozen=True)
class OutputFiles:
    """The files of one input, while this run holds their claim."""

    folder: Folder
    name: str
    identity: Record
    settings: Settings

    def file(self, suffix: str) -> Path:
        return self.folder.file(self.name, suffix)

    def is_current(self, path: Path) -> bool:
        report = self.folder.report(self.name)
        libraries = report.get("libraries", {})  # earlier reports list none
        return (
            bool(report)
            and report["input"]["sha256"] == self.identity["sha256"]
            and self.settings.matches(report["settings"])
            and report["revision"] >= self.settings.revision
            and not report["failures"]
            and all(self.file(suffix).is_file() for suffix in self.settings.suffixes)
            and libraries == digests.of_libraries(path, libraries)
        )

    def sign(self, written: Written) -> None:
        """Record in the claim which input owns the name, and which files were written under it."""
        claim = {"result": self.name, "input": self.identity, "files": written}
        path = self.folder.claim_file(self.name)
        if not claim.items() <= records.read(path).items():
            draft = path.with_suffix(".part")
            draft.write_text(records.text(claim), encoding="utf-8")
            draft.replace(path)

    @contextmanager
    def drafts(self) -> Iterator[dict[str, str]]:
        """Hidden paths by suffix.

        They lie beside the result, or relative links would break, and on Windows the files would
        keep another folder's permissions.
        """
        parent, key = self.file(".json").parent, self.folder.claim_file(self.name).name
        parent.mkdir(parents=True, exist_ok=True)
        stem = f".{key}.{secrets.token_hex(4)}"
        drafts = {suffix: parent / f"{stem}{suffix}.part" for suffix in SUFFIXES}
        self.folder.drafted_in.add(parent)
        try:
            yield {suffix: str(draft) for suffix, draft in drafts.items()}
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)

    def publish(self, drafts: dict[str, str], findings: Record) -> list[Path]:
        """Put the drafts in place. Returns where the files that had been edited are now."""
        files = {s: digests.of_files(Path(drafts[s])) for s in self.settings.suffixes}
        heading = {
            "input": self.identity,
            "settings": self.settings.as_json(),
            "revision": self.settings.revision,
            "files": files,
        }
        Path(drafts[".json"]).write_text(records.text(findings | heading), encoding="utf-8")
        files[".json"] = digests.of_files(Path(drafts[".json"]))
        for suffix in files:  # a full disk may show only now, before anything is replaced
            with Path(drafts[suffix]).open("rb+") as draft:
                os.fsync(draft.fileno())

        old = self.folder.written(self.name)
        present = [suffix for suffix in SUFFIXES if os.path.lexists(self.file(suffix))]
        edited = [suffix for suffix in present if not self._is_one_of(suffix, old.get(suffix, []))]
        # A run that is killed from here on leaves old files and new ones, and both are ours.
        self.sign(old | {s: [*old.get(s, []), digest] for s, digest in files.items()})
        kept = [self._set_aside(suffix) for suffix in edited if suffix in files]
        self.file(".json").unlink(missing_ok=True)
        for suffix in {*present} - {*edited, *files}:
            self.file(suffix).unlink()
        for suffix in files:
            Path(drafts[suffix]).replace(self.file(suffix))
        self.sign({suffix: [digest] for suffix, digest in files.items()})
        return kept

    def _is_one_of(self, suffix: str, known: list[str]) -> bool:
        path = self.file(suffix)
        return bool(known) and path.is_file() and digests.of_files(path) in known

    def _set_aside(self, suffix: str) -> Path:
        """Rename an edited file to a free name. Not a.blend1, which Blender's saves overwrite."""
        # In a library it ends as a backup does, or the Asset Browser would list its clips again.
        ending = "1" if suffix == ".blend" and self.settings.catalog else ""
        names = (f"{suffix}.kept-{number}{suffix}" for number in count(1))
        name = next(
            name
            for name in names
            if not any(os.path.lexists(self.file(name + end)) for end in ("", "1"))
        )
        return self.file(suffix).rename(self.file(name + ending))


def _same_input(one: Record, other: Record) -> bool:
    """The same file, changed or not, or else the same clip where another machine mounts it."""
    identities = (("path",), ("name", "sha256"))
    return any(all(one.get(field) == other[field] for field in fields) for fields in identities)
