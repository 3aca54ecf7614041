"""Writing a limb's correction into a result."""

from dataclasses import replace

import bpy
import numpy as np

from ...core.edit.breakdowns import ExistingKeys, with_breakdowns
from ...core.edit.hold import Correction
from ...core.math.curves import Curves, segments_at
from ...core.math.peaks import runs
from ...core.model.motion import SAME_FRAME, Motion
from ...core.steps import Array
from ..actions import Clip, keys, splicing
from ..store import layers
from ..subjects import joints
from ..subjects.subject import Subject
from .groups import is_smooth


def into_detail(subject: Subject, clip: Clip, motion: Motion, correction: Correction) -> None:
    """Leave the poses as they are, and let the detail layer take up the difference."""
    channels, rows = correction.channels(motion), np.flatnonzero(correction.changed)
    if len(channels) and len(rows):
        layers.cover(subject.obj, clip, curves_for(subject, clip, motion, channels), motion.times)
        wanted = replace(motion, free=np.isin(np.arange(len(motion.values)), channels))
        layers.rewrite(subject, wanted.during(slice(rows[0], rows[-1] + 1)))


def into_curves(subject: Subject, clip: Clip, motion: Motion, correction: Correction) -> None:
    """Refit the limb's curves between the keys around the correction, with breakdowns if needed."""
    channels, times = correction.channels(motion), motion.times
    if not (len(channels) and correction.changed.any()):
        return
    curves = curves_for(subject, clip, motion, channels)
    frames = np.unique(np.concatenate([keys.get(curve, "co")[:, 0] for curve in curves]))
    frames = np.union1d(frames, times[[0, -1]][~keys.is_on(frames, times[[0, -1]])])
    frames = frames[(frames >= times[0] - SAME_FRAME) & (frames <= times[-1] + SAME_FRAME)]
    touched, changed = np.zeros(len(frames) - 1, bool), times[correction.changed]
    for side in (-SAME_FRAME, SAME_FRAME):
        touched[segments_at(frames, changed + side)] = True
    spans = frames[runs(touched)]
    frames, rows = frames[_inside(spans, frames)], np.flatnonzero(_inside(spans, times))

    tables = [splicing.with_keys_at(curve, frames, times) for curve in curves]
    old = np.array([t[np.searchsorted(t["co"][:, 0], frames - SAME_FRAME)] for t in tables])
    joins = np.isin(frames, spans) & ~(keys.is_on(changed, frames))
    had = np.array([keys.is_on(keys.get(curve, "co")[:, 0], frames) for curve in curves])
    aligned = is_smooth(old) | ~had
    existing = ExistingKeys(frames, _coefficients(old), aligned.T, joins)
    fitted = with_breakdowns(existing, motion, correction, rows, channels)

    _replace_keys(curves, tables, old, fitted, spans)


def curves_for(
    subject: Subject, clip: Clip, motion: Motion, channels: Array
) -> list[bpy.types.FCurve]:
    """The channels' curves. One that is missing is made, and holds the value that the bone has."""
    owners, curves = subject.owners(), []
    for joint, component in zip(motion.joints[channels], motion.components[channels], strict=True):
        path, index = joints.path_of(owners[joint], component)
        curve = clip.curves.find(path, index=index) or clip.curves.new(path, index=index)
        if curve.is_empty:
            groups, name = clip.bag.groups, owners[joint].name
            curve.group = groups.get(name) or groups.new(name)
            value = motion.rig.still[component, joint]
            keys.write(curve, keys.straight(np.array([(motion.times[0], value)])))
        curves.append(curve)
    return curves


def _inside(spans: Array, times: Array) -> Array:
    return np.searchsorted((spans + np.array([-SAME_FRAME, SAME_FRAME])).ravel(), times) % 2 == 1


def _coefficients(table: Array) -> Array:
    """(K, 3, C) for (C, K) keys."""
    left, right = (table[side] - table["co"] for side in ("handle_left", "handle_right"))
    slopes = [
        np.divide(arm[..., 1], arm[..., 0], out=np.zeros(table.shape), where=arm[..., 0] != 0)
        for arm in (left, right)
    ]
    return np.stack([slopes[0], table["co"][..., 1], slopes[1]]).transpose(2, 0, 1)


def _replace_keys(
    curves: list[bpy.types.FCurve], tables: list[Array], old: Array, fitted: Curves, spans: Array
) -> None:
    new = keys.hermite(fitted)
    known = np.searchsorted(fitted.times, old["co"][0, :, 0] - SAME_FRAME)
    types = np.full(len(fitted.times), keys.BREAKDOWN)
    for curve, old_keys in zip(curves, old, strict=True):
        had = keys.is_on(keys.get(curve, "co")[:, 0], old_keys["co"][:, 0])
        types[known[had]] = old_keys["type"][had]
    new["type"] = types
    starts, ends = np.searchsorted(fitted.times, spans).T
    for new_keys, before, table, curve in zip(new, old, tables, curves, strict=True):
        for rows, side in ((starts, "handle_left"), (ends, "handle_right")):
            outer = before[np.searchsorted(known, rows)]
            new_keys[side][rows] = outer[side] - outer["co"] + new_keys["co"][rows]
        new_keys["interpolation"][ends] = before["interpolation"][np.searchsorted(known, ends)]
        whole = np.concatenate([table[~_inside(spans, table["co"][:, 0])], new_keys])
        curve.keyframe_points.clear()
        keys.write(curve, whole[np.argsort(whole["co"][:, 0])])
