"""Comparing a result with its source."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_tip

from ..core.errors import KeyposeError
from ..scene.actions import set_selected, unkeyed
from ..state import cache
from ..state.clips import block_of, clip_of, focus, obstacle, scene_frames, subject_of
from .base import OnSubject, Task, Work, scope_property
from .pins import DECIMALS, current_frame

NO_RESULT = "Extract keyframes first"


def go_to(obj: bpy.types.Object, action_frame: float) -> None:
    frame = scene_frames(obj, action_frame)
    with unkeyed.kept():
        bpy.context.scene.frame_set(int(frame // 1), subframe=frame % 1)


def _select(obj: bpy.types.Object, names: list[str]) -> None:
    if obj.pose and (bones := [bone for bone in obj.pose.bones if bone.name in names]):
        if obj.mode == "OBJECT" and obj.visible_get():
            bpy.ops.object.mode_set(mode="POSE")
        for bone in obj.pose.bones:
            set_selected(bone, bone in bones)
        obj.data.bones.active = bones[0].bone


def _current_row(_rows: Any) -> int:
    from ..state import key_poses

    obj = focus(bpy.context)
    if obstacle(obj):
        return -1
    frames = [round(pose.frame, DECIMALS) for pose in key_poses.listed(clip_of(obj))]
    now = current_frame(obj, bpy.context.scene)
    return frames.index(now) if now in frames else -1


def _go_to_row(_rows: Any, row: int) -> None:
    from ..state import key_poses

    obj = focus(bpy.context)
    if not obstacle(obj) and 0 <= row < len(poses := key_poses.listed(clip_of(obj))):
        go_to(obj, poses[row].frame)


class KeyposeMainPoses(bpy.types.PropertyGroup):
    """Blank rows for the `UIList`, which needs a collection. Their text comes from the report."""

    rows: bpy.props.CollectionProperty(type=bpy.types.PropertyGroup, options={"HIDDEN"})
    current: bpy.props.IntProperty(
        name="Main Poses", description="Go to this main pose", get=_current_row, set=_go_to_row
    )

    def resize(self, count: int) -> None:
        if len(self.rows) != count:
            self.rows.clear()
            for _ in range(count):
                self.rows.add()


class KEYPOSE_OT_switch(OnSubject):
    bl_idname = "keypose.switch"
    bl_label = "Switch Source and Result"
    bl_description = "Switch between the dense source action and its result"

    scope: scope_property()

    def execute(self, context: bpy.types.Context) -> set[str]:
        from ..scene import subjects
        from ..scene.store import characters, history
        from ..scene.tools import switching

        obj, settings = focus(context), context.scene.keypose
        selected = context.view_layer.objects.selected if self.scope == "SELECTED" else ()
        objects = [obj, *(member for member in selected if not obstacle(member))]
        pinned = {
            member: (pins.frames, pins.contacts, pins.bones)
            for member in objects
            if (pins := settings.pins_for(member))
        }
        members = (subject for member in objects for subject in characters.whole(member))
        blocks = [block for subject in subjects.distinct(members) for block in subject.clips()]
        with cache.unwatched(), history.released(blocks):
            switching.switch([block_of(obj), *blocks])
        for member, stored in pinned.items():
            if not settings.pins_for(member):  # a copy with new bone names is the source now
                pins = settings.add_pins(member)
                pins.frames, pins.contacts, pins.bones = stored
        return {"FINISHED"}


class KEYPOSE_OT_jump_to_key_pose(OnSubject):
    bl_idname = "keypose.jump_to_key_pose"
    bl_label = "Jump to Key Pose"
    bl_description = "Go to the previous or the next key pose"
    bl_options = {"UNDO_GROUPED"}

    forward: bpy.props.BoolProperty(
        name="Forward", description="Go to the next key pose", default=True, options={"SKIP_SAVE"}
    )
    main_only: bpy.props.BoolProperty(
        name="Main Poses",
        description="Go to the previous or the next main pose",
        options={"SKIP_SAVE"},
    )

    @classmethod
    def description(cls, _context: bpy.types.Context, properties: Any) -> str:
        about_main = properties.bl_rna.properties["main_only"].description
        return pgettext_tip(about_main if properties.main_only else cls.bl_description)

    def execute(self, context: bpy.types.Context) -> set[str]:
        from ..state import key_poses

        obj, scene = focus(context), context.scene
        for frames in key_poses.neighbours(
            clip_of(obj), current_frame(obj, scene), 1, self.main_only
        ):
            for frame in frames.tolist():
                if (scene_frames(obj, frame) > scene.frame_float) == self.forward:
                    go_to(obj, frame)
                    return {"FINISHED"}
        return {"CANCELLED"}


class KEYPOSE_OT_jump_to_worst(OnSubject):
    bl_idname = "keypose.jump_to_worst"
    bl_label = "Jump to Worst"
    bl_description = "Go to the error that is nearest to its limit, and select the bone that has it"

    def execute(self, context: bpy.types.Context) -> set[str]:
        from ..scene import results

        obj = focus(context)
        report = results.report_now(clip_of(obj))
        if report is None:
            return self.refuse(NO_RESULT)
        place = report.worst_first[0]
        go_to(obj, place.frame)
        _select(obj, [place.name])
        return {"FINISHED"}


class KEYPOSE_OT_jump_to_repair(OnSubject):
    bl_idname = "keypose.jump_to_repair"
    bl_label = "Next Repair"
    bl_description = "Go to the next place that was repaired, and select its bones"

    def execute(self, context: bpy.types.Context) -> set[str]:
        from ..scene import results

        obj = focus(context)
        report = results.report_now(clip_of(obj))
        if report is None or not report.repairs:
            return self.refuse("Nothing was repaired")
        now, starts = current_frame(obj, context.scene), [repair.start for repair in report.repairs]
        frame = next((start for start in starts if round(start, DECIMALS) > now), starts[0])
        go_to(obj, frame)
        _select(obj, [repair.name for repair in report.repairs if repair.start == frame])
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
