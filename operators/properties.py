"""`Options` as Blender properties, for the operators and the scene's settings alike."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from ..core.options import MAX_STATE_DIM, Options, parse_pins

NAMES = tuple(field.name for field in fields(Options))


def _option(kind: Callable[..., Any], name: str, description: str, **more: Any) -> Any:
    """Limits are soft, so that a script's bad value is refused and not clamped."""
    return kind(name=name, description=description, options={"SKIP_SAVE"}, **more)


class OptionProperties:
    method: _option(
        EnumProperty,
        "Method",
        "How the key poses are chosen",
        items=(
            ("PLAYBACK", "Playback", "Fit key poses so that the result plays like the source"),
            ("SUMMARY", "Summary", "Pick a few exact poses that tell what the clip is about"),
        ),
    )
    target: _option(
        EnumProperty,
        "Target",
        "What the result must meet",
        items=(
            ("TOLERANCE", "Tolerance", "As few key poses as stay within the tolerance"),
            ("COUNT", "Count", "Exactly this many key poses, with the lowest error"),
        ),
    )
    tolerance: _option(
        FloatProperty,
        "Tolerance",
        "How far any point may stray from the source, in percent of the rig's size. "
        "Planted feet and hands stray half as far",
        default=Options.tolerance,
        soft_min=0.05,
        soft_max=10,
        step=5,
        precision=2,
        subtype="PERCENTAGE",
    )
    count: _option(
        IntProperty,
        "Key Poses",
        "Number of key poses. Zero takes the knee of the error chart",
        soft_min=0,
        soft_max=500,
    )
    output: _option(
        EnumProperty,
        "Output",
        "What the new action holds",
        items=(
            ("REDUCE", "Reduce", "Keep keys on the key poses only"),
            ("MARK", "Mark", "Keep every sample, and grey out all but the key poses"),
        ),
    )
    handles: _option(
        EnumProperty,
        "Handles",
        "Whether tangents may break",
        items=(
            ("AUTO", "Automatic", "Break a tangent only where the motion needs it"),
            ("SMOOTH", "Smooth", "Align every tangent, at the price of more key poses"),
        ),
    )
    state_dim: _option(
        IntProperty,
        "State Size",
        "Number of hidden states that model the motion. Zero is automatic",
        soft_min=0,
        soft_max=MAX_STATE_DIM,
    )
    velocity_weight: _option(
        FloatProperty,
        "Velocity Weight",
        "How much the speed of a pose counts beside its shape",
        default=Options.velocity_weight,
        soft_min=0,
        soft_max=10,
    )
    min_length: _option(
        IntProperty,
        "Minimum Length",
        "Fewest samples that one key pose stands for. Zero is automatic",
        soft_min=0,
        soft_max=100,
    )
    frame_start: _option(FloatProperty, "Start", "First frame to extract from", step=100)
    frame_end: _option(FloatProperty, "End", "Last frame to extract from", step=100)
    pins: _option(
        StringProperty, "Pins", "Frames that keep their exact source pose, such as 137,222"
    )
    selected_only: _option(
        BoolProperty, "Only Selected Bones", "Leave the keys of all other bones as they are"
    )
    denoise: _option(
        BoolProperty,
        "Noisy Capture",
        "Fit a smoothed version of the motion, so that no key poses are spent on jitter",
    )


def values_of(properties: Any) -> dict[str, Any]:
    """An operator's options, without an end of the range that nobody has set."""
    unset = {name for name in ("frame_start", "frame_end") if not properties.is_property_set(name)}
    return {name: getattr(properties, name) for name in NAMES if name not in unset}


def as_options(values: dict[str, Any]) -> Options:
    # Blender keeps single precision, in which 0.1 is 0.10000000149.
    typed = {name: float(f"{values[name]:.7g}") for name in ("tolerance", "velocity_weight")}
    return Options(**{**values, **typed, "pins": parse_pins(values["pins"])})


def by_tolerance(owner: Any) -> bool:
    return Options(method=owner.method, target=owner.target).by_tolerance


def draw_amount(layout: bpy.types.UILayout, owner: Any, sliders: Any = None) -> None:
    layout.prop(sliders or owner, "tolerance" if by_tolerance(owner) else "count")


def draw_method(layout: bpy.types.UILayout, owner: Any) -> None:
    layout.prop(owner, "method")
    if owner.method == "PLAYBACK":
        layout.prop(owner, "target")
        layout.prop(owner, "handles")
    layout.prop(owner, "output")
    layout.prop(owner, "denoise")
    header, body = layout.panel("keypose_advanced", default_closed=True)
    header.label(text="Advanced")
    if body:
        for name in ("state_dim", "velocity_weight", "min_length"):
            body.prop(owner, name)
