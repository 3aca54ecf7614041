"""Makes the span between a pose and its duplicate stand still.

A duplicate has the slopes of its original, so the curve would swing between the two. Their inner
handles become Vector handles, once. When the duplicate goes, the key gets its own handles back.
"""

from typing import Any

import bpy
import numpy as np

from ...core.steps import Array
from ..actions import Clip, keys, stamps
from . import followed

HOLDS = "holds"  # by curve and stamp: how many spans it holds, and the handles that it had
SIDES = ("handle_left", "handle_right")
Holds = dict[str, dict[str, Any]]


def follow(result: Clip) -> None:
    stored = followed.read(result, HOLDS)
    before: dict[str, Holds] = stored.header if stored else {}
    curves, now = list(result.curves), {}
    key_stamps = stamps.gathered(curves)
    if not (before or (key_stamps[:-1] == key_stamps[1:]).any()):
        return
    for curve, rows in zip(curves, keys.extents(curves), strict=True):
        place = followed.place_of(curve)
        if holds := _follow_curve(curve, key_stamps[rows], before.get(place, {})):
            now[place] = holds
    if now != before:
        followed.write(result, HOLDS, now)
        result.action.update_tag()


def _follow_curve(curve: bpy.types.FCurve, key_stamps: Array, before: Holds) -> Holds:
    if keys.is_locked(curve):
        return before
    starts = np.flatnonzero(key_stamps[:-1] == key_stamps[1:])
    if not (len(starts) or before):
        return {}
    points = curve.keyframe_points
    holds: Holds = {}
    for stamp in set(key_stamps[starts].tolist()):
        rows, old = starts[key_stamps[starts] == stamp].tolist(), before.get(repr(stamp))
        handles = old["handles"] if old else _handles(points[rows[0]])
        holds[repr(stamp)] = {"count": len(rows), "handles": handles}
    for stamp_name, hold in (before | holds).items():
        if before.get(stamp_name) != holds.get(stamp_name):
            for row in np.flatnonzero(key_stamps == float(stamp_name)).tolist():
                _set_handles(points[row], (row - 1 in starts, row in starts), hold["handles"])
    return holds


def _handles(key: bpy.types.Keyframe) -> list[Any]:
    """Each side's type, and its offset from the key."""
    return [[getattr(key, f"{side}_type"), list(getattr(key, side) - key.co)] for side in SIDES]


def _set_handles(key: bpy.types.Keyframe, are_held: tuple[bool, bool], handles: list[Any]) -> None:
    for side, is_held, (kind, (reach, rise)) in zip(SIDES, are_held, handles, strict=True):
        was_held = getattr(key, f"{side}_type") == "VECTOR"
        # Blender would align an outer handle with the flat one.
        setattr(key, f"{side}_type", "VECTOR" if is_held else "FREE" if any(are_held) else kind)
        if is_held or was_held:
            setattr(key, side, (key.co.x + reach, key.co.y + (0 if is_held else rise)))
