"""The chart of error against the number of key poses, on logarithmic axes."""

from typing import Any

import bpy
import numpy as np
from bpy.app.translations import pgettext_iface

from ..core.steps import Array
from ..operators.cache import Cache
from . import icons, theme

SIZE, MARGIN = 256, 14  # pixels
SMALLEST_ERROR = 0.01  # percent; a logarithmic axis has no zero

_icon: Cache[int] = Cache()


def draw(layout: bpy.types.UILayout, chart: Any, count: int | None) -> None:
    """`count` is marked on the curve, beside the knee."""
    counts, errors = np.asarray(chart.counts), np.maximum(chart.errors, SMALLEST_ERROR)
    colors = theme.colors()
    request = counts.tobytes(), errors.tobytes(), count, colors
    icon = _icon.fetch(
        (),
        request,
        lambda: icons.paint("chart", picture(counts, errors, chart.knee, count, colors)),
    )
    column = layout.column(align=True)
    text = pgettext_iface("Estimated error: {} to {} %")
    column.label(text=text.format(f"{errors.max():.3g}", f"{errors.min():.2g}"), translate=False)
    column.template_icon(icon, scale=8)
    text = pgettext_iface("Key poses: {} to {}")
    column.label(text=text.format(counts[0], counts[-1]), translate=False)


def picture(
    counts: Array, errors: Array, knee: int, count: int | None, colors: theme.Colors
) -> Array:
    """(SIZE, SIZE, 4) pixels, bottom row first."""
    pixels = np.ones((SIZE, SIZE, 4), np.float32)
    pixels[..., :3] = colors.paper
    y, x = np.ogrid[:SIZE, :SIZE]

    def paint(distance: Array, radius: float, color: theme.Color, alpha: float = 1) -> None:
        cover = alpha * np.clip(radius + 0.5 - distance, 0, 1)
        pixels[..., :3] += cover[..., None] * (np.array(color) - pixels[..., :3])

    for power in 10.0 ** np.arange(-2, 6):
        paint(np.abs(x - _place(power, counts)) + 0 * y, 0.6, colors.ink, 0.15)
        paint(np.abs(y - _place(power, errors)) + 0 * x, 0.6, colors.ink, 0.15)
    xs, ys = _place(counts, counts), _place(errors, errors)
    heights = np.interp(x[0], xs, ys)
    beyond = np.maximum(np.maximum(xs[0] - x, x - xs[-1]), 0)
    across = np.abs(y - heights) / np.hypot(1, np.gradient(heights))
    paint(np.hypot(across, beyond), 1.4, colors.ink)
    for marked, radius, color in ((knee, 7, colors.pin), (count, 5, colors.key_pose)):
        if marked:
            at = np.clip(_place(marked, counts), xs[0], xs[-1])
            paint(np.hypot(x - at, y - np.interp(at, xs, ys)), radius, color)
    return pixels


def _place(values: Any, axis: Array) -> Any:
    span = max(np.log(axis.max() / axis.min()), 1e-6)
    return MARGIN + (SIZE - 2 * MARGIN) * np.log(values / axis.min()) / span
