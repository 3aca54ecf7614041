"""The pose tools: add, remove, slide, retime and spread."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import bpy
from bpy.app.translations import pgettext_iface, pgettext_rpt
from bpy.props import BoolProperty, FloatProperty

from ..core.errors import KeyposeError, within_memory
from ..core.messages import Message, listed
from ..scene.requirements import require_scipy
from ..state.clips import action_frames, focus, scene_frames
from .base import NAVIGATION_EVENTS, OnSubject
from .messages import translate
from .pins import current_frame

if TYPE_CHECKING:
    from ..scene.tools.target import EditedResult

PIXELS_PER_FRAME = 12  # of a drag outside the animation editors
WHEEL = {"WHEELUPMOUSE": 1, "WHEELDOWNMOUSE": -1, "PAGE_UP": 1, "PAGE_DOWN": -1}


def _frame(name: str, description: str) -> Any:
    return FloatProperty(name=name, description=description, step=100, options={"SKIP_SAVE"})


def _to() -> Any:
    return _frame("To", "The frame that the pose goes to, in the action's own time")


def _falloff(*options: str) -> Any:
    return FloatProperty(
        name="Falloff",
        description="Over how many frames on each side the change fades out",
        default=15,
        min=1,
        soft_max=240,
        step=100,
        precision=0,
        options=set(options),
    )


def _selected_only(*options: str) -> Any:
    return BoolProperty(
        name="Selected Bones",
        description="Edit the selected bones, and not the whole body",
        options=set(options),
    )


class KeyposePoseTools(bpy.types.PropertyGroup):
    """What a click or a shortcut uses. Scripts pass their own."""

    falloff: _falloff()
    selected_only: _selected_only()


class PoseTool:
    bl_options = {"REGISTER", "UNDO"}

    frame: _frame("Frame", "The pose's frame, in the action's own time. By default the current one")
    selected_only: _selected_only("SKIP_SAVE")


class Tool(OnSubject):
    def apply(self, target: EditedResult) -> float | None:
        """Returns how far the motion moved, if it was meant to stay."""
        raise NotImplementedError

    def target(self, context: bpy.types.Context, reversible: bool = False) -> EditedResult:
        require_scipy()
        from ..scene import subjects
        from ..scene.tools.target import EditedResult

        if not self.properties.is_property_set("frame"):
            self.frame = current_frame(focus(context), context.scene)
        return EditedResult(subjects.lead(focus(context)), self.selected_only, reversible)

    def execute(self, context: bpy.types.Context) -> set[str]:
        self._target = self.target(context, reversible=True)
        return self.finish(self.apply_or_restore(self._target))

    def apply_or_restore(self, target: EditedResult) -> float | None:
        try:
            with within_memory():
                return self.apply(target)
        except KeyposeError:
            target.restore()
            raise

    def finish(self, moved: float | None) -> set[str]:
        self._target.confirm()
        if moved is not None:
            self.report({"INFO"}, _outcome(moved))
        return {"FINISHED"}

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        self.follow_panel(context)
        return self.execute(context)

    def follow_panel(self, context: bpy.types.Context) -> None:
        for name in ("falloff", "selected_only"):
            if hasattr(self, name) and not self.properties.is_property_set(name):
                setattr(self, name, getattr(context.window_manager.keypose_pose_tools, name))


def _outcome(moved: float) -> str:
    if round(moved, 2) == 0:
        return str(pgettext_rpt("The motion is as it was"))
    return str(pgettext_rpt("The motion moved by up to {} % of rig size").format(f"{moved:.2f}"))


class Drag(Tool):
    """With no frame to go to, the pose follows the mouse."""

    if TYPE_CHECKING:
        falloff: float
        _moved: float | None

    def execute(self, context: bpy.types.Context) -> set[str]:
        if not self.properties.is_property_set("to"):
            return self.refuse("Say which frame the pose goes to")
        return super().execute(context)

    def limited(self, to: float) -> float:
        return min(max(to, self._target.start + 1), self._target.end - 1)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.follow_panel(context)
        if self.properties.is_property_set("to") or bpy.app.background:
            return self.execute(context)
        region, grabs = context.region, not self.properties.is_property_set("frame")
        in_time = region and region.type == "WINDOW" and context.area.type == "DOPESHEET_EDITOR"
        self._region = region if in_time else None
        self._grabbed = self._mouse(context, event)
        try:
            self._target = self.target(context, reversible=True)
            if grabs:
                # After a shortcut the mouse points at a pose. After a menu it does not.
                aimed = in_time and event.type not in {"LEFTMOUSE", "RET"}
                near = action_frames(focus(context), self._grabbed) if aimed else self.frame
                self.frame = self._target.nearest_pose(near)
            self.to, self._moved = self.frame, None
            self.apply_or_restore(self._target)
        except KeyposeError as error:
            return self.refuse(error)
        self._show(context, "")
        context.window.cursor_modal_set("MOVE_X")
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        pressed = event.value == "PRESS"
        if event.type in {"ESC", "RIGHTMOUSE"} and pressed:
            self._target.restore()
            self.cancel(context)
            return {"CANCELLED"}
        if event.type in {"LEFTMOUSE", "RET", "NUMPAD_ENTER"} and pressed:
            self.cancel(context)
            return {"CANCELLED"} if self.to == self.frame else self.finish(self._moved)
        if event.type in WHEEL and pressed and hasattr(self, "falloff"):
            self.falloff = max(self.falloff + WHEEL[event.type] * max(self.falloff // 8, 1), 2)
            self._try(context, self.limited(self.to))
        elif event.type == "MOUSEMOVE":
            obj = focus(context)
            shift = self._mouse(context, event) - self._grabbed
            to = self.limited(round(action_frames(obj, scene_frames(obj, self.frame) + shift)))
            if to != self.to:
                self._try(context, to)
        elif event.type.startswith(NAVIGATION_EVENTS):
            return {"PASS_THROUGH"}
        return {"RUNNING_MODAL"}

    def cancel(self, context: bpy.types.Context) -> None:
        context.window.cursor_modal_restore()
        context.workspace.status_text_set(None)
        _redraw(context)

    def _mouse(self, context: bpy.types.Context, event: bpy.types.Event) -> float:
        """In the scene's frames."""
        if region := self._region:
            return float(region.view2d.region_to_view(event.mouse_x - region.x, 0)[0])
        return float(event.mouse_x / (PIXELS_PER_FRAME * context.preferences.system.ui_scale))

    def _try(self, context: bpy.types.Context, to: float) -> None:
        """Each step starts from the keys as they were, so a long drag adds no error."""
        self._target.restore()
        self.to = to
        try:
            self._moved = self.apply_or_restore(self._target)
            self._show(context, "" if self._moved is None else _outcome(self._moved))
        except KeyposeError as error:
            self.to = self.frame
            self._show(context, translate(error.message))

    def _show(self, context: bpy.types.Context, remark: str) -> None:
        frames = (f"{scene_frames(focus(context), frame):g}" for frame in (self.frame, self.to))
        parts = [pgettext_iface("Pose from frame {} to {}").format(*frames)]
        if hasattr(self, "falloff"):
            parts.append(
                pgettext_iface("Wheel to change the falloff, now {}").format(f"{self.falloff:g}")
            )
        parts += [pgettext_iface("Click to confirm, Esc to cancel"), remark]
        context.workspace.status_text_set("      ".join(parts))
        _redraw(context)


