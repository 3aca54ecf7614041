"""The Feet sub-panel: locking them, and their contacts."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..state.clips import clip_of, source_of
from .text import paragraph


def feet(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
    layout.prop(settings, "lock_feet")
    layout.prop(settings, "show_contacts")
    column = layout.column(align=True)
    row = column.row(align=True)
    row.operator("keypose.find_contacts", icon="VIEWZOOM")
    if settings.contacts_for(obj):
        row.operator("keypose.clear_contacts", text="", icon="X")
    column.prop(settings, "edit_contacts", toggle=True, icon="GREASEPENCIL")
    if settings.edit_contacts:
        hint = "Under the dope sheet: drag a contact, drag in a gap to add, Ctrl-click to delete"
        paragraph(layout, pgettext_iface(hint), "INFO")
    column = layout.column(align=True)
    column.operator("keypose.pin_contacts", icon="PINNED")
    if clip_of(obj) != source_of(obj):
        column.operator("keypose.hold_contacts", icon="SNAP_ON")
