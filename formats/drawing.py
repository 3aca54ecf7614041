"""Round-ended lines and numbers, as SVG or as pixels."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..core.steps import Array

Colour = tuple[int, int, int]

WHITE = (255, 255, 255)
LABEL_SIZE = 20  # pixels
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
        'stroke-linecap="round" stroke-linejoin="round" text-anchor="middle" '
        f'font-size="{LABEL_SIZE}" font-family="sans-serif" fill="#{bytes(LABEL_COLOUR).hex()}">'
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


def rasterise(strokes: Iterable[Stroke], width: int, height: int, paper: Colour = WHITE) -> Array:
    """(height, width, 3) bytes from the top down. A stroke without length is a dot."""
    pixels = np.full((height, width, 3), paper, np.uint8)
    for x0, y0, x1, y1, thickness, colour in strokes:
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
