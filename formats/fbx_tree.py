"""An FBX of any version, binary or ASCII, as nodes. What is not changed is written as it came."""

import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.steps import Array

MAGIC = b"Kaydara FBX Binary  \0\x1a\0"  # its version follows
START = len(MAGIC) + 4
SCALARS = {"Z": "b", "Y": "h", "B": "?", "C": "c", "I": "i", "F": "f", "D": "d", "L": "q"}
ARRAYS = {"b": "?", "c": "u1", "i": "<i4", "l": "<i8", "f": "<f4", "d": "<f8"}
WORTH_PACKING = 128  # bytes
MARK = re.compile(rb'"[^"]*"|;[^\n]*|(?P<name>[A-Za-z_][\w|-]*):|(?P<brace>[{}])')
WORD = re.compile(rb'"([^"]*)"|;[^\n]*|([^\s,]+)')


@dataclass(eq=False)
class Node:
    name: str
    raw: bytes = b""  # its values, in the file's own bytes
    count: int | None = None  # how many values it has, or None in an ASCII file
    children: list["Node"] = field(default_factory=list)
    is_block: bool = False  # whether it has a list of children, even an empty one

    def all(self, *names: str) -> Iterator["Node"]:
        """The nodes at a path of names below this one."""
        for child in self.children:
            if child.name == names[0]:
                yield from child.all(*names[1:]) if names[1:] else [child]

    def value(self, *names: str, default: Any = None) -> Any:
        return next((node.values()[0] for node in self.all(*names)), default)

    def values(self) -> list[Any]:
        """Numbers, arrays and bytes."""
        if self.count is not None:
            return list(_unpacked(self.raw))
        if self.raw.lstrip().startswith(b"*"):
            numbers = b"".join(node.raw for node in self.all("a")).replace(b",", b" ").split()
            return [np.array(numbers, float)]
        words = (word for word in WORD.finditer(self.raw) if word.lastindex)
        return [_number(word[2]) if word[2] else word[1] for word in words]

    def __getitem__(self, index: int) -> Any:
        """One of its values, with text decoded."""
        value = self.values()[index]
        return value.decode() if isinstance(value, bytes) else value

    def find(self, name: str) -> "Node":
        """The first child of that name, which is added if there is none."""
        return next(self.all(name), None) or self.add(name)

    def add(self, name: str, *values: Any) -> "Node":
        self.children.append(child := Node(name))
        self.is_block = True
        child.set(*values)
        return child

    def set(self, *values: Any) -> None:
        """Set its values, in a binary file. Python's integers take 32 bits, and numpy's 64."""
        self.raw, self.count = b"".join(map(_packed, values)), len(values)

    def set_array(self, kind: str, values: Array | list[int]) -> None:
        """Set its value to one array, in either format. `kind` is a type code in `ARRAYS`."""
        array = np.asarray(values).astype(ARRAYS[kind])
        if self.count is None:
            self.raw = b" *%d " % len(array)
            self.children = [Node("a", ",".join(map(str, array.tolist())).encode())]
        else:
            self.set(array)

    def set_values(self, kinds: str, values: list[Any]) -> None:
        """Set its values, in either format. `kinds` has a type code in `SCALARS` for each."""
        if self.count is None:
            words = (v.decode() if isinstance(v, bytes) else str(v) for v in values)
            self.raw = ",".join(words).encode()
        else:
            pairs = zip(kinds, values, strict=True)
            self.raw = b"".join(k.encode() + struct.pack("<" + SCALARS[k], v) for k, v in pairs)
            self.count = len(values)


