"""The draw handlers. They load numpy only once there is an animated object to draw for."""

from typing import Any

import bpy

from ..operators.contacts import KEY_MODES
from ..state import status
from ..state.clips import focus, obstacle, subject_of

_handles: list[tuple[Any, Any]] = []


def draw_timeline() -> None:
    context = bpy.context
    if context.space_data.mode in KEY_MODES and _is_animated(focus(context)):
        from . import timeline

        timeline.draw(context)


def draw_ghosts() -> None:
    context, settings = bpy.context, bpy.context.scene.keypose
    wanted = settings.show_ghosts or settings.show_source
    shown = wanted and context.space_data.overlay.show_overlays
    if shown and _is_animated(obj := focus(context)) and subject_of(obj).is_skeleton:
        from . import ghosts

        ghosts.draw(context)


def _is_animated(obj: bpy.types.Object | None) -> bool:
    return obj is not None and not obstacle(obj) and obj.visible_get()


def register() -> None:
    for space, draw, stage in (
        (bpy.types.SpaceDopeSheetEditor, draw_timeline, "POST_PIXEL"),
        (bpy.types.SpaceView3D, draw_ghosts, "POST_VIEW"),
    ):
        _handles.append((space, space.draw_handler_add(draw, (), "WINDOW", stage)))


def unregister() -> None:
    while _handles:
        space, handle = _handles.pop()
        space.draw_handler_remove(handle, "WINDOW")
    status.redraw("WINDOW")
