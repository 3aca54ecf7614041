"""What the clips are called in the combined files."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from ..scene.export.names import LOOP_SUFFIX

UNSAFE = re.compile(r'[./\\:,|\[\]@%"\x00-\x1f\ud800-\udfff]')  # engines replace or split at these


def of_inputs(inputs: Iterable[str], earlier: Mapping[str, str]) -> dict[str, str]:
    """A name for each input's path: its stem, with its folders and extension if those are needed.

    An input keeps its `earlier` name, so that a new one never renames what a game refers to.
    """
    candidates = {path: _candidates(path) for path in sorted(inputs)}
    names = {path: earlier[path] for path in candidates if path in earlier}
    taken = Namer(names.values())
    for level in range(3):
        wanted = {path: forms[level] for path, forms in candidates.items() if path not in names}
        demand = Counter(map(_key, wanted.values()))
        for path, name in wanted.items():
            if level == 2 or (demand[_key(name)] == 1 and name not in taken):
                names[path] = taken.distinct(name)
    return names


class Namer:
    """Hands out names that are used once."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._uses = Counter(map(_key, taken))

    def __contains__(self, name: str) -> bool:
        return _key(name) in self._uses

    def distinct(self, wanted: str) -> str:
        name, stem = wanted, wanted.removesuffix(LOOP_SUFFIX)
        while name in self:
            self._uses[_key(wanted)] += 1
            name = f"{stem}_{self._uses[_key(wanted)]}{wanted[len(stem) :]}"
        self._uses[_key(name)] = 1
        return name

    def of_takes(self, takes: list[str], name: str, path: str) -> list[str]:
        """For the takes of the input with this name and path. A loop keeps its suffix."""
        stem, names = PurePosixPath(path).stem, list[str]()
        for take in takes:
            label = re.sub(rf"^{re.escape(stem)}([ _]|$)", "", take.removesuffix(LOOP_SUFFIX))
            if len(takes) == 1 or not (label or name in names):
                names.append(name)
            else:
                names.append(self.distinct(UNSAFE.sub("_", f"{name}_{label}".rstrip("_"))))
        return [
            name.removesuffix(LOOP_SUFFIX) + LOOP_SUFFIX if take.endswith(LOOP_SUFFIX) else name
            for take, name in zip(takes, names, strict=True)
        ]


def _candidates(path: str) -> list[str]:
    file = PurePosixPath(path)
    return [UNSAFE.sub("_", name) for name in (file.stem, str(file.with_suffix("")), path)]


def _key(name: str) -> str:
    """Godot takes the suffix off, and engines save clips on file systems that ignore case."""
    return name.removesuffix(LOOP_SUFFIX).casefold()
