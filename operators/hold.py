"""Hold Contacts."""

from typing import TYPE_CHECKING

import bpy

from ..core.messages import Message
from ..scene.requirements import require_scipy
from ..state.clips import clip_of, focus, scene_frames, subject_of
from .base import OnSubject
from .messages import translate

if TYPE_CHECKING:
    from ..core.model.report import ContactSpan

LISTED = 4  # the most frame ranges that a warning lists for one limb


class KEYPOSE_OT_hold_contacts(OnSubject):
    bl_idname = "keypose.hold_contacts"
    bl_label = "Hold Contacts"
    bl_description = "Put planted feet and hands back where they are in the source"
    bl_options = {"REGISTER", "UNDO"}

    selected_only: bpy.props.BoolProperty(
        name="Edit Selected Bones",
        description="Hold only the limbs that have a selected bone",
        options={"SKIP_SAVE"},
    )

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        if not self.properties.is_property_set("selected_only"):
            self.selected_only = context.window_manager.keypose_pose_tools.selected_only
        return self.execute(context)

    def execute(self, context: bpy.types.Context) -> set[str]:
        obj = focus(context)
        require_scipy()
        from ..scene.store.layers import amounts
        from ..scene.tools.holding import hold_contacts

        spans = context.scene.keypose.contacts_for(obj)
        count, misses = hold_contacts(subject_of(obj), self.selected_only, spans)
        for name in dict.fromkeys(miss.name for miss in misses):
            where = frame_ranges(obj, [miss for miss in misses if miss.name == name])
            message = Message('"{}" cannot reach its contact on frames {}', name, where)
            self.report({"WARNING"}, translate(message))
        if min(amounts(clip_of(obj)), default=1) < 1:
            self.report({"WARNING"}, translate("Contacts are held only at full Detail"))
        elif not misses:
            self.report({"INFO"}, translate(Message("Contacts put back: {}", count)))
        return {"FINISHED"}


def frame_ranges(obj: bpy.types.Object, spans: "list[ContactSpan]") -> str:
    """The spans in the scene's frames, as a short list for a warning."""
    ends = [
        sorted({round(scene_frames(obj, frame)) for frame in (span.start, span.end)})
        for span in spans
    ]
    frames = ["-".join(map(str, span)) for span in sorted(ends)]
    return ", ".join(frames[:LISTED] + ["…"] * (len(frames) > LISTED))
