"""Cutting and joining keys without moving the curve."""

import bpy
import numpy as np

from ...core.math import bezier
from ...core.model.motion import SAME_FRAME
from ...core.steps import Array
from . import keys


def with_keys_at(
    curve: bpy.types.FCurve, times: Array, samples: Array, table: Array | None = None
) -> Array:
    """The curve's keys, with more where needed so that there is one at each of the times.

    An easing segment cannot be split, so one that is cut becomes linear keys on the clip's
    `samples`. Pass a `table` of the keys around the times to work on those alone.
    """
    table = keys.read(curve) if table is None else table
    frames, kinds = table["co"][:, 0], table["interpolation"]
    missing = times[~keys.is_on(frames, times)]
    if not len(missing):
        return table
    _freeze_handles(table)
    if missing[-1] > frames[-1]:
        kinds[-1] = keys.LINEAR
    before = np.searchsorted(frames, missing) - 1
    cut_kinds = np.where(before < 0, keys.LINEAR, kinds[before])
    sampled = missing[cut_kinds != keys.BEZIER]
    if len(eased := before[cut_kinds > keys.BEZIER]):
        kinds[eased] = keys.LINEAR
        inside = np.isin(np.searchsorted(frames, samples) - 1, eased)
        taken = keys.is_on(np.union1d(frames, sampled), samples)
        sampled = np.union1d(sampled, samples[inside & ~taken])
    places = np.searchsorted(frames, sampled)
    new = keys.straight(
        np.column_stack([sampled, [curve.evaluate(time) for time in sampled.tolist()]])
    )
    new["interpolation"] = np.where(places > 0, kinds[places - 1], keys.LINEAR)
    table = np.insert(table, places, new)
    for time in missing[cut_kinds == keys.BEZIER].tolist():
        table = split_bezier(table[None], time)[0]
    return table


def spliced(
    base: bpy.types.FCurve, inner: Array, edges: Array, maps: Array, samples: Array
) -> Array:
    """The `inner` keys over their range, and the base curve's keys before and after it.

    `edges` are the two samples just outside that range. Where the base does not meet the inner
    keys, it is cut there and joined to them by a straight line. `maps` is (2, 2): a factor and an
    offset for the base's values before the range, and for those after it.
    """
    joins = inner["co"][[0, -1], 0].astype(float)
    played = np.array([base.evaluate(time) for time in joins]) * maps[:, 0] + maps[:, 1]
    meets = np.isclose(played, inner["co"][[0, -1], 1], rtol=1e-6, atol=1e-6) | (edges == joins)
    cuts = np.where(meets, joins, edges)
    outer = with_keys_at(base, np.unique(cuts), samples)
    _freeze_handles(outer)
    frames = outer["co"][:, 0]
    before, after = outer[frames <= cuts[0] + SAME_FRAME], outer[frames >= cuts[1] - SAME_FRAME]
    for part, (factor, offset) in zip((before, after), maps, strict=True):
        for field in ("co", "handle_left", "handle_right"):
            part[field][:, 1] = part[field][:, 1] * factor + offset

    inner = inner.copy()
    inner["handle_left_type"][[0, -1]] = inner["handle_right_type"][[0, -1]] = keys.FREE
    if meets[0]:
        inner["handle_left"][0], before = before["handle_left"][-1], before[:-1]
    else:
        before["interpolation"][-1] = keys.LINEAR
    if meets[1]:
        for field in ("handle_right", "interpolation", "easing", "back", "amplitude", "period"):
            inner[field][-1] = after[field][0]
        after = after[1:]
    else:
        inner["interpolation"][-1] = keys.LINEAR
    return np.concatenate([before, inner, after])


def _freeze_handles(table: Array) -> None:
    """Make automatic handles manual, as Blender would move them once their neighbours change."""
    for field in ("handle_left_type", "handle_right_type"):
        kinds = table[field]
        kinds[kinds == keys.VECTOR] = keys.FREE
        kinds[kinds != keys.FREE] = keys.ALIGNED


def split_bezier(table: Array, time: float) -> Array:
    """(C, K) keys on shared frames, with one more at the time and the same shape."""
    index = int(np.searchsorted(table["co"][0, :, 0], time))
    table = np.insert(table, index, keys.straight(np.array([(time, 0)])), 1)
    before, new, after = table[:, index - 1], table[:, index], table[:, index + 1]
    _freeze_handles(before)
    _freeze_handles(after)
    start, end = before["co"].astype(float), after["co"].astype(float)
    out, into = before["handle_right"] - start, after["handle_left"] - end
    points = bezier.control_points(start, out, into, end)
    left, right = bezier.split(points, bezier.parameter_at(points[..., :1], time))
    before["handle_right"], new["handle_left"] = left[1:3]
    new["handle_right"], after["handle_left"] = right[1:3]
    new["co"][:, 1] = left[3, :, 1]
    new["handle_left_type"] = new["handle_right_type"] = keys.ALIGNED
    new["interpolation"] = keys.BEZIER
    return table
