"""Cubic Bezier segments: evaluation, the parameter at a time, and de Casteljau's subdivision.

Control points lie on axis 0, so they have the shape (4, ...). The parameter `u` runs from 0 to 1.
"""

import numpy as np

from ..steps import Array

PRECISION = 1e-12  # as a share of the segment's duration
MOST_ITERATIONS = 60


def evaluate(points: Array, u: Array) -> Array:
    rest = 1 - u
    inner = 3 * u * rest * (rest * points[1] + u * points[2])
    return rest**3 * points[0] + inner + u**3 * points[3]


def split(points: Array, u: Array | float) -> tuple[Array, Array]:
    """The control points of the part before `u`, and those of the part after it."""
    levels = [points]
    for _ in range(3):
        levels.append(levels[-1][:-1] + u * np.diff(levels[-1], axis=0))
    before, after = [level[0] for level in levels], [level[-1] for level in reversed(levels)]
    return np.array(before), np.array(after)


def part(points: Array, start: Array, end: Array) -> Array:
    """The control points of the part between two parameters, in either order, by blossoming."""

    def blossom(*parameters: Array) -> Array:
        level = points
        for u in parameters:
            level = level[:-1] + u * np.diff(level, axis=0)
        return np.asarray(level[0])

    return np.array([blossom(*[start] * (3 - count), *[end] * count) for count in range(4)])


def parameter_at(control_times: Array, times: Array | float) -> Array:
    """The `u` at which each segment reaches a time: Newton's method, safeguarded by bisection."""
    start, first, second, end = control_times
    first, second, wanted = ((time - start) / (end - start) for time in (first, second, times))
    a, b, c = 1 + 3 * (first - second), 3 * (second - 2 * first), 3 * first
    u, low, high = wanted, np.zeros_like(wanted), np.ones_like(wanted)
    for _ in range(MOST_ITERATIONS):
        residual = ((a * u + b) * u + c) * u - wanted
        if (np.abs(residual) < PRECISION).all():
            break
        low, high = np.where(residual < 0, u, low), np.where(residual > 0, u, high)
        newton = u - residual / np.maximum((3 * a * u + 2 * b) * u + c, PRECISION)
        u = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
    return np.asarray(u)


def control_points(start: Array, out: Array, into: Array, end: Array) -> Array:
    """(4, n, 2), from (n, 2) keys as (time, value), and their handles as offsets from them.

    A handle that reaches past the other key is shortened, as Blender does when it plays a curve.
    """
    start, end = start.astype(float), end.astype(float)
    handles = np.array([out, into], float)
    handles /= np.maximum(np.abs(handles[..., :1]) / (end - start)[:, :1], 1)
    return np.array([start, start + handles[0], end + handles[1], end])
