"""The Advanced sub-panel: other methods, the overlays, the error chart and the report."""

from contextlib import suppress
from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..core.errors import KeyposeError
from ..core.options import names_in
from ..operators.properties import draw_options
from ..state import analyses, status
from ..state.clips import clip_of, source_of, subject_of
from .report import report


def advanced(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
    draw_options(layout, settings, "method", "target", "breakdowns", "handles")
    draw_options(layout, settings, *names_in("ADVANCED"))
    layout.prop(settings, "use_mark")
    layout.prop(settings, "use_live")
    _error_chart(layout, obj)
    layout.separator(type="LINE")
    _overlays(layout, obj, settings)
    report(layout, obj)


def _error_chart(layout: bpy.types.UILayout, obj: bpy.types.Object) -> None:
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


def _overlays(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
    layout.label(text="Overlays")
    column = layout.column()
    for name in ("show_pose_strip", "show_key_poses", "show_error"):
        column.prop(settings, name)
    if not subject_of(obj).is_skeleton:
        return
    column.prop(settings, "show_source")
    column.prop(settings, "show_ghosts")
    if settings.show_ghosts:
        column.prop(settings, "ghost_count")
    if (settings.show_ghosts or settings.show_source) and clip_of(obj) != source_of(obj):
        from ..state import skeletons

        with suppress(KeyposeError):  # a rig scaled to nothing has no ghosts
            if not skeletons.is_ready(obj):
                layout.operator("keypose.calculate_ghosts", icon="ONIONSKIN_ON")
