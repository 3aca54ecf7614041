"""The chart of error against the number of key poses."""

from itertools import pairwise
from typing import Any

import bpy
import numpy as np
from bpy.app.translations import pgettext_iface

from ..core.steps import Array
from ..formats.drawing import Colour, Stroke, rasterise
from ..scene.pictures.png import for_blender
from ..state.cache import Cache
from . import icons, theme
from .text import caption

SIZE, MARGIN = 256, 14  # pixels
GRID_LINES, GRID_INK = 5, 0.15

_icon: Cache[int] = Cache()


def draw(layout: bpy.types.UILayout, chart: Any, count: int | None) -> None:
    """`count` is marked on the curve, beside the knee."""
    colors = theme.colors()
    request = chart.counts.tobytes(), chart.errors.tobytes(), count, colors
    icon = _icon.fetch((), request, lambda: icons.paint("chart", picture(chart, count, colors)))
    column = layout.column(align=True)
    caption(
        column, pgettext_iface("↑ Estimated error, 0 to {} %").format(f"{max(chart.errors):.3g}")
    )
    column.template_icon(icon, scale=8)
    caption(column, pgettext_iface("→ Key poses, 0 to {}").format(max(chart.counts)))


def picture(chart: Any, count: int | None, colors: theme.Colors) -> Array:
    """(SIZE, SIZE, 4) pixels, bottom row first."""
    faint = _bytes(np.add(colors.paper, GRID_INK * np.subtract(colors.ink, colors.paper)))
    strokes = []
    for at in np.linspace(MARGIN, SIZE - MARGIN, GRID_LINES):
        strokes += [Stroke(at, 0, at, SIZE, 1.2, faint), Stroke(0, at, SIZE, at, 1.2, faint)]
    xs, ys = _place(chart.counts, chart.counts), SIZE - _place(chart.errors, chart.errors)
    for (x0, y0), (x1, y1) in pairwise(zip(xs, ys, strict=True)):
        strokes.append(Stroke(x0, y0, x1, y1, 2.8, _bytes(colors.ink)))
    for marked, width, color in ((chart.knee, 16, colors.pin), (count, 10, colors.key_pose)):
        if marked:
            x = np.clip(_place(marked, chart.counts), xs[0], xs[-1])
            y = np.interp(x, xs, ys)
            strokes.append(Stroke(x, y, x, y, width, _bytes(color)))
    return for_blender(rasterise(strokes, SIZE, SIZE, _bytes(colors.paper)))


def _bytes(color: Any) -> Colour:
    red, green, blue = (round(255 * share) for share in color)
    return red, green, blue


def _place(values: Any, axis: Array) -> Any:
    return MARGIN + (SIZE - 2 * MARGIN) * values / max(axis.max(), 1e-9)
