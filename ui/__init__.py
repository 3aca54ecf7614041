"""Panels, overlays and translations."""

import bpy

from ..operators.messages import CONTEXT
from . import assets, character, clip, edit, icons, overlays, panels, report, shortcuts, zh_hans

CLASSES = (
    report.KEYPOSE_UL_main_poses,
    edit.KEYPOSE_MT_pose_tools,
    clip.KEYPOSE_MT_clips,
    character.KeyposeFolds,
    panels.KEYPOSE_PT_presets,
    panels.KEYPOSE_PT_viewport,
    panels.KEYPOSE_PT_dope_sheet,
)
MENUS = ("VIEW3D_MT_object_animation", "DOPESHEET_MT_key")


def register() -> None:
    # Blender looks for an operator's label in a context of its own.
    chinese = {
        (context, english): text
        for english, text in zh_hans.TEXTS.items()
        for context in ("*", "Operator", CONTEXT)
    }
    bpy.app.translations.register(__name__, {"zh_HANS": chinese})
    icons.register()
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    bpy.types.WindowManager.keypose_folds = bpy.props.PointerProperty(type=character.KeyposeFolds)
    for menu in MENUS:
        getattr(bpy.types, menu).append(panels.draw_menu_entry)
    bpy.types.TOPBAR_MT_file_import.append(panels.draw_import_entry)
    bpy.types.ASSETBROWSER_MT_context_menu.prepend(assets.draw_menu_entry)
    overlays.register()
    shortcuts.register()


def unregister() -> None:
    shortcuts.unregister()
    overlays.unregister()
    bpy.types.ASSETBROWSER_MT_context_menu.remove(assets.draw_menu_entry)
    bpy.types.TOPBAR_MT_file_import.remove(panels.draw_import_entry)
    for menu in MENUS:
        getattr(bpy.types, menu).remove(panels.draw_menu_entry)
    del bpy.types.WindowManager.keypose_folds
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
    icons.unregister()
    bpy.app.translations.unregister(__name__)
