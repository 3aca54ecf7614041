"""Long work as generators, since Blender allows no background threads."""

from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

Array: TypeAlias = NDArray[Any]

# Yields the name of the stage between short steps, and returns the result.
Steps: TypeAlias = Generator[str, None, T]

# Joints times frames in one step: small enough for the cache, large enough to hide numpy's calls.
STEP_SIZE = 16_000
LOOP_STEP = 200  # items of a Python loop, such as contacts or events, in one step


def finish(steps: Steps[T]) -> T:
    """Run all steps at once."""
    while True:
        try:
            next(steps)
        except StopIteration as done:
            result: T = done.value
            return result


def chunks(count: int, width: int, at_least: int = 256) -> Iterator[slice]:
    """Cut `count` frames of `width` joints each, or the other way round, into steps."""
    length = max(STEP_SIZE // max(width, 1), at_least)
    return (slice(start, min(start + length, count)) for start in range(0, count, length))


def by_frames(
    compute: Callable[[slice], Array], count: int, width: int, stage: str
) -> Steps[Array]:
    """(..., count): what is computed for each of the `chunks` of one frame or more, joined."""
    first, *others = chunks(count, width)
    piece = compute(first)
    if not others:
        return piece
    whole = np.empty((*piece.shape[:-1], count), piece.dtype)
    whole[..., first] = piece
    for chunk in others:
        yield stage
        whole[..., chunk] = compute(chunk)
    return whole


def collected(items: Iterable[T], stage: str) -> Steps[list[T]]:
    """The items of a long, lazy loop as a list."""
    listed = []
    for item in items:
        listed.append(item)
        if len(listed) % LOOP_STEP == 0:
            yield stage
    return listed


def batches(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Group items of unequal sizes, such as curves by their keys, into steps."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= STEP_SIZE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
