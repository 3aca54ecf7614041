"""Digests, which tell whether a file has changed."""

import hashlib
import json
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from ..core.errors import KeyposeError


def of_files(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def of_input(path: Path, *companions: Path) -> str:
    if not stat.S_ISREG(path.stat().st_mode):  # a pipe could not be read twice
        raise KeyposeError("It is not a regular file")
    return of_files(path, *_buffers(path), *companions)


def of_libraries(path: Path, libraries: Iterable[str]) -> dict[str, str]:
    """By their paths from the input's folder. One that is missing has no digest."""
    paths = {library: path.parent / library.replace("\\", "/") for library in libraries}
    return {library: of_files(file) if file.is_file() else "" for library, file in paths.items()}


def _buffers(path: Path) -> list[Path]:
    """A .gltf keeps its motion in other files."""
    if path.suffix.lower() == ".gltf":
        with suppress(ValueError, LookupError, TypeError):  # the importer will say what is wrong
            uris = [buffer["uri"] for buffer in json.loads(path.read_bytes())["buffers"]]
            paths = [path.parent / unquote(uri) for uri in uris if not uri.startswith("data:")]
            return [buffer for buffer in paths if buffer.is_file()]
    return []
