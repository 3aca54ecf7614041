"""The stored format of what a result remembers, and the steps from its earlier versions."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy

from ...core.model.report import Report
from ...core.steps import Steps, finish
from ..actions import Clip, clips, edit_fields, keys, stack, stored_clip
from ..actions.edit_fields import EDITS, PROPERTY
from . import fingerprint

Record = dict[str, Any]


def _from_1(record: Record, _action: bpy.types.Action) -> Record:
    """Version 1's checksums missed many edits, so its results never count as untouched."""
    shape = record["fingerprint"][:8]
    # This looks for the denoising note. Parsing the report would be too slow for every redraw.
    denoised = 'from the smoothed motion"' in record["report"]
    return record | {"fingerprint": "", "shape": shape, "names": "{}", "altered": denoised}


def _from_2(record: Record, action: bpy.types.Action) -> Record:
    """Version 2 had its edits in fields of the record, and in two properties of the action."""
    names = {
        "history",
        "history_keys",
        "baseline",
        "baseline_keys",
        "time_map",
        "held",
        "part_frames",
    }
    edits = {name: record[name] for name in names & record.keys()} | edit_fields.of(action)
    return {name: record[name] for name in record.keys() - names} | {EDITS: edits}


UPGRADES = {1: _from_1, 2: _from_2}
VERSION = len(UPGRADES) + 1


def _stored(action: bpy.types.Action) -> dict[int, Any]:
    """The action's records, by slot handle. Version 1 had only one."""
    stored = action.get(PROPERTY)
    if not (hasattr(stored, "get") and isinstance(stored.get("source"), bpy.types.Action)):
        return {}  # the source is gone, or the property is the user's own
    slots = {stored.get("own_slot", stored.get("slot", 0)): stored, **stored.get("others", {})}
    return {int(slot) or stored_clip(action, 0).slot: record for slot, record in slots.items()}


def results_in(action: bpy.types.Action) -> list[Clip]:
    return [Clip(action, slot) for slot in _stored(action)]


def read(clip: Clip) -> Record | None:
    """The record in today's format, or in a later one. The file keeps what it has."""
    stored = _stored(clip.action).get(clip.slot)
    if not (stored and stored.get("source")):
        return None
    record = {name: value for name, value in stored.items() if name != "others"}
    record["slot"] = stored_clip(record["source"], record["slot"]).slot
    record[EDITS] = dict(record.get(EDITS, {}))
    for version in range(record["version"], VERSION):
        record = UPGRADES[version](record, clip.action) | {"version": version + 1}
    return record


@contextmanager
def as_no_edit(result: Clip) -> Iterator[None]:
    """The context of a change that is not the user's. Checksums that matched before still do."""
    stored = _stored(result.action)[result.slot]
    checksums = {"shape": shape, "fingerprint": whole}
    matching = [
        name for name, checksum in checksums.items() if stored.get(name) == checksum(result)
    ]
    yield
    for name in matching:
        stored[name] = checksums[name](result)


def write(clip: Clip, record: Record) -> None:
    """Store the record. The first slot's is at the top level, where scripts look for it."""
    action, stored = clip.action, _stored(clip.action)
    fields = record | {"version": VERSION, "own_slot": clip.slot}
    if earlier_properties := set(edit_fields.FORMAT_2.values()) & set(action.keys()):
        # The checksum covers them, and an upgrade must not count as an edit.
        is_untouched = record["fingerprint"] == whole(clip)
        for name in earlier_properties:
            del action[name]
        if is_untouched:
            fields["fingerprint"] = whole(clip)
    if next(iter(stored), clip.slot) != clip.slot:
        action[PROPERTY]["others"] = _others(action) | {str(clip.slot): fields}
    else:
        action[PROPERTY] = fields | {"others": _others(action) if stored else {}}


def forget(action: bpy.types.Action) -> None:
    """Make a copy of a result an ordinary action. It keeps the fields that it needs to play."""
    needed = edit_fields.of(action)
    action.pop(PROPERTY, None)
    for name, text in needed.items():
        edit_fields.put(action, name, text)


def remove(clip: Clip) -> None:
    """Take one slot out of an action that holds other results too."""
    action, others = clip.action, _others(clip.action)
    if others.pop(str(clip.slot), None):
        action[PROPERTY]["others"] = others
    else:
        action[PROPERTY] = others.pop(next(iter(others))) | {"others": others}
    action.slots.remove(clip.action_slot)


def _others(action: bpy.types.Action) -> dict[str, Record]:
    return {slot: record.to_dict() for slot, record in action[PROPERTY].get("others", {}).items()}


def report(record: Record) -> Report:
    return Report.restored(json.loads(record["report"]))


def whole(clip: Clip, curves: str = "") -> str:
    """A checksum of the whole result, with its name, but without the action's other results.

    `curves` is the clip's `shape`, if that is known.
    """
    others = [other for other in results_in(clip.action) if other != clip]
    skip = [part for other in others for part in (other.action_slot, other.bag)]
    skip += [curve for layer in _layers(clip) for curve in layer.curves]
    actions = [layer.action for layer in _layers(clip)]
    return (curves or shape(clip)) + fingerprint.of(actions, ignore=PROPERTY, skip=skip)


def shape(clip: Clip) -> str:
    """A checksum of the curves alone."""
    return finish(shape_in_steps(clip))


def shape_in_steps(clip: Clip) -> Steps[str]:
    return fingerprint.of_curves([curve for layer in _layers(clip) for curve in layer.curves])


def _layers(clip: Clip) -> list[Clip]:
    return list(filter(None, (clip, stack.detail_of(clip))))


def has_shape(clip: Clip, stored: str) -> bool:
    """Whether the curves still match a stored checksum, of either version."""
    return stored == (_shape_1(clip.action) if len(stored) == 8 else shape(clip))


def _shape_1(action: bpy.types.Action) -> str:
    """The short checksum that version 1 stored."""
    digest = 0
    for clip in clips(action):
        for curve in clip.curves:
            modifiers = [modifier.type for modifier in curve.modifiers]
            setup = (curve.data_path, curve.array_index, curve.mute, curve.lock)
            digest = zlib.crc32(repr((setup, curve.extrapolation, modifiers)).encode(), digest)
            for field in keys.SHAPE_FIELDS:
                digest = zlib.crc32(keys.get(curve, field).tobytes(), digest)
    return f"{digest:08x}"
