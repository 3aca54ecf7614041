"""Draws curves with their key poses, for a clip that has no figure to draw."""

from itertools import pairwise

import numpy as np

from ..core.steps import Array
from .drawing import Drawing, Label, Stroke

WIDTH, HEIGHT, MARGIN = 1400, 220, 40  # pixels
LABEL_GAP = 80  # room for a frame number
MOST_DOTS = 60  # on a curve: more would hide it
COLOURS = (
    (38, 124, 214),
    (236, 122, 38),
    (46, 160, 104),
    (206, 66, 86),
    (140, 94, 200),
    (52, 58, 70),
)
POSE_COLOUR = (222, 226, 232)


def draw(times: Array, values: Array, key_frames: Array) -> Drawing:
    """Of (C, T) values, the curves that change most, each scaled to fill the height."""
    spans = np.ptp(values, axis=1)
    moving = np.argsort(-spans, kind="stable")[: max(np.count_nonzero(spans), 1)]
    xs = MARGIN + WIDTH * (times - times[0]) / (np.ptp(times) or 1)
    top, bottom = MARGIN / 2, MARGIN / 2 + HEIGHT
    poses = np.interp(key_frames, times, xs)
    strokes = [Stroke(x, top, x, bottom, 2, POSE_COLOUR) for x in np.unique(poses.round()).tolist()]
    for row, colour in zip(moving, COLOURS, strict=False):
        ys = bottom - HEIGHT * (values[row] - values[row].min()) / (spans[row] or 1)
        points = zip(xs.tolist(), ys.tolist(), strict=True)
        strokes += [Stroke(*start, *end, 3, colour) for start, end in pairwise(points)]
        if len(poses) <= MOST_DOTS:
            dots = zip(poses.tolist(), np.interp(poses, xs, ys).tolist(), strict=True)
            strokes += [Stroke(x, y, x, y, 10, colour) for x, y in dots]
    labels: list[Label] = []
    for frame, x in zip(key_frames.tolist(), poses.tolist(), strict=True):
        if not labels or x - labels[-1].centre >= LABEL_GAP:
            labels.append(Label(f"{round(frame, 1) + 0:.10g}", x, bottom + 34))
    return Drawing(WIDTH + 2 * MARGIN, round(bottom + 50), strokes, labels)
