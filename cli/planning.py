"""Which files a run takes, and what their results may be called."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core.errors import KeyposeError
from ..scene.files import READERS
from . import overrides
from .outputs import Conversion, Folder
from .settings import Settings
from .tables import Table


def plan(
    inputs: list[Path], folder: Folder, settings: Settings, tables: Sequence[Table] = ()
) -> list[Conversion]:
    """The jobs, largest first, so that no worker is left alone with a long one at the end."""
    sources_by_path: dict[str, tuple[Path, Path]] = {}
    aliases: dict[str, list[str]] = defaultdict(list)  # the paths by which a table may name each
    character = settings.onto and os.path.realpath(settings.onto)
    for path, above, below in _sources(inputs, folder):
        real = os.path.realpath(path)
        if real == character and path not in inputs:  # it may lie among its captures
            continue
        sources_by_path.setdefault(real, (path, above / below))
        aliases[real] += [below.as_posix(), (above / below).as_posix()]
    if not sources_by_path:
        raise KeyposeError(f"No {', '.join(READERS)} files in {', '.join(map(str, inputs))}")
    all_settings = overrides.for_inputs(settings, tables, list(aliases.values()))

    candidates = {real: _names(name, real) for real, (_, name) in sources_by_path.items()}
    demand = Counter(candidate.casefold() for names in candidates.values() for candidate in names)
    source_paths = {real.casefold() for real in sources_by_path}  # some file systems ignore case
    jobs = []
    for (real, (path, name)), job_settings in zip(
        sources_by_path.items(), all_settings, strict=True
    ):
        names = [
            candidate
            for candidate in candidates[real]
            if source_paths.isdisjoint(
                os.path.realpath(folder.file(candidate, s)).casefold() for s in settings.reserved
            )
        ]
        contested = {candidate for candidate in names if demand[candidate.casefold()] > 1}
        jobs.append(
            Conversion(path, name.as_posix(), names, contested, job_settings.for_input(path))
        )
    return sorted(jobs, key=lambda job: -job.path.stat().st_size if job.path.exists() else 0)


def _sources(inputs: list[Path], folder: Folder) -> Iterator[tuple[Path, Path, Path]]:
    """Each file, its input folder's name if there are several inputs, and its path below that."""
    for argument in inputs:
        if not argument.is_dir():
            yield argument, Path(), Path(argument.name)
            continue
        above = Path(argument.resolve().name if len(inputs) > 1 else "")
        for path in _search(argument):
            if not folder.holds_result(path):
                yield path, above, path.relative_to(argument)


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
    """The candidate names for a result, from the plainest to one that is unique."""
    stem = name.with_suffix("").as_posix()
    tag = hashlib.sha256(os.fsencode(real)).hexdigest()[:8]
    return [stem, name.as_posix(), f"{stem}-{tag}"]
