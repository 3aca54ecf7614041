"""Work for the overlays, which a timer does in slices once the editing pauses."""

from collections.abc import Callable

import bpy

from ..state import status
from ..state.cache import Cache
from .base import Job, Work

SETTLE = 0.25  # seconds without an edit before the work starts
PAUSE = 0.01  # seconds between two slices of work


def advance(
    jobs: Cache[Job], blocks: tuple[bpy.types.ID, ...], work: Callable[[], Work], wait: bool = False
) -> float | None:
    """Do a slice of the job on these blocks. An edit of them, or `wait`, starts it afresh.

    Returns the seconds until the timer's next call, or None when the job is done.
    """
    job = jobs.get(blocks)
    if job is None or wait or _is_busy() or not job.can_go_on():
        jobs.put(blocks, None, Job(work()))
        return SETTLE
    unfinished = job.work_a_slice()
    status.now.stage = ""  # or the panel would show a progress bar in place of its button
    if unfinished:
        return PAUSE
    jobs.drop()
    return None


def _is_busy() -> bool:
    windows = bpy.context.window_manager.windows
    modal = (op for window in windows for op in window.modal_operators if op)
    is_dragging = any(op.bl_idname.startswith(("TRANSFORM_OT", "KEYPOSE_OT")) for op in modal)
    return is_dragging or bpy.app.is_job_running("RENDER")
