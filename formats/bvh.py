"""Checks BVH text, and rewrites it in the one layout that Blender's importer reads.

Text that cannot be read raises an error that says why.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from ..core.errors import KeyposeError
from ..core.model.motion import MAX_FRAMES

ROTATIONS = ["xrotation", "yrotation", "zrotation"]
POSITIONS = {"xposition", "yposition", "zposition"}
CHANNELS = {*ROTATIONS, *POSITIONS}
KEYWORDS = {"root", "joint", "offset", "channels", "end", "}", "motion"}
# A brace that stands alone or starts a word, or an opening one that ends a word.
BRACE = re.compile(r"((?<!\S)[{}]|\{(?!\S))")
COMMENTS = ("#", "//")
ASSUMED_RATE = 24  # that of a new scene, which Blender's importer falls back on too

Line = tuple[int, str]  # the line's number in the file, and its text


@dataclass
class Joint:
    name: str
    depth: int
    offset: list[str] = field(default_factory=list)
    channels: list[str] | None = None
    is_end_site: bool = False

    @property
    def has_free_offset(self) -> bool:
        return self.is_end_site or {*(self.channels or ())} >= POSITIONS


@dataclass(frozen=True)
class Hierarchy:
    """A file's skeleton, apart from the offsets that make no difference to its joints' motion.

    Position channels replace their joint's offset, so many programs write a frame's value there.
    """

    joints: tuple[tuple[object, ...], ...]  # each one's name, depth and any offset that counts
    free_offsets: tuple[str, ...]


def hierarchy(text: Iterable[str]) -> Hierarchy:
    """Of a file's lines. Its frames are not read."""
    header = takewhile(lambda line: not line.lstrip().lower().startswith("frame"), text)
    joints, _ = _hierarchy(_lines("".join(header)), [])
    offsets = [[float(word) + 0 for word in joint.offset] for joint in joints]  # no negative zero
    pairs = list(zip(joints, offsets, strict=True))
    return Hierarchy(
        tuple((j.name, j.depth, *(() if j.has_free_offset else offset)) for j, offset in pairs),
        tuple(" ".join(map(str, offset)) for joint, offset in pairs if joint.has_free_offset),
    )


def tidy(text: str, free_offsets: Sequence[str] = ()) -> tuple[str, list[str]]:
    """The rewritten text, and notes on what was assumed or left out."""
    lines = _lines(text)
    if not lines or lines[0][1].split()[0].upper() != "HIERARCHY":
        raise KeyposeError(
            "It is not BVH, which starts with HIERARCHY, or it needs another BVH Encoding"
        )
    notes: list[str] = []
    joints, motion = _hierarchy(lines, notes)
    for joint, offset in zip((j for j in joints if j.has_free_offset), free_offsets, strict=False):
        joint.offset = offset.split()
    columns = [(joint.name, channel) for joint in joints for channel in joint.channels or ()]
    if not any(channel in CHANNELS for _, channel in columns):
        raise KeyposeError("It has no position or rotation channels")
    if unknown := sorted({channel for _, channel in columns} - CHANNELS):
        notes.append(f"Blender does not read these BVH channels: {', '.join(unknown)}")
    declared, frame_time, rows = _timing(motion, len(columns), notes)
    rows = _frames(rows, declared, notes)
    _check_frames(rows, columns, notes)
    timing = "MOTION", f"Frames: {len(rows)}", f"Frame Time: {frame_time}"
    return "\n".join([*_hierarchy_lines(joints), *timing, *(line for _, line in rows)]), notes


def rate(tidied: str) -> float:
    """Frames a second. A frame time of 0.00833 means 120."""
    fps = 1 / float(tidied.partition("\nFrame Time: ")[2].partition("\n")[0])
    return round(fps) if math.isclose(round(fps), fps, rel_tol=5e-4) else fps


def _lines(text: str) -> list[Line]:
    numbered = enumerate(text.removeprefix("\ufeff").rstrip("\0\x1a").split("\n"), 1)
    return [(number, line) for number, line in numbered if _has_content(line)]


