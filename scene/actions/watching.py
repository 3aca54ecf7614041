"""Spares the search for edited keys on every update, while only Keypose writes keys."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

is_paused = ContextVar("is_paused", default=False)


@contextmanager
def paused() -> Iterator[None]:
    """Keys are still followed when a file is opened or saved."""
    token = is_paused.set(True)
    try:
        yield
    finally:
        is_paused.reset(token)
