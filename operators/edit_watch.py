"""Measures how far the user's edits move the result, on a timer, once the editing pauses."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import bpy

from ..core.errors import KeyposeError
from ..scene.actions.stack import detail_of
from ..scene.requirements import require_scipy
from ..state import status
from ..state.cache import Cache
from ..state.clips import focus, obstacle, subject_of
from . import idle
from .base import Job, Work

if TYPE_CHECKING:
    from ..core.edit.departure import Departure

_work: Cache[Job] = Cache()  # an edit drops it, so the wait starts again
_measured: Cache[bool] = Cache()  # whether the actions were measured since their last edit
_latest: dict[tuple[int, ...], Departure | None] = {}  # shown until the next one is ready


def change(obj: bpy.types.Object) -> Departure | None:
    """The latest measurement. Drawing may call this, since it only asks for a new one."""
    actions = _actions(obj)
    if not _measured.get(actions, obj.session_uid) and not bpy.app.timers.is_registered(tick):
        bpy.app.timers.register(tick)
    return _latest.get(_identity(obj))


def tick() -> float | None:
    """The timer. Returns the seconds until its next call, or None when it is done."""
    obj = focus(bpy.context)
    if obstacle(obj) or _measured.get(_actions(obj), obj.session_uid):
        _work.drop()
        return None
    blocks = (*subject_of(obj).blocks, *_actions(obj))
    delay = idle.advance(_work, blocks, lambda: _measure(obj))
    if delay is None:
        status.redraw("UI", "WINDOW")
    return delay


def stop() -> None:
    if bpy.app.timers.is_registered(tick):
        bpy.app.timers.unregister(tick)
    _work.drop()
    _measured.drop()
    _latest.clear()


def _measure(obj: bpy.types.Object) -> Work:
    departure = None
    try:
        with suppress(KeyposeError, MemoryError):  # the next extraction says what is wrong
            require_scipy()
            from ..scene.tools import measuring

            departure = yield from measuring.change(subject_of(obj))
    except Exception:
        _measured.put(_actions(obj), obj.session_uid, True)  # or each redraw would try again
        raise
    _latest.clear()
    _latest[_identity(obj)] = departure
    _measured.put(_actions(obj), obj.session_uid, True)


def _actions(obj: bpy.types.Object) -> tuple[bpy.types.ID, ...]:
    clips = subject_of(obj).clips().values()
    return tuple(clip.action for clip in (*clips, *filter(None, map(detail_of, clips))))


def _identity(obj: bpy.types.Object) -> tuple[int, ...]:
    return tuple(block.session_uid for block in (obj, *_actions(obj)))
