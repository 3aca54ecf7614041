"""Gives a character a new, dense source, and takes it back if the work fails."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import bpy
import numpy as np

from ...core.model.promise import ROUNDING
from ...core.model.rest import identity_values
from ...core.steps import Array
from .. import results
from ..actions import Clip, clips, copying, held_by, keys, playing, replaced_values, stack, unkeyed
from ..actions.replaced_values import Values
from ..actions.slots import SLOTTED, new_clip
from ..store import cuts, fingerprint, pairing
from ..subjects import joints
from . import leftovers
from .characters import BakedValues

PROPERTY = "_keypose_retargeted"  # on the source: where it came from, and its checksum
VERSION = 1
LONGEST_NAME = 60  # bytes: Blender 4 cuts a name off at the last letter that fits into 63


class Transaction:
    """The changes made to a character so far. `undo` takes them back."""

    def __init__(self, obj: bpy.types.Object, undo: ExitStack) -> None:
        self.obj, self.undo = obj, undo
        self.previous = held_by(obj.animation_data) if obj.animation_data else None
        self.rest = _rest_pose(obj)
        self.pose = {channel: replaced_values.value_of(obj, *channel) for channel in self.rest}
        self.source: Clip | None = None
        self.origin: list[str] = []
        self.replaced: list[bpy.types.Action] = []

    def change(self, owner: Any, **values: Any) -> None:
        for name, value in values.items():
            if getattr(owner, name) != value:
                self.undo.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)

    def put(self, values: Values) -> None:
        before = {channel: replaced_values.value_of(self.obj, *channel) for channel in values}
        self.undo.callback(replaced_values.put, self.obj, before)
        replaced_values.put(self.obj, values)

    def clear(self, constraints: Iterable[bpy.types.Constraint]) -> None:
        """Take its action off and these constraints, so that the next action plays in full."""
        obj, undo = self.obj, self.undo
        undo.callback(leftovers.note, obj)
        undo.callback(replaced_values.put, obj, self.pose)
        if obj.override_library:  # or the change is lost on reload
            self.change(obj.override_library, is_system_override=False)
        if obj.pose:
            self.change(obj.data, pose_position="POSE")
        if not obj.animation_data:
            obj.animation_data_create()
            undo.callback(obj.animation_data_clear)
        data = obj.animation_data
        self.put(replaced_values.replaced_by(self.previous))
        undo.callback(playing.put, obj, data, self.previous)
        playing.put(obj, data, None)
        leftovers.note(obj)
        self.pose = {channel: replaced_values.value_of(obj, *channel) for channel in self.rest}
        plain = {"action_blend_type": "REPLACE", "action_extrapolation": "HOLD"}
        self.change(data, action_influence=1.0, **plain)
        for track in data.nla_tracks:
            self.change(track, is_solo=False)
        for constraint in constraints:
            self.change(constraint, enabled=False)

    def constant_curves(self) -> BakedValues:
        """Constant curves for all that the character's pose or its other clips would move."""
        posed = {
            path for (path, index), value in self.pose.items() if self._moves(path, index, value)
        }
        others = [self.previous, *map(held_by, playing.holders(self.obj))]
        for curve in (curve for clip in others if clip for curve in clip.curves):
            if self._moves(curve.data_path, curve.array_index, keys.positions(curve)[:, 1]):
                posed.add(curve.data_path)
        beneath = (curve for clip in leftovers.playing_clips(self.obj) for curve in clip.curves)
        channels = [(curve.data_path, curve.array_index) for curve in beneath]
        held = {
            at: replaced_values.value_of(self.obj, *at) for at in channels if at not in self.rest
        }
        held |= {
            (path, index): value for (path, index), value in self.rest.items() if path in posed
        }
        return {at: np.array([value], float) for at, value in held.items() if value is not None}

    def _moves(self, path: str, index: int, values: Any) -> bool:
        rest = self.rest.get((path, index))
        return rest is not None and bool((np.abs(values - rest) > ROUNDING).any())

    def assign(
        self, name: str, origin: list[str], curves: BakedValues, times: Array, replaces: bool = True
    ) -> None:
        """Make a source of the curves. It may replace an untouched one of the same origin."""
        obj, self.origin = self.obj, [self.obj.name, *origin]
        self.replaced = _replaceable(self.origin) if replaces else []
        for action in self.replaced:  # the new ones get their names
            self.change(action, name="Keypose")
        # Blender finds the slot of the next action that is assigned by the name of this one.
        slot = self.previous and SLOTTED and self.previous.action_slot
        self.source = new_clip(name, "OBJECT", slot.name_display if slot else obj.name)
        self.undo.callback(bpy.data.actions.remove, self.source.action)
        _write(obj, self.source, curves, times)
        before = {at: self.pose.get(at, replaced_values.value_of(obj, *at)) for at in curves}
        replaced_values.remember(self.source, before)
        self.undo.callback(replaced_values.put, obj, before)
        self.undo.callback(playing.put, obj, obj.animation_data, None)
        playing.put(obj, obj.animation_data, self.source)
        leftovers.note(obj)

    def keep(self) -> None:
        assert self.source is not None
        if self.previous:
            self.previous.keep()
        for action in self.replaced:
            pairing.put_aside(self.obj, clips(action)[0], None)
        bpy.data.batch_remove(self.replaced)
        record = {
            "version": VERSION,
            "origin": self.origin,
            "checksum": _checksum(self.source.action),
        }
        self.source.action[PROPERTY] = json.dumps(record)


