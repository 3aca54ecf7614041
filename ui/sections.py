"""The sub-panels."""

from contextlib import suppress
from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..core.errors import KeyposeError
from ..operators.messages import translate
from ..operators.pins import current_frame, in_source
from ..operators.properties import draw_method
from ..state import analyses, status
from ..state.clips import clip_of, source_of, subject_of
from .cleaning import clean_up
from .edit import edit
from .looping import loop
from .report import report
from .splitting import split
from .text import paragraph


def method(layout: bpy.types.UILayout, _obj: bpy.types.Object, settings: Any) -> None:
    draw_method(layout, settings)


def error_chart(layout: bpy.types.UILayout, obj: bpy.types.Object, _settings: Any) -> None:
    from ..state import key_poses
    from . import chart

    estimate = analyses.chart(obj)
    if estimate is None:
        layout.operator("keypose.analyse", icon="GRAPH")
        return
    frames = None if status.now.previews_main_only else status.now.preview
    if frames is None and clip_of(obj) != source_of(obj):
        frames = key_poses.frames(clip_of(obj))
    chart.draw(layout, estimate, None if frames is None else len(frames))
    text = pgettext_iface("Use the Knee: {}").format(estimate.knee)
    layout.operator("keypose.use_knee", text=text, translate=False).count = estimate.knee


def pins(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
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
    column.operator("keypose.pin_markers", icon="MARKER_HLT")
    column.operator("keypose.pin_contacts", icon="MOD_DYNAMICPAINT")
    if (stored := settings.pins_for(obj)) and stored.frames:
        row = layout.row(align=True)
        row.prop(stored, "frames", text="")
        row.operator("keypose.clear_pins", text="", icon="X")


def part(layout: bpy.types.UILayout, _obj: bpy.types.Object, settings: Any) -> None:
    layout.use_property_split = False
    layout.prop(settings, "selected_only")
    layout.prop(settings, "use_range")
    column = layout.column(align=True)
    column.active = settings.use_range
    column.prop(settings, "frame_start")
    column.prop(settings, "frame_end")
    layout.operator("keypose.use_preview_range", icon="PREVIEW_RANGE")


def display(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
    layout.use_property_split = False
    column = layout.column()
    for name in ("use_live", "show_key_poses", "show_error", "show_contacts"):
        column.prop(settings, name)
    if not subject_of(obj).is_skeleton:
        return
    column.prop(settings, "show_source")
    row = column.row()
    row.prop(settings, "show_ghosts")
    count = row.row()
    count.active = settings.show_ghosts
    count.prop(settings, "ghost_count", text="")
    if (settings.show_ghosts or settings.show_source) and clip_of(obj) != source_of(obj):
        from ..state import skeletons

        with suppress(KeyposeError):  # a rig scaled to nothing has no ghosts
            if not skeletons.is_ready(obj):
                layout.operator("keypose.calculate_ghosts", icon="ONIONSKIN_ON")


def export(layout: bpy.types.UILayout, obj: bpy.types.Object, _settings: Any) -> None:
    column = layout.column(align=True)
    column.operator("keypose.export_gltf", icon="EXPORT")
    column.operator("keypose.export_fbx", icon="EXPORT")
    if subject_of(obj).is_skeleton:
        column.operator("keypose.save_storyboard", icon="IMAGE_DATA")


def export_all_actions(layout: bpy.types.UILayout, obj: bpy.types.Object | None) -> None:
    """For an armature that plays nothing, and so has no sub-panels."""
    if obj and obj.type == "ARMATURE" and bpy.data.actions:
        column = layout.column(align=True)
        for name, text in (("gltf", "All Actions as glTF"), ("fbx", "All Actions as FBX")):
            column.operator(f"keypose.export_{name}", text=text, icon="EXPORT").all_actions = True


# In the order of the work.
SECTIONS = {
    "Clean Up": clean_up,
    "Split": split,
    "Method": method,
    "Pins": pins,
    "Part of the Clip": part,
    "Report": report,
    "Error Chart": error_chart,
    "Edit": edit,
    "Loop": loop,
    "Export": export,
    "Display": display,
}
