"""The one error that is meant for users."""

from collections.abc import Iterator
from contextlib import contextmanager

from .messages import Message


class KeyposeError(Exception):
    """The request cannot be met. The message names the cause, and nothing was changed."""

    def __init__(self, template: str, *arguments: object) -> None:
        finished = isinstance(template, Message)
        self.message = template if finished else Message(template, *arguments)
        super().__init__(self.message)


@contextmanager
def within_memory() -> Iterator[None]:
    """Refuse work that does not fit, like any other request that cannot be met."""
    try:
        yield
    except MemoryError:
        raise KeyposeError("There is not enough memory. Try a shorter frame range") from None
