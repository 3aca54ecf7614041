"""The sub-panels."""

from contextlib import suppress
from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..core.errors import KeyposeError
from ..core.measure.report import Report
from ..operators.messages import translate
from ..operators.pins import current_frame
from ..operators.properties import draw_method
from ..state import analyses, status
from ..state.clips import clip_of, scene_frames, source_of, subject_of
from .text import length, paragraph


def method(layout: bpy.types.UILayout, _obj: bpy.types.Object, settings: Any) -> None:
    draw_method(layout, settings)


def report(layout: bpy.types.UILayout, obj: bpy.types.Object, _settings: Any) -> None:
    from ..state import key_poses

    found = key_poses.report(clip_of(obj))
    if found is None:
        paragraph(layout, pgettext_iface("No result is showing"), "INFO")
        return
    column = layout.column(align=True)
    for name, value in figures(obj, found).items():
        split = column.split(factor=0.45)
        left = split.row()
        left.alignment = "RIGHT"
        left.label(text=name)
        split.label(text=value, translate=False)
    layout.operator("keypose.jump_to_worst", icon="VIEWZOOM")
    if key_poses.is_reshaped(clip_of(obj)):
        paragraph(layout, pgettext_iface("These figures are from before your edits"), "INFO")
    for note in found.notes:
        paragraph(layout, translate(note), "ERROR")


def figures(obj: bpy.types.Object, found: Report) -> dict[str, str]:
    def error(percent: float) -> str:
        return f"{percent:.2f} % · {length(found.rig_size * percent / 100)}"

    return {
        "Key Poses": f"{len(found.key_frames):,} / {found.samples:,}",
        "Keys Removed": f"{found.keys_removed * 100:.1f} %",
        "Worst Error": error(found.worst_error),
        "Mean Error": error(found.mean_error),
        "Worst Bone" if subject_of(obj).is_skeleton else "Worst Item": found.worst_bone,
        "Worst Frame": f"{round(scene_frames(obj, found.worst_frame), 2):.10g}",
        "Smooth Tangents": f"{found.aligned_share * 100:.0f} %",
    }


def error_chart(layout: bpy.types.UILayout, obj: bpy.types.Object, _settings: Any) -> None:
    from ..state import key_poses
    from . import chart

    found = analyses.chart(obj)
    if found is None:
        layout.operator("keypose.analyse", icon="GRAPH")
        return
    frames = status.now.preview
    if frames is None and clip_of(obj) != source_of(obj):
        frames = key_poses.frames(clip_of(obj))
    chart.draw(layout, found, None if frames is None else len(frames))
    text = pgettext_iface("Use the Knee: {}").format(found.knee)
    layout.operator("keypose.use_knee", text=text, translate=False).count = found.knee


def pins(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
    pinned: tuple[float, ...] = ()
    try:
        pinned = settings.pinned(obj)
    except KeyposeError as error:
        paragraph(layout, translate(error.message), "ERROR")
    column = layout.column(align=True)
    if current_frame(obj, bpy.context.scene) in pinned:
        column.operator("keypose.pin_frame", text="Unpin Frame", icon="PINNED", depress=True)
    else:
        column.operator("keypose.pin_frame", icon="UNPINNED")
    column.operator("keypose.pin_markers", icon="MARKER_HLT")
    column.operator("keypose.pin_contacts", icon="MOD_DYNAMICPAINT")
    if stored := settings.pins_for(obj):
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
    for name in ("use_live", "show_key_poses", "show_error"):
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


def export(layout: bpy.types.UILayout, _obj: bpy.types.Object, _settings: Any) -> None:
    column = layout.column(align=True)
    column.operator("keypose.save_storyboard", icon="IMAGE_DATA")
    column.operator("keypose.export_gltf", icon="EXPORT")


SECTIONS = {
    "Method": method,
    "Report": report,
    "Error Chart": error_chart,
    "Pins": pins,
    "Part of the Clip": part,
    "Display": display,
    "Export": export,
}
