"""The Clean Up sub-panel, and the offer to use it."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..operators.properties import draw_clean_up
from ..state.clips import clip_of
from .text import paragraph

# By the code of a report's note: what the panel says, the option that helps, and its button.
OFFERS = {
    "NOISY": ("This capture looks noisy", "denoise", "Remove the Noise"),
}


def clean_up(layout: bpy.types.UILayout, _obj: bpy.types.Object, settings: Any) -> None:
    draw_clean_up(layout, settings)


def offers(layout: bpy.types.UILayout, obj: bpy.types.Object, _settings: Any) -> None:
    """What the last click found wrong with the capture, and left alone."""
    from ..state import key_poses

    report = key_poses.report(clip_of(obj))
    for note in report.notes if report else ():
        if note.code in OFFERS:
            finding, option, label = OFFERS[note.code]
            box = layout.box().column()
            paragraph(box, pgettext_iface(finding), "INFO")
            box.operator("keypose.clean_up", text=label, icon="SHADERFX").option = option
