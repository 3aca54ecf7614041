"""What the pose tools share, and those that need no drag: add, remove and spread."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import bpy
from bpy.app.translations import pgettext_rpt, pgettext_tip
from bpy.props import BoolProperty, FloatProperty

from ..core.errors import KeyposeError, within_memory
from ..scene.requirements import require_scipy
from ..state.clips import action_frames, focus
from .base import OnSubject
from .falloff import Fading
from .pins import current_frame

if TYPE_CHECKING:
    from ..scene.tools.target import EditedResult


def frame_property(name: str, description: str) -> Any:
    return FloatProperty(name=name, description=description, step=100, options={"SKIP_SAVE"})


def _selected_only(*options: str) -> Any:
    return BoolProperty(
        name="Edit Selected Bones",
        description="Edit the selected bones, and not the whole body",
        options=set(options),
    )


class KeyposePoseTools(bpy.types.PropertyGroup):
    """What a click or a shortcut uses. Scripts pass their own."""

    selected_only: _selected_only()


class PoseTool:
    bl_options = {"REGISTER", "UNDO"}

    frame: frame_property(
        "Frame", "The pose's frame, in the action's own time. By default the current one"
    )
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
            self.report({"INFO"}, outcome(moved))
        return {"FINISHED"}

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        self.follow_panel(context)
        return self.execute(context)

    def follow_panel(self, context: bpy.types.Context) -> None:
        if not self.properties.is_property_set("selected_only"):
            self.selected_only = context.window_manager.keypose_pose_tools.selected_only
        if isinstance(self, Fading):
            self.use_panel_falloff(context)


def outcome(moved: float) -> str:
    if round(moved, 2) == 0:
        return str(pgettext_rpt("The motion is as it was"))
    return str(pgettext_rpt("The motion moved by up to {} % of rig size").format(f"{moved:.2f}"))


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


class KEYPOSE_OT_spread_edit(Fading, PoseTool, Tool):
    bl_idname = "keypose.spread_edit"
    bl_label = "Spread Edit"
    bl_description = "Fade the change to this pose, keyed or not, over the frames around it"

    since: frame_property("Full From", "The change counts in full from this frame to the pose")
    until: frame_property("Full Until", "The change counts in full from the pose to this frame")
    use_preview_range: BoolProperty(
        name="Over Preview Range",
        description="Apply the change to this pose in full over the preview range. Set that with P",
        options={"SKIP_SAVE", "HIDDEN"},
    )

    @classmethod
    def description(cls, _context: bpy.types.Context, properties: Any) -> str:
        about_range = properties.bl_rna.properties["use_preview_range"].description
        return str(
            pgettext_tip(about_range if properties.use_preview_range else cls.bl_description)
        )

    def apply(self, target: EditedResult) -> None:
        from ..scene.tools.spreading import spread_edit

        held = self._preview_range(target) if self.use_preview_range else [self.frame] * 2
        # Adjust Last Operation then shows the range, and can change it.
        for name, frame in zip(("since", "until"), held, strict=True):
            if not self.properties.is_property_set(name):
                setattr(self, name, frame)
        spread_edit(target, self.frame, self.reach(), (self.since, self.until))

    def _preview_range(self, target: EditedResult) -> list[float]:
        scene, obj = bpy.context.scene, focus(bpy.context)
        ends = (scene.frame_preview_start, scene.frame_preview_end)
        first, last = sorted(action_frames(obj, frame) for frame in ends)
        if not (scene.use_preview_range and first <= self.frame <= last):
            raise KeyposeError("Set a preview range around this pose first, with P in the timeline")
        return [max(first, target.start), min(last, target.end)]
