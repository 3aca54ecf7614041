"""One interface to actions, slots and curves, over Blender's three action APIs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import bpy

SLOTTED = bpy.app.version >= (4, 4)
BONE = re.compile(r'(pose\.bones|key_blocks)\["((?:[^"\\]|\\.)*)"\]')


@dataclass(frozen=True)
class Clip:
    """The part of an action that plays on one object, camera or set of shape keys."""

    action: bpy.types.Action
    slot: int = 0  # its handle, within the action
    # From the old bone names that the curves still use to the present ones.
    renames: dict[str, str] = field(default_factory=dict, compare=False)

    @property
    def curves(self) -> Any:
        """The F-Curve collection, or an empty tuple if the slot has none."""
        return bag.fcurves if (bag := self.bag) else ()

    @property
    def action_slot(self) -> Any:
        return next((slot for slot in self.action.slots if slot.handle == self.slot), None)

    @property
    def bag(self) -> Any:
        """The channelbag that holds the curves and groups, or None. Before 4.4, the action."""
        if not SLOTTED:
            return self.action
        bags = (
            bag
            for layer in self.action.layers
            for strip in layer.strips
            for bag in strip.channelbags
            if bag.slot_handle == self.slot
        )
        return next(bags, None)

    @property
    def is_linked(self) -> bool:
        """Whether changes to its curves would be gone once the file is opened again."""
        return bool(self.action.library or self.action.override_library)

    def path_of(self, curve: bpy.types.FCurve) -> str:
        return renamed_path(curve.data_path, self.renames)

    def copy(self) -> "Clip":
        """A copy whose curves have the bones' present names."""
        return Clip(self.action.copy(), self.slot, self.renames).rename()

    def rename(self) -> "Clip":
        """Write the bones' present names into the curves and their groups."""
        if self.renames:
            groups = {c.group: self.renames.get(c.group.name) for c in self.curves if c.group}
            for curve in self.curves:
                curve.data_path = self.path_of(curve)
                curve.is_valid = True
            for _ in range(2):  # twice, since swapped names collide in the first pass
                for group, name in groups.items():
                    group.name = name or group.name
        return Clip(self.action, self.slot)

    def keep(self) -> None:
        """Have the action saved even while nothing plays it."""
        if not self.action.library:
            self.action.use_fake_user = True


Clips = dict[bpy.types.ID, Clip]  # by the block that each plays on


def key_range(clips: Iterable[Clip]) -> tuple[float, float]:
    """The first and the last frame on which any of the clips has a key."""
    ends = [frame for clip in clips for curve in clip.curves for frame in curve.range()]
    return min(ends), max(ends)


def bone_of(path: str) -> str | None:
    """The name of the bone or the shape key that the path leads to."""
    match = BONE.match(path)
    return bpy.utils.unescape_identifier(match[2]) if match else None


def renamed_path(path: str, renames: dict[str, str]) -> str:
    if renames and (name := renames.get(bone_of(path) or "")):
        return BONE.sub(lambda old: f'{old[1]}["{bpy.utils.escape_identifier(name)}"]', path, 1)
    return path


def clips(action: bpy.types.Action, kind: str | None = "OBJECT") -> list[Clip]:
    """One clip for each slot that can play on this kind of block, or on any."""
    if not SLOTTED:
        return [Clip(action)]
    slots = [s for s in action.slots if not kind or s.target_id_type in {kind, "UNSPECIFIED"}]
    return [Clip(action, slot.handle) for slot in slots]


def new_clip(name: str, id_type: str, slot_name: str) -> Clip:
    """A new action without curves, for one block of this type."""
    action = bpy.data.actions.new(name)
    if not SLOTTED:
        return Clip(action)
    slot = action.slots.new(id_type, slot_name)
    action.layers.new("Layer").strips.new(type="KEYFRAME").channelbags.new(slot)
    return Clip(action, slot.handle)


def stored_clip(action: bpy.types.Action, slot: int) -> Clip:
    """The clip for a stored slot handle. Before Blender 4.4 that was 0: take the first slot."""
    if SLOTTED and slot:
        return Clip(action, slot)
    return next(iter(clips(action)), Clip(action))


def held_by(holder: bpy.types.AnimData | bpy.types.NlaStrip) -> Clip | None:
    """The clip that is assigned to the animation data or the strip."""
    if holder.action is None:
        return None
    return Clip(holder.action, holder.action_slot_handle if SLOTTED else 0)


def hand_to(holder: bpy.types.AnimData | bpy.types.NlaStrip, clip: Clip | None) -> None:
    """Assign the clip's action and slot to the animation data or the strip."""
    holder.action = clip and clip.action
    if SLOTTED and clip:
        holder.action_slot = clip.action_slot


def is_selected(bone: bpy.types.PoseBone) -> bool:
    return bool((bone if bpy.app.version >= (5, 0) else bone.bone).select)


def set_selected(bone: bpy.types.PoseBone, selected: bool) -> None:
    (bone if bpy.app.version >= (5, 0) else bone.bone).select = selected
