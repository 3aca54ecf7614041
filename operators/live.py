"""The live slider: estimated key poses during the drag, and the full fit after it."""

from contextlib import suppress
from typing import Any

import bpy

from ..core.errors import KeyposeError
from ..scene.requirements import require_scipy
from ..state import analyses, status
from ..state.clips import clip_of, focus, obstacle, source_of
from .base import Job, Modal, Work


def slider_moved(settings: Any, context: bpy.types.Context) -> None:
    obj = focus(context)
    if bpy.app.background or status.now.running or not settings.use_live or obstacle(obj):
        return
    if context.window and (clip_of(obj) != source_of(obj) or analyses.chart(obj)):
        bpy.ops.keypose.follow_slider("INVOKE_DEFAULT")


def slider_touched(_sliders: Any, context: bpy.types.Context) -> None:
    """A drag that leads to no fit still needs its undo step."""
    if context.window and not bpy.app.background and not status.now.running:
        bpy.ops.keypose.follow_slider("INVOKE_DEFAULT", fit=False)


class KEYPOSE_OT_follow_slider(Modal):
    """A property's update cannot tell when a drag ends, but an operator sees the release."""

    bl_idname = "keypose.follow_slider"
    bl_label = "Follow Slider"
    bl_description = "Preview the key poses while the slider is dragged"
    bl_options = {"INTERNAL"}

    fit: bpy.props.BoolProperty(default=True, options={"HIDDEN", "SKIP_SAVE"})

    @classmethod
    def poll(cls, _context: bpy.types.Context) -> bool:
        return True

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self._held = (event.type, event.value) == ("LEFTMOUSE", "PRESS")
        self._abandoned, self._slider_y = False, event.mouse_y
        self._values: dict[str, Any] = {}
        self._job: Job | None = None
        return self.begin(context)

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if event.type in {"ESC", "RIGHTMOUSE", "WINDOW_DEACTIVATE"}:
            self._held, self._abandoned = False, True
        elif (event.type, event.value) == ("LEFTMOUSE", "RELEASE"):
            self._held = False
        if event.type != "TIMER":
            return {"PASS_THROUGH"}
        obj = focus(context)
        wanted = self in status.now.running and not self._abandoned
        fit = self.fit and not obstacle(obj)
        if wanted and self._held:
            if fit:
                self._follow(obj, context.scene.keypose)
            return {"PASS_THROUGH"}
        preview = status.now.preview
        self.cancel(context)
        if wanted and fit:
            values = context.scene.keypose.values_for(obj)
            bpy.ops.keypose.extract("INVOKE_DEFAULT", True, scope="SELECTED", **values)
            status.now.preview, status.now.slider_y = preview, self._slider_y
        elif wanted:
            bpy.ops.ed.undo_push(message="Keypose")
        return {"CANCELLED"}

    def _follow(self, obj: bpy.types.Object, settings: Any) -> None:
        values = settings.values_for(obj)
        is_stale = not self._job.can_go_on() if self._job else values != self._values
        if is_stale:
            self._values, self._job = values, Job(self._preview(obj, settings))
        if self._job:
            if not self._job.work_a_slice():
                self._job = None
            status.redraw("UI")
            status.redraw("WINDOW", editors=("DOPESHEET_EDITOR",))

    @staticmethod
    def _preview(obj: bpy.types.Object, settings: Any) -> Work:
        # The fit reports it, if the drag ends on such a value.
        with suppress(KeyposeError, MemoryError):
            require_scipy()
            from ..core.stages.choose import choose

            options = settings.options_for(obj)
            analysis = yield from analyses.analyse(obj, options)
            choice = yield from choose(analysis, options, draft=True)
            main = choice.exact if options.by_tolerance else choice.frames
            # Only the fit knows where each limb needs its breakdowns.
            status.now.previews_main_only = options.by_limb
            status.now.preview = main if options.by_limb else choice.frames
            status.now.preview_main = main
        status.now.stage = ""
