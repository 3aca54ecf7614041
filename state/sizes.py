"""A subject's size, which may take reading all its keys or vertices."""

import bpy

from ..scene import results
from .cache import Cache
from .clips import blocks_of, subject_of

_size: Cache[float] = Cache()


def of(obj: bpy.types.Object) -> float:
    subject = subject_of(obj)
    sources = {block: results.source_of(clip) for block, clip in subject.clips().items()}
    return _size.fetch(blocks_of(obj), None, lambda: subject.size(sources))
