"""A subject's size, which may take reading all its keys or vertices."""

import bpy

from ..scene import height, results
from ..scene.subjects import joints
from .cache import Cache
from .clips import blocks_of, subject_of

_size: Cache[float] = Cache()
_height: Cache[float] = Cache()


def of(obj: bpy.types.Object) -> float:
    subject = subject_of(obj)
    sources = {block: results.source_of(clip) for block, clip in subject.clips().items()}
    return _size.fetch(blocks_of(obj), None, lambda: subject.size(sources))


def implausible_height(obj: bpy.types.Object) -> float | None:
    """A figure's height in metres, if it cannot be meant. Posing it does not measure it again."""
    scale = joints.scale(obj)

    def measured() -> float:
        return height.of(obj) if height.is_figure(obj) else 0

    request = obj.session_uid, *scale.round(9), height.metres_a_unit()
    metres = _height.fetch((obj.data,), request, measured)
    return metres if metres and not height.is_plausible(metres) else None
