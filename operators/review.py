"""Comparing a result with its source."""

import bpy

from ..core.errors import KeyposeError
from ..scene import unkeyed
from ..scene.actions import set_selected
from ..state import cache
from ..state.clips import block_of, clip_of, focus, obstacle, scene_frames, subject_of
from .base import OnSubject, Task, Work, scope_property
from .pins import current_frame

NO_RESULT = "Extract keyframes first"


def _go_to(obj: bpy.types.Object, action_frame: float) -> None:
    frame = scene_frames(obj, action_frame)
    with unkeyed.kept():
        bpy.context.scene.frame_set(int(frame // 1), subframe=frame % 1)


class KEYPOSE_OT_switch(OnSubject):
    bl_idname = "keypose.switch"
    bl_label = "Switch Source and Result"
    bl_description = "Switch between the dense source action and its result"

    scope: scope_property()

    def execute(self, context: bpy.types.Context) -> set[str]:
        from ..scene import results, subjects

        obj, settings = focus(context), context.scene.keypose
        selected = context.view_layer.objects.selected if self.scope == "SELECTED" else ()
        objects = [obj, *(each for each in selected if not obstacle(each))]
        pinned = {each: pins.frames for each in objects if (pins := settings.pins_for(each))}
        found = (subject for each in objects for subject in subjects.with_companions(each))
        blocks = [block for subject in subjects.distinct(found) for block in subject.clips()]
        try:
            with cache.unwatched():
                results.switch([block_of(obj), *blocks])
        except KeyposeError as error:
            return self.refuse(error)
        for each, frames in pinned.items():
            if not settings.pins_for(each):  # a copy with new bone names is the source now
                settings.add_pins(each).frames = frames
        return {"FINISHED"}


class KEYPOSE_OT_jump_to_key_pose(OnSubject):
    bl_idname = "keypose.jump_to_key_pose"
    bl_label = "Jump to Key Pose"
    bl_description = "Go to the previous or the next key pose"
    bl_options = {"UNDO_GROUPED"}

    forward: bpy.props.BoolProperty(
        name="Forward", description="Go to the next key pose", default=True, options={"SKIP_SAVE"}
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        from ..state import key_poses

        obj, scene = focus(context), context.scene
        for frames in key_poses.neighbours(clip_of(obj), current_frame(obj, scene), 1):
            for frame in frames.tolist():
                if (scene_frames(obj, frame) > scene.frame_float) == self.forward:
                    _go_to(obj, frame)
                    return {"FINISHED"}
        return {"CANCELLED"}


class KEYPOSE_OT_jump_to_worst(OnSubject):
    bl_idname = "keypose.jump_to_worst"
    bl_label = "Jump to Worst"
    bl_description = "Go to the frame with the largest error, and select the bone that has it"

    def execute(self, context: bpy.types.Context) -> set[str]:
        from ..scene import results

        obj = focus(context)
        report = results.report_of(clip_of(obj))
        if report is None:
            return self.refuse(NO_RESULT)
        _go_to(obj, report.worst_frame)
        if obj.pose and (worst := obj.pose.bones.get(report.worst_bone)):
            if obj.mode == "OBJECT" and obj.visible_get():
                bpy.ops.object.mode_set(mode="POSE")
            for bone in obj.pose.bones:
                set_selected(bone, bone == worst)
            obj.data.bones.active = worst.bone
        return {"FINISHED"}


class KEYPOSE_OT_calculate_ghosts(Task):
    bl_idname = "keypose.calculate_ghosts"
    bl_label = "Calculate Ghosts"
    bl_description = (
        "Play the rig once to find its ghosts. Rigs with constraints or drivers need this, "
        "and again after an edit"
    )
    bl_options = {"INTERNAL"}

    def work(self, obj: bpy.types.Object) -> Work:
        from ..state import skeletons

        if not subject_of(obj).is_skeleton:
            raise KeyposeError("Select an armature")
        yield from skeletons.record(obj)
