"""`Options` as Blender properties, for the operators and the scene's settings alike."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from ..core.options import OPTIONS, Option, Options, parse_pins
from .messages import CONTEXT

KINDS = {bool: BoolProperty, int: IntProperty, float: FloatProperty, str: EnumProperty}
UNITS = {"%": {"subtype": "PERCENTAGE", "step": 5, "precision": 2}}


def as_property(
    name: str, clamped: bool = False, options_from: dict[str, Option] = OPTIONS, **changes: Any
) -> Any:
    """A panel clamps to the limits. An operator doesn't, so a script's bad value is refused."""
    option = options_from[name]
    keywords: dict[str, Any] = {"name": option.label, "description": option.description}
    keywords |= {
        "options": {"SKIP_SAVE"},
        "translation_context": CONTEXT,
        **UNITS.get(option.unit, {}),
    }
    if option.choices:
        keywords["items"] = option.choices
    if option.slider:
        keywords["soft_min"], keywords["soft_max"] = option.slider
    if clamped:
        limits = {"min": option.least, "max": option.most}
        keywords |= {end: limit for end, limit in limits.items() if limit is not None}
    if option.default is None:
        return FloatProperty(**keywords | {"step": 100} | changes)
    if option.default in ((), ""):
        return StringProperty(**keywords | changes)
    return KINDS[type(option.default)](**keywords | {"default": option.default} | changes)


class OptionProperties:
    """Gives an operator every option."""


OptionProperties.__annotations__ = {name: as_property(name) for name in OPTIONS}


def values_of(properties: Any) -> dict[str, Any]:
    """An operator's options, without the frames that nobody has set."""
    return {
        name: getattr(properties, name)
        for name, option in OPTIONS.items()
        if option.default is not None or properties.is_property_set(name)
    }


def as_options(values: dict[str, Any]) -> Options:
    return Options(**typed(values))


def typed(values: dict[str, Any]) -> dict[str, Any]:
    """The options among an operator's arguments, as `Options` takes them."""
    options = {name: value for name, value in values.items() if name in OPTIONS}
    for name, value in options.items():
        if isinstance(OPTIONS[name].default, float):
            # Blender keeps single precision, in which 0.1 is 0.10000000149.
            options[name] = float(f"{value:.7g}")
        elif isinstance(OPTIONS[name].default, tuple):
            options[name] = parse_pins(value)
    return options


def by_tolerance(owner: Any) -> bool:
    return Options(method=owner.method, target=owner.target).by_tolerance


def draw_amount(layout: bpy.types.UILayout, owner: Any, sliders: Any = None) -> None:
    layout.prop(sliders or owner, "tolerance" if by_tolerance(owner) else "count")


def applies(owner: Any, name: str) -> bool:
    """Whether an option has any effect beside the others, and so is worth showing."""
    match name:
        case "denoise_strength":
            return bool(owner.denoise)
        case "cycle" | "keep_turn":
            return bool(owner.loop)
        case "face_forward":
            return bool(owner.from_origin)
        case "root_forward" | "root_sideways" | "root_up":
            return bool(owner.root_motion != "KEEP")
        case "root_turn":
            return bool(owner.root_motion == "EXTRACT")
        case "target" | "handles":
            return bool(owner.method == "PLAYBACK")
        case "tolerance" | "breakdowns":
            return by_tolerance(owner)
        case "state_dim":
            return owner.method == "SUMMARY" or owner.output == "LAYERS" or by_tolerance(owner)
        case "velocity_weight" | "min_length":
            return bool(owner.method == "SUMMARY")
    return True


def draw_options(layout: bpy.types.UILayout, owner: Any, *names: str) -> None:
    """Those that apply. A choice has its label above it, since a narrow row would cut both."""
    for name in names:
        if not applies(owner, name):
            continue
        if OPTIONS[name].choices:
            column = layout.column(align=True)
            column.label(text=OPTIONS[name].label, text_ctxt=CONTEXT)
            column.prop(owner, name, text="")
        else:
            layout.prop(owner, name)
