"""Carries a root's curves on round a circle, before and after the lap that has keys.

On a circle each coordinate is a sinusoid, which a Built-in Function modifier plays exactly.
"""

import math

import bpy

NAME = "keypose_arc"
FAR = 1_000_000  # frames


def add(curve: bpy.types.FCurve, centre: float, phase: float) -> None:
    """The curve swings about `centre`, and gains `phase` radians from its first key to its last."""
    for _ in ("before", "after"):
        modifier = curve.modifiers.new("FNGENERATOR")
        modifier.name, modifier.function_type = NAME, "SIN"
        modifier.use_restricted_range, modifier.value_offset = True, centre
    _join(curve, phase)


def follow_keys(curve: bpy.types.FCurve) -> None:
    """Join the arc to the first and last keys again, after they were moved."""
    if len(arc := of(curve)) == 2:
        before, after = arc
        _join(curve, after.phase_multiplier * (after.frame_start - before.frame_end))


def of(curve: bpy.types.FCurve) -> list[bpy.types.FModifier]:
    return [modifier for modifier in curve.modifiers if modifier.name.startswith(NAME)]


def only_repeats(curve: bpy.types.FCurve) -> bool:
    """Whether the curve's modifiers leave it as it is between its first key and its last."""
    return sum(m.type == "CYCLES" for m in curve.modifiers) + len(of(curve)) == len(curve.modifiers)


def _join(curve: bpy.types.FCurve, phase: float) -> None:
    before, after = of(curve)
    (start, first), (end, last) = curve.keyframe_points[0].co, curve.keyframe_points[-1].co
    sine = first - after.value_offset
    cosine = (last - after.value_offset - sine * math.cos(phase)) / math.sin(phase)
    for modifier, frames in (before, (-FAR, start)), (after, (end, FAR)):
        modifier.amplitude = math.hypot(sine, cosine)
        modifier.phase_multiplier = phase / (end - start)
        modifier.phase_offset = math.atan2(sine, cosine) - modifier.phase_multiplier * start
        # Each end is clamped by the other, so the start is set twice.
        modifier.frame_start, modifier.frame_end = frames
        modifier.frame_start = frames[0]
