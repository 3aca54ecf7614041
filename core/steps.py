"""Long work as generators, since Blender allows no background threads."""

from collections.abc import Generator, Iterator
from typing import Any, TypeAlias, TypeVar

from numpy.typing import NDArray

T = TypeVar("T")

Array: TypeAlias = NDArray[Any]

# Yields the name of the stage between short steps, and returns the result.
Steps: TypeAlias = Generator[str, None, T]

# Joints times frames in one step: small enough for the cache, large enough to hide numpy's calls.
STEP_SIZE = 16_000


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
