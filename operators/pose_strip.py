"""The strip of main poses: a timer that poses its figures, and the click on one."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import bpy

from ..core.errors import KeyposeError
from ..scene.actions import playing
from ..scene.actions.stack import detail_of
from ..state import status
from ..state.cache import Cache
from ..state.clips import clip_of, focus, obstacle
from . import idle
from .base import Job, Work
from .contacts import KEY_MODES
from .review import go_to

if TYPE_CHECKING:
    from ..state.pose_strip import Figures, Strip

_work: Cache[Job] = Cache()  # an edit drops it, so the wait starts again
_posed: Cache[bool] = Cache()  # whether the figures were posed since the last edit
_latest: dict[tuple[int, ...], Figures | None] = {}  # shown until the next ones are ready
# The figure's frame and the selected frames at a press, until the button's next event or a drag.
_presses: list[tuple[float, set[float]]] = []


def strip(context: bpy.types.Context) -> Strip | None:
    """What the context's dope sheet shows. Drawing may call this, since it only asks for poses."""
    from ..state import pose_strip

    obj = focus(context)
    if not (band := pose_strip.band(context, obj)):
        return None
    if not _is_posed(obj) and not bpy.app.timers.is_registered(tick):
        bpy.app.timers.register(tick)
    figures = _latest.get(_identity(obj))
    return pose_strip.layout(context, obj, figures, *band) if figures else None


def tick() -> float | None:
    """The timer. Returns the seconds until its next call, or None when it is done."""
    obj = focus(bpy.context)
    if obstacle(obj) or obj.type != "ARMATURE" or _is_posed(obj):
        _work.drop()
        return None
    blocks = obj, *_actions(obj)
    delay = idle.advance(_work, blocks, lambda: _pose(obj), wait=obj.mode == "EDIT")
    if delay is None:
        status.redraw("WINDOW", editors=("DOPESHEET_EDITOR",))
    return delay


def stop() -> None:
    if bpy.app.timers.is_registered(tick):
        bpy.app.timers.unregister(tick)
    _work.drop()
    _posed.drop()
    _presses.clear()
    _latest.clear()


@bpy.app.handlers.persistent
def playback_changed(*_: object) -> None:
    """Blender redraws only the playhead while it plays, so the current pose's mark goes."""
    status.redraw("WINDOW", editors=("DOPESHEET_EDITOR",))


def _pose(obj: bpy.types.Object) -> Work:
    from ..scene import results
    from ..scene.subjects import inputs
    from ..state import pose_strip

    # Other objects, such as IK targets, may pose the rig too.
    clips = (playing.current(block) for block in inputs.upstream(obj))
    actions = *_actions(obj), *(clip.action for clip in clips if clip)
    figures = None
    try:
        with suppress(KeyposeError, MemoryError):  # a rig scaled to nothing has no figures
            if results.is_result(clip_of(obj)):
                figures = yield from pose_strip.figures(obj)
    except Exception:
        _keep(obj, actions, None)  # or each redraw would try again
        raise
    _keep(obj, actions, figures)


def _keep(
    obj: bpy.types.Object, actions: tuple[bpy.types.ID, ...], figures: Figures | None
) -> None:
    _latest.clear()
    _latest[_identity(obj)] = figures
    _posed.put(actions, None, True)


def _is_posed(obj: bpy.types.Object) -> bool:
    return bool(_posed.blocks) and _identity(obj) in _latest


def _actions(obj: bpy.types.Object) -> tuple[bpy.types.ID, ...]:
    clip = clip_of(obj)
    return tuple(layer.action for layer in (clip, detail_of(clip)) if layer)


def _identity(obj: bpy.types.Object) -> tuple[int, ...]:
    return clip_of(obj).slot, *(block.session_uid for block in (obj, *_actions(obj)))


def _selected_frames(obj: bpy.types.Object) -> set[float]:
    import numpy as np

    from ..scene.actions import keys

    frames: set[float] = set()
    for curve in clip_of(obj).curves:
        is_selected = np.empty(len(curve.keyframe_points), bool)
        curve.keyframe_points.foreach_get("select_control_point", is_selected)
        frames.update(keys.get(curve, "co")[is_selected, 0].tolist())
    return frames


class KEYPOSE_OT_jump_to_figure(bpy.types.Operator):
    """Only watches the mouse: Blender gets every event too, to select and drag as ever."""

    bl_idname = "keypose.jump_to_figure"
    bl_label = "Jump to Figure"
    bl_description = "Go to this main pose"
    bl_options = {"UNDO_GROUPED", "INTERNAL"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        shows_keys = getattr(context.space_data, "mode", "") in KEY_MODES
        if status.now.running or not shows_keys:
            return False
        return not obstacle(obj := focus(context)) and obj.visible_get()

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        # A modal operator would keep the press from Blender's own selection.
        obj, press = focus(context), _presses.pop() if _presses else None
        if event.value == "PRESS" and (shown := strip(context)):
            frame = shown.frame_at(event.mouse_region_x, event.mouse_region_y)
            if frame is not None:
                _presses.append((frame, _selected_frames(obj)))
        elif event.value == "RELEASE" and press:
            frame, selected = press
            # A click that has selected a key on another frame was meant for that key.
            if _selected_frames(obj) <= selected | {frame}:
                go_to(obj, frame)
                return {"FINISHED", "PASS_THROUGH"}
        return {"PASS_THROUGH"}
