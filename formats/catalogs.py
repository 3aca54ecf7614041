"""Blender's catalog definition file, which has a line `UUID:path:simple name` for each catalog."""

import re
import unicodedata
from collections.abc import Iterable
from uuid import UUID, uuid5

from ..core.errors import KeyposeError

FILE_NAME = "blender_assets.cats.txt"
VERSION = b"VERSION 1"
HEADING = b"# Blender's asset catalogs. Keypose only adds lines, so your changes stay."
NAMESPACE = UUID("6f0b7c52-3d1e-4a8b-9c47-e25a81d4b903")  # libraries depend on it: never change it
LONGEST_SIMPLE_NAME = 63  # bytes
# Blender ends a field at a colon, and reads a backslash as a slash.
FORBIDDEN = re.compile(r"[:\\\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")


def catalog_id(folder: str) -> str:
    """The same for a relative folder, such as `moves/walks`, on every machine and in every run."""
    composed = unicodedata.normalize("NFC", folder)  # macOS stores accents apart
    return str(uuid5(NAMESPACE, composed.encode(errors="backslashreplace").decode()))


def with_folders(contents: bytes, folders: Iterable[str]) -> bytes:
    """The file's contents, followed by a catalog for each folder that has none yet.

    Catalogs are known by their UUIDs, so a renamed one stays, and new ones go below its new name.
    """
    lines = [line.strip() for line in contents.removeprefix(b"\xef\xbb\xbf").splitlines()]
    lines = [line for line in lines if line and not line.startswith(b"#")]
    if lines and lines[0].split() != VERSION.split():
        raise KeyposeError('{} does not start with "{}"', FILE_NAME, VERSION.decode())
    entries = (line.split(b":") for line in lines if b":" in line)
    paths = {key.strip().lower(): path.strip().strip(b"/") for key, path, *_ in entries}
    added = [] if lines else [HEADING, b"", VERSION, b""]
    for folder in sorted(set(folders)):
        names, parent = folder.split("/"), b""
        for depth, name in enumerate(names, 1):
            key = catalog_id("/".join(names[:depth])).encode()
            if key not in paths:
                paths[key] = parent + (FORBIDDEN.sub("-", name).strip() or "-").encode()
                added.append(b":".join([key, paths[key], _simple_name(paths[key])]))
            parent = paths[key] + b"/"
    if added and contents and not contents.endswith(b"\n"):
        added.insert(0, b"")
    newline = b"\r\n" if b"\r\n" in contents else b"\n"
    return contents + b"".join(line + newline for line in added)


def _simple_name(path: bytes) -> bytes:
    return path.replace(b"/", b"-")[-LONGEST_SIMPLE_NAME:].decode(errors="ignore").encode()
