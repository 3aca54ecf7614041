"""Drawings as PNG files, with Blender's font and encoder."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import bpy
import numpy as np

from ...core.steps import Array
from ...formats.drawing import LABEL_COLOUR, LABEL_SIZE, Drawing, Label, Stroke, rasterise

MOST_PIXELS = 12_000_000  # Blender needs about 30 bytes for each while it saves
# In pixels. A digit is drawn as its triangles' edges, which must be wide enough to fill it.
PEN_WIDTH = 1.1


def png(drawings: Sequence[Drawing]) -> bytes:
    """The drawings, one below the other. Very many are drawn smaller."""
    widest = max(drawing.width for drawing in drawings)
    scale = min((MOST_PIXELS / (widest * sum(drawing.height for drawing in drawings))) ** 0.5, 1)
    width = int(widest * scale)
    pixels = np.concatenate(
        [
            rasterise(_strokes(drawing, scale), width, int(drawing.height * scale))
            for drawing in drawings
        ]
    )
    image = bpy.data.images.new("Storyboard", width, len(pixels))
    try:
        image.pixels.foreach_set(for_blender(pixels).ravel())
        with TemporaryDirectory() as folder:
            path = Path(folder, "picture.png")
            image.save(filepath=str(path))
            return path.read_bytes()
    finally:
        bpy.data.images.remove(image)


def set_preview(block: bpy.types.ID, pixels: Array) -> None:
    """Make (height, width, 3) RGB bytes the block's thumbnail in the Asset Browser."""
    preview = block.preview_ensure()
    preview.image_size = pixels.shape[1::-1]
    preview.image_pixels_float.foreach_set(for_blender(pixels).ravel())


def for_blender(pixels: Array) -> Array:
    """RGB bytes from the top down, as RGBA floats from the bottom up."""
    floats = np.ones((*pixels.shape[:2], 4), np.float32)
    np.divide(pixels[::-1], np.float32(255), out=floats[..., :3])
    return floats


def _strokes(drawing: Drawing, scale: float) -> Iterator[Stroke]:
    """The drawing's lines and those of its labels, scaled."""
    for x0, y0, x1, y1, width, colour in (*drawing.strokes, *_lettering(drawing.labels)):
        yield Stroke(x0 * scale, y0 * scale, x1 * scale, y1 * scale, width * scale, colour)


def _lettering(labels: list[Label]) -> Iterator[Stroke]:
    for number, centre, baseline in labels:
        edges = _outline(number) * (LABEL_SIZE, -LABEL_SIZE) + (centre, baseline)
        for (x0, y0), (x1, y1) in edges.tolist():
            yield Stroke(x0, y0, x1, y1, PEN_WIDTH, LABEL_COLOUR)


@lru_cache
def _outline(text: str) -> Array:
    """(E, 2, 2): the edges of a centred text of size 1.

    They come from a text object, since `blf` needs a GPU in Blender 4.2 and 4.3.
    """
    fonts = set(bpy.data.fonts)
    curve = bpy.data.curves.new("Label", "FONT")
    obj = bpy.data.objects.new("Label", curve)
    try:
        curve.body, curve.align_x, curve.resolution_u = text, "CENTER", 2
        mesh = obj.to_mesh()
        points = np.array([vertex.co[:2] for vertex in mesh.vertices])
        return points[[edge.vertices[:] for edge in mesh.edges], :]
    finally:
        bpy.data.batch_remove([obj, curve, *(set(bpy.data.fonts) - fonts)])
