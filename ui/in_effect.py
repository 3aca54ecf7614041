"""What a result was made with, and where the panel's settings differ from that."""

import math
from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..core.options import ALTERING, OPTIONS
from ..operators.messages import label
from ..operators.properties import applies
from ..operators.switching_off import OPERATORS
from ..scene.actions import Clip, stack

# A result does not record these, so they are listed whenever they are on.
LIMITS = ("use_range", "selected_only")


def as_made(clip: Clip, settings: Any) -> dict[str, Any]:
    """The switches that were on when the clip was made. A source has none."""
    from ..state.made_with import made_with

    made = made_with(clip, {name: getattr(settings, name) for name in OPTIONS})
    switches = {name: made[name] for name in ALTERING if _is_on(name, made.get(name))}
    return switches | ({"use_layers": True} if stack.detail_of(clip) else {})


def pending(clip: Clip, made: dict[str, Any], settings: Any) -> dict[str, Any]:
    """The settings with which the next extraction would differ from the clip."""
    from ..state import key_poses

    before = {name: OPTIONS[name].default for name in ALTERING} | dict.fromkeys(LIMITS, False)
    if report := key_poses.report(clip):
        before |= {"use_layers": False} | report.clean_up
        if report.tolerance and not math.isclose(
            report.tolerance, settings.tolerance, rel_tol=1e-4
        ):
            before["tolerance"] = report.tolerance
        if report.course:
            before |= report.course.options
    now = {name: getattr(settings, name) for name in before if applies(settings, name)}
    return {name: value for name, value in now.items() if value != (before | made)[name]}


def in_effect(
    layout: bpy.types.UILayout, made: dict[str, Any], changes: dict[str, Any], settings: Any
) -> None:
    if made:
        column = layout.column(align=True)
        for name, value in made.items():
            _row(column, settings, name, value, "CHECKMARK", can_switch_off=name not in changes)
    if changes:
        column = layout.column(align=True)
        column.label(text="At the next extraction:")
        for name, value in changes.items():
            is_on = _is_on(name, value)
            _row(column, settings, name, value, "ADD" if is_on else "REMOVE", can_switch_off=is_on)


def _is_on(name: str, value: Any) -> bool:
    return bool(value) and not (name == "root_motion" and value == OPTIONS[name].default)


def _row(
    layout: bpy.types.UILayout,
    settings: Any,
    name: str,
    value: Any,
    icon: str,
    can_switch_off: bool,
) -> None:
    text = label(settings.bl_rna.properties[name].name)
    if isinstance(value, str):
        text += f": {layout.enum_item_name(settings, name, value)}"
    elif value is False:
        text = pgettext_iface("{} is off").format(text)
    elif value is not True:
        text += f": {value:.3g}"
    row = layout.row(align=True)
    row.label(text=text, icon=icon, translate=False)
    if can_switch_off and name in OPERATORS:
        row.operator(OPERATORS[name].bl_idname, text="", icon="X", emboss=False)
