"""The Loop sub-panel: one cycle, the others on offer, and where the travel goes."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..core.model.report import Cycle, CycleSpan
from ..operators.properties import draw_options
from ..state.clips import clip_of, subject_of
from .report import frame_text
from .text import length, pair, paragraph


def loop(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
    from ..state import key_poses, roots

    report, is_skeleton = key_poses.report(clip_of(obj)), subject_of(obj).is_skeleton
    span = report.course if report else None
    if not (span and span.is_loop):
        layout.operator("keypose.use_cycle", text="Make a Loop", icon="LOOP_FORWARDS")
    draw_options(layout, settings, "loop", "cycle")
    if is_skeleton:
        draw_options(layout, settings, "keep_turn", "root_motion")
        axes = layout.grid_flow(row_major=True, columns=2, align=True)
        draw_options(axes, settings, "root_forward", "root_sideways", "root_up", "root_turn")
        if settings.root_motion == "EXTRACT" and not roots.has_root(obj):
            layout.operator("keypose.add_root_bone", icon="BONE_DATA")
        layout.prop(settings, "travel_from_feet")
    layout.prop(settings, "from_origin")
    if is_skeleton:
        draw_options(layout, settings, "face_forward")
    if span:
        _cycle_span(layout, obj, span)


def _cycle_span(layout: bpy.types.UILayout, obj: bpy.types.Object, span: CycleSpan) -> None:
    box = layout.box().column(align=True)
    pair(box, "Frames", _frames(obj, span))
    _figures(box, span, "Stride" if span.is_loop else "Distance")
    if span.root:
        paragraph(box, pgettext_iface('The travel is on "{}"').format(span.root), "INFO")
    if span.is_loop:
        tools = bpy.context.scene.tool_settings
        layout.prop(tools, "use_keyframe_cycle_aware", text="Key Both Ends")
    if all(cycle.is_lone for cycle in span.cycles):
        paragraph(layout, pgettext_iface("Nothing repeats in this clip"), "INFO")
    for number, cycle in enumerate(span.cycles, 1):
        box = layout.box().column(align=True)
        is_shown = span.is_loop and (cycle.start, cycle.end) == (span.start, span.end)
        text = pgettext_iface("Cycle {}, at {}").format(number, _frames(obj, cycle))
        button = box.operator("keypose.use_cycle", text=text, translate=False, depress=is_shown)
        button.cycle = number
        if not is_shown:
            _figures(box, cycle, "Stride")


def _figures(layout: bpy.types.UILayout, cycle: Cycle, distance_label: str) -> None:
    pair(layout, "Speed", f"{length(cycle.speed)}/s")
    pair(layout, distance_label, length(cycle.stride))
    pair(layout, "Turn", f"{round(cycle.turn)}°")


def _frames(obj: bpy.types.Object, cycle: Cycle) -> str:
    return f"{frame_text(obj, cycle.start)}-{frame_text(obj, cycle.end)}"
