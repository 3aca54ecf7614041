"""Actions, slots and curves under one face: this is where Blender's three action APIs differ."""

from dataclasses import dataclass
from typing import Any

import bpy

SLOTTED = bpy.app.version >= (4, 4)


@dataclass(frozen=True)
class Clip:
    """The part of an action that plays on one object."""

    action: bpy.types.Action
    slot: int = 0  # its handle, which copies of the action share

    @property
    def curves(self) -> Any:
        """The F-Curve collection, or an empty tuple if the slot has none."""
        if not SLOTTED:
            return self.action.fcurves
        bags = (
            bag
            for layer in self.action.layers
            for strip in layer.strips
            for bag in strip.channelbags
            if bag.slot_handle == self.slot
        )
        return next((bag.fcurves for bag in bags), ())

    def copy(self) -> "Clip":
        return Clip(self.action.copy(), self.slot)


def clips(action: bpy.types.Action) -> list[Clip]:
    """One clip for each slot that can play on an object."""
    if not SLOTTED:
        return [Clip(action)]
    slots = [slot for slot in action.slots if slot.target_id_type in {"OBJECT", "UNSPECIFIED"}]
    return [Clip(action, slot.handle) for slot in slots]


def held_by(holder: bpy.types.AnimData | bpy.types.NlaStrip) -> Clip | None:
    if holder.action is None:
        return None
    return Clip(holder.action, holder.action_slot_handle if SLOTTED else 0)


def hand_to(holder: bpy.types.AnimData | bpy.types.NlaStrip, clip: Clip | None) -> None:
    holder.action = clip and clip.action
    if SLOTTED and clip:
        holder.action_slot = next((s for s in clip.action.slots if s.handle == clip.slot), None)


def is_selected(bone: bpy.types.PoseBone) -> bool:
    return bool((bone if bpy.app.version >= (5, 0) else bone.bone).select)


def set_selected(bone: bpy.types.PoseBone, selected: bool) -> None:
    (bone if bpy.app.version >= (5, 0) else bone.bone).select = selected
