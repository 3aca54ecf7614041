"""Stops running work before an undo or a file load frees the data that it refers to."""

import bpy

from ..scene.export import stock_gltf
from ..state import status
from . import following, laying


@bpy.app.handlers.persistent
def stop_work(*_: object) -> None:
    status.stop_all()
    following.stop()
    stock_gltf.restore()
    if bpy.app.timers.is_registered(laying.tick):
        bpy.app.timers.unregister(laying.tick)