def _redraw(context: bpy.types.Context) -> None:
    for area in context.screen.areas:
        area.tag_redraw()


class KEYPOSE_OT_add_pose(PoseTool, Tool):
    bl_idname = "keypose.add_pose"
    bl_label = "Add Pose"
    bl_description = "Key a pose on this frame, and keep the motion"

    def apply(self, target: EditedResult) -> float:
        from ..scene.tools.rekeying import add_pose

        return add_pose(target, self.frame)


class KEYPOSE_OT_remove_pose(PoseTool, Tool):
    bl_idname = "keypose.remove_pose"
    bl_label = "Remove Pose"
    bl_description = "Take the pose on this frame away, and keep the motion"

    def apply(self, target: EditedResult) -> float:
        from ..scene.tools.rekeying import remove_pose

        return remove_pose(target, self.frame)


class KEYPOSE_OT_slide_pose(PoseTool, Drag):
    bl_idname = "keypose.slide_pose"
    bl_label = "Slide Pose"
    bl_description = "Drag the nearest pose's keys to another frame, and keep the motion"

    to: _to()

    def apply(self, target: EditedResult) -> float:
        from ..scene.tools.rekeying import slide_pose

        return slide_pose(target, self.frame, self.to)


class KEYPOSE_OT_retime_pose(PoseTool, Drag):
    bl_idname = "keypose.retime_pose"
    bl_label = "Retime Pose"
    bl_description = "Drag the nearest pose to happen sooner or later. The motion around it follows"

    to: _to()
    falloff: _falloff("SKIP_SAVE")

    def limited(self, to: float) -> float:
        start, end = self._target.falloff_range(self.frame, self.falloff)
        return min(max(to, start // 1 + 1), -(-end // 1) - 1)

    def apply(self, target: EditedResult) -> None:
        from ..scene.tools.retiming import retime_pose

        pins = bpy.context.scene.keypose.pinned(focus(bpy.context))
        self._target = target
        self._left_behind = retime_pose(target, self.frame, self.to, self.falloff, pins)

    def finish(self, moved: float | None) -> set[str]:
        from ..scene.tools.retiming import extract_followers

        if self._left_behind:  # only now, so that a cancelled drag leaves no new results
            self._target.restore()
            extract_followers(self._target)
            self.apply(self.target(bpy.context))
        if self._left_behind:
            text = "These keep their timing, since their keys cannot be edited: {}"
            self.report({"WARNING"}, translate(Message(text, listed(self._left_behind))))
        return super().finish(moved)


class KEYPOSE_OT_spread_edit(PoseTool, Tool):
    bl_idname = "keypose.spread_edit"
    bl_label = "Spread Edit"
    bl_description = "Fade the change to this pose, keyed or not, over the frames around it"

    falloff: _falloff("SKIP_SAVE")

    def apply(self, target: EditedResult) -> None:
        from ..scene.tools.spreading import spread_edit

        spread_edit(target, self.frame, self.falloff)
