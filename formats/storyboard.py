"""Draws key poses side by side as stick figures, to show a clip at a glance."""

from dataclasses import dataclass

import numpy as np

from ..core.steps import Array
from .drawing import Drawing, Label, Stroke

MOST_POSES = 16
LONGER = 1.5  # a strip grows by this much, if it then shows every main pose or every step
TELLING_QUANTILE = 0.85  # of the poses' distances from the median pose
STEP, MAIN, BREAKDOWN = range(3)  # ranks; a STEP is a contact, a passing pose or an end
SIZE = 200  # of a figure, in pixels
HEADROOM, MARGIN, GAP, NARROWEST = 0.45 * SIZE, 20, 22, 56
TURN, TILT = np.radians(22), np.radians(7)  # a side view would hide one limb behind the other
# By side: centre, left, right.
COLOURS = ((52, 58, 70), (38, 124, 214), (236, 122, 38))
BREAKDOWN_COLOURS = ((174, 176, 181), (168, 203, 239), (247, 202, 168))
FLOOR_COLOUR = (222, 226, 232)


@dataclass(frozen=True)
class Figure:
    """P poses of B sticks, with Z up."""

    frames: Array  # (P,)
    heads: Array  # (P, B, 3)
    tails: Array
    sides: Array | None = None  # (B,): 1 for left, -1 for right, else 0
    skull: int | None = None  # the stick that is drawn as the head
    ranks: Array | None = None  # (P,): STEP, MAIN or BREAKDOWN


def draw(figure: Figure, most: int = MOST_POSES) -> Drawing:
    ends = np.stack([figure.heads, figure.tails], 2).astype(float)
    floor = ends[..., 2].min()
    ranks = np.full(len(ends), MAIN) if figure.ranks is None else figure.ranks
    picked = pick(ends, most) if figure.ranks is None else _by_rank(ends, ranks, most)
    sides = np.zeros(ends.shape[1], int) if figure.sides is None else figure.sides
    seen = projected(ends[picked], floor, sides)
    ground = MARGIN + max(seen[..., 1].max() + 0.04 * SIZE, SIZE / 2)
    seen[..., 1] = ground - seen[..., 1]
    labels, left = [], float(MARGIN)
    for pose, frame in zip(seen, figure.frames[picked].tolist(), strict=True):
        low, high = pose[..., 0].min(), pose[..., 0].max()
        width = max(high - low, NARROWEST)
        pose[..., 0] += left + (width - low - high) / 2
        text = f"{round(frame, 1) + 0:.1f}".removesuffix(".0")
        labels.append(Label(text, left + width / 2, ground + 36))
        left += width + GAP
    right = left - GAP
    floor_line = Stroke(MARGIN, ground + 3, right, ground + 3, 3, FLOOR_COLOUR)
    strokes = [floor_line, *limbs(seen, sides, figure.skull, ranks[picked])]
    return Drawing(round(right + MARGIN), round(ground + 50), strokes, labels)


def projected(ends: Array, floor: float, sides: Array) -> Array:
    """(P, B, 2, 3) points, each pose over the origin: pixels to the right, up, and nearer."""
    ends = ends - (0, 0, floor)
    ends[..., :2] -= ends[..., :2].mean((1, 2), keepdims=True)
    ends *= SIZE / (np.ptp(ends, axis=(1, 2)).max() or 1)
    # Jumps show, but a long climb must not shrink the figures.
    lifts = ends[..., 2].min((1, 2), keepdims=True)
    ends[..., 2] -= lifts * (1 - HEADROOM / max(lifts.max(), HEADROOM))
    return np.asarray(np.einsum("pij,pbej->pbei", _views(ends, sides), ends))


def most_telling(ends: Array) -> int:
    """The row of a pose that is far from the usual one, but is no outlier."""
    # By heights and distances from the middle, which are the same whichever way it faces.
    offsets = ends - ends.mean((1, 2), keepdims=True)
    shapes = np.stack([np.hypot(offsets[..., 0], offsets[..., 1]), offsets[..., 2]], -1)
    oddness = ((shapes - np.median(shapes, 0)) ** 2).sum((1, 2, 3))
    return int(np.argsort(oddness)[int(TELLING_QUANTILE * len(ends))])


