"""Copies a clip into another action, with new keys for some of its curves.

`Action.copy` would also copy the other slots, and the dense keys that are about to be replaced.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import bpy

from ...core.steps import Array, Steps, batches, finish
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
    axis: int  # the curve's array index
    keys: Array


def rekeyed(
    clip: Clip, new_keys: Mapping[bpy.types.FCurve, Array], added: Iterable[AddedCurve] = ()
) -> Clip:
    """A new action with this clip alone. Curves that are not in `new_keys` keep their keys."""
    return finish(rekeying(clip, new_keys, added))


def rekeying(
    clip: Clip, new_keys: Mapping[bpy.types.FCurve, Array], added: Iterable[AddedCurve] = ()
) -> Steps[Clip]:
    """`rekeyed`, in steps. If they are stopped, the new action is removed."""
    old, action = clip.action, bpy.data.actions.new(clip.action.name)
    try:
        _copy_properties(old, action, ACTION_SETTINGS if SLOTTED else (*ACTION_SETTINGS, "id_root"))
        _copy_custom_properties(old, action)
        action.pop(stack.DETAIL, None)  # the detail layer fits only the old keys
        for marker in old.pose_markers:
            _copy_properties(marker, action.pose_markers.new(marker.name))
        copy = yield from add_slot(action, clip, new_keys)
        for added_curve in added:
            add_curve(copy, added_curve)
        return copy
    except BaseException:
        bpy.data.actions.remove(action)
        raise


def add_slot(
    action: bpy.types.Action, clip: Clip, new_keys: Mapping[bpy.types.FCurve, Array]
) -> Steps[Clip]:
    """Copy the clip into a new slot of the action, under the bones' present names.

    Before Blender 4.4 there are no slots, and the action itself holds the curves.
    """
    bag, handle = action, 0
    if SLOTTED:
        id_type = clip.action_slot.target_id_type
        slot = action.slots.new(
            "OBJECT" if id_type == "UNSPECIFIED" else id_type, clip.action_slot.name_display
        )
        if not action.layers:
            action.layers.new(clip.action.layers[0].name).strips.new(type="KEYFRAME")
        bag, handle = action.layers[0].strips[0].channelbag(slot, ensure=True), slot.handle
    groups = {}
    for group in clip.bag.groups:
        copy = groups[group] = bag.groups.new(group.name)
        _copy_properties(group, copy)
        copy.name = clip.renames.get(group.name, group.name)
        if group.is_custom_color_set:
            _copy_properties(group.colors, copy.colors)
    for batch in batches(list(clip.curves), lambda c: len(new_keys.get(c, keys.points(c)))):
        for curve in batch:
            # A file may hold two curves for one property, which `new` refuses. Set the path later.
            copy = bag.fcurves.new("unnamed", index=curve.array_index)
            copy.data_path = clip.path_of(curve)
            if curve.group:
                copy.group = groups[curve.group]
            _copy_curve(curve, copy, new_keys.get(curve))
        yield keys.WRITING
    for group, copy in groups.items():  # again, since swapped names collide in the first pass
        copy.name = clip.renames.get(group.name, group.name)
    return Clip(action, handle)


def add_curve(clip: Clip, added: AddedCurve) -> None:
    # The source may already have an empty or muted curve here, which is reused.
    curve = clip.curves.find(added.path, index=added.axis)
    curve = curve or clip.curves.new(added.path, index=added.axis)
    curve.keyframe_points.clear()
    name = bone_of(added.path) or OBJECT_GROUP
    curve.group = clip.bag.groups.get(name) or clip.bag.groups.new(name)
    keys.write(curve, added.keys)


def _copy_curve(curve: bpy.types.FCurve, copy: bpy.types.FCurve, new_keys: Array | None) -> None:
    for modifier in curve.modifiers:
        copy_modifier(modifier, copy.modifiers.new(modifier.type))
    keys.write(copy, keys.read(curve) if new_keys is None else new_keys)
    if new_keys is None and curve.sampled_points:
        first, last = curve.range()
        copy.convert_to_samples(round(first), round(last) + 1)
    _copy_properties(curve, copy, CURVE_SETTINGS)


def copy_modifier(modifier: Any, copy: Any) -> None:
    for _ in range(2):  # twice, since some properties clamp others or set an array's length
        _copy_properties(
            modifier, copy, [name for name in _writable(modifier) if name != "coefficients"]
        )
    if modifier.type == "GENERATOR":
        for index, value in enumerate(modifier.coefficients[: len(copy.coefficients)]):
            copy.coefficients[index] = value
    for point in getattr(modifier, "control_points", ()):
        _copy_properties(point, copy.control_points.add(point.frame))


def _copy_custom_properties(block: bpy.types.ID, copy: bpy.types.ID) -> None:
    for name, value in block.items():
        copy[name] = value
        try:
            copy.id_properties_ui(name).update_from(block.id_properties_ui(name))
        except TypeError:  # groups have no limits or description
            continue


def _writable(struct: Any) -> list[str]:
    return [prop.identifier for prop in struct.bl_rna.properties if not prop.is_readonly]


def _copy_properties(struct: Any, copy: Any, names: Any = None) -> None:
    """Set the named properties of `copy` to those of `struct`, or else all that are writable."""
    for name in names or _writable(struct):
        if getattr(copy, name) != (value := getattr(struct, name)):
            setattr(copy, name, value)
