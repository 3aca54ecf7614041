"""Long, thin matrix products, in pieces that BLAS does on one thread.

Waking its other threads can take longer than the work, and far longer on a busy machine.
"""

import numpy as np

from .steps import Array

SMALL = 250_000  # multiplications


def _tiles(frames: int, work: int) -> list[slice]:
    length = max(SMALL // max(work, 1), 16)
    return [slice(start, start + length) for start in range(0, max(frames, 1), length)]


def product(rows: Array, matrix: Array) -> Array:
    """rows @ matrix"""
    matrix = np.ascontiguousarray(matrix)
    return np.concatenate([rows[tile] @ matrix for tile in _tiles(len(rows), matrix.size)])


def inner(a: Array, b: Array) -> Array:
    """a.T @ b"""
    return np.asarray(sum(a[tile].T @ b[tile] for tile in _tiles(len(a), a.shape[1] * b.shape[1])))
