"""The Clip sub-panel: opening a capture, cleaning it, and choosing or splitting its frames."""

from collections.abc import Iterable
from typing import Any

import bpy

from ..operators.properties import draw_options
from ..operators.splitting import CUTTING, FINDING
from ..state.clips import clip_of, focus, source_of, subject_of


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


def clip(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
    layout.operator("keypose.open_motion", icon="FILE_FOLDER")
    draw_options(layout, settings, "denoise", "denoise_strength")
    if subject_of(obj).is_skeleton or settings.selected_only:
        layout.prop(settings, "selected_only")
    layout.prop(settings, "use_range")
    if settings.use_range:
        column = layout.column(align=True)
        column.prop(settings, "frame_start")
        column.prop(settings, "frame_end")
    if settings.use_range or bpy.context.scene.use_preview_range:
        layout.operator("keypose.use_preview_range", icon="PREVIEW_RANGE")
    layout.separator(type="LINE")
    _split(layout, obj)


def _split(layout: bpy.types.UILayout, obj: bpy.types.Object) -> None:
    from ..scene.store import cuts
    from ..state import splits

    source = source_of(obj)
    take = cuts.whole(source)
    if take != source:  # a clip cannot be split again
        name = splits.name_of(clip_of(obj))
        layout.menu("KEYPOSE_MT_clips", icon="ACTION", text=name, translate=False)
        return
    _with_options(layout, "keypose.find_activities", "MARKER_HLT", FINDING)
    _with_options(layout, "keypose.split", "SPLIT_VERTICAL", CUTTING)
    if cuts.of(take):
        layout.menu("KEYPOSE_MT_clips", icon="ACTION")


def _with_options(
    layout: bpy.types.UILayout, operator: str, icon: str, names: Iterable[str]
) -> None:
    """A button over the options that it passes on to its operator."""
    splitting = bpy.context.window_manager.keypose_splitting
    column = layout.column(align=True)
    button = column.operator(operator, icon=icon)
    for name in names:
        setattr(button, name, getattr(splitting, name))
        # A fixed count of activities overrides the sensitivity.
        if name != "sensitivity" or not splitting.count:
            column.prop(splitting, name)
