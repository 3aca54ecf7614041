"""The Clean Up sub-panel, and the offer to use it."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..operators.properties import draw_clean_up
from ..state.clips import clip_of, subject_of
from .text import paragraph

# By the code of a report's note: what the panel says, and the operator that helps.
OFFERS = {
    "NOISY": ("This capture looks noisy", "keypose.remove_noise"),
    "SLIDES": ("The feet slide in this capture", "keypose.lock_feet"),
}


def clean_up(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
    draw_clean_up(layout, settings)
    if subject_of(obj).is_skeleton:
        _contacts(layout, obj, settings)


def _contacts(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
    layout.use_property_split = False
    column = layout.column(align=True)
    row = column.row(align=True)
    row.operator("keypose.find_contacts", icon="VIEWZOOM")
    if settings.contacts_for(obj):
        row.operator("keypose.clear_contacts", text="", icon="X")
    column.prop(settings, "edit_contacts", toggle=True, icon="GREASEPENCIL")
    if settings.edit_contacts:
        hint = "Under the dope sheet: drag a contact, drag in a gap to add, Ctrl-click to delete"
        paragraph(layout, pgettext_iface(hint), "INFO")


def offers(layout: bpy.types.UILayout, obj: bpy.types.Object, _settings: Any) -> None:
    """What the last click found wrong with the capture, and left alone."""
    from ..state import key_poses

    report = key_poses.report(clip_of(obj))
    for note in report.notes if report else ():
        if note.code in OFFERS:
            finding, operator = OFFERS[note.code]
            box = layout.box().column()
            paragraph(box, pgettext_iface(finding), "INFO")
            box.operator(operator, icon="SHADERFX")
