"""Stops running work before an undo or a file load frees the data that it refers to."""

import bpy

from ..scene.export import stock_gltf
from ..state import status
from . import detail_watch, edit_watch


@bpy.app.handlers.persistent
def stop_work(*_: object) -> None:
    status.stop_all()
    edit_watch.stop()
    stock_gltf.restore()
    if bpy.app.timers.is_registered(detail_watch.tick):
        bpy.app.timers.unregister(detail_watch.tick)
