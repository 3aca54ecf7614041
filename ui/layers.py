"""The rows of the Edit sub-panel that belong to a layered result."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..core.messages import NOTES
from ..scene.actions import playing, stack
from ..state.clips import block_of, clip_of, subject_of
from .text import paragraph


def layers(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
    if (detail := stack.detail_of(clip_of(obj))) is None:
        return
    block, slider = block_of(obj), bpy.context.scene.keypose_detail
    if not stack.is_laid(block.animation_data, playing.strip_of(block)):
        paragraph(layout, pgettext_iface("The detail is not in step with the poses"), "ERROR")
        layout.operator("keypose.restore_detail")
    row = layout.row(align=True)
    row.enabled = not detail.is_linked
    row.prop(slider, "amount", slider=True)
    if subject_of(obj).is_skeleton:
        row.prop(slider, "selected_only", text="", icon="RESTRICT_SELECT_OFF")
    layout.operator("keypose.flatten", icon="NLA_PUSHDOWN").tolerance = settings.tolerance
    paragraph(layout, pgettext_iface(NOTES["LAYERS"]), "INFO")
    layout.separator()
