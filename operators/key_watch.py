"""Follows the keys of results when Blender's own tools, or a script, have changed them."""

from collections.abc import Container

import bpy

from ..scene.actions import Clip, held_by, lockstep, pending, playing, watching

RECORD = "keypose"  # the custom property of a result
RETRY = 0.05  # seconds until the next look at a drag

# The results made here since the last undo, which may be in no undo step: by the block's
# `session_uid`, that of the action, and the slot.
_copies: dict[int, tuple[int, int]] = {}


@bpy.app.handlers.persistent
def follow_edits(_scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if depsgraph.id_type_updated("ACTION") and not watching.is_paused.get():
        updated = (update.id.original for update in depsgraph.updates)
        edited = {block for block in updated if isinstance(block, bpy.types.Action)}
        # Any other action may be a follower's source, whose keys its rig keeps a note of.
        _follow(edited if all(RECORD in action for action in edited) else None)


@bpy.app.handlers.persistent
def follow_pending(scene: bpy.types.Scene, _depsgraph: None) -> None:
    if pending.has_edits(scene, "ACTION") and not watching.is_paused.get():
        follow_all()


@bpy.app.handlers.persistent
def follow_all(*_: object) -> None:
    """Blender stores an undo step, and a script may save, before the keys have been followed."""
    _follow(None)


@bpy.app.handlers.persistent
def before_undo(*_: object) -> None:
    """Put the sources back in place of the results that were made here.

    Undo frees an action that is in no step, but leaves an unchanged object pointing at it.
    """
    made = dict(_copies)
    _copies.clear()
    if not made:
        return
    from ..scene import results

    for block in lockstep.all_blocks():
        clip = playing.current(block) if block.session_uid in made else None
        if clip and made[block.session_uid] == (clip.action.session_uid, clip.slot):
            playing.assign(block, results.source_of(clip))
            _copies[block.session_uid] = made[block.session_uid]


@bpy.app.handlers.persistent
def after_undo(*_: object) -> None:
    """Bring back those results that the step has, then follow its keys."""
    if _copies:
        from ..scene import results
        from ..scene.store import pairing

        actions = {action.session_uid: action for action in bpy.data.actions}
        for block in lockstep.all_blocks():
            uid, slot = _copies.pop(block.session_uid, (None, 0))
            if uid in actions and actions[uid] not in pairing.set_aside(block):
                copy = Clip(actions[uid], slot)
                if playing.current(block) == results.source_of(copy):
                    playing.assign(block, copy)
        _copies.clear()
    follow_all()
    if any(RECORD in action for action in bpy.data.actions):
        from ..scene.store import following

        for block in lockstep.all_blocks():
            if clip := playing.current(block):
                following.follow_undo(block, clip)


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
    if not is_dragging:  # so a cancelled drag leaves no new results
        for block, clip in played:
            _copy_sources(block, clip)
    following.follow(played, is_dragging)
    if is_dragging and not bpy.app.timers.is_registered(after_drag):
        bpy.app.timers.register(after_drag)


def _copy_sources(rig: bpy.types.ID, result: Clip) -> None:
    """Give results to the followers that would stay behind, since a source is never changed."""
    from ..scene import results
    from ..scene.store import exact_copies, following, records

    for subject in following.left_behind(rig, result):
        exact_copies.assign(subject, records.report(results.record_of(result)).rig_size)
        for block, copy in subject.clips().items():
            _copies[block.session_uid] = copy.action.session_uid, copy.slot


def _is_dragging() -> bool:
    """Whether a transform runs, alone or as a step of Duplicate."""
    windows = bpy.context.window_manager.windows
    running = (op.bl_idname for window in windows for op in window.modal_operators if op)
    return any(name.startswith(("TRANSFORM_OT", "ACTION_OT", "GRAPH_OT")) for name in running)
