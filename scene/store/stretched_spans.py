"""Stretches the handles of a span whose keys were moved apart or together.

The dope sheet leaves handles as long as they were, which changes the motion between the keys. With
the same shares of their span as before, they play the same motion, evenly slower or faster.
"""

import bpy
import numpy as np

from ...core.model.motion import SAME_FRAME
from ...core.steps import Array
from ..actions import Clip, keys, stack, stamps
from . import followed

SPANS = "spans"  # a memo of each curve's spans, as they were last followed
# The columns of those: the two keys' stamps, the frames between them, and their handles' reaches.
START, END, LENGTH, REACHES = 0, 1, 2, slice(3, 5)
SIDES = ("handle_right", "handle_left")  # of a span's first key, and of its last
IN_LINE = 1e-3  # two slopes that differ by a smaller share are one tangent


def note(result: Clip) -> None:
    """Say that the handles are right for the keys as they are now."""
    if not stack.detail_of(result):
        curves = list(result.curves)
        followed.write(result, SPANS, list(map(followed.place_of, curves)), _spans(curves))


def follow(result: Clip) -> None:
    if stack.detail_of(result):  # the detail makes up for the handles
        return
    stored = followed.read(result, SPANS)
    noted = dict(zip(*stored, strict=True)) if stored else {}
    curves, is_changed = list(result.curves), False
    for curve, now in zip(curves, _spans(curves), strict=True):
        before = noted.get(followed.place_of(curve))
        if before is None or before.tobytes() != now.tobytes():
            is_changed = True
            if before is not None and not keys.is_locked(curve) and _stretch(curve, before, now):
                result.action.update_tag()
    if is_changed:
        note(result)


def _spans(curves: list[bpy.types.FCurve]) -> list[Array]:
    """A table for each curve."""
    frames, key_stamps = keys.gathered(curves, "co")[:, 0], stamps.gathered(curves)
    right, left = (keys.gathered(curves, side)[:, 0] - frames for side in SIDES)
    columns = key_stamps[:-1], key_stamps[1:], np.diff(frames), right[:-1], left[1:]
    table = np.column_stack(columns).astype(np.float32)
    # The row from one curve's last key to the next curve's first is no span.
    return [table[rows.start : max(rows.stop - 1, 0)] for rows in keys.extents(curves)]


def _stretch(curve: bpy.types.FCurve, before: Array, now: Array) -> bool:
    """Returns whether a handle was changed."""
    spans, reaches = _wanted_reaches(before, now)
    if not len(spans):
        return False
    table = keys.read(curve)
    is_curved = table["interpolation"][spans] == keys.BEZIER
    stretched = np.zeros(len(table), bool)
    for side, rows, reach in zip(SIDES, (spans, spans + 1), reaches.T, strict=True):
        # Blender works out the other types of handle itself.
        is_set = is_curved & np.isin(table[side + "_type"][rows], (keys.FREE, keys.ALIGNED))
        table[side][rows[is_set], 0] = (table["co"][rows, 0] + reach)[is_set]
        stretched[rows[is_set]] = True
    # Where the speed changes at a key, Blender would turn aligned handles into line again.
    kinds = np.where(_are_in_line(table), keys.ALIGNED, keys.FREE)
    for side in SIDES:
        stretched &= np.isin(table[side + "_type"], (keys.FREE, keys.ALIGNED))
    for side in SIDES:
        table[side + "_type"][stretched] = kinds[stretched]
        for field in (side, side + "_type"):
            curve.keyframe_points.foreach_set(field, table[field].ravel())
    return True


def _wanted_reaches(before: Array, now: Array) -> tuple[Array, Array]:
    """The spans of `now` whose length has changed without their handles, and (n, 2) for those."""
    # A span with a key of the user's has no stamps to be known by, and a hold has no motion.
    before = before[(np.abs(before[:, END] - before[:, START]) > 0) & (before[:, LENGTH] > 0)]
    if not len(before):
        return np.zeros(0, int), np.zeros((0, 2))
    # Complex numbers let numpy sort and search pairs.
    old, new = (table[:, START] + 1j * table[:, END] for table in (before, now))
    order = old.argsort()
    rows = order[old[order].searchsorted(new).clip(max=len(old) - 1)]
    lengths, old_lengths = now[:, LENGTH], before[rows, LENGTH]
    reaches = before[rows, REACHES] * (lengths / old_lengths)[:, None]
    # Pasted copies of a span share its stamps, and each may have a length of its own.
    old_sizes, sizes = (table[:, START] + 1j * table[:, LENGTH] for table in (before, now))
    is_stretched = (old[rows] == new) & ~np.isin(sizes, old_sizes) & (lengths > 0)
    is_stretched &= (np.abs(reaches - now[:, REACHES]) > SAME_FRAME).any(1)
    return np.flatnonzero(is_stretched), reaches[is_stretched]


def _are_in_line(table: Array) -> Array:
    right, left = (table[side].astype(float) - table["co"] for side in SIDES)
    rises = right[:, 1] * left[:, 0], left[:, 1] * right[:, 0]
    rounding = 2 * np.abs(np.spacing(table["co"][:, 1])) * (right[:, 0] - left[:, 0])
    return np.asarray(np.abs(rises[0] - rises[1]) <= IN_LINE * np.abs(rises[0]) + rounding)
