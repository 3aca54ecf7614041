"""Work that is under way refers to Blender's data, so it ends before that data does."""

import bpy

from ..scene.edit import exporting
from ..state import status
from . import following, laying


@bpy.app.handlers.persistent
def stop_work(*_: object) -> None:
    status.stop_all()
    following.stop()
    exporting.restore()
    if bpy.app.timers.is_registered(laying.tick):
        bpy.app.timers.unregister(laying.tick)
