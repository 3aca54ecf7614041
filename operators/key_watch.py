"""Follows the keys of results when Blender's own tools, or a script, have changed them."""

from collections.abc import Container

import bpy

from ..scene.actions import held_by, lockstep, pending, playing

RECORD = "keypose"  # the custom property of a result
RETRY = 0.05  # seconds until the next look at a drag


@bpy.app.handlers.persistent
def follow_edits(_scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if depsgraph.id_type_updated("ACTION"):
        edited = (update.id.original for update in depsgraph.updates)
        _follow({block for block in edited if isinstance(block, bpy.types.Action)})


@bpy.app.handlers.persistent
def follow_pending(scene: bpy.types.Scene, _depsgraph: None) -> None:
    if pending.has_edits(scene, "ACTION"):
        follow_all()


@bpy.app.handlers.persistent
def follow_all(*_: object) -> None:
    """Blender stores an undo step, and a script may save, before the keys have been followed."""
    _follow(None)


def after_drag() -> float | None:
    if _is_dragging() or bpy.app.is_job_running("RENDER"):
        return RETRY
    follow_all()
    return None


def _follow(edited: Container[bpy.types.Action] | None) -> None:
    actions = {a for a in bpy.data.actions if RECORD in a and (edited is None or a in edited)}
    if not actions or bpy.app.is_job_running("RENDER"):
        return
    from ..scene.store import following

    played = [
        (block, clip)
        for block in lockstep.all_blocks()
        for clip in {held_by(holder) for holder in playing.holders(block)}
        if clip and clip.action in actions
    ]
    is_dragging = _is_dragging()
    following.follow(played, is_dragging)
    if is_dragging and not bpy.app.timers.is_registered(after_drag):
        bpy.app.timers.register(after_drag)


def _is_dragging() -> bool:
    """Whether a transform runs, alone or as a step of Duplicate."""
    windows = bpy.context.window_manager.windows
    running = (op.bl_idname for window in windows for op in window.modal_operators if op)
    return any(name.startswith(("TRANSFORM_OT", "ACTION_OT", "GRAPH_OT")) for name in running)
