"""Small square pictures of a clip, for the Asset Browser."""

import numpy as np

from ..core.steps import Array
from . import storyboard
from .drawing import Drawing, Stroke, rasterise
from .storyboard import BREAKDOWN, MAIN, Figure

SIZE = 256  # pixels, as Blender's own previews of assets
FILL = 0.88  # of the square
POSES = 3  # more cannot be told apart at the browser's usual size
SPACING = 0.3 * storyboard.SIZE  # from the middle of one figure to that of the next
LYING = 1.6  # figures this many times as wide as tall go one below the other
BOLD = 1.5  # thin lines would fade when the picture is shown small


def of_figure(figure: Figure) -> Array:
    """(SIZE, SIZE, 3) bytes: three main poses in order, the most telling one in front."""
    ends = np.stack([figure.heads, figure.tails], 2).astype(float)
    if figure.ranks is not None and (figure.ranks < BREAKDOWN).sum() >= POSES:
        ends = ends[figure.ranks < BREAKDOWN]
    telling = storyboard.most_telling(ends)
    rows = _most_varied(ends, telling)
    sides = np.zeros(ends.shape[1], int) if figure.sides is None else figure.sides
    seen = storyboard.projected(ends[rows], ends[..., 2].min(), sides) * (1, -1, 1)
    middles = (seen[..., 0].min((1, 2)) + seen[..., 0].max((1, 2))) / 2
    seen[..., 0] -= middles[:, None, None]
    width, height = np.ptp(seen[..., :2], axis=(1, 2)).mean(0)
    seen[..., int(width > LYING * height)] += SPACING * np.arange(len(rows))[:, None, None]
    strokes = []
    for place in np.argsort(rows == telling, kind="stable"):
        rank = np.array([MAIN if rows[place] == telling else BREAKDOWN])
        strokes += storyboard.limbs(seen[[place]], sides, figure.skull, rank)
    # A stroke without length is the head.
    return _fitted([s._replace(width=s.width * BOLD) if s[:2] != s[2:4] else s for s in strokes])


def of_graph(graph: Drawing) -> Array:
    """(SIZE, SIZE, 3) bytes: the graph, squeezed into a square."""
    squeeze = graph.height / graph.width
    return _fitted([s._replace(x0=s.x0 * squeeze, x1=s.x1 * squeeze) for s in graph.strokes])


def _most_varied(ends: Array, first: int) -> Array:
    """The rows of a few poses that differ most, in order: farthest-point sampling from `first`."""
    shapes = (ends - ends.mean((1, 2), keepdims=True)).reshape(len(ends), -1)
    rows = [first]
    for _ in range(POSES - 1):
        distances = np.linalg.norm(shapes[:, None] - shapes[rows], axis=2)
        rows.append(distances.min(1).argmax())
    return np.unique(rows)


def _fitted(strokes: list[Stroke]) -> Array:
    points = np.array([stroke[:4] for stroke in strokes]).reshape(-1, 2)
    scale = FILL * SIZE / max(np.ptp(points, axis=0).max(), storyboard.SIZE)
    points = (points - (points.min(0) + points.max(0)) / 2) * scale + SIZE / 2
    lines = zip(points.reshape(-1, 4).tolist(), strokes, strict=True)
    fitted = (Stroke(x0, y0, x1, y1, s.width * scale, s.colour) for (x0, y0, x1, y1), s in lines)
    return rasterise(fitted, SIZE, SIZE)