@contextmanager
def transaction(obj: bpy.types.Object) -> Iterator[Transaction]:
    """Keeps the changes if the block ends normally."""
    undo = ExitStack()
    changes = Transaction(obj, undo)
    try:
        yield changes
    except BaseException:
        with suppress(ReferenceError):  # a script may delete the character while a click works
            undo.close()
        raise
    undo.pop_all()
    changes.keep()


def origin_of(clip: Clip | None) -> list[str]:
    """For a clip made here: the names of the character, of the capture and of its action."""
    return list(_record(results.source_of(clip).action).get("origin", ())) if clip else []


def take_named_in(name: str) -> str:
    """The name without the character's, if it starts as Retarget has named a source."""
    for origin in filter(None, (_record(action).get("origin") for action in bpy.data.actions)):
        given = f"{origin[-1]} on {origin[0]}"
        if name.startswith(given):
            return str(origin[-1] + name.removeprefix(given))
        if len(name.encode()) >= LONGEST_NAME and given.startswith(name):
            return str(origin[-1])
    return name


def _record(action: bpy.types.Action) -> dict[str, Any]:
    record = json.loads(action.get(PROPERTY, "{}"))
    return record if record.get("version") == VERSION else {}


def _checksum(action: bpy.types.Action) -> str:
    return fingerprint.of([action], ignore=PROPERTY)


def _replaceable(origin: list[str]) -> list[bpy.types.Action]:
    """The earlier sources of this origin with their results, where all are untouched and unused."""
    in_use = {holder.action for block in unkeyed.animatable() for holder in playing.holders(block)}
    replaceable = []
    for action in bpy.data.actions:
        record = _record(action)
        if record.get("origin") != origin or record["checksum"] != _checksum(action):
            continue
        source = clips(action)[0]
        made = pairing.results_among(bpy.data.actions, source)
        family = [source, *made, *filter(None, map(stack.detail_of, made))]
        is_needed = cuts.of(source) or any(c.action in in_use or c.is_linked for c in family)
        if not (is_needed or any(map(_has_users_work, made))):
            replaceable += [clip.action for clip in family]
    return replaceable


def _has_users_work(result: Clip) -> bool:
    is_flattened = bool(results.record_of(result).get("flattened"))
    return is_flattened or results.is_edited(result) or results.has_kept_edits(result)


def _rest_pose(obj: bpy.types.Object) -> Values:
    """The bones' channels at rest, without those that drivers set."""
    drivers = obj.animation_data.drivers if obj.animation_data else ()
    driven = {(curve.data_path, curve.array_index) for curve in drivers}
    rest: Values = {}
    for bone in obj.pose.bones if obj.pose else ():
        values = identity_values(bone.rotation_mode).tolist()
        for name, first in joints.properties(bone):
            path = bone.path_from_id(name)
            rest |= {(path, i): values[first + i] for i in range(len(getattr(bone, name)))}
    return {channel: value for channel, value in rest.items() if channel not in driven}


def _write(obj: bpy.types.Object, clip: Clip, curves: BakedValues, times: Array) -> None:
    """A key on each of the times. A property that never changes has one key, which holds."""
    moving = {path for (path, _), values in curves.items() if np.ptp(np.asarray(values, float))}
    for (path, index), values in curves.items():
        frames = times if path in moving or not moving else times[:1]
        points = keys.straight(np.column_stack([frames, np.resize(values, len(frames))]))
        if len(points) == 1:
            points["interpolation"] = keys.CONSTANT
        copying.add_curve(clip, copying.AddedCurve(obj, path, index, points))
