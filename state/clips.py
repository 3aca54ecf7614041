"""The clips of an object that has passed a poll. Importing this does not load numpy."""

import bpy

from ..scene import playing
from ..scene.actions import Clip


def clip_of(obj: bpy.types.Object) -> Clip:
    clip = playing.current(obj)
    assert clip is not None
    return clip


def source_of(obj: bpy.types.Object) -> Clip:
    from ..scene import results

    return results.source_of(clip_of(obj))
