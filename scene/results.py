"""What a result remembers: its source, its report, and whether the user has touched it."""

import json
import zlib
from dataclasses import asdict
from typing import Any

import bpy
import numpy as np

from ..core.errors import KeyposeError
from ..core.report import Report
from ..core.steps import Array
from . import keys, playing
from .actions import Clip, clips

PROPERTY = "keypose"
VERSION = 1
SUFFIX = " Keypose"


def _record(action: bpy.types.Action) -> Any:
    record = action.get(PROPERTY)
    return record if hasattr(record, "get") and record.get("source") else None


def is_result(clip: Clip) -> bool:
    record = _record(clip.action)
    return record is not None and record["slot"] == clip.slot


def source_of(clip: Clip) -> Clip:
    return Clip(_record(clip.action)["source"], clip.slot) if is_result(clip) else clip


def counterpart(clip: Clip) -> Clip | None:
    """A result's source, or a source's latest result."""
    if is_result(clip):
        return source_of(clip)
    others = (Clip(action, clip.slot) for action in bpy.data.actions)
    found = [other for other in others if is_result(other) and source_of(other) == clip]
    return max(found, key=lambda result: _record(result.action)["serial"], default=None)


def report_of(clip: Clip) -> Report | None:
    if not is_result(clip) or _record(clip.action)["version"] > VERSION:
        return None
    return Report(**json.loads(_record(clip.action)["report"]))


def is_edited(clip: Clip) -> bool:
    return bool(_record(clip.action)["fingerprint"] != _fingerprint(clip.action))


def is_reshaped(clip: Clip) -> bool:
    """Whether the edits reach the curves, unlike a new name or a marker."""
    return not _record(clip.action)["fingerprint"].startswith(_curves_fingerprint(clip.action))


def key_frames(clip: Clip) -> Array:
    """The key poses as they are now, with the user's edits."""
    passed = _passed_through(clip) if is_result(clip) else set()
    frames = [
        keys.get(curve, "co")[keys.get(curve, "type") != keys.GENERATED, 0]
        for curve in clip.curves
        if (curve.data_path, curve.array_index) not in passed
    ]
    return np.unique(np.concatenate([np.empty(0, np.float32), *frames])).astype(float)


def check_version(clip: Clip) -> None:
    if is_result(clip) and _record(clip.action)["version"] > VERSION:
        raise KeyposeError(f'"{clip.action.name}" was made by a newer Keypose: update it')


def adopt(
    obj: bpy.types.Object, result: Clip, base: Clip, rekeyed: set[tuple[str, int]], report: Report
) -> None:
    """Make a rekeyed copy of `base` the armature's result, in place of an untouched one."""
    previous, source = playing.current(obj), source_of(base)
    assert previous is not None
    latest = counterpart(source)
    serial = _record(latest.action)["serial"] + 1 if latest else 1
    paths = {(curve.data_path, curve.array_index) for curve in base.curves}
    passed = (_passed_through(base) if is_result(base) else paths) - rekeyed
    untouched = is_result(previous) and not is_edited(previous)
    # A partial result carries the edits of the one before, so it is never spare either.
    inherits_edits = is_result(base) and not untouched

    playing.assign(obj, result)
    old = previous.action
    if untouched and old.users == old.use_fake_user and not old.library:
        bpy.data.actions.remove(old)
    if not source.action.library:
        source.action.use_fake_user = True
    result.action.use_fake_user = True
    result.action.name = source.action.name + SUFFIX
    result.action[PROPERTY] = {
        "version": VERSION,
        "source": source.action,
        "slot": source.slot,
        "serial": serial,
        "report": json.dumps(asdict(report)),
        "passed_through": json.dumps(sorted(passed)),
        "fingerprint": "" if inherits_edits else _fingerprint(result.action),
    }


def _passed_through(clip: Clip) -> set[tuple[str, int]]:
    """The curves that were copied as they were, whose keys are no key poses."""
    return {(path, index) for path, index in json.loads(_record(clip.action)["passed_through"])}


def _fingerprint(action: bpy.types.Action) -> str:
    """Changes with anything that a user would be sorry to lose, the name included."""
    extras = sorted(name for name in action.keys() if name != PROPERTY)  # noqa: SIM118
    markers = [(marker.name, marker.frame) for marker in action.pose_markers]
    whole = (action.name, extras, markers, action.use_frame_range, bool(action.asset_data))
    return f"{_curves_fingerprint(action)}{zlib.crc32(repr(whole).encode()):08x}"


def _curves_fingerprint(action: bpy.types.Action) -> str:
    digest = 0
    for clip in clips(action):
        for curve in clip.curves:
            modifiers = [modifier.type for modifier in curve.modifiers]
            setup = (curve.data_path, curve.array_index, curve.mute, curve.lock)
            digest = zlib.crc32(repr((setup, curve.extrapolation, modifiers)).encode(), digest)
            for field in keys.SHAPE_FIELDS:
                digest = zlib.crc32(keys.get(curve, field).tobytes(), digest)
    return f"{digest:08x}"
