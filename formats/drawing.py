"""Round-ended lines and numbers on white, as PNG or SVG."""

import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from ..core.steps import Array

Colour = tuple[int, int, int]

# Paths through a grid of 5 by 9 points, as pairs of digits: to the right, then down.
GLYPHS = {
    "0": "10 30 42 46 38 18 06 02 10",
    "1": "12 30 38",
    "2": "01 10 30 41 43 08 48",
    "3": "01 10 30 41 43 34 24 34 45 47 38 18 07",
    "4": "38 30 06 46",
    "5": "40 10 04 13 33 44 47 38 18 07",
    "6": "30 20 11 03 07 18 38 47 45 34 14 05",
    "7": "00 40 18",
    "8": "14 03 01 10 30 41 43 34 14 05 07 18 38 47 45 34",
    "9": "18 28 37 45 41 30 10 01 03 14 34 43",
    "-": "15 35",
    ".": "28 28",
}
GRID, ADVANCE = 1.5, 9.5
LABEL_COLOUR = (110, 118, 130)


class Stroke(NamedTuple):
    x0: float
    y0: float
    x1: float
    y1: float
    width: float
    colour: Colour


class Label(NamedTuple):
    number: str
    centre: float
    baseline: float


class Drawing(NamedTuple):
    width: int
    height: int
    strokes: list[Stroke]
    labels: list[Label]


def svg(drawing: Drawing) -> str:
    """In whole pixels, to keep a page of thousands small."""
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {drawing.width} {drawing.height}" '
        'stroke-linecap="round" stroke-linejoin="round" text-anchor="middle" font-size="20" '
        f'font-family="sans-serif" fill="#{bytes(LABEL_COLOUR).hex()}">'
    )
    parts = []
    for (width, colour), strokes in groupby(drawing.strokes, lambda s: (s.width, s.colour)):
        style = f'stroke="#{bytes(colour).hex()}" stroke-width="{width}"'
        parts.append(f'<path fill="none" {style} d="{"".join(_path(strokes))}"/>')
    for number, x, y in drawing.labels:
        parts.append(f'<text x="{x:.0f}" y="{y:.0f}">{number}</text>')
    return "".join([opening, *parts, "</svg>"])


def _path(strokes: Iterable[Stroke]) -> Iterator[str]:
    pen = None
    for stroke in strokes:
        x0, y0, x1, y1 = map(round, stroke[:4])
        start = "" if pen == (x0, y0) else f"M{x0} {y0}"
        yield f"{start}l{x1 - x0} {y1 - y0}".replace(" -", "-")
        pen = x1, y1


def png(drawings: Sequence[Drawing]) -> bytes:
    """The drawings, one below the other."""
    width = max(drawing.width for drawing in drawings)
    pixels = np.concatenate([_pixels(drawing, width) for drawing in drawings])
    rows = np.pad(pixels.reshape(len(pixels), -1), ((0, 0), (1, 0)))  # each starts with filter 0
    header = struct.pack(">IIBBBBB", width, len(pixels), 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(rows.tobytes()), b"IEND")
    )


def _pixels(drawing: Drawing, width: int) -> Array:
    pixels = np.full((drawing.height, width, 3), 255, np.uint8)
    for x0, y0, x1, y1, thickness, colour in (*drawing.strokes, *_lettering(drawing.labels)):
        reach = thickness / 2 + 0.5
        left, top = max(int(min(x0, x1) - reach), 0), max(int(min(y0, y1) - reach), 0)
        patch = pixels[top : int(max(y0, y1) + reach) + 1, left : int(max(x0, x1) + reach) + 1]
        x = np.arange(patch.shape[1]) + (left + 0.5 - x0)
        y = np.arange(patch.shape[0])[:, None] + (top + 0.5 - y0)
        dx, dy = x1 - x0, y1 - y0
        along = ((x * dx + y * dy) / (dx * dx + dy * dy + 1e-9)).clip(0, 1)
        cover = (reach - np.hypot(x - along * dx, y - along * dy)).clip(0, 1)[..., None]
        patch[:] = patch + cover * (np.array(colour) - patch) + 0.5
    return pixels


def _lettering(labels: list[Label]) -> Iterator[Stroke]:
    for number, centre, baseline in labels:
        for place, glyph in enumerate(number):
            left = centre + (place - (len(number) - 1) / 2) * ADVANCE - 2 * GRID
            points = [
                (left + int(x) * GRID, baseline + (int(y) - 8) * GRID)
                for x, y in map(tuple, GLYPHS[glyph].split())
            ]
            for start, end in pairwise(points):
                yield Stroke(*start, *end, 2.4 if glyph == "." else 1.5, LABEL_COLOUR)
