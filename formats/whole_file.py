"""Write a file whole or not at all."""

from pathlib import Path
from uuid import uuid4

from ..core.errors import KeyposeError


def write_whole(path: Path, content: bytes) -> None:
    """A failure leaves what was there. The file gets the access of any new file in its folder."""
    # Not from `tempfile`, whose files and folders are for their owner alone, even after a move.
    partial = path.with_name(f".keypose-{uuid4().hex}")
    try:
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise KeyposeError(f'Cannot write "{path}": {error.strerror}') from None
