"""Binary FBX as a tree of elements. What is not changed is written back byte for byte."""

import struct
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

HEADER = 27  # the magic words and the version
RECORD = struct.Struct("<3IB")  # up to version 7400: its end, its values' count and size, its name
END = bytes(RECORD.size)
NUMBERS = {"B": "?", "C": "B", "Z": "b", "Y": "h", "I": "i", "L": "q", "F": "f", "D": "d"}
ARRAYS = {"int32": b"i", "int64": b"l", "float32": b"f", "float64": b"d"}
WORTH_PACKING = 128  # bytes


@dataclass(eq=False)
class Element:
    name: str
    values: list[bytes]  # as stored, each with the letter of its type
    children: list["Element"] = field(default_factory=list)
    is_block: bool = False  # has an end mark even without children

    def __getitem__(self, index: int) -> Any:
        """A number or a text."""
        kind, data = chr(self.values[index][0]), self.values[index][1:]
        if kind == "S":
            return data[4:].decode()
        return struct.unpack("<" + NUMBERS[kind], data)[0]

    def find(self, name: str) -> "Element":
        """The first child of that name, which is added if there is none."""
        return next((c for c in self.children if c.name == name), None) or self.add(name)

    def add(self, name: str, *values: Any) -> "Element":
        self.children.append(Element(name, [*map(stored, values)], is_block=not values))
        return self.children[-1]

    def set(self, *values: Any) -> None:
        self.values, self.is_block = [*map(stored, values)], False


def stored(value: Any) -> bytes:
    """Python's integers take 32 bits, and numpy's 64."""
    if isinstance(value, str):
        return b"S" + struct.pack("<I", len(value.encode())) + value.encode()
    if isinstance(value, np.ndarray):
        packed = value.nbytes > WORTH_PACKING
        data = zlib.compress(value.tobytes()) if packed else value.tobytes()
        return ARRAYS[value.dtype.name] + struct.pack("<3I", value.size, packed, len(data)) + data
    kind = "I" if isinstance(value, int) else "L" if isinstance(value, np.integer) else "D"
    return kind.encode() + struct.pack("<" + NUMBERS[kind], value)


@dataclass(frozen=True)
class Tree:
    header: bytes
    root: Element
    footer: bytes

    @classmethod
    def parse(cls, data: bytes) -> "Tree":
        children, end = _read_children(data, HEADER)
        return cls(data[:HEADER], Element("", [], children), data[end:])

    def __bytes__(self) -> bytes:
        out = bytearray(self.header)
        for child in self.root.children:
            _write(child, out)
        # Between the footer's code and its last 140 bytes, zeros lead to a multiple of 16.
        out += END + self.footer[:20]
        return bytes(out + bytes(16 - len(out) % 16) + self.footer[-140:])


def _read_children(data: bytes, at: int) -> tuple[list[Element], int]:
    children = []
    while not data.startswith(END, at):
        end, count, _, length = RECORD.unpack_from(data, at)
        at += RECORD.size + length
        element = Element(data[at - length : at].decode(), [])
        for _ in range(count):
            size = _size(data, at)
            element.values.append(data[at : at + size])
            at += size
        if at < end:
            element.is_block = True
            element.children, at = _read_children(data, at)
        children.append(element)
    return children, at + len(END)


def _size(data: bytes, at: int) -> int:
    kind = chr(data[at])
    if kind in NUMBERS:
        return 1 + struct.calcsize("<" + NUMBERS[kind])
    head = 5 if kind in "SR" else 13  # each ends with the count of the bytes that follow
    return head + int.from_bytes(data[at + head - 4 : at + head], "little")


def _write(element: Element, out: bytearray) -> None:
    start, name, values = len(out), element.name.encode(), b"".join(element.values)
    out += END + name + values
    for child in element.children:
        _write(child, out)
    if element.children or element.is_block:
        out += END
    RECORD.pack_into(out, start, len(out), len(element.values), len(values), len(name))
