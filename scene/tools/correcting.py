"""Writing a limb's correction from Hold Contacts or Move Limb into a result.

`motion` has the corrected values, and `correction` says on which joints and frames they changed.
A layered result takes them into its detail, and a plain one is refitted around them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import bpy
import numpy as np

from ...core.edit.breakdowns import ExistingKeys, with_breakdowns
from ...core.edit.hold import Correction
from ...core.math.curves import Curves, segments_at
from ...core.math.peaks import runs
from ...core.model.motion import SAME_FRAME, Motion
from ...core.steps import Array
from .. import results
from ..actions import Clip, keys, splicing, stamps
from ..store import following, history, layers, pairing, timing
from ..subjects import joints
from ..subjects.subject import Subject
from . import ranges
from .groups import is_smooth

NO_FRAMES = np.zeros(0)


@contextmanager
def as_one_edit(block: bpy.types.ID, clip: Clip, posed: tuple[float, ...] = ()) -> Iterator[None]:
    """The context in which a tool writes an edit of its own, apart from those made by hand.

    A new fit makes no main poses of its keys, except on the result's frames in `posed`.
    """
    close_edit(block, clip)
    yield
    close_edit(block, clip, posed)


def close_edit(block: bpy.types.ID, clip: Clip, posed: tuple[float, ...] | None = None) -> None:
    """Store what was changed since the baseline as one edit, keyed on `posed` if that is given.

    This stamps the keys anew, so any that were read before must be read again.
    """
    clip = pairing.as_named(block, clip)
    earlier, latest = history.split_changes(block, clip)
    if latest:
        edits = [*earlier, latest if posed is None else replace(latest, frames=posed)]
        history.rebase(block, clip, history.snapshot_of(clip), edits, timing.read(clip))
        following.note(clip, is_new=True)


def into_detail(subject: Subject, clip: Clip, motion: Motion, correction: Correction) -> None:
    """Leave the poses as they are, and let the detail layer take up the difference."""
    channels, rows = correction.channels(motion), np.flatnonzero(correction.changed)
    if len(channels) and len(rows):
        layers.cover(subject.obj, clip, curves_for(subject, clip, motion, channels), motion.times)
        wanted = replace(motion, free=np.isin(np.arange(len(motion.values)), channels))
        layers.rewrite(subject, wanted.during(slice(rows[0], rows[-1] + 1)))


def into_curves(
    subject: Subject,
    clip: Clip,
    motion: Motion,
    correction: Correction,
    cuts: Array = NO_FRAMES,
    exact: Array = NO_FRAMES,
) -> None:
    """Refit the limb's curves between the keys around the correction, with breakdowns if needed.

    The frames in `cuts` and `exact` get keys in any case, and the latter hold the motion's pose.
    """
    channels, times = correction.channels(motion), motion.times
    if not (len(channels) and correction.changed.any()):
        return
    key_poses = results.key_frames(clip)
    curves = curves_for(subject, clip, motion, channels)

    # The frames on which any of the curves has a key, from end to end of the motion.
    frames = np.unique(np.concatenate([keys.get(curve, "co")[:, 0] for curve in curves]))
    frames = ranges.with_keys(frames, np.unique([*times[[0, -1]], *cuts, *exact]))
    frames = frames[(frames >= times[0] - SAME_FRAME) & (frames <= times[-1] + SAME_FRAME)]

    # Only the spans of segments that hold a changed frame are refitted.
    is_touched, changed_times = np.zeros(len(frames) - 1, bool), times[correction.changed]
    for side in (-SAME_FRAME, SAME_FRAME):
        is_touched[segments_at(frames, changed_times + side)] = True
    spans = frames[runs(is_touched)]
    frames, rows = frames[_inside(spans, frames)], np.flatnonzero(_inside(spans, times))

    # Give every curve a key on each of those frames, without changing its shape.
    tables = [splicing.with_keys_at(curve, frames, times) for curve in curves]
    old = np.array([t[np.searchsorted(t["co"][:, 0], frames - SAME_FRAME)] for t in tables])
    joins = np.isin(frames, spans) & ~(keys.is_on(changed_times, frames))
    had_key = np.array([keys.is_on(keys.get(curve, "co")[:, 0], frames) for curve in curves])
    aligned = is_smooth(old) | ~had_key
    is_exact = (np.abs(frames - exact[:, None]) <= SAME_FRAME).any(0)
    existing = ExistingKeys(frames, _coefficients(old), aligned.T, joins, is_exact)
    fitted = with_breakdowns(existing, motion, correction, rows, channels)

    _replace_keys(curves, tables, old, fitted, spans)
    timing.stamp_new_keys(clip)
    # Only this limb has the new breakdowns, so they are no key poses.
    added = np.setdiff1d(fitted.times.astype(np.float32), key_poses)
    results.set_part_frames(clip, np.union1d(results.part_frames(clip), added))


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
    """Which times lie within one of the (n, 2) ascending spans, ends included."""
    return np.searchsorted((spans + np.array([-SAME_FRAME, SAME_FRAME])).ravel(), times) % 2 == 1


def _coefficients(table: Array) -> Array:
    """(K, 3, C): the left slope, the value and the right slope of (C, K) Blender keys."""
    left, right = (table[side] - table["co"] for side in ("handle_left", "handle_right"))
    slopes = [
        np.divide(arm[..., 1], arm[..., 0], out=np.zeros(table.shape), where=arm[..., 0] != 0)
        for arm in (left, right)
    ]
    return np.stack([slopes[0], table["co"][..., 1], slopes[1]]).transpose(2, 0, 1)


def _replace_keys(
    curves: list[bpy.types.FCurve], tables: list[Array], old: Array, fitted: Curves, spans: Array
) -> None:
    """Write the fitted keys within the spans, and the keys of `tables` outside them.

    `old` are the (C, K) keys that are replaced. Their types stay, and added keys are breakdowns.
    The ends of a span keep their outer handles, so the curves beyond it do not change.
    """
    new = keys.hermite(fitted)
    old_rows = np.searchsorted(fitted.times, old["co"][0, :, 0] - SAME_FRAME)
    types = np.full(len(fitted.times), keys.BREAKDOWN)
    for curve, old_keys in zip(curves, old, strict=True):
        had_key = keys.is_on(keys.get(curve, "co")[:, 0], old_keys["co"][:, 0])
        types[old_rows[had_key]] = old_keys["type"][had_key]
    new["type"] = types
    starts, ends = np.searchsorted(fitted.times, spans).T
    for new_keys, before, table, curve in zip(new, old, tables, curves, strict=True):
        for rows, side in ((starts, "handle_left"), (ends, "handle_right")):
            outer = before[np.searchsorted(old_rows, rows)]
            new_keys[side][rows] = outer[side] - outer["co"] + new_keys["co"][rows]
        for field in stamps.FIELDS:
            new_keys[field][old_rows] = before[field]
        new_keys["interpolation"][ends] = before["interpolation"][np.searchsorted(old_rows, ends)]
        whole = np.concatenate([table[~_inside(spans, table["co"][:, 0])], new_keys])
        curve.keyframe_points.clear()
        keys.write(curve, _with_aligned_ends(whole[np.argsort(whole["co"][:, 0])]))


def _with_aligned_ends(table: Array) -> Array:
    """Turn a curve's two outermost handles into line, or Blender would turn the inner ones."""
    for end, outer, inner in (
        (0, "handle_left", "handle_right"),
        (-1, "handle_right", "handle_left"),
    ):
        point = table["co"][end]
        reach, rise = table[inner][end] - point
        if reach and table[outer + "_type"][end] == keys.ALIGNED:
            table[outer][end, 1] = point[1] + (table[outer][end, 0] - point[0]) * rise / reach
    return table
