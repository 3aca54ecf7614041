"""BVH text in the one spelling that Blender's importer reads, or else the reason why not."""

import math
import re
from collections.abc import Iterator

from ..core.errors import KeyposeError
from .reading import MAX_FRAMES

CHANNELS = {axis + kind for axis in "xyz" for kind in ("position", "rotation")}
# The importer counts lines, so each brace needs one of its own.
BRACE = re.compile(r"((?<!\S)[{}]|\{(?!\S))")
COMMENTS = ("#", "//")
# What each keyword may follow.
FOLLOWS = {
    "root": ("hierarchy", "}"),
    "joint": ("channels", "}"),
    "end": ("channels", "}"),
    "{": ("root", "joint", "end"),
    "offset": ("{",),
    "channels": ("offset",),
    "}": ("offset", "channels", "}"),
    "motion": ("}",),
}

Lines = Iterator[tuple[int, str]]


def tidy(text: str) -> str:
    numbered = enumerate(text.rstrip("\0\x1a").split("\n"), 1)
    lines = ((number, line) for number, line in numbered if _has_content(line))
    hierarchy, columns = _hierarchy(lines)
    frame_time = _frame_time(lines)
    rows = dict(lines)
    if not rows:
        raise KeyposeError("It has no frames")
    if len(rows) > MAX_FRAMES:
        raise KeyposeError(f"It has {len(rows):,} frames, and the limit is {MAX_FRAMES:,}")
    for frame, (number, line) in enumerate(rows.items(), 1):
        _check_numbers(number, line.split(), columns, f" on frame {frame}")
    timing = f"Frames: {len(rows)}", f"Frame Time: {frame_time}"
    return "\n".join([*hierarchy, *timing, *rows.values()])


def _has_content(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith(COMMENTS)


def _hierarchy(lines: Lines) -> tuple[list[str], list[str]]:
    """The statements up to MOTION, and the joint that each column of a frame belongs to."""
    if next(lines, (0, ""))[1].strip().upper() != "HIERARCHY":
        raise KeyposeError("It is not BVH: that is UTF-8 text which starts with HIERARCHY")
    statements, columns, joint, previous, depth = ["HIERARCHY"], [], "", "hierarchy", 0
    for number, line in lines:
        for statement in filter(str.strip, BRACE.split(line)):
            first, *rest = statement.split()
            keyword = first.lower()
            statements.append(statement)
            depth += (keyword == "{") - (keyword == "}")
            if depth < 0 or previous not in FOLLOWS.get(keyword, ()):
                raise KeyposeError(f'Line {number}: "{first}" is out of place')
            if keyword in ("root", "joint"):
                joint = " ".join(rest)
            elif keyword == "offset":
                _check_numbers(number, rest, [f'the offset of "{joint}"'] * 3)
            elif keyword == "channels":
                _check_channels(number, joint, [name.lower() for name in rest[1:]])
                columns += [f'"{joint}"'] * len(rest[1:])
            elif keyword == "motion":
                if depth or not columns:
                    raise KeyposeError(f"Line {number}: the hierarchy is not complete")
                return statements, columns
            previous = keyword
    raise KeyposeError("It ends before its MOTION section")


def _check_channels(number: int, joint: str, names: list[str]) -> None:
    if unknown := [name for name in names if name not in CHANNELS]:
        raise KeyposeError(f'Line {number}: "{joint}" has the unknown channel "{unknown[0]}"')
    rotations = [name for name in names if name.endswith("rotation")]
    if rotations and sorted(rotations) != ["xrotation", "yrotation", "zrotation"]:
        raise KeyposeError(f'Line {number}: Blender needs all three rotation channels of "{joint}"')


def _frame_time(lines: Lines) -> str:
    """The frame count is passed over: the rows themselves say how many there are."""
    for number, line in lines:
        label, _, value = line.lower().partition(":")
        if label.split() == ["frame", "time"]:
            _check_numbers(number, value.split(), ["the frame time"])
            if not 1e-4 <= float(value) <= 1:
                raise KeyposeError(f"Line {number}: the frame time must be from 0.0001 to 1 second")
            return value
        if label.strip() != "frames":
            break
    raise KeyposeError('Its MOTION section has no "Frame Time:"')


def _check_numbers(number: int, words: list[str], owners: list[str], when: str = "") -> None:
    if len(words) != len(owners):
        raise KeyposeError(f"Line {number} has {len(words)} values instead of {len(owners)}")
    if not _finite(words):
        column = next(column for column, word in enumerate(words) if not _finite([word]))
        raise KeyposeError(
            f'Line {number}: "{words[column]}" is not a finite number, for {owners[column]}{when}'
        )


def _finite(words: list[str]) -> bool:
    try:
        return math.isfinite(sum(map(float, words)))
    except ValueError:
        return False
