"""The box that says what the clip is now, and what the next click would change."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..scene.actions import Clip
from ..state import status
from ..state.clips import clip_of
from .in_effect import as_made, in_effect, pending
from .text import pair, paragraph

# By the code of a report's note: what the panel says, and the operator that helps.
OFFERS = {
    "NOISY": ("This capture looks noisy", "keypose.remove_noise"),
    "SLIDES": ("The feet slide in this capture", "keypose.lock_feet"),
}


def result(layout: bpy.types.UILayout, obj: bpy.types.Object, settings: Any) -> None:
    from ..scene import results
    from ..scene.store import pairing

    clip = clip_of(obj)
    is_result, can_switch = results.is_result(clip), bool(pairing.counterpart(clip))
    made = as_made(clip, settings)
    changes = pending(clip, made, settings)
    if not (is_result or can_switch or changes or status.now.preview is not None):
        return
    box = layout.box()
    column = box.column(align=True)
    if status.now.preview is not None:
        _preview(column)
    elif is_result:
        _counts(column, clip)
    elif can_switch:
        column.label(text="Showing the source", icon="ACTION")
    in_effect(box, made, changes, settings)
    if is_result or can_switch:
        text = "Show Source" if is_result else "Show Result"
        box.operator("keypose.switch", text=text, icon="ARROW_LEFTRIGHT").scope = "SELECTED"
    _offers(layout, clip)


def _preview(layout: bpy.types.UILayout) -> None:
    text = "About {} main poses" if status.now.previews_main_only else "About {} key poses"
    text = pgettext_iface(text).format(len(status.now.preview))
    layout.label(text=text, icon="ACTION", translate=False)


def _counts(layout: bpy.types.UILayout, clip: Clip) -> None:
    from ..state import key_poses

    keyed = len(key_poses.frames(clip))
    if key_poses.listed(clip):
        main = len(key_poses.frames(clip, main_only=True))
        _stepper(layout, pgettext_iface("{} main poses").format(main), main_only=True)
        _stepper(layout, pgettext_iface("{} keyed frames").format(keyed), main_only=False)
    else:
        _stepper(layout, pgettext_iface("{} key poses").format(keyed), main_only=False)
    if report := key_poses.report(clip):
        pair(layout, "Worst Error", f"{report.worst_error:.2f} %")


def _stepper(layout: bpy.types.UILayout, text: str, main_only: bool) -> None:
    row = layout.row(align=True)
    row.label(text=text, translate=False)
    for forward, icon in ((False, "PREV_KEYFRAME"), (True, "NEXT_KEYFRAME")):
        arrow = row.operator("keypose.jump_to_key_pose", text="", icon=icon)
        arrow.forward, arrow.main_only = forward, main_only


def _offers(layout: bpy.types.UILayout, clip: Clip) -> None:
    """What the last click found wrong with the capture, and left alone."""
    from ..state import key_poses

    report = key_poses.report(clip)
    for note in report.notes if report else ():
        if note.code in OFFERS:
            finding, operator = OFFERS[note.code]
            box = layout.box().column()
            paragraph(box, pgettext_iface(finding), "INFO")
            box.operator(operator, icon="SHADERFX")
