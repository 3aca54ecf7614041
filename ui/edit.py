"""The Edit sub-panel: the detail layer, the pose tools, and pins."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..core.errors import KeyposeError
from ..operators.messages import translate
from ..operators.pins import current_frame, in_source
from ..scene.actions import playing, stack
from ..state.clips import block_of, clip_of, source_of, subject_of
from .shortcuts import KEYS
from .text import paragraph


class KEYPOSE_MT_pose_tools(bpy.types.Menu):
    bl_label = "Edit Poses"

    def draw(self, _context: bpy.types.Context) -> None:
        self.layout.operator_context = "INVOKE_REGION_WIN"
        for operator in KEYS:
            self.layout.operator(operator)
            if operator == "keypose.spread_edit":
                _spread_over_range(self.layout)


def edit(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
    if clip_of(obj) == source_of(obj):
        paragraph(layout, pgettext_iface("Extract keyframes first"), "INFO")
    else:
        _detail(layout, obj, settings)
        _pose_tools(layout.column(), obj, settings)
        layout.prop(settings, "keep_edits")
    layout.separator(type="LINE")
    _pins(layout, obj, settings)


def _detail(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
    if (detail := stack.detail_of(clip_of(obj))) is None:
        return
    block, slider = block_of(obj), bpy.context.scene.keypose_detail
    if not stack.is_laid(block.animation_data, playing.strip_of(block)):
        paragraph(layout, pgettext_iface("The detail is not in step with the poses"), "ERROR")
        layout.operator("keypose.restore_detail")
    row = layout.row(align=True)
    row.enabled = not detail.is_linked
    row.prop(slider, "amount", slider=True)
    if subject_of(obj).is_skeleton:
        row.prop(slider, "selected_only", text="", icon="RESTRICT_SELECT_OFF")
    layout.operator("keypose.flatten", icon="NLA_PUSHDOWN").tolerance = settings.tolerance
    layout.separator(type="LINE")


def _pose_tools(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
    is_skeleton = subject_of(obj).is_skeleton
    layout.operator_context = "INVOKE_REGION_WIN"
    column = layout.column(align=True)
    column.operator("keypose.spread_edit", icon="SMOOTHCURVE")
    _spread_over_range(column, icon="PREVIEW_RANGE")
    if is_skeleton:
        column.operator("keypose.move_limb", icon="CON_KINEMATIC")
    layout.separator()
    column = layout.column(align=True)
    column.operator("keypose.retime_pose", icon="TIME")
    column.operator("keypose.insert_time", icon="NEXT_KEYFRAME")
    layout.separator()
    column = layout.column(align=True)
    column.operator("keypose.add_pose", icon="KEY_HLT")
    column.operator("keypose.remove_pose", icon="KEY_DEHLT")
    column.operator("keypose.slide_pose", icon="ARROW_LEFTRIGHT")
    layout.operator_context = "INVOKE_DEFAULT"
    layout.separator()
    layout.prop(settings, "to_main_poses")
    if not settings.to_main_poses:
        layout.prop(settings, "falloff")
    if is_skeleton:
        layout.prop(bpy.context.window_manager.keypose_pose_tools, "selected_only")


def _pins(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
    pinned: tuple[float, ...] = ()
    try:
        pinned = settings.pinned(obj)
    except KeyposeError as error:
        paragraph(layout, translate(error.message), "ERROR")
    column = layout.column(align=True)
    if in_source(obj, current_frame(obj, bpy.context.scene)) in pinned:
        column.operator("keypose.pin_frame", text="Unpin Frame", icon="PINNED", depress=True)
    else:
        column.operator("keypose.pin_frame", icon="UNPINNED")
    if bpy.context.scene.timeline_markers:
        column.operator("keypose.pin_markers", icon="MARKER_HLT")
    if (stored := settings.pins_for(obj)) and stored.frames:
        row = layout.row(align=True)
        row.prop(stored, "frames", text="")
        row.operator("keypose.clear_pins", text="", icon="X")


def _spread_over_range(layout: bpy.types.UILayout, icon: str = "NONE") -> None:
    button = layout.operator("keypose.spread_edit", text="Spread over Range", icon=icon)
    button.use_preview_range = True
