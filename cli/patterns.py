"""Which of a run's inputs a pattern of paths names."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import PurePosixPath


class Paths:
    """Inputs by every name that stands for them: the path, that without its suffix, its folders."""

    def __init__(self, paths: Iterable[tuple[str, int]]) -> None:
        """Each path comes with the number of its input, which may have several."""
        self.inputs_by_name: dict[str, set[int]] = defaultdict(set)
        for text, number in paths:
            path = PurePosixPath(_folded(text))
            stem = str(path).removesuffix(path.suffix)
            folders = [f"{folder}{end}" for folder in path.parents[:-1] for end in ("", "/")]
            for name in (str(path), stem, *folders):
                self.inputs_by_name[name].add(number)
        self.names = sorted(self.inputs_by_name)

    def matching(self, pattern: str) -> set[int]:
        pattern = _folded(pattern).removeprefix("./")
        if pattern in self.inputs_by_name:  # such as "walk [2]", which is then no pattern
            return self.inputs_by_name[pattern]
        # A star crosses folders already, but "**/" also stands for no folder at all.
        start, *parts = pattern.split("**/")
        readings = [start]
        for part in parts:
            readings = [f"{before}{gap}{part}" for before in readings for gap in ("", "*/")]
        names = (name for reading in readings for name in self._names_like(reading))
        return {number for name in names for number in self.inputs_by_name[name]}

    def _names_like(self, pattern: str) -> list[str]:
        """Tries only the names that start as the pattern does, since each clip may have a table."""
        start = re.split(r"[*?\[]", pattern)[0]
        first, last = bisect_left(self.names, start), bisect_left(self.names, start + "\U0010ffff")
        return [name for name in self.names[first:last] if fnmatchcase(name, pattern)]


def _folded(path: str) -> str:
    """The same on every system, whatever its separator, its case and its form of accents."""
    return unicodedata.normalize("NFC", path.casefold()).replace("\\", "/")
