"""The sidebar tab: one button and one slider, and the rest in closed sub-panels."""

from typing import Any

import bpy
from bl_ui.utils import PresetPanel
from bpy.app.translations import pgettext_iface

from ..operators.messages import translate
from ..operators.properties import by_tolerance, draw_amount
from ..operators.settings import PRESETS, VERSION
from ..state import status
from ..state.clips import clip_of, focus, obstacle, subject_of
from . import cleaning, height, retargeting, sections
from .in_effect import in_effect
from .text import caption, length, paragraph


class KEYPOSE_PT_presets(PresetPanel, bpy.types.Panel):
    bl_label = "Presets"
    bl_description = "Tolerances from faithful to blocking, and settings of your own"

    preset_subdir = "keypose"
    preset_operator = "script.execute_preset"
    preset_add_operator = "keypose.add_preset"

    def draw(self, context: bpy.types.Context) -> None:
        column = self.layout.column(align=True)
        column.emboss = "PULLDOWN_MENU"
        for name, (tolerance, _) in PRESETS.items():
            text = f"{pgettext_iface(name)} ({tolerance:g} %)"
            column.operator("keypose.use_preset", text=text, translate=False).preset = name.upper()
        self.layout.separator()
        if bpy.utils.preset_paths(self.preset_subdir):
            super().draw(context)
        else:  # before the first preset is saved, Blender's own list says "Missing Paths"
            row, manager = self.layout.row(align=True), context.window_manager
            row.operator_context = "EXEC_DEFAULT"
            row.prop(manager, "preset_name", text="")
            row.operator(self.preset_add_operator, text="", icon="ADD").name = manager.preset_name


class Sidebar:
    """The main panel, which the viewport and the dope sheet share."""

    bl_label = "Keypose"
    bl_category = "Keypose"
    bl_region_type = "UI"
    layout: bpy.types.UILayout

    def draw_header_preset(self, _context: bpy.types.Context) -> None:
        KEYPOSE_PT_presets.draw_panel_header(self.layout)

    def draw(self, context: bpy.types.Context) -> None:
        layout, obj, settings = self.layout, focus(context), context.scene.keypose
        row = layout.row()
        row.scale_y = 1.5
        if status.now.stage:
            text = f"{int(100 * status.now.done)} %  {translate(status.now.stage)}"
            row.progress(text=text, factor=status.now.done, translate=False)
        else:
            _extract_button(row, context)
        draw_amount(layout, settings, context.window_manager.keypose)
        if reason := obstacle(obj):
            if not retargeting.offer_bake(layout, context):
                paragraph(layout, translate(reason), "INFO")
            layout.operator("keypose.open_motion", icon="FILE_FOLDER")
            height.offer(layout, obj)
            retargeting.retarget(layout, context)
            retargeting.from_files(layout, context)
            sections.export_all_actions(layout, obj)
            return
        _amount_hint(layout, obj, settings)
        _result(layout, obj)
        in_effect(layout, settings)
        height.offer(layout, obj)
        cleaning.offers(layout, obj, settings)
        retargeting.offer_bake(layout, context)
        retargeting.retarget(layout, context)
        retargeting.from_files(layout, context)
        if settings.version > VERSION:
            paragraph(layout, pgettext_iface("These settings are from a newer Keypose"), "ERROR")
        layout.use_property_split, layout.use_property_decorate = True, False
        for title, draw in sections.SECTIONS.items():
            header, body = layout.panel(f"keypose_{draw.__name__}", default_closed=True)
            header.label(text=title)
            if body:
                draw(body, obj, settings)


class KEYPOSE_PT_viewport(Sidebar, bpy.types.Panel):
    bl_space_type = "VIEW_3D"


class KEYPOSE_PT_dope_sheet(Sidebar, bpy.types.Panel):
    bl_space_type = "DOPESHEET_EDITOR"


def draw_menu_entry(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.separator()
    menu.layout.operator_context = "INVOKE_DEFAULT"
    _extract_button(menu.layout, context)
    menu.layout.menu("KEYPOSE_MT_pose_tools")


def draw_import_entry(menu: bpy.types.Menu, _context: bpy.types.Context) -> None:
    menu.layout.operator("keypose.open_motion", text="Motion for Keypose (.bvh/.fbx/.glb/.gltf)")


def _extract_button(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    button = layout.operator("keypose.extract", icon="KEYFRAME_HLT")
    button.scope, obj = "SELECTED", focus(context)
    if not obstacle(obj):  # the operator takes the panel's settings as its own properties
        for name, value in context.scene.keypose.values_for(obj).items():
            setattr(button, name, value)


def _amount_hint(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
    from ..state import sizes

    if by_tolerance(settings):
        distance = length(sizes.of(obj) * settings.tolerance / 100)
        is_rig = subject_of(obj).is_skeleton
        text = pgettext_iface("{} on this rig" if is_rig else "{} on this object").format(distance)
    elif not settings.count:
        text = pgettext_iface("Zero is automatic")
    else:
        text = pgettext_iface("Exactly this many")
    caption(layout, text)


def _arrows(layout: bpy.types.UILayout, main_only: bool) -> None:
    for forward, icon in ((False, "PREV_KEYFRAME"), (True, "NEXT_KEYFRAME")):
        arrow = layout.operator("keypose.jump_to_key_pose", text="", icon=icon)
        arrow.forward, arrow.main_only = forward, main_only


def _result(layout: bpy.types.UILayout, obj: bpy.types.Object) -> None:
    """The box that counts the poses, steps through them, and switches to the source."""
    from ..scene import results
    from ..scene.store import pairing
    from ..state import key_poses

    clip = clip_of(obj)
    is_result = results.is_result(clip)
    has_main_poses = is_result and key_poses.listed(clip)
    if status.now.preview is not None and status.now.previews_main_only:
        text = pgettext_iface("About {} main poses").format(len(status.now.preview))
    elif status.now.preview is not None:
        text = pgettext_iface("About {} key poses").format(len(status.now.preview))
    elif has_main_poses:
        text = pgettext_iface("{} keyed frames").format(len(key_poses.frames(clip)))
    elif is_result:
        text = pgettext_iface("{} key poses").format(len(key_poses.frames(clip)))
    elif pairing.counterpart(clip):
        text = pgettext_iface("Showing the source")
    else:
        return
    column = layout.box().column()
    row = column.row(align=True)
    row.label(text=text, icon="ACTION", translate=False)
    if is_result and status.now.preview is None:
        _arrows(row, main_only=False)
    if has_main_poses and status.now.preview is None:
        row = column.row(align=True)
        text = pgettext_iface("{} main poses").format(len(key_poses.frames(clip, main_only=True)))
        row.label(text=text, icon="KEYTYPE_KEYFRAME_VEC", translate=False)
        _arrows(row, main_only=True)
    text = "Show Source" if is_result else "Show Result"
    column.operator("keypose.switch", text=text, icon="ARROW_LEFTRIGHT").scope = "SELECTED"
