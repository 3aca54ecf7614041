"""Find the libraries in a wheel that macOS 27 refuses to load."""

from __future__ import annotations

import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path

UNIVERSAL = bytes.fromhex("cafebabe")  # starts a file that holds several architectures
ARCHITECTURE = struct.Struct(">8xII4x")  # offset, size
HEADER = struct.Struct("<16xI12x")  # the number of commands
COMMAND = struct.Struct("<II")  # kind, size
SEGMENT = struct.Struct("<64xI4x")  # the number of sections
SECTION = struct.Struct("<48xI12xB15x")  # offset in the file, kind
SEGMENT_KIND = 0x19
ZERO_FILL_KINDS = {0x01, 0x0C, 0x12}


def refused_libraries(wheel: Path) -> list[str]:
    """Those with a zero-fill section that claims a place in the file (scipy issue 25635)."""
    with zipfile.ZipFile(wheel) as archive:
        return [
            name
            for name in archive.namelist()
            if name.endswith((".so", ".dylib"))
            and any(at and kind in ZERO_FILL_KINDS for at, kind in _sections(archive.read(name)))
        ]


def _sections(library: bytes) -> Iterator[tuple[int, int]]:
    if library.startswith(UNIVERSAL):
        count = int.from_bytes(library[4:8], "big")
        for start, size in ARCHITECTURE.iter_unpack(library[8 : 8 + count * ARCHITECTURE.size]):
            yield from _sections(library[start : start + size])
        return
    (commands,), start = HEADER.unpack_from(library), HEADER.size
    for _ in range(commands):
        kind, size = COMMAND.unpack_from(library, start)
        if kind == SEGMENT_KIND:
            (sections,), first = SEGMENT.unpack_from(library, start), start + SEGMENT.size
            yield from SECTION.iter_unpack(library[first : first + sections * SECTION.size])
        start += size
