"""Spread Edit: fades the edit on one pose over the frames around it, or holds it over a range.

The edit's narrow bump between the neighbouring keys is taken out, the same edit is added back with
a smoothstep falloff, and the keys are refitted to that.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from ...core.edit.refit import refit
from ...core.errors import KeyposeError
from ...core.filters.spread import difference, eased_hold, smoothstep, with_difference
from ...core.math.warp import half_frames
from ...core.model.edits import Change
from ...core.model.keyed import UNMOVED, played
from ...core.model.motion import Motion
from ...core.model.sensitivity import sensitivities
from ...core.steps import Array
from ..actions import cycling, keys, playing, unkeyed
from ..store import history, pairing
from . import correcting, ranges, reach
from .groups import NEAR, Group, covering, grouped
from .target import EditedResult

NO_EDIT = 1e-4  # of rig size


def spread_edit(
    target: EditedResult, frame: float, falloff: float | None, held: Sequence[float] = ()
) -> None:
    """The edit is what was keyed on the frame, and what is posed there but not keyed yet.

    It holds in full from the frame to each of the `held` frames. Without a falloff it fades out
    towards the next main poses.
    """
    for limit in (frame, *held):
        target.check(limit)
    envelopes = _envelopes(target, min((frame, *held)), max((frame, *held)), falloff)
    corners = np.unique(envelopes.clip(target.start, target.end))
    start, end = corners[[0, -1]].tolist()
    # Blender would merge keys that are closer.
    corners = corners[(np.diff(corners, prepend=-np.inf) > NEAR) & (np.abs(corners - frame) > NEAR)]
    bends, lap = [frame, *corners.tolist()], cycling.period(target.clip)
    twin = next((f for f in (frame - lap, frame + lap) if start <= f <= end), frame)
    beside = np.array([_neighbours(curve, frame) for curve in target.curves])
    across = np.array([_neighbours(curve, twin) for curve in target.curves])
    times = np.unique([*beside.ravel(), frame])
    now = target.motion(times)
    edits = difference(now, target.unedited(now, np.array(list(target.free))), now.values)
    on_frame = _local_edit(now, edits, frame, beside)[:, now.rows(np.array(frame))]
    posed = _unkeyed(target, now, frame)
    posed *= _edited(target, now, posed)
    keyed = _edited(target, now, on_frame * _keyed_on(target, frame, bool(posed.any())))
    rows = np.flatnonzero(keyed | _edited(target, now, posed))
    if not len(rows):
        raise KeyposeError("Frame {} has no edit to spread. Change the pose first", frame)

    for block, clip in target.clips.items():
        correcting.close_edit(block, clip)
    bumps = np.where(keyed[:, None], beside, frame)
    spans = {r: (min(start, bumps[r, 0]), max(end, bumps[r, 1])) for r in rows.tolist()}
    groups = _covering(target, spans)
    before = np.concatenate([group.frames for group in groups])
    _cut(target, groups, [corner for corner in (start, end) if corner in bends[1:]])
    groups = _covering(target, spans)
    plans = [group.with_frames(*bends) for group in groups]
    frames = np.concatenate([key_times for key_times, _ in plans])
    samples = np.union1d(target.samples(groups), ranges.frames_of(start, end))
    times = np.unique([*half_frames(frames.min(), frames.max()), *frames, *times, *samples])
    poses, now = target.poses(times), target.motion(times)
    edits = difference(now, target.unedited(now, np.flatnonzero(keyed)), now.values)
    sides = {twin: across, frame: beside}
    narrow = sum(_local_edit(now, edits, *side) for side in sides.items()) * keyed[:, None]
    weights = np.max([eased_hold(times, *envelope) for envelope in envelopes], 0)
    faded = (on_frame * keyed + posed)[:, None] * weights
    goal, whole = (
        replace(
            motion,
            values=with_difference(motion, with_difference(motion, motion.values, -narrow), faded),
        )
        for motion in (poses, now)
    )
    pieces = [
        group.piece(key_times, origins, np.ones(len(key_times), bool))
        for group, (key_times, origins) in zip(groups, plans, strict=True)
    ]
    parts = refit(goal, pieces, in_world=False)
    with target.changing(groups, target.only(rows, whole.during(whole.rows(samples)))):
        for group, part, (_, origins) in zip(groups, parts, plans, strict=True):
            types = np.where(part.curves.times == frame, keys.KEYFRAME, keys.BREAKDOWN)
            group.rekey(part.curves, origins, types)
        target.note_part_frames(before[:0], np.setdiff1d(frames, [*before, frame]))
    for block, clip in target.clips.items():
        correcting.close_edit(block, clip, (frame,))


def _covering(target: EditedResult, spans: dict[int, tuple[float, float]]) -> list[Group]:
    return grouped((r, target.free[r], covering(target.free[r], *spans[r])) for r in spans)


def _cut(target: EditedResult, groups: list[Group], frames: list[float]) -> None:
    """Split the curves where the change ends, so that what lies beyond is not fitted again."""
    with target.changing(groups):
        for group in groups:
            cut = group
            for frame in frames:
                if group.frames[0] < frame < group.frames[-1]:
                    cut = cut.cut(frame, keys.BREAKDOWN)
            group.write(cut.old)


def _envelopes(target: EditedResult, first: float, last: float, falloff: float | None) -> Array:
    """(n, 4): the arguments of `eased_hold`. Across a loop's seam there is a row for each lap."""
    start, end = reach.around(target, first, last, falloff)
    lap = cycling.period(target.clip)
    if not lap or (start > target.start - NEAR and end < target.end + NEAR):
        return np.array([[start, first, last, end]])
    eases = np.array([first - start, end - last])
    eases *= min(1, max(lap - (last - first), NEAR) / eases.sum())  # so that they do not overlap
    envelope = np.array([first - eases[0], first, last, last + eases[1]])
    return envelope + np.array([[-lap], [0], [lap]])


