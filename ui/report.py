"""The report under Advanced: the figures, the worst of each measure, and the main poses."""

from collections import Counter
from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..core.messages import REMARKS, listed
from ..core.model.report import Distance, MainPose, Report, Worst
from ..operators import edit_watch
from ..operators.messages import label, translate
from ..operators.pins import current_frame
from ..scene.actions import Clip
from ..state.clips import clip_of, focus, scene_frames
from .text import length, pair, paragraph

MEASURES = {
    "BONES": "Bones",
    "MESH": "Mesh",
    "AIM": "Aim",
    "TURN_IN_WORLD": "World Angle",
    "TURN_IN_PARENT": "Joint Angle",
    "DETAILS": "Fingers and Face",
    "CHANNELS": "Values",
}
# A pose of several kinds is listed under the first of them in this order.
KINDS = {
    "T_POSE": "Rest Pose",
    "START": "Start",
    "END": "End",
    "CUT": "Cut",
    "EDIT": "Your Edit",
    "TOUCH_DOWN": "Contact",
    "TAKE_OFF": "Take Off",
    "JUMP_TOP": "Jump Top",
    "PASSING": "Passing",
    "CROUCH": "Crouch",
    "HOLD_START": "Pause Start",
    "HOLD_END": "Pause End",
    "EXTREME": "Extreme",
    "LIFT_OFF": "Lift Off",
    "PIN": "Pin",
    "TURN": "Turning Point",
}
REPAIRS = {"SPIKE": "Spikes Removed", "GAP": "Gaps Filled"}
ROWS = 6


class KEYPOSE_UL_main_poses(bpy.types.UIList):
    def draw_item(
        self,
        _context: bpy.types.Context,
        layout: bpy.types.UILayout,
        _data: Any,
        _item: Any,
        _icon: int,
        _active_data: Any,
        _active_property: str,
        index: int,
    ) -> None:
        from ..state import key_poses

        obj = focus(bpy.context)
        pose = key_poses.listed(clip_of(obj))[index]
        split = layout.split(factor=0.35)
        split.label(text=frame_text(obj, pose.frame), translate=False)
        split.label(text=_roles(pose)[0][0], translate=False)

    def draw_filter(self, _context: bpy.types.Context, _layout: bpy.types.UILayout) -> None:
        """The rows have no names to search or sort by."""


def report(layout: bpy.types.UILayout, obj: bpy.types.Object) -> None:
    from ..state import key_poses

    current = key_poses.report(clip_of(obj))
    if current is None:
        return
    layout.separator(type="LINE")
    layout.label(text="Report")
    column = layout.column(align=True)
    for name, value in (counts(clip_of(obj), current) | figures(current)).items():
        pair(column, name, value)
    if change := edit_watch.change(obj):
        box = layout.box().column(align=True)
        pair(box, "Your Edits", f"{change.worst:.2f} %")
        place = pgettext_iface("{} on frame {}").format(change.name, frame_text(obj, change.frame))
        paragraph(box, place, "NONE")
        paragraph(box, pgettext_iface("The errors are what the fit missed"), "INFO")
    if current.from_raw:
        _cleaning(layout.box().column(align=True), obj, current, current.from_raw)
    layout.operator("keypose.jump_to_worst", icon="VIEWZOOM")
    for worst in current.worst_first:
        _measure(layout.box().column(align=True), obj, worst)
    if current.main_poses:
        _main_poses(layout, current.main_poses)
    for note in current.notes:
        paragraph(layout, translate(note), "INFO" if note.code in REMARKS else "ERROR")


def counts(result: Clip, report: Report) -> dict[str, str]:
    """Of the keys as they are now, with the user's edits."""
    from ..state import key_poses

    frames = f"{len(key_poses.frames(result)):,} / {report.samples:,}"
    keys = f"{key_poses.key_count(result):,}"
    if not report.main_poses:
        return {"Key Poses": frames, "Keys": keys}
    main = f"{len(key_poses.frames(result, main_only=True)):,}"
    return {"Main Poses": main, "Keyed Frames": frames, "Keys": keys}


def figures(report: Report) -> dict[str, str]:
    def error(percent: float) -> str:
        return f"{percent:.2f} % · {length(report.rig_size * percent / 100)}"

    return {
        "Keys Removed": f"{report.keys_removed * 100:.1f} %",
        "Worst Error": error(report.worst_error),
        "Mean Error": error(report.mean_error),
        "Smooth Tangents": f"{report.aligned_share * 100:.0f} %",
    }


def _measure(layout: bpy.types.UILayout, obj: bpy.types.Object, worst: Worst) -> None:
    amounts = " / ".join(
        f"{amount:.3g}" for amount in (worst.error, worst.limit) if amount is not None
    )
    unit = worst.unit.replace("%", " %")
    pair(layout, MEASURES.get(worst.measure, worst.measure), amounts + unit)
    place = pgettext_iface("{} on frame {}").format(worst.name, frame_text(obj, worst.frame))
    paragraph(layout, place, "NONE")


def _cleaning(
    layout: bpy.types.UILayout, obj: bpy.types.Object, report: Report, distance: Distance
) -> None:
    layout.label(text="From the Raw Capture")
    pair(layout, "Mean", f"{distance.mean:.2f} %")
    pair(layout, "Worst", f"{distance.worst:.2f} %")
    place = pgettext_iface("{} on frame {}").format(distance.name, frame_text(obj, distance.frame))
    paragraph(layout, place, "NONE")
    for kind, count in Counter(repair.kind for repair in report.repairs).items():
        pair(layout, REPAIRS.get(kind, kind), f"{count:,}")
    if report.repairs:
        layout.operator("keypose.jump_to_repair", icon="NEXT_KEYFRAME")
        now = current_frame(obj, bpy.context.scene)
        if names := {repair.name for repair in report.repairs if repair.start <= now <= repair.end}:
            paragraph(layout, pgettext_iface("Repaired here: {}").format(listed(names)), "DOT")


def _main_poses(layout: bpy.types.UILayout, poses: list[MainPose]) -> None:
    rows = bpy.context.window_manager.keypose_main_poses
    rows.resize(len(poses))
    layout.label(text="Main Poses")
    layout.template_list("KEYPOSE_UL_main_poses", "", rows, "rows", rows, "current", rows=ROWS)
    if (current := rows.current) >= 0:
        column = layout.column(align=True)
        for kind, name in _roles(poses[current]):
            paragraph(column, f"{kind}: {name}" if name else kind, "DOT")


def _roles(pose: MainPose) -> list[tuple[str, str]]:
    """What a pose is and for which bone, the most telling first."""
    pairs = dict.fromkeys(zip(pose.kinds, pose.names, strict=True))
    known = [
        (KINDS[kind], name) for kind in KINDS for pose_kind, name in pairs if pose_kind == kind
    ]
    return [(label(kind), name) for kind, name in known] or list(pairs)


def frame_text(obj: bpy.types.Object, frame: float) -> str:
    return f"{round(scene_frames(obj, frame), 2):.10g}"
