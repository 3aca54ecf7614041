"""Long, thin matrix products, in pieces that BLAS does on one thread.

Waking its other threads can take longer than the work, and far longer on a busy machine.
They go through scipy, since the numpy of Blender's official builds has no BLAS at all.
"""

import numpy as np
from scipy.linalg.blas import ddot, dgemm, sdot, sgemm

from ..steps import Array

SMALL = 250_000  # multiplications in one tile
SHORT = 10_000  # the same in a dot product


def multiply(a: Array, b: Array) -> Array:
    """a @ b, for a small pair. BLAS takes columns first, so it gets the transposes."""
    gemm = sgemm if a.dtype == b.dtype == np.float32 else dgemm
    return np.asarray(gemm(1, b.T, a.T).T if a.size and b.size else a @ b)


def dot(a: Array, b: Array) -> float:
    """The sum of the products of two arrays of one shape."""
    a, b, total = a.ravel(), b.ravel(), 0.0
    blas_dot = sdot if a.dtype == b.dtype == np.float32 else ddot
    for start in range(0, len(a), SHORT):
        total += blas_dot(a[start : start + SHORT], b[start : start + SHORT])
    return total


def _tiles(frames: int, work: int) -> list[slice]:
    length = max(SMALL // max(work, 1), 16)
    return [slice(start, start + length) for start in range(0, max(frames, 1), length)]


def product(rows: Array, matrix: Array) -> Array:
    """rows @ matrix"""
    matrix = np.ascontiguousarray(matrix)
    return np.concatenate([multiply(rows[tile], matrix) for tile in _tiles(len(rows), matrix.size)])


def inner(a: Array, b: Array) -> Array:
    """a.T @ b"""
    return np.asarray(
        sum(multiply(a[tile].T, b[tile]) for tile in _tiles(len(a), a.shape[1] * b.shape[1]))
    )
