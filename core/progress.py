"""How far long work has come. A fit cannot know its number of steps, so this is an estimate."""

from collections.abc import Generator
from contextlib import closing
from math import exp
from typing import Self, TypeVar

T = TypeVar("T")

FIRST_GUESS = 10.0  # seconds for the whole work, until its first share has been timed
ON_TIME = 2  # a share that takes as long as expected then shows as 86 % done


class Stage(str):
    """The name of a stage, which lies between two fractions of the whole work."""

    span: tuple[float, float]

    def __new__(cls, name: str, start: float, end: float) -> Self:
        stage = super().__new__(cls, name)
        stage.span = start, end
        return stage


def span_of(stage: str) -> tuple[float, float]:
    return stage.span if isinstance(stage, Stage) else (0, 1)


def share(start: float, end: float, steps: Generator[str, None, T]) -> Generator[str, None, T]:
    """The same steps, marked as lying between two fractions of the whole work."""
    with closing(steps):
        while True:
            try:
                stage = next(steps)
            except StopIteration as done:
                result: T = done.value
                return result
            yield Stage(stage, *(start + (end - start) * fraction for fraction in span_of(stage)))


def one_of(number: int, count: int, steps: Generator[str, None, T]) -> Generator[str, None, T]:
    """The same steps, as one of some equal parts, counted from 0."""
    return share(number / count, (number + 1) / count, steps)


class Progress:
    """The fraction done, which never falls.

    Within a share it approaches the share's end exponentially, at the pace of the earlier shares.
    """

    def __init__(self) -> None:
        self.done = 0.0
        self._span, self._since = (0.0, 0.0), 0.0

    def update(self, stage: str, seconds: float) -> None:
        """`seconds` have passed since the work began."""
        start, end = span = span_of(stage)
        if span != self._span:
            self._span, self._since = span, seconds
        expected = (end - start) * (self._since / start if start and self._since else FIRST_GUESS)
        left = exp(-ON_TIME * (seconds - self._since) / expected)
        self.done = max(self.done, end - (end - start) * left)
