"""Which files a run takes, and what their results may be called."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..core.errors import KeyposeError
from ..scene.files import READERS
from .outputs import Conversion, Folder
from .settings import Settings


def plan(inputs: list[Path], folder: Folder, settings: Settings) -> list[Conversion]:
    """The jobs, largest first, so that no worker is left alone with a long one at the end."""
    found: dict[str, tuple[Path, Path]] = {}
    for given in inputs:
        if not given.is_dir():
            found.setdefault(os.path.realpath(given), (given, Path(given.name)))
            continue
        above = Path(given.resolve().name if len(inputs) > 1 else "")
        for path in _search(given):
            if not folder.holds_result(path):
                found.setdefault(os.path.realpath(path), (path, above / path.relative_to(given)))
    if not found:
        raise KeyposeError(f"No {', '.join(READERS)} files in {', '.join(map(str, inputs))}")

    wishes = {real: _names(name, real) for real, (_, name) in found.items()}
    wanted = Counter(wish.casefold() for names in wishes.values() for wish in names)
    sources = {real.casefold() for real in found}  # some file systems ignore case
    jobs = []
    for real, (path, name) in found.items():
        names = [
            wish
            for wish in wishes[real]
            if sources.isdisjoint(
                os.path.realpath(folder.file(wish, s)).casefold() for s in settings.reserved
            )
        ]
        contested = {wish for wish in names if wanted[wish.casefold()] > 1}
        jobs.append(Conversion(path, name.as_posix(), names, contested))
    return sorted(jobs, key=lambda job: -job.path.stat().st_size if job.path.exists() else 0)


def _search(top: Path) -> Iterator[Path]:
    """Follows links, and passes over hidden files and folders."""

    def refuse(error: OSError) -> None:
        raise error

    seen = set()
    for parent, folders, files in os.walk(top, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            if not name.startswith(".") and Path(name).suffix.lower() in READERS:
                yield Path(parent, name)


def _names(name: Path, real: str) -> list[str]:
    """From the plainest to one that no other file has."""
    stem = name.with_suffix("").as_posix()
    tag = hashlib.sha256(os.fsencode(real)).hexdigest()[:8]
    return [stem, name.as_posix(), f"{stem}-{tag}"]
