"""Adds the detail strip when the user assigns a layered result's poses by hand.

That runs on a timer, since exporters assign every action in turn and must find no new tracks.
"""

from collections import Counter

import bpy

from ..scene.actions import hand_to, held_by, lockstep, playing, stack
from ..state import status

RETRY = 0.5  # seconds until the next try, while a job or a render runs

# By `session_uid`: each block's `_poses` at the last look. Only new ones get a strip, so that a
# strip that the user deletes does not come back.
_seen: dict[int, Counter[int]] = {}


@bpy.app.handlers.persistent
def note_all(*_: object) -> None:
    _seen.clear()
    _seen.update({b.session_uid: poses for b in lockstep.all_blocks() if (poses := _poses(b))})


@bpy.app.handlers.persistent
def watch(_scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    blocks = lockstep.edited_blocks(depsgraph)
    changed = any(_poses(block) != _seen.get(block.session_uid, Counter()) for block in blocks)
    if changed and not bpy.app.timers.is_registered(tick):
        bpy.app.timers.register(tick)


def tick() -> float | None:
    """Give a detail strip to the poses that were assigned since the last look."""
    if status.now.running or bpy.app.is_job_running("RENDER"):
        return RETRY
    for block in filter(lockstep.is_settled, lockstep.all_blocks()):
        added = _poses(block) - _seen.pop(block.session_uid, Counter())
        for holder in playing.holders(block):
            if holder.action.session_uid in added:
                _lay(block, holder)
        if poses := _poses(block):
            _seen[block.session_uid] = poses
    return None


def _lay(block: bpy.types.ID, holder: bpy.types.AnimData | bpy.types.NlaStrip) -> None:
    """Add the detail strip for the holder's poses, unless it is there or could not play."""
    from ..scene.tools import switching

    data, poses = block.animation_data, held_by(holder)
    assert poses is not None
    strip = None if holder == data else holder
    has_too_few_strips = len(stack.places(data, poses)) < _poses(block)[poses.action.session_uid]
    if has_too_few_strips and not stack.is_laid(data, strip) and not stack.obstacle(data, strip):
        hand_to(holder, switching.turned(block, poses, above=strip is not None))
        stack.lay(data, holder)


def _poses(block: bpy.types.ID) -> Counter[int]:
    """By `session_uid`: how often the block holds each action that has a detail layer."""
    actions = (holder.action for holder in playing.holders(block))
    return Counter(action.session_uid for action in actions if action.get(stack.DETAIL))
