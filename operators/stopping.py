"""Stops running work before an undo or a file load frees the data that it refers to."""

import bpy

from ..scene.export import stock_gltf
from ..state import status
from . import detail_watch, edit_watch, key_watch, pose_strip


@bpy.app.handlers.persistent
def stop_work(*_: object) -> None:
    status.stop_all()
    edit_watch.stop()
    pose_strip.stop()
    stock_gltf.restore()
    for timer in filter(bpy.app.timers.is_registered, (detail_watch.tick, key_watch.after_drag)):
        bpy.app.timers.unregister(timer)
