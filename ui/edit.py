"""The Edit sub-panel."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..state.clips import clip_of, source_of
from .layers import layers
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
        return
    layout.use_property_split = False
    layers(layout, obj, settings)
    _pose_tools(layout, settings)


def _pose_tools(layout: bpy.types.UILayout, settings: Any) -> None:
    tools = bpy.context.window_manager.keypose_pose_tools
    layout.operator_context = "INVOKE_REGION_WIN"
    layout.prop(tools, "selected_only")
    column = layout.column(align=True)
    column.operator("keypose.add_pose", icon="KEY_HLT")
    column.operator("keypose.remove_pose", icon="KEY_DEHLT")
    column.operator("keypose.slide_pose", icon="ARROW_LEFTRIGHT")
    layout.operator("keypose.insert_time", icon="NEXT_KEYFRAME")
    column = layout.column(align=True)
    column.operator("keypose.retime_pose", icon="TIME")
    column.operator("keypose.spread_edit", icon="SMOOTHCURVE")
    _spread_over_range(column, icon="PREVIEW_RANGE")
    column.operator("keypose.move_limb", icon="CON_KINEMATIC")
    column.prop(settings, "to_main_poses")
    row = column.row()
    row.active = not settings.to_main_poses
    row.prop(settings, "falloff")
    layout.operator("keypose.hold_contacts", icon="SNAP_ON")
    layout.operator_context = "INVOKE_DEFAULT"


def _spread_over_range(layout: bpy.types.UILayout, icon: str = "NONE") -> None:
    button = layout.operator("keypose.spread_edit", text="Spread over Range", icon=icon)
    button.use_preview_range = True
