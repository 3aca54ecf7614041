"""The pose tools that drag along time: slide, retime and insert time."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import bpy
from bpy.app.translations import pgettext_iface
from bpy.props import FloatProperty

from ..core.errors import KeyposeError
from ..core.messages import Message, listed
from ..state.clips import action_frames, focus, scene_frames
from . import dragging
from .dragging import DragInput, Intent
from .falloff import Fading
from .messages import translate
from .poses import PoseTool, Tool, frame_property, outcome

if TYPE_CHECKING:
    from ..scene.tools.target import EditedResult

PIXELS_PER_FRAME = 12  # of a drag outside the animation editors


def _to() -> Any:
    return frame_property("To", "The frame that the pose goes to, in the action's own time")


class Drag(Tool):
    """With no frame to go to, the pose follows the mouse or a typed number of frames."""

    amount, missing = "to", "Say which frame the pose goes to"  # the property that the drag sets
    if TYPE_CHECKING:
        _error: KeyposeError | None

    def limits(self) -> tuple[float, float]:
        """The first and last frame that the mouse can take the pose to."""
        raise NotImplementedError

    def aim(self, to: float) -> None:
        self._to = self.to = to

    def execute(self, context: bpy.types.Context) -> set[str]:
        if not self.properties.is_property_set(self.amount):
            return self.refuse(self.missing)
        return super().execute(context)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.follow_panel(context)
        if self.properties.is_property_set(self.amount) or bpy.app.background:
            return self.execute(context)
        region, grabs = context.region, not self.properties.is_property_set("frame")
        in_time = region and region.type == "WINDOW" and context.area.type == "DOPESHEET_EDITOR"
        self._region, self._input = region if in_time else None, DragInput(event)
        self._grabbed = self._pointer(context)
        self._target = self.target(context, reversible=True)
        if grabs:
            # After a shortcut the mouse points at a pose. After a menu it does not.
            aimed = in_time and event.type not in {"LEFTMOUSE", "RET"}
            near = action_frames(focus(context), self._grabbed) if aimed else self.frame
            self.frame = self._target.nearest_pose(near)
        self.aim(self.frame)
        self._moved = self.apply_or_restore(self._target)
        self._limits, self._error = self.limits(), None
        self._show(context)
        return dragging.begin(self, context, "MOVE_X")

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        intent = self._input.read(event)
        if intent is Intent.CANCEL:
            self.cancel(context)
            return {"CANCELLED"}
        if intent is Intent.CONFIRM:
            return self._confirm(context)
        if intent is Intent.RESIZE and isinstance(self, Fading):
            self._resize(event)
            self._try(self._wanted(context))
            self._show(context)
        elif intent is Intent.MOVE:
            if (to := self._wanted(context)) != self._to:
                self._try(to)
            self._show(context)
        return {"PASS_THROUGH" if intent is Intent.NAVIGATE else "RUNNING_MODAL"}

    def cancel(self, context: bpy.types.Context) -> None:
        self._target.restore()
        dragging.end(context)

    def _confirm(self, context: bpy.types.Context) -> set[str]:
        if self._error or self._to == self.frame:
            self.cancel(context)
            return self.refuse(self._error) if self._error else {"CANCELLED"}
        dragging.end(context)
        if isinstance(self, Fading):
            self.keep_falloff(context)
        return self.finish(self._moved)

    def _resize(self: Any, event: bpy.types.Event) -> None:
        from ..scene.tools import reach

        self._target.restore()
        start, end = reach.within(self._target, self.frame, None)
        self.resize(event, max(self.frame - start, end - self.frame))
        self._limits = self.limits()

    def _wanted(self, context: bpy.types.Context) -> float:
        """A typed number is taken as it is, and the mouse gives whole frames within the limits."""
        obj, typed = focus(context), self._input.typed
        shift = typed[0] if typed else self._pointer(context) - self._grabbed
        frames_per_scene_frame = action_frames(obj, 1) - action_frames(obj, 0)
        to = float(self.frame + shift * frames_per_scene_frame)
        if typed:
            return to
        first, last = self._limits
        return float(self.frame if abs(to - self.frame) < 0.5 else min(max(round(to), first), last))

    def _pointer(self, context: bpy.types.Context) -> float:
        """In the scene's frames."""
        x, _ = self._input.pointer
        if region := self._region:
            return float(region.view2d.region_to_view(x - region.x, 0)[0])
        return float(x / (PIXELS_PER_FRAME * context.preferences.system.ui_scale))

    def _try(self, to: float) -> None:
        """Each step starts from the keys as they were, so a long drag adds no error."""
        self._target.restore()
        self.aim(to)
        try:
            self._moved, self._error = self.apply_or_restore(self._target), None
        except KeyposeError as error:
            self._moved, self._error = None, error

    def _show(self, context: bpy.types.Context) -> None:
        frame, to = (scene_frames(focus(context), f) for f in (self.frame, self._to))
        state = pgettext_iface("Pose from frame {} to {}").format(f"{frame:g}", f"{to:g}")
        state += f" ({to - frame:+g})"
        if self._error:
            state += "      " + translate(self._error.message)
        elif self._moved is not None:
            state += "      " + outcome(self._moved)
        self._input.show(context, state, self.falloff_hint() if isinstance(self, Fading) else "")