class Tree:
    """A file's bytes, parsed into `root`. `bytes(tree)` writes them back."""

    def __init__(self, data: bytes) -> None:
        self.is_binary = data.startswith(MAGIC)
        if self.is_binary:
            self.version = int.from_bytes(data[len(MAGIC) : START], "little")
            self._end = START  # of the nodes read so far
            self._header = struct.Struct("<3QB" if self.version >= 7500 else "<3IB")
            self.root = Node("", data[:START], children=self._nodes(data, START, len(data)))
            self._footer = data[self._end + self._header.size :]
        else:
            self.root = _from_text(data)
            self.version = int(self.root.value("FBXHeaderExtension", "FBXVersion", default=0))

    def __bytes__(self) -> bytes:
        out = bytearray(self.root.raw)
        for node in self.root.children:
            self._pack(node, out) if self.is_binary else _write_text(node, out)
        if self.is_binary:
            # Between the footer's code and its last 140 bytes, zeros lead to a multiple of 16.
            out += bytes(self._header.size) + self._footer[:20].ljust(20, b"\0")
            out += bytes(16 - len(out) % 16) + self._footer[-140:].rjust(140, b"\0")
        return bytes(out)

    def size(self, node: Node) -> int:
        """The bytes that a node takes in a binary file, with all that is below it."""
        headers = self._header.size * (1 + node.is_block)
        return headers + len(node.name) + len(node.raw) + sum(map(self.size, node.children))

    def _nodes(self, data: bytes, at: int, stop: int) -> list[Node]:
        nodes = []
        while at < stop:
            end, count, length, name_length = self._header.unpack_from(data, at)
            if not end:
                break
            name_at = at + self._header.size
            values_at, children_at = name_at + name_length, name_at + name_length + length
            if not children_at <= end <= stop:
                raise ValueError(end)
            children = self._nodes(data, children_at, end)
            label = data[name_at:values_at].decode("latin-1")
            nodes.append(
                Node(label, data[values_at:children_at], count, children, children_at < end)
            )
            at = self._end = end
        return nodes

    def _pack(self, node: Node, out: bytearray) -> None:
        at, blank = len(out), bytes(self._header.size)
        out += blank + node.name.encode("latin-1") + node.raw
        for child in node.children:
            self._pack(child, out)
        if node.is_block:
            out += blank
        self._header.pack_into(out, at, len(out), node.count, len(node.raw), len(node.name))


def _packed(value: Any) -> bytes:
    if isinstance(value, str):
        return b"S" + struct.pack("<I", len(value.encode())) + value.encode()
    if isinstance(value, bytes):
        return b"R" + struct.pack("<I", len(value)) + value
    if isinstance(value, np.ndarray):
        kind = next(kind for kind, dtype in ARRAYS.items() if value.dtype == dtype)
        is_packed = value.nbytes > WORTH_PACKING
        data = zlib.compress(value.tobytes(), 1) if is_packed else value.tobytes()
        return struct.pack("<c3I", kind.encode(), value.size, is_packed, len(data)) + data
    kind = "I" if isinstance(value, int) else "L" if isinstance(value, np.integer) else "D"
    return kind.encode() + struct.pack("<" + SCALARS[kind], value)


def _unpacked(raw: bytes) -> Iterator[Any]:
    at = 0
    while at < len(raw):
        kind, at = chr(raw[at]), at + 1
        if kind in SCALARS:
            yield struct.unpack_from("<" + SCALARS[kind], raw, at)[0]
            at += struct.calcsize("<" + SCALARS[kind])
        elif kind in ARRAYS:
            _, is_packed, length = struct.unpack_from("<3I", raw, at)
            data, at = raw[at + 12 : at + 12 + length], at + 12 + length
            yield np.frombuffer(zlib.decompress(data) if is_packed else data, ARRAYS[kind])
        else:
            (length,) = struct.unpack_from("<I", raw, at)
            yield raw[at + 4 : at + 4 + length]
            at += 4 + length


def _number(word: bytes) -> int | float | bytes:
    """An ASCII value as a number, or as a bare word. Ids stay integers, as a float would round."""
    if word.lstrip(b"-").isdigit():
        return int(word)
    return word if word[:1].isalpha() else float(word)


def _from_text(text: bytes) -> Node:
    blocks = [Node("")]
    unfinished: Node | None = blocks[0]
    start = 0
    for mark in MARK.finditer(text):
        if not mark.lastgroup:
            continue
        if unfinished:
            unfinished.raw = text[start : mark.start()]
        unfinished, start = None, mark.end()
        if mark["name"]:
            blocks[-1].children.append(unfinished := Node(mark["name"].decode()))
        elif mark["brace"] == b"{":
            blocks.append(blocks[-1].children[-1])
            blocks[-1].is_block = True
        else:
            blocks.pop()
    if unfinished:
        unfinished.raw = text[start:]
    [root] = blocks
    return root


def _write_text(node: Node, out: bytearray) -> None:
    out += b"%s: %s%s\n" % (node.name.encode(), node.raw, b"{" * node.is_block)
    for child in node.children:
        _write_text(child, out)
    out += b"}\n" * node.is_block
