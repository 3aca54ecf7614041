"""The stored format of what a result remembers, and the steps from its earlier versions."""

import json
import zlib
from typing import Any

import bpy

from ..core.measure.report import Report
from . import fingerprint, keys
from .actions import clips, stored_clip

PROPERTY = "keypose"
Record = dict[str, Any]


def _from_1(record: Record) -> Record:
    """Version 1's checksums missed many edits, so its results never count as untouched."""
    shape = record["fingerprint"][:8]
    return record | {"fingerprint": "", "shape": shape, "names": "{}"}


UPGRADES = {1: _from_1}
VERSION = len(UPGRADES) + 1


def read(action: bpy.types.Action) -> Record | None:
    """The record in today's format, or in a later one. The file keeps what it has."""
    stored = action.get(PROPERTY)
    if not (hasattr(stored, "get") and stored.get("source")):
        return None
    record = dict(stored.items()) | {"slot": stored_clip(action, stored["slot"]).slot}
    for version in range(record["version"], VERSION):
        record = UPGRADES[version](record) | {"version": version + 1}
    return record


def report(record: Record) -> Report:
    return Report.restored(json.loads(record["report"]))


def whole(action: bpy.types.Action) -> str:
    """Changes with any edit, the name included."""
    return fingerprint.of([action], ignore=PROPERTY)


def shape(action: bpy.types.Action) -> str:
    """Changes with any edit to the curves."""
    return fingerprint.of([curve for clip in clips(action) for curve in clip.curves])


def has_shape(action: bpy.types.Action, stored: str) -> bool:
    return stored == (_shape_1(action) if len(stored) == 8 else shape(action))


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