def _has_content(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith(COMMENTS)


def _hierarchy(lines: list[Line], notes: list[str]) -> tuple[list[Joint], list[Line]]:
    """The joints, and the lines after MOTION.

    Like Blender's importer, this goes by position rather than by keyword: a joint's offset comes
    first and its channels next. Other lines are skipped.
    """
    joints: list[Joint] = []
    depth = 0
    for (index, (first, *rest)), (_, following) in pairwise(_statements(lines)):
        number, keyword, last = lines[index][0], first.lower(), joints[-1] if joints else None
        opens = following[0] == "{" or [word.lower() for word in rest[:1]] == ["site"]
        if last and not last.offset:
            if keyword in KEYWORDS or (len(rest) >= 3 and _finite(rest[:3])):
                last.offset = _offset(number, last.name, rest)
        elif keyword in ("root", "joint"):
            joints.append(Joint("_".join(rest) or first, depth))
            depth += 1
        elif keyword == "end" and opens and last and depth:
            joints.append(Joint(last.name, depth, channels=[], is_end_site=True))
            depth += 1
        elif keyword == "}":
            depth = max(depth - 1, 0)
        elif keyword == "motion" and (not rest or (last and not depth)):
            if depth:
                notes.append("The BVH's hierarchy lacks a closing brace")
            return joints, lines[index + 1 :]
        elif last and last.channels is None and keyword != "{":
            last.channels = _channels(number, last.name, rest[1:])
    raise KeyposeError("It ends before its MOTION section")


def _statements(lines: list[Line]) -> Iterator[tuple[int, list[str]]]:
    """The words of each statement and brace, with its line's index, and then an empty one."""
    for index, ((_, line), (_, following)) in enumerate(pairwise([*lines, (0, "")])):
        # If a joint opens on the next line, any braces on this one are part of its name.
        is_name = line.split()[0].lower() in ("root", "joint") and following.split()[:1] == ["{"]
        parts = [line] if is_name else BRACE.split(line)
        yield from ((index, part.split()) for part in parts if _has_content(part))
    yield len(lines), [""]


def _offset(number: int, joint: str, words: list[str]) -> list[str]:
    if len(words) < 3 or not _finite(words[:3]):
        raise KeyposeError(f'Line {number}: "{joint}" needs an OFFSET of three finite numbers')
    return words[:3]


def _channels(number: int, joint: str, words: list[str]) -> list[str]:
    names = [word.lower() for word in words]
    if sorted(name for name in names if name in ROTATIONS) not in ([], ROTATIONS):
        raise KeyposeError(f'Line {number}: Blender needs all three rotation channels of "{joint}"')
    return names


def _hierarchy_lines(joints: list[Joint]) -> list[str]:
    """The HIERARCHY section. The importer counts lines, so each statement and brace gets one."""
    lines, depth = ["HIERARCHY"], 0
    for joint in joints:
        lines += ["}"] * (depth - joint.depth)
        offset, channels = " ".join(["OFFSET", *joint.offset]), joint.channels or []
        if joint.is_end_site:
            lines += ["End Site", "{", offset]
        else:
            lines += [f"JOINT {joint.name}", "{", offset]
            lines.append(f"CHANNELS {len(channels)} {' '.join(channels)}")
        depth = joint.depth + 1
    return lines + ["}"] * depth


def _timing(lines: list[Line], width: int, notes: list[str]) -> tuple[int, float, list[Line]]:
    """The declared number of frames, the frame time, and the lines that follow them."""
    declared, frame_time, start = 0, 0.0, 0
    for number, line in lines[:2]:
        words = line.split()
        if _starts_a_frame(words) and len(words) >= min(width, 2):  # a lone number is no frame
            break
        start += 1
        if match := re.match(r"\s*frames[\s:]*(\d+)", line, re.IGNORECASE):
            declared = int(match[1])
        elif match := re.match(r"\s*frame\s*time[\s:]*([^\s:]+)", line, re.IGNORECASE):
            try:
                frame_time = float(match[1])
            except ValueError:
                if not line[match.end() :].strip():  # the importer passes over a longer text
                    raise KeyposeError(f'Line {number}: "{match[1]}" is not a frame time') from None
    if not 1 / 32767 <= frame_time <= 1e6:  # what a scene can hold
        frame_time = 1 / ASSUMED_RATE
        notes.append(f"The BVH has no usable frame time, so it plays at {ASSUMED_RATE} fps")
    return declared, frame_time, lines[start:]


def _frames(rows: list[Line], declared: int, notes: list[str]) -> list[Line]:
    """The rows that are frames.

    The declared count is often wrong, so rows past it stay while they look like frames.
    """
    if not rows:
        raise KeyposeError("It has no frames")
    if 0 < declared < len(rows):
        width = len(rows[declared - 1][1].split())
        extra = (line.split() for _, line in rows[declared:])
        is_frame = [len(words) == width and _starts_a_frame(words) for words in extra]
        extra_frames = [*is_frame, False].index(False)
        # An odd row between frames is kept as a frame, so that it is reported if it is broken.
        if extra_frames < len(is_frame) and not (extra_frames and any(is_frame[extra_frames:])):
            notes.append(
                f"The BVH's rows from line {rows[declared + extra_frames][0]} on are not frames"
            )
            rows = rows[: declared + extra_frames]
    if len(rows) > MAX_FRAMES:
        raise KeyposeError(f"It has {len(rows):,} frames, and the limit is {MAX_FRAMES:,}")
    return rows


def _check_frames(rows: list[Line], columns: list[tuple[str, str]], notes: list[str]) -> None:
    """Raise an error unless every value that Blender reads is a finite number or a gap."""
    read = [column for column, (_, channel) in enumerate(columns) if channel in CHANNELS]
    widest = 0
    for frame, (number, line) in enumerate(rows, 1):
        words = line.split()
        widest = max(widest, len(words))
        if len(words) <= read[-1]:
            raise KeyposeError(f"Line {number} has {len(words)} values instead of {len(columns)}")
        if _finite(words):
            continue
        for column in read:
            if not _finite([words[column]]) and not _is_gap(words[column]):
                raise KeyposeError(
                    f'Line {number}: "{words[column]}" is not a finite number, '
                    f'for "{columns[column][0]}" on frame {frame}'
                )
    if widest > len(columns):
        notes.append(f"The BVH's values past its {len(columns)} channels are left out")


def _starts_a_frame(words: list[str]) -> bool:
    return _finite(words[:1]) or _is_gap(words[0])


def _is_gap(word: str) -> bool:
    """Trackers write NaN for what they have lost, which `denoise` fills."""
    return word.lower() in ("nan", "-nan", "+nan")


def _finite(words: list[str]) -> bool:
    try:
        return math.isfinite(sum(map(float, words)))
    except ValueError:
        return False
