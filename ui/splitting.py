"""The Split sub-panel."""

from typing import Any

import bpy

from ..operators.splitting import CUTTING, FINDING
from ..state.clips import clip_of, focus, source_of


class KEYPOSE_MT_clips(bpy.types.Menu):
    """Switches between the whole take and the clips that were split from it."""

    bl_label = "Show Clip"

    def draw(self, context: bpy.types.Context) -> None:
        from ..state import splits

        layout = self.layout
        layout.operator("keypose.show_clip", text="Whole Take").name = ""
        layout.separator()
        for name in splits.by_name(clip_of(focus(context))):
            layout.operator("keypose.show_clip", text=name, translate=False).name = name


def split(layout: bpy.types.UILayout, obj: bpy.types.Object, _scene_settings: Any) -> None:
    """Draw Find Activities and Split with their options, and after a split the clips' menu."""
    from ..scene.store import cuts
    from ..state import splits

    settings, source = bpy.context.window_manager.keypose_splitting, source_of(obj)
    layout.use_property_split = False
    take = cuts.whole(source)
    is_clip = take != source  # a clip cannot be split again
    for operator, icon, option_names in (
        ("keypose.find_activities", "MARKER_HLT", FINDING),
        ("keypose.split", "SPLIT_VERTICAL", CUTTING),
    ):
        column = layout.column(align=True)
        column.enabled = not is_clip
        button = column.operator(operator, icon=icon)
        for name in option_names:
            # Each option is drawn below its button, and passed on to the operator.
            setattr(button, name, getattr(settings, name))
            row = column.row(align=True)
            # A fixed count of activities overrides the sensitivity.
            row.active = name != "sensitivity" or not settings.count
            row.prop(settings, name)
    if not cuts.of(take):
        return
    label = {"text": splits.name_of(clip_of(obj)), "translate": False} if is_clip else {}
    layout.menu("KEYPOSE_MT_clips", icon="ACTION", **label)
    column = layout.column(align=True)
    column.operator("keypose.export_gltf", text="All Clips as glTF", icon="EXPORT").all_clips = True
    column.operator("keypose.export_fbx", text="All Clips as FBX", icon="EXPORT").all_clips = True
