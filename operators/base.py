"""What the operators share: their poll, their errors, and running long work in short steps."""

from collections.abc import Generator
from time import monotonic
from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..core.errors import KeyposeError
from ..core.progress import Progress
from ..scene.requirements import require_scipy
from ..state import addresses, cache, status
from ..state.clips import blocks_of, clip_of, focus, obstacle
from .messages import translate

Work = Generator[str, None, None]  # `Steps` without a result, and without importing numpy

SLICE = 0.05  # seconds of work between two looks at the user's input
# Events that only navigate, and so may pass through while work is under way.
NAVIGATION_EVENTS = (
    "MOUSEMOVE",
    "INBETWEEN",
    "MIDDLEMOUSE",
    "WHEEL",
    "TRACKPAD",
    "NDOF",
    "TIMER",
    "WINDOW",
)

# Holds True for the blocks that a task watches. An edit of one of them drops the entry.
_untouched: cache.Cache[bool] = cache.Cache()


class Job:
    """A generator of steps that is run in slices, between Blender's callbacks."""

    def __init__(self, steps: Work) -> None:
        self.steps = steps
        self._addresses = addresses.around(focus(bpy.context))

    def can_go_on(self) -> bool:
        """Whether all the data that existed at the last pause still exists."""
        return self._addresses <= addresses.around(focus(bpy.context))

    def work_a_slice(self) -> bool:
        """Whether there is work left afterwards."""
        deadline = monotonic() + SLICE
        with cache.unwatched():
            for stage in self.steps:
                status.now.stage = stage
                if monotonic() > deadline:
                    self._addresses = addresses.around(focus(bpy.context))
                    return True
        return False


class OnSubject(bpy.types.Operator):
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if reason := obstacle(focus(context)):
            cls.poll_message_set(translate(reason))
        return not reason

    def refuse(self, error: KeyposeError | str) -> set[str]:
        self.report({"ERROR"}, translate(error if isinstance(error, str) else error.message))
        return {"CANCELLED"}


class Modal(OnSubject):
    """A modal operator that also gets timer events."""

    def begin(self, context: bpy.types.Context) -> set[str]:
        self._timer = context.window_manager.event_timer_add(0.01, window=context.window)
        context.window_manager.modal_handler_add(self)
        status.now.running.append(self)
        return {"RUNNING_MODAL"}

    def cancel(self, context: bpy.types.Context) -> None:
        if self in status.now.running:
            status.now.running.remove(self)
            context.window_manager.event_timer_remove(self._timer)
            status.now.stage, status.now.preview, status.now.slider_y = "", None, None
            status.now.done = 0
            status.redraw("UI", "WINDOW")


class Task(Modal):
    """Long work. A script runs it at once; a click runs it in slices, with progress and Esc."""

    def work(self, obj: bpy.types.Object) -> Work:
        raise NotImplementedError

    def execute(self, context: bpy.types.Context) -> set[str]:
        require_scipy()
        with cache.unwatched():
            for _stage in self.work(focus(context)):
                pass
        return {"FINISHED"}

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event | None) -> set[str]:
        require_scipy()
        status.stop_all()
        context.view_layer.update()
        _untouched.put(self.watched(context), None, True)
        self._job, self._started = Job(self.work(focus(context))), monotonic()
        self._progress = Progress()
        context.window.cursor_modal_set("WAIT")
        return self.begin(context)

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if self not in status.now.running or event.type == "ESC":
            self.cancel(context)
            return {"CANCELLED"}
        if self._grabs_slider(context, event):
            self.cancel(context)
            return {"CANCELLED", "PASS_THROUGH"}
        if event.type == "TIMER":
            return self._tick(context)
        # An edit could free the curves that are being read.
        return {"PASS_THROUGH" if event.type.startswith(NAVIGATION_EVENTS) else "RUNNING_MODAL"}

    def cancel(self, context: bpy.types.Context) -> None:
        if self in status.now.running:
            self._job.steps.close()
            for window in context.window_manager.windows:
                window.cursor_modal_restore()
                window.workspace.status_text_set_internal(None)
        super().cancel(context)

    def _tick(self, context: bpy.types.Context) -> set[str]:
        unfinished = False
        try:
            context.view_layer.update()
            if not (_untouched.get(self.watched(context)) and self._job.can_go_on()):
                why = "Stopped, because the object or its action changed"
                self.report({"WARNING"}, translate(why))
                return {"CANCELLED"}
            unfinished = self._job.work_a_slice()
        except KeyposeError as error:
            return self.refuse(error)
        finally:
            if not unfinished:
                self.cancel(context)
        if not unfinished:
            return {"FINISHED"}
        self._progress.update(status.now.stage, monotonic() - self._started)
        status.now.done = self._progress.done
        text = pgettext_iface("Keypose: {}, {} %. Press Esc to cancel")
        stage = translate(status.now.stage)
        context.workspace.status_text_set_internal(text.format(stage, int(100 * status.now.done)))
        status.redraw("UI")
        return {"PASS_THROUGH"}

    def watched(self, context: bpy.types.Context) -> tuple[bpy.types.ID, ...]:
        """The blocks whose edit stops the work."""
        obj = focus(context)
        return () if obstacle(obj) else (*blocks_of(obj), clip_of(obj).action)

    @staticmethod
    def _grabs_slider(context: bpy.types.Context, event: bpy.types.Event) -> bool:
        """Taking hold of the slider again ends the fit that its last drag began."""
        if status.now.slider_y is None or (event.type, event.value) != ("LEFTMOUSE", "PRESS"):
            return False
        reach = 15 * context.preferences.system.ui_scale
        region = context.region
        inside = region and 0 <= event.mouse_x - region.x < region.width
        return bool(inside and abs(event.mouse_y - status.now.slider_y) < reach)


def scope_property() -> Any:
    return bpy.props.EnumProperty(
        name="Scope",
        description="What to act on",
        items=(
            ("ACTIVE", "Active", "The active object, with its lens or shape keys"),
            ("SELECTED", "Selected", "All that is selected, and each character's shape keys"),
        ),
        options={"SKIP_SAVE"},
    )
