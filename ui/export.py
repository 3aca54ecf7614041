"""The Export sub-panel."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..core.messages import NOTES
from ..scene.actions import stack
from ..state.clips import clip_of, source_of, subject_of
from .text import paragraph


def export(layout: bpy.types.UILayout, obj: bpy.types.Object, _settings: Any) -> None:
    from ..scene.store import cuts

    column = layout.column(align=True)
    column.operator("keypose.export_gltf", icon="EXPORT")
    column.operator("keypose.export_fbx", icon="EXPORT")
    if cuts.of(cuts.whole(source_of(obj))):
        column = layout.column(align=True)
        for name, text in (("gltf", "All Clips as glTF"), ("fbx", "All Clips as FBX")):
            column.operator(f"keypose.export_{name}", text=text, icon="EXPORT").all_clips = True
    if subject_of(obj).is_skeleton:
        layout.operator("keypose.save_storyboard", icon="IMAGE_DATA")
    if stack.detail_of(clip_of(obj)):
        paragraph(layout, pgettext_iface(NOTES["LAYERS"]), "INFO")


def has_idle_actions(obj: bpy.types.Object | None) -> bool:
    """Whether an object that plays nothing may still have actions to export."""
    return bool(obj and obj.type == "ARMATURE" and bpy.data.actions)


def all_actions(layout: bpy.types.UILayout, _obj: bpy.types.Object, _settings: Any) -> None:
    column = layout.column(align=True)
    for name, text in (("gltf", "All Actions as glTF"), ("fbx", "All Actions as FBX")):
        column.operator(f"keypose.export_{name}", text=text, icon="EXPORT").all_actions = True
