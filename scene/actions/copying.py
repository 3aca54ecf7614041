"""Copies of one slot that leave out the keys which are about to be replaced."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import bpy

from ...core.steps import Array
from . import keys, stack
from .slots import SLOTTED, Clip, bone_of

OBJECT_GROUP = "Object Transforms"  # the group in which Blender keys an object's transforms
ACTION_SETTINGS = ("use_frame_range", "frame_start", "frame_end", "use_cyclic")
CURVE_SETTINGS = (
    "extrapolation",
    "auto_smoothing",
    "color_mode",
    "color",
    "mute",
    "lock",
    "hide",
    "select",
)


class AddedCurve(NamedTuple):
    """A curve to add to a clip, for a channel that its source does not animate."""

    block: bpy.types.ID
    path: str
    axis: int
    keys: Array


def rekeyed(
    clip: Clip, new: Mapping[bpy.types.FCurve, Array], added: Iterable[AddedCurve] = ()
) -> Clip:
    """A new action with this slot alone, and with new keys for some of its curves."""
    old, action = clip.action, bpy.data.actions.new(clip.action.name)
    try:
        _copy(old, action, ACTION_SETTINGS if SLOTTED else (*ACTION_SETTINGS, "id_root"))
        _copy_custom_properties(old, action)
        action.pop(stack.DETAIL, None)  # the detail layer fits only the old keys
        for marker in old.pose_markers:
            _copy(marker, action.pose_markers.new(marker.name))
        copy = add_slot(action, clip, new)
        for added_curve in added:
            _add_curve(copy, added_curve)
        return copy
    except BaseException:
        bpy.data.actions.remove(action)
        raise


def add_slot(action: bpy.types.Action, clip: Clip, new: Mapping[bpy.types.FCurve, Array]) -> Clip:
    """Copy the clip's curves into the action, under the bones' present names."""
    bag, handle = action, 0
    if SLOTTED:
        kind = clip.action_slot.target_id_type
        slot = action.slots.new(
            "OBJECT" if kind == "UNSPECIFIED" else kind, clip.action_slot.name_display
        )
        if not action.layers:
            action.layers.new(clip.action.layers[0].name).strips.new(type="KEYFRAME")
        bag, handle = action.layers[0].strips[0].channelbag(slot, ensure=True), slot.handle
    groups = {}
    for group in clip.bag.groups:
        copy = groups[group] = bag.groups.new(group.name)
        _copy(group, copy)
        copy.name = clip.renames.get(group.name, group.name)
        if group.is_custom_color_set:
            _copy(group.colors, copy.colors)
    for curve in clip.curves:
        path, index = clip.path_of(curve), curve.array_index
        # Blender refuses a second curve for one property, though a file may hold two.
        copy = bag.fcurves.new("unnamed", index=index)
        copy.data_path = path
        if curve.group:
            copy.group = groups[curve.group]
        _copy_curve(curve, copy, new.get(curve))
    for group, copy in groups.items():  # again, since swapped names collide in the first pass
        copy.name = clip.renames.get(group.name, group.name)
    return Clip(action, handle)


def _add_curve(clip: Clip, added: AddedCurve) -> None:
    # An empty or muted curve is no channel, but it may be there.
    curve = clip.curves.find(added.path, index=added.axis)
    curve = curve or clip.curves.new(added.path, index=added.axis)
    curve.keyframe_points.clear()
    name = bone_of(added.path) or OBJECT_GROUP
    curve.group = clip.bag.groups.get(name) or clip.bag.groups.new(name)
    keys.write(curve, added.keys)


def _copy_curve(curve: bpy.types.FCurve, copy: bpy.types.FCurve, new: Array | None) -> None:
    for modifier in curve.modifiers:
        copy_modifier(modifier, copy.modifiers.new(modifier.type))
    keys.write(copy, keys.read(curve) if new is None else new)
    if new is None and curve.sampled_points:
        first, last = curve.range()
        copy.convert_to_samples(round(first), round(last) + 1)
    _copy(curve, copy, CURVE_SETTINGS)


def copy_modifier(modifier: Any, copy: Any) -> None:
    for _ in range(2):  # twice, since some properties clamp others or set an array's length
        _copy(modifier, copy, [name for name in _writable(modifier) if name != "coefficients"])
    if modifier.type == "GENERATOR":
        for index, value in enumerate(modifier.coefficients[: len(copy.coefficients)]):
            copy.coefficients[index] = value
    for point in getattr(modifier, "control_points", ()):
        _copy(point, copy.control_points.add(point.frame))


def _copy_custom_properties(block: bpy.types.ID, copy: bpy.types.ID) -> None:
    for name, value in block.items():
        copy[name] = value
        try:
            copy.id_properties_ui(name).update_from(block.id_properties_ui(name))
        except TypeError:  # groups have no limits or description
            continue


def _writable(struct: Any) -> list[str]:
    return [prop.identifier for prop in struct.bl_rna.properties if not prop.is_readonly]


def _copy(struct: Any, copy: Any, names: Any = None) -> None:
    for name in names or _writable(struct):
        if getattr(copy, name) != (value := getattr(struct, name)):
            setattr(copy, name, value)