def _neighbours(curve: bpy.types.FCurve, frame: float) -> tuple[float, float]:
    """The keys beside the one on the frame, or the frame itself where there is none."""
    on_frame, points = ranges.span(curve, frame, frame), curve.keyframe_points
    if on_frame.start == on_frame.stop:
        return frame, frame
    return points[max(on_frame.start - 1, 0)].co.x, points[min(on_frame.stop, len(points) - 1)].co.x


def _local_edit(motion: Motion, edits: Array, frame: float, beside: Array) -> Array:
    """(C, T): the edit of the key on this frame, less what the edits of its neighbours explain."""
    times, (before, after) = motion.times, beside.T[..., None]
    first, last = np.take_along_axis(edits, motion.rows(beside), 1).T[..., None]
    has_before, has_after = before < frame - NEAR, after > frame + NEAR
    share = smoothstep((times - before) / np.maximum(after - before, NEAR))
    between = first + (last - first) * share
    interpolated = np.where(has_before & has_after, between, first * has_before + last * has_after)
    inside = ((times > before) | ~has_before) & ((times < after) | ~has_after)
    return np.asarray((edits - interpolated) * inside)


def _keyed_on(target: EditedResult, frame: float, is_posed: bool) -> Array:
    """(C,): the channels whose edit is this frame's, and not one that fades out across it.

    Edits from before the last tool count only if the frame has no newer one, keyed or just posed.
    """
    newer, older = set(), set()
    for block, clip in target.clips.items():
        earlier, latest = history.split_changes(block, pairing.as_named(block, clip))
        if latest:
            newer |= {(block, path) for path, _ in _changed_on(latest, frame)}
        for edit in earlier:
            if any(abs(keyed_frame - frame) < NEAR for keyed_frame in edit.frames):
                older |= {(block, path) for path, _ in _changed_on(edit, frame)}
    paths = newer if newer or is_posed else older
    return np.array([(c.block, c.path) in paths for c in target.channels.values()])


def _changed_on(edit: Change, frame: float) -> list[Any]:
    """The places of the curves whose value the edit changes on the frame."""
    times = np.array([frame])
    return [
        place
        for place, after in edit.after.keys.items()
        if abs(played(after, times) - played(edit.before.keys[place], times))[0] > UNMOVED
    ]


def _edited(target: EditedResult, motion: Motion, edit: Array) -> Array:
    """(C,): the free channels of the properties that the edit changes."""
    free = np.isin(np.arange(len(edit)), list(target.free))
    changes = free & (np.abs(edit) * sensitivities(motion) > NO_EDIT)
    return np.asarray(free & np.isin(motion.properties, motion.properties[changes]))


def _unkeyed(target: EditedResult, motion: Motion, frame: float) -> Array:
    """(C,): the pose change that is not keyed yet, if the playhead is on the frame."""
    scene, block = bpy.context.scene, next(iter(target.clips))
    if abs(playing.action_frames(block, scene.frame_float) - frame) > NEAR:
        return np.zeros(len(target.curves))
    posed = _shown(target)
    with unkeyed.kept():
        keyed = _shown(target)
    return difference(motion, keyed, posed)[:, 0]


def _shown(target: EditedResult) -> Array:
    """(C, 1): the values that the properties have now."""
    values = []
    for channel in target.channels.values():
        value = channel.block.path_resolve(channel.path)
        values.append(value[channel.curve.array_index] if hasattr(value, "__len__") else value)
    return np.array(values)[:, None]
