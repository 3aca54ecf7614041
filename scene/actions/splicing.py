"""Cutting and joining keys without moving the curve."""

import bpy
import numpy as np

from ...core.model.motion import SAME_FRAME
from ...core.steps import Array
from . import keys


def with_keys_at(
    curve: bpy.types.FCurve, times: Array, samples: Array, found: Array | None = None
) -> Array:
    """The curve's keys, with more where needed so that there is one at each of the times.

    Part of an easing is no easing, so one that is cut is kept on the clip's `samples`.
    `found` are some of its keys around the times, if the others are not wanted.
    """
    found = keys.read(curve) if found is None else found
    frames, kinds = found["co"][:, 0], found["interpolation"]
    missing = times[~keys.is_on(frames, times)]
    if not len(missing):
        return found
    _freeze_handles(found)
    if missing[-1] > frames[-1]:
        kinds[-1] = keys.LINEAR
    before = np.searchsorted(frames, missing) - 1
    cut_kinds = np.where(before < 0, keys.LINEAR, kinds[before])
    plain = missing[cut_kinds != keys.BEZIER]
    if len(eased := before[cut_kinds > keys.BEZIER]):
        kinds[eased] = keys.LINEAR
        inside = np.isin(np.searchsorted(frames, samples) - 1, eased)
        taken = keys.is_on(np.union1d(frames, plain), samples)
        plain = np.union1d(plain, samples[inside & ~taken])
    places = np.searchsorted(frames, plain)
    new = keys.straight(np.column_stack([plain, [curve.evaluate(time) for time in plain.tolist()]]))
    new["interpolation"] = np.where(places > 0, kinds[places - 1], keys.LINEAR)
    found = np.insert(found, places, new)
    for time in missing[cut_kinds == keys.BEZIER].tolist():
        found = split_bezier(found[None], time)[0]
    return found


def spliced(
    base: bpy.types.FCurve, inner: Array, edges: Array, maps: Array, samples: Array
) -> Array:
    """The base curve's keys outside, and the inner keys in their own range.

    `edges` are the samples next to that range, where the base is held if it doesn't meet the inner
    keys. `maps` holds a factor and an offset for the part before and for the part after.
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


def _freeze_handles(found: Array) -> None:
    """Blender would move automatic handles once their neighbours change."""
    for field in ("handle_left_type", "handle_right_type"):
        kinds = found[field]
        kinds[kinds == keys.VECTOR] = keys.FREE
        kinds[kinds != keys.FREE] = keys.ALIGNED


def split_bezier(found: Array, time: float) -> Array:
    """(C, K) keys on shared frames, with one more at the time: de Casteljau's construction."""
    index = int(np.searchsorted(found["co"][0, :, 0], time))
    found = np.insert(found, index, keys.straight(np.array([(time, 0)])), 1)
    before, new, after = found[:, index - 1], found[:, index], found[:, index + 1]
    for each in (before, after):
        _freeze_handles(each)
    start, end = before["co"].astype(float), after["co"].astype(float)
    arms = np.array([before["handle_right"] - start, after["handle_left"] - end])
    arms /= np.maximum(np.abs(arms[..., :1]) / (end - start)[:, :1], 1)  # as Blender plays them
    controls = np.array([start, start + arms[0], end + arms[1], end])
    offsets = list(map(tuple, (controls[..., 0].T - time).tolist()))
    roots = {each: _root(each) for each in set(offsets)}
    share = np.array([[roots[each]] for each in offsets])
    first = controls[:-1] + share * np.diff(controls, axis=0)
    second = first[:-1] + share * np.diff(first, axis=0)
    before["handle_right"], after["handle_left"] = first[0], first[2]
    new["co"][:, 1] = (second[0] + share * (second[1] - second[0]))[:, 1]
    new["handle_left"], new["handle_right"] = second
    new["handle_left_type"] = new["handle_right_type"] = keys.ALIGNED
    new["interpolation"] = keys.BEZIER
    return found


def _root(x: tuple[float, ...]) -> float:
    """Where a cubic with these control values is zero."""
    roots = np.roots(
        [x[3] - 3 * x[2] + 3 * x[1] - x[0], 3 * (x[2] - 2 * x[1] + x[0]), 3 * (x[1] - x[0]), x[0]]
    )
    return float(roots[np.argmin(np.abs(roots - np.clip(roots.real, 0, 1)))].real)
