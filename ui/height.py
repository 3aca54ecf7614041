"""The offer to scale a figure whose height cannot be meant."""

import bpy
from bpy.app.translations import pgettext_iface

from ..core.errors import KeyposeError
from ..scene.requirements import require_scipy
from .text import paragraph


def offer(layout: bpy.types.UILayout, obj: bpy.types.Object | None) -> None:
    if metres := _implausible_height(obj):
        box = layout.box().column()
        paragraph(box, pgettext_iface("This figure is {} m tall").format(f"{metres:.4g}"), "INFO")
        box.operator("keypose.set_height", icon="FULLSCREEN_EXIT")


def _implausible_height(obj: bpy.types.Object | None) -> float | None:
    if not (obj and obj.type == "ARMATURE" and obj.mode != "EDIT"):
        return None
    try:
        require_scipy()
        from ..state import sizes

        return sizes.implausible_height(obj)
    except KeyposeError:  # the panel names the obstacle already
        return None