class Retiming(Drag):
    """A drag that changes the timing of the whole character."""

    def retime(self, target: EditedResult, pins: tuple[float, ...]) -> list[str]:
        """Returns the objects that could not follow."""
        raise NotImplementedError

    def apply(self, target: EditedResult) -> None:
        self._target = target
        self._left_behind = self.retime(
            target, bpy.context.scene.keypose.pinned(focus(bpy.context))
        )

    def finish(self, moved: float | None) -> set[str]:
        from ..scene.tools.resizing import is_cut_short
        from ..scene.tools.retiming import extract_followers

        if self._left_behind:  # only now, so that a cancelled drag leaves no new results
            self._target.restore()
            extract_followers(self._target)
            self.apply(self.target(bpy.context))
        if self._left_behind:
            text = "These keep their timing, since their keys cannot be edited: {}"
            self.report({"WARNING"}, translate(Message(text, listed(self._left_behind))))
        if is_cut_short(self._target):
            text = "The clip is now longer than its strip, which has no room to grow"
            self.report({"WARNING"}, translate(text))
        return super().finish(moved)


class KEYPOSE_OT_slide_pose(PoseTool, Drag):
    bl_idname = "keypose.slide_pose"
    bl_label = "Move Keys Only"
    bl_description = "Drag the nearest pose's keys to another frame, and keep the motion"

    to: _to()

    def limits(self) -> tuple[float, float]:
        return self._target.start + 1, self._target.end - 1

    def apply(self, target: EditedResult) -> float:
        from ..scene.tools.rekeying import slide_pose

        return slide_pose(target, self.frame, self.to)


class KEYPOSE_OT_retime_pose(Fading, PoseTool, Retiming):
    bl_idname = "keypose.retime_pose"
    bl_label = "Retime Pose"
    bl_description = "Drag the nearest pose to happen sooner or later. The motion around it follows"

    to: _to()

    def limits(self) -> tuple[float, float]:
        from ..scene.tools.retiming import retiming_limits

        earliest, latest = retiming_limits(self._target, self.frame, self.reach())
        return math.floor(earliest) + 1, math.ceil(latest) - 1

    def retime(self, target: EditedResult, pins: tuple[float, ...]) -> list[str]:
        from ..scene.tools.retiming import retime_pose

        return retime_pose(target, self.frame, self.to, self.reach(), pins)


class KEYPOSE_OT_insert_time(PoseTool, Retiming):
    bl_idname = "keypose.insert_time"
    bl_label = "Insert Time"
    bl_description = (
        "Drag the nearest pose and all that follows it. The way into it takes the time up"
    )
    amount, missing = "frames", "Say how many frames to insert"

    frames: FloatProperty(
        name="Frames",
        description="How many frames later the pose comes. A negative number removes time",
        step=100,
        options={"SKIP_SAVE"},
    )

    def limits(self) -> tuple[float, float]:
        from ..scene.tools.retiming import insertion_limits

        fewest, most = insertion_limits(self._target, self.frame)
        return self.frame + fewest, self.frame + most

    def aim(self, to: float) -> None:
        self._to, self.frames = to, to - self.frame

    def retime(self, target: EditedResult, pins: tuple[float, ...]) -> list[str]:
        from ..scene.tools.retiming import insert_time

        return insert_time(target, self.frame, self.frames, pins)
