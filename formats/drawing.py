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
BATCH_PIXELS = 50_000  # in the bounding boxes of the strokes that are drawn at once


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
    pixels = np.tile(np.array(paper, np.uint8), (height, width, 1))
    table = np.array([(*stroke[:5], *stroke.colour) for stroke in strokes], float).reshape(-1, 8)
    starts, ends, reaches, colours = (
        table[:, :2],
        table[:, 2:4],
        table[:, 4:5] / 2 + 0.5,
        table[:, 5:],
    )
    corners = (np.minimum(starts, ends) - reaches).clip(0, (width, height)).astype(int)
    sizes = (np.maximum(starts, ends) + reaches + 1).clip(0, (width, height)).astype(int) - corners
    batches = sizes.prod(1).cumsum() // BATCH_PIXELS
    for rows in np.split(np.arange(len(table)), np.flatnonzero(np.diff(batches)) + 1):
        counts = sizes[rows].prod(1)
        down, across = np.divmod(_ranks(counts), sizes[rows, 0].repeat(counts))
        x, y = (corners[rows] + 0.5 - starts[rows]).T.repeat(counts, 1) + np.array([across, down])
        dx, dy = (ends[rows] - starts[rows]).T.repeat(counts, 1)
        along = ((x * dx + y * dy) / (dx * dx + dy * dy + 1e-9)).clip(0, 1)
        distances = np.sqrt((x - along * dx) ** 2 + (y - along * dy) ** 2)
        covers = reaches[rows, 0].repeat(counts) - distances
        inked = np.flatnonzero(covers > 0)
        owners = rows.repeat(counts)[inked]
        places = (corners[owners, 1] + down[inked]) * width + corners[owners, 0] + across[inked]
        _paint(pixels.reshape(-1, 3), places, covers[inked].clip(max=1), colours.take(owners, 0))
    return pixels


def _paint(pixels: Array, places: Array, covers: Array, colours: Array) -> None:
    """Alpha compositing in the given order: each pixel's first coat, then its second, and so on."""
    order = places.argsort(kind="stable")
    while len(order):
        is_first = np.diff(places[order], prepend=-1) > 0
        dabs, order = order[is_first], order[~is_first]
        beneath, ink = pixels.take(places[dabs], 0), colours.take(dabs, 0)
        pixels[places[dabs]] = beneath + covers[dabs, None] * (ink - beneath) + 0.5


def _ranks(counts: Array) -> Array:
    """`arange` of each count, one after another."""
    return np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
