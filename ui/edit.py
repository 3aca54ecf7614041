"""The Edit sub-panel."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..state.clips import clip_of, source_of
from .text import paragraph


def edit(layout: bpy.types.UILayout, obj: bpy.types.Object, _settings: Any) -> None:
    if clip_of(obj) == source_of(obj):
        paragraph(layout, pgettext_iface("Extract keyframes first"), "INFO")
        return
    layout.use_property_split = False
