"""Long work as generators, since Blender allows no background threads."""

from collections.abc import Generator, Iterator
from typing import Any, TypeAlias, TypeVar

from numpy.typing import NDArray

T = TypeVar("T")

Array: TypeAlias = NDArray[Any]

# Yields the name of the stage between short steps, and returns the result.
Steps: TypeAlias = Generator[str, None, T]

# Joints times frames in one step: small enough for the cache, large enough to hide numpy's calls.
STEP_SIZE = 40_000


def finish(steps: Steps[T]) -> T:
    """Run all steps at once."""
    while True:
        try:
            next(steps)
        except StopIteration as done:
            result: T = done.value
            return result


def step_length(joints: int) -> int:
    """How many frames one step takes on."""
    return max(STEP_SIZE // joints, 256)


def chunks(frames: int, joints: int) -> Iterator[slice]:
    """Cut a range of frames into steps."""
    length = step_length(joints)
    return (slice(start, min(start + length, frames)) for start in range(0, frames, length))
