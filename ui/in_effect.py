"""The switches that change what a click makes of the clip, for when their sub-panels are closed."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..operators.switching_off import OPERATORS


def in_effect(layout: bpy.types.UILayout, settings: Any) -> None:
    properties = settings.bl_rna.properties
    names = [name for name in OPERATORS if getattr(settings, name) != properties[name].default]
    if not names:
        return
    column = layout.box().column(align=True)
    for name in names:
        text = pgettext_iface(properties[name].name)
        if properties[name].type == "ENUM":
            text += f": {layout.enum_item_name(settings, name, getattr(settings, name))}"
        row = column.row(align=True)
        row.label(text=text, icon="CHECKMARK", translate=False)
        row.operator(OPERATORS[name].bl_idname, text="", icon="X", emboss=False)
