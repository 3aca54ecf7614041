"""The chart of error against the number of key poses."""

from typing import Any

import bpy
import numpy as np
from bpy.app.translations import pgettext_iface

from ..core.steps import Array
from ..state.cache import Cache
from . import icons, theme
from .text import caption

SIZE, MARGIN = 256, 14  # pixels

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
    pixels = np.ones((SIZE, SIZE, 4), np.float32)
    pixels[..., :3] = colors.paper
    y, x = np.mgrid[:SIZE, :SIZE]

    def paint(distance: Array, radius: float, color: theme.Color, alpha: float = 1) -> None:
        cover = alpha * np.clip(radius + 0.5 - distance, 0, 1)
        pixels[..., :3] += cover[..., None] * (np.array(color) - pixels[..., :3])

    grid = np.abs(np.arange(SIZE)[:, None] - np.linspace(MARGIN, SIZE - MARGIN, 5)).min(1)
    paint(np.minimum(grid[x], grid[y]), 0.6, colors.ink, 0.15)
    xs, ys = _place(chart.counts, chart.counts), _place(chart.errors, chart.errors)
    heights = np.interp(x[0], xs, ys)
    beyond = np.hypot(x - x.clip(xs[0], xs[-1]), y - y.clip(ys.min(), ys.max()))
    across = np.abs(y - heights) / np.hypot(1, np.gradient(heights))
    paint(np.hypot(across, beyond), 1.4, colors.ink)
    for marked, radius, color in ((chart.knee, 8, colors.pin), (count, 5, colors.key_pose)):
        if marked:
            at = np.clip(_place(marked, chart.counts), xs[0], xs[-1])
            paint(np.hypot(x - at, y - np.interp(at, xs, ys)), radius, color)
    return pixels


def _place(values: Any, axis: Array) -> Any:
    return MARGIN + (SIZE - 2 * MARGIN) * values / max(axis.max(), 1e-9)
