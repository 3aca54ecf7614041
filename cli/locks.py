"""File locks. The system frees them when a process dies, so a killed run leaves none behind."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

if sys.platform == "win32":
    import msvcrt

    def _lock(file: TextIO) -> None:
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
else:
    import fcntl

    def _lock(file: TextIO) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


class BusyError(Exception):
    """Another run has the lock."""


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Guard a path. The lock is on an empty file beside it: on SMB, a locked one is unreadable."""
    with path.with_suffix(".lock").open("a", encoding="utf-8") as file:
        while True:
            try:
                _lock(file)
                break
            except (BlockingIOError, PermissionError):
                if not wait:
                    raise BusyError from None
                time.sleep(0.1)
        yield
