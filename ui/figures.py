"""Draws the strip's stick figures."""

import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from ..state.pose_strip import Strip
from .theme import Colors

LINE_WIDTH = 1.7  # pixels, at an interface scale of 1
_ANGLES = np.linspace(0, np.pi, 12, endpoint=False)
_DIAMETERS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1)[:, None] * [[-0.5], [0.5]]


def draw(strip: Strip, colors: Colors, scale: float) -> None:
    if not len(strip.rows):
        return
    sketches, ground = strip.sketches, (strip.bottom + strip.top - strip.size) / 2
    origins = np.stack([strip.centres, np.full(len(strip.rows), ground)], 1)
    lines = (sketches.lines[strip.rows] * strip.size + origins[:, None, None]).reshape(-1, 2, 2)
    widths, sides = sketches.widths[strip.rows].ravel(), sketches.sides[strip.rows].ravel()
    # A head is filled by a star of lines, whose edges are smooth where a triangle's are not.
    is_head = (lines[:, 0] == lines[:, 1]).all(1)
    diameters = _DIAMETERS * (widths[is_head] * strip.size)[:, None, None, None]
    heads = (lines[is_head, None] + diameters).reshape(-1, 2, 2)
    points = np.concatenate([lines[~is_head], heads]).reshape(-1, 2)
    sides = np.concatenate([sides[~is_head], np.zeros(len(heads), int)])
    palette = np.array([(*color, 1) for color in (colors.ink, colors.left, colors.right)])

    shader = gpu.shader.from_builtin("POLYLINE_FLAT_COLOR")
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    shader.uniform_float("lineWidth", LINE_WIDTH * scale)
    content = {
        "pos": np.pad(points, ((0, 0), (0, 1))).astype(np.float32),
        "color": palette[sides].repeat(2, 0).astype(np.float32),
    }
    batch_for_shader(shader, "LINES", content).draw(shader)
