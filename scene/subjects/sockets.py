"""Sockets: empties that only mark a place on a bone. Nobody sees them, so nothing measures them."""

from collections.abc import Iterable

import bpy
import numpy as np

from ...core.steps import Array
from ..actions import held_by, keys, playing
from .subject import plays

HOLDING = {"CHILD_OF", "COPY_TRANSFORMS"}
ROUNDING = 1e-4  # of a property's largest value: an importer's constant keys differ by less


def sockets(objects: Iterable[bpy.types.Object]) -> set[bpy.types.Object]:
    """Those that stand still on a bone, carry nothing but sockets, and are read by nothing."""
    empties = set(filter(_is_still_on_bone, objects))
    if not empties:
        return set()
    below = {child for obj in empties for child in obj.children_recursive} - empties
    still = empties | set(filter(_is_still_on_bone, below))
    users = bpy.data.user_map(subset=still)
    while used := {obj for obj in still if any(_needs(user, obj, still) for user in users[obj])}:
        still -= used
    return still & empties


def _needs(user: bpy.types.ID, obj: bpy.types.Object, still: set[bpy.types.Object]) -> bool:
    """Whether `user` depends on the object. A scene or collection that lists it does not."""
    if isinstance(user, bpy.types.Scene):
        drivers = user.animation_data.drivers if user.animation_data else ()
        variables = (variable for curve in drivers for variable in curve.driver.variables)
        return any(target.id == obj for variable in variables for target in variable.targets)
    return not (user in still or isinstance(user, bpy.types.Collection))


def _is_still_on_bone(obj: bpy.types.Object) -> bool:
    return _is_unseen(obj) and _is_on_bone(obj) and _has_constant_values(obj)


def _is_on_bone(obj: bpy.types.Object) -> bool:
    if not obj.parent:
        return len(obj.constraints) == 1 and _holds_to_bone(obj.constraints[0])
    return not obj.constraints and (obj.parent_type == "BONE" or _is_still_on_bone(obj.parent))


def _is_unseen(obj: bpy.types.Object) -> bool:
    if obj.type != "EMPTY" or obj.instance_collection or obj.empty_display_type == "IMAGE":
        return False
    return not obj.field or obj.field.type == "NONE"


def _holds_to_bone(constraint: bpy.types.Constraint) -> bool:
    return bool(constraint.type in HOLDING and constraint.subtarget and constraint.influence == 1)


def _has_constant_values(obj: bpy.types.Object) -> bool:
    """The same in all its clips. glTF files key every joint in every animation."""
    if obj.animation_data and obj.animation_data.drivers:
        return False
    clips = filter(None, map(held_by, playing.holders(obj)))
    channels: dict[tuple[str, int], Array] = {}
    for curve in (curve for clip in clips for curve in clip.curves if plays(curve, obj)):
        if any(modifier.type != "CYCLES" for modifier in curve.modifiers):
            return False
        frames, values = keys.positions(curve).T
        halfway = keys.sample(curve, (frames[1:] + frames[:-1]) / 2)
        channel = curve.data_path, curve.array_index
        channels[channel] = np.concatenate([channels.get(channel, []), values, halfway])
    largest: dict[str, float] = {}
    for (path, _), values in channels.items():
        largest[path] = np.abs(values).max(initial=largest.get(path, 1))
    return all(np.ptp(values) <= ROUNDING * largest[path] for (path, _), values in channels.items())
