"""Cutting and joining keys without moving the curve."""

import bpy
import numpy as np

from ..core.steps import Array
from . import keys
from .keys import SAME_FRAME


def with_keys_at(curve: bpy.types.FCurve, times: Array) -> Array:
    """The curve's keys, with more where needed so that there is one at each of the times."""
    found = keys.read(curve)
    frames = found["co"][:, 0]
    missing = times[
        np.abs(frames[np.searchsorted(frames, times + SAME_FRAME) - 1] - times) > SAME_FRAME
    ]
    if len(missing):
        _freeze_handles(found)
    for time in missing.tolist():
        found = _cut(curve, found, time)
    return found


def spliced(base: bpy.types.FCurve, inner: Array, edges: Array, maps: Array) -> Array:
    """The base curve's keys outside, and the inner keys in their own range.

    `edges` are the samples next to that range, where the base is held if it doesn't meet the inner
    keys. `maps` holds a factor and an offset for the part before and for the part after.
    """
    joins = inner["co"][[0, -1], 0].astype(float)
    played = np.array([base.evaluate(time) for time in joins]) * maps[:, 0] + maps[:, 1]
    meets = np.isclose(played, inner["co"][[0, -1], 1], rtol=1e-6, atol=1e-6) | (edges == joins)
    cuts = np.where(meets, joins, edges)
    outer = with_keys_at(base, cuts)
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


def _cut(curve: bpy.types.FCurve, found: Array, time: float) -> Array:
    index = int(np.searchsorted(found["co"][:, 0], time))
    new = found[[max(index - 1, 0)]]
    new["handle_left_type"] = new["handle_right_type"] = keys.FREE
    new["type"] = keys.KEYFRAME
    kind = new["interpolation"][0]
    if index in (0, len(found)):
        if index:
            found["interpolation"][-1] = keys.LINEAR
        new["interpolation"] = keys.LINEAR
    elif kind == keys.BEZIER:
        _split_bezier(found[index - 1], new[0], found[index], time)
        return np.insert(found, index, new)
    elif kind not in (keys.CONSTANT, keys.LINEAR):
        # Part of an easing is no easing, so the segment is kept frame by frame.
        start, end = found["co"][index - 1 : index + 1, 0]
        frames = np.union1d(np.arange(np.floor(start) + 1, end), [time])
        found["interpolation"][index - 1] = new["interpolation"] = keys.LINEAR
        return np.insert(found, index, _sampled(curve, new, frames))
    return np.insert(found, index, _sampled(curve, new, np.array([time])))


def _sampled(curve: bpy.types.FCurve, template: Array, frames: Array) -> Array:
    new = template.repeat(len(frames))
    new["co"] = [(frame, curve.evaluate(frame)) for frame in frames.tolist()]
    new["handle_left"], new["handle_right"] = new["co"] - (1 / 3, 0), new["co"] + (1 / 3, 0)
    return new


def _split_bezier(before: np.void, new: np.void, after: np.void, time: float) -> None:
    """De Casteljau's construction, after shortening the handles as Blender does."""
    start, end = before["co"].astype(float), after["co"].astype(float)
    arms = np.array([before["handle_right"] - start, after["handle_left"] - end])
    arms /= np.maximum(np.abs(arms[:, :1]) / (end[0] - start[0]), 1)
    controls = np.array([start, start + arms[0], end + arms[1], end])
    x = controls[:, 0] - time
    roots = np.roots(
        [x[3] - 3 * x[2] + 3 * x[1] - x[0], 3 * (x[2] - 2 * x[1] + x[0]), 3 * (x[1] - x[0]), x[0]]
    )
    share = roots[np.argmin(np.abs(roots - np.clip(roots.real, 0, 1)))].real
    first = controls[:-1] + share * np.diff(controls, axis=0)
    second = first[:-1] + share * np.diff(first, axis=0)
    before["handle_right"], after["handle_left"] = first[0], first[2]
    new["handle_left"], new["handle_right"] = second
    new["co"] = time, second[0, 1] + share * (second[1, 1] - second[0, 1])
    new["handle_left_type"] = new["handle_right_type"] = keys.ALIGNED
