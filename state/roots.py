"""Whether a rig has a root bone, kept between redraws."""

import bpy

from ..scene.subjects import roots
from .cache import Cache

_answers: Cache[bool] = Cache()


def has_root(obj: bpy.types.Object) -> bool:
    return _answers.fetch((obj.data,), len(obj.data.bones), lambda: roots.has_root(obj))
