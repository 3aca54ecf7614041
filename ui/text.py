"""Text for the panels."""

import re

import blf
import bpy

from ..operators.messages import label

PADDING = 100  # the sidebar's tabs and margins, a box and an icon, at an interface scale of 1
# Chinese breaks anywhere, and a long name where it must.
WORD = re.compile(r"[\u3000-\u9fff]|[^\s\u3000-\u9fff]{1,18}\s*|\s+")


def length(distance: float) -> str:
    """A distance in the scene's units."""
    units = bpy.context.scene.unit_settings
    if units.system == "NONE":
        return f"{distance:.3g}"
    scaled = distance * units.scale_length
    return bpy.utils.units.to_string(units.system, "LENGTH", scaled, precision=3)


def caption(layout: bpy.types.UILayout, text: str) -> None:
    row = layout.row()
    row.alignment = "CENTER"
    row.label(text=text, translate=False)


def aside(layout: bpy.types.UILayout, text: str) -> None:
    row = layout.row()
    row.alignment, row.active = "RIGHT", False
    row.label(text=text, translate=False)


def pair(layout: bpy.types.UILayout, name: str, value: str) -> None:
    """Each side takes the room that it needs, where fixed columns would cut one short."""
    row = layout.row()
    for text, side in ((label(name), "LEFT"), (value, "RIGHT")):
        part = row.row()
        part.alignment = side
        part.label(text=text, translate=False)


def paragraph(layout: bpy.types.UILayout, text: str, icon: str) -> None:
    """Labels don't wrap, and would cut a translated sentence short."""
    preferences = bpy.context.preferences
    scale = preferences.system.ui_scale
    blf.size(0, preferences.ui_styles[0].widget.points * scale)
    lines = [""]
    for word in WORD.findall(text):
        width = blf.dimensions(0, (lines[-1] + word).rstrip())[0]
        if lines[-1] and width > bpy.context.region.width - PADDING * scale:
            lines.append("")
        lines[-1] += word
    column = layout.column(align=True)
    for number, line in enumerate(lines):
        shown = "BLANK1" if number and icon != "NONE" else icon
        column.label(text=line.rstrip(), icon=shown, translate=False)
