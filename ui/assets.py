"""Apply Clip, in the Asset Browser's context menu."""

import bpy

from ..operators.assets import chosen_action


def draw_menu_entry(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    if chosen_action(context):
        menu.layout.operator("keypose.apply_clip", icon="ACTION")
        menu.layout.separator()
