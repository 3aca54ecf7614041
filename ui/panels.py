"""The sidebar tab: the button, the character and the result, over closed sub-panels."""

from collections.abc import Callable
from typing import Any

import bpy
from bl_ui.utils import PresetPanel
from bpy.app.translations import pgettext_iface

from ..operators.messages import CONTEXT, translate
from ..operators.properties import by_tolerance, draw_amount
from ..operators.settings import PRESETS, VERSION
from ..scene.actions import playing
from ..state import casting, status
from ..state.clips import focus, obstacle, subject_of
from . import advanced, character, clip, edit, export, feet, height, loop
from .result import result
from .text import aside, length, paragraph

# In the order of the work.
SECTIONS = {
    "Clip": clip.clip,
    "Feet": feet.feet,
    "Edit": edit.edit,
    "Loop": loop.loop,
    "Export": export.export,
    "Advanced": advanced.advanced,
}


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
        reason = obstacle(obj)
        row = layout.row()
        row.prop(settings, "use_layers")
        if not reason:
            _amount_hint(row, obj, settings)
        offers_bake = character.offer_bake(layout, context)
        if reason and not offers_bake:
            _first_step(layout, context, reason)
        character.draw(layout, context)
        height.offer(layout, obj)
        if not reason:
            result(layout, obj, settings)
        if settings.version > VERSION:
            paragraph(layout, pgettext_iface("These settings are from a newer Keypose"), "ERROR")
        for title, draw in _sections(obj).items():
            header, body = layout.panel(f"keypose_{title.lower()}", default_closed=True)
            header.label(text=title, text_ctxt=CONTEXT)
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
        aside(layout, pgettext_iface("{} at most").format(distance))
    elif not settings.count:
        aside(layout, pgettext_iface("Zero is automatic"))


def _first_step(layout: bpy.types.UILayout, context: bpy.types.Context, reason: str) -> None:
    """What to do while there is nothing to extract."""
    idle = (focus(context), casting.active_rig(context))
    if all(reason != playing.no_action(obj) for obj in idle):
        paragraph(layout, translate(reason), "INFO")
    elif character.waiting(context):
        return  # its box says what to do
    elif bpy.data.actions:
        paragraph(layout, pgettext_iface("Select something that is animated"), "INFO")
    else:
        hint = "Open a capture to reduce it. To put it on a character, import that first"
        paragraph(layout, pgettext_iface(hint), "INFO")
    layout.operator("keypose.open_motion", icon="FILE_FOLDER")


def _sections(obj: bpy.types.Object | None) -> dict[str, Callable[..., None]]:
    """The sub-panels that apply to the object."""
    if obstacle(obj):
        return {"Export": export.all_actions} if export.has_idle_actions(obj) else {}
    has_feet = subject_of(obj).is_skeleton
    return {title: draw for title, draw in SECTIONS.items() if has_feet or title != "Feet"}