def _by_rank(ends: Array, ranks: Array, most: int) -> Array:
    """Breakdowns get only the room that the main poses leave."""
    main, steps, longest = ranks < BREAKDOWN, ranks == STEP, round(LONGER * most)
    if main.sum() <= longest:
        kept, others = main, ~main
    else:
        kept = steps & (steps.sum() <= longest)
        others, most = main & ~kept, longest if kept.any() else most
    rest, room = np.flatnonzero(others), max(most - kept.sum(), 0)
    return np.union1d(np.flatnonzero(kept), rest[pick(ends[rest], room)])


def pick(ends: Array, most: int) -> Array:
    """At most so many rows, spread evenly, with the first and the last among them.

    From each run of poses it takes the one that is least like the pose picked before.
    """
    if len(ends) <= most:
        return np.arange(len(ends))
    if most <= 2:
        return np.array([0, len(ends) - 1])[:most]
    shapes = (ends - ends.mean((1, 2), keepdims=True)).reshape(len(ends), -1)
    picked = [0]
    for run in np.array_split(np.arange(1, len(ends) - 1), most - 2):
        picked.append(run[((shapes[run] - shapes[picked[-1]]) ** 2).sum(1).argmax()])
    return np.array([*picked, len(ends) - 1])


def _views(ends: Array, sides: Array) -> Array:
    """(P, 3, 3): each pose's directions to the right, up, and towards the viewer."""
    points = ends.reshape(len(ends), -1, 3)
    plan = points[..., :2]
    spreads, axes = np.linalg.eigh(plan.transpose(0, 2, 1) @ plan / plan.shape[1])
    if np.median(np.sqrt(abs(spreads[:, 1])) - 1.2 * points[..., 2].std(1)) > 0:
        # An animal is clear only from its side, so the view follows it as it turns.
        across = axes[..., 1]
        along = np.einsum("pni,pi->pn", plan, across)
        across = across * np.where(along @ along[0] < 0, -1, 1)[:, None]
    else:
        # A person keeps one view, so that turns show: the one in which the poses differ most.
        change = (plan - 0.8 * plan.mean(0)).reshape(-1, 2)
        across = np.tile(np.linalg.eigh(change.T @ change)[1][:, 1], (len(ends), 1))
    angles = np.arctan2(across[:, 1], across[:, 0])

    left_x, left_y = np.einsum("b,pbei->ip", sides, ends[..., :2])
    forward = np.mean(left_y * np.cos(angles) - left_x * np.sin(angles))
    front = np.mean(left_x * np.cos(angles) + left_y * np.sin(angles))
    if (forward if abs(forward) > abs(front) else front) < 0:
        angles += np.pi  # face right, or else the viewer
    cos, sin = np.cos(angles + TURN), np.sin(angles + TURN)
    right, near = np.stack([cos, sin, 0 * cos], 1), np.stack([sin, -cos, 0 * cos], 1)
    up = np.array([0, 0, np.cos(TILT)]) - np.sin(TILT) * near
    return np.stack([right, up, near], 1)


def limbs(seen: Array, sides: Array, skull: int | None, ranks: Array) -> list[Stroke]:
    """The far limbs of all poses, then the trunks, then the near limbs."""
    lengths = np.linalg.norm(seen[:, :, 1] - seen[:, :, 0], axis=2).max(0)
    # Short sticks are thin, or fingers would be one blot.
    widths = np.where(sides == 0, 6, np.where(lengths > 0.035 * SIZE, 5, 3)).tolist()
    near_sides = np.where(seen[..., 2].sum(2) @ sides > 0, 1, -1)
    # A cartoon's head is drawn big, but must not hide the body.
    head_size = 0 if skull is None else round(np.clip(lengths[skull], 0.11 * SIZE, 0.25 * SIZE))
    layers = []
    poses = seen[..., :2].reshape(len(seen), -1, 4)
    if skull is not None:  # its stick ends in the middle of the head
        poses = poses.copy()
        poses[:, skull, 2:] = seen[:, skull, :, :2].mean(1)
    for pose, near, rank in zip(poses, near_sides, ranks, strict=True):
        colours = BREAKDOWN_COLOURS if rank == BREAKDOWN else COLOURS
        for (x0, y0, x1, y1), width, side in zip(pose.tolist(), widths, sides, strict=True):
            layers.append((side * near, Stroke(x0, y0, x1, y1, width, colours[side])))
        if skull is not None:
            x, y = pose[skull, 2:]
            layers.append((0, Stroke(x, y, x, y, head_size, colours[0])))
    layers.sort(key=lambda layer: (layer[0], layer[1].colour, layer[1].width))
    return [stroke for _, stroke in layers]
