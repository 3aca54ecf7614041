"""Turns fitted curves into Blender keys, and joins them to the keys outside the fitted range."""

from typing import Any

import bpy
import numpy as np

from ...core.math import rotations
from ...core.math.curves import VALUE, Curves, Part
from ...core.model.edits import span_of
from ...core.model.motion import SAME_FRAME, Motion
from ...core.model.report import Report
from ...core.model.rig import ROTATION
from ...core.options import Options
from ...core.pipeline import Result
from ...core.steps import Array, Steps
from ..actions import cycling, keys, splicing
from ..actions.copying import AddedCurve
from ..actions.slots import Clips
from ..subjects.subject import Subject
from . import reading
from .adding import added_curves


def key_types(frames: Array, report: Report) -> Array:
    """Main poses are keyframes or extremes, and all between them breakdowns."""
    if not report.main_poses:
        return np.full(len(frames), keys.KEYFRAME)
    main = [pose.frame for pose in report.main_poses]
    extreme = [pose.frame for pose in report.main_poses if "EXTREME" in pose.kinds]
    types = np.where(np.isin(frames, main), keys.KEYFRAME, keys.BREAKDOWN)
    return np.where(np.isin(frames, extreme), keys.EXTREME, types)


def reduced(motion: Motion, part: Part, types: Array) -> list[Array]:
    """Each channel's keys. A still location, scale or number needs only one."""
    table, coefficients = keys.hermite(part.curves), part.curves.coefficients
    table["type"] = types
    channel_keys = list(table)
    moves = np.ptp(coefficients[:, VALUE], axis=0).astype(bool) | coefficients[:, ::2].any((0, 1))
    properties = motion.properties[part.channels]
    is_rotation = motion.is_rotation[part.channels]
    for row in np.flatnonzero(~is_rotation & ~np.isin(properties, properties[moves])):
        channel_keys[row] = channel_keys[row][:1]
    return channel_keys


def marked(source: bpy.types.FCurve, frames: Array, types: Array, samples: Array) -> Array:
    """The curve's keys from the first key pose to the last, with all others typed as generated."""
    source_keys = splicing.with_keys_at(source, frames, samples)
    times = source_keys["co"][:, 0]
    source_keys["type"] = np.where(
        keys.is_on(frames, times),
        types[np.searchsorted(frames, times + SAME_FRAME) - 1],
        keys.GENERATED,
    )
    return source_keys[(times >= frames[0] - SAME_FRAME) & (times <= frames[-1] + SAME_FRAME)]


def new_keys(
    subject: Subject,
    source: Clips,
    base: Clips,
    motion: Motion,
    result: Result,
    mark: bool,
    edited: bool = False,
    altered: bool = False,
) -> Steps[dict[bpy.types.FCurve, Array]]:
    """All keys for the free curves of `base`: new ones in the motion's range, old ones outside.

    If the motion is `edited`, `base` stands in for the source. If it is `edited` or `altered` by
    the options, the source's keys do not show it, so `mark` keys the motion's own samples.
    """
    source = base if edited else source
    sources, targets = (
        {channel_id: channel.curve for channel_id, channel in subject.channels(clips).items()}
        for clips in (source, base)
    )
    # Curves that the user has since muted, locked or deleted in an earlier result stay that way.
    new: dict[Any, Array] = {}
    for part in result.parts:
        frames, types = part.curves.times, key_types(part.curves.times, result.report)
        for channel, fitted in zip(part.channels, reduced(motion, part, types), strict=True):
            if (channel_id := motion.ids[channel]) in targets and not targets[channel_id].lock:
                new[channel_id] = fitted
                if mark and (edited or altered):
                    new[channel_id] = _marked_motion(motion, channel, fitted)
                elif mark:
                    new[channel_id] = marked(sources[channel_id], frames, types, motion.times)
                if mark:
                    yield keys.WRITING
        yield keys.WRITING
    ends = result.parts[0].curves.times[[0, -1]]
    extrapolated = [
        channel_id for channel_id in new if sources[channel_id].extrapolation == "LINEAR"
    ]
    if extrapolated and not mark:
        unwrappings = _unwrappings(motion, ends, new, sources)
        for channel_id in extrapolated:
            new[channel_id] = _extrapolating(
                sources[channel_id], _spanning(new[channel_id], ends), unwrappings[channel_id]
            )

    spans = np.array([c.range() for clip in source.values() for c in clip.curves if keys.points(c)])
    if edited:  # a trim leaves the lone keys of still curves outside, where they stay
        spans = np.array(span_of(spans))
        for channel_id, fitted in new.items():
            if len(fitted) == 1 == len(targets[channel_id].keyframe_points):
                shift = targets[channel_id].range()[0] - fitted["co"][0, 0]
                for field in ("co", "handle_left", "handle_right"):
                    fitted[field][0, 0] += shift
    has_keys_outside = np.array([ends[0] - spans.min(), spans.max() - ends[1]]) > SAME_FRAME
    if has_keys_outside.any():
        samples, _ = yield from reading.timeline(source.values(), Options())
        beside = np.searchsorted(samples, ends + np.array([-SAME_FRAME, SAME_FRAME])) - (1, 0)
        edges = np.where(has_keys_outside, samples.take(beside, mode="clip"), ends)
        unwrappings = _unwrappings(motion, ends, new, targets)
        for channel_id, fitted in new.items():
            inner = _spanning(fitted, ends)
            new[channel_id] = splicing.spliced(
                targets[channel_id], inner, edges, unwrappings[channel_id], samples
            )
            yield keys.WRITING
    return {targets[channel_id]: fitted for channel_id, fitted in new.items()}


def trimmed_keys(
    subject: Subject, base: Clips, motion: Motion, result: Result, mark: bool
) -> Steps[tuple[dict[bpy.types.FCurve, Array], dict[bpy.types.FCurve, Array], list[AddedCurve]]]:
    """For a result that ends where the motion does, such as a loop.

    Returns the fitted keys, the other curves' keys cut to that range, and the curves to add.
    """
    targets, ends = subject.channels(base), motion.times[[0, -1]]
    new = {}
    for part in result.parts:
        types = key_types(part.curves.times, result.report)
        for channel, fitted in zip(part.channels, reduced(motion, part, types), strict=True):
            channel_keys = (
                _marked_motion(motion, channel, fitted) if mark else _spanning(fitted, ends)
            )
            new[motion.ids[channel]] = channel_keys
        yield keys.WRITING
    rekeyed = {c.curve: new[at] for at, c in targets.items() if at in new and not c.curve.lock}
    others = (curve for clip in base.values() for curve in clip.curves if curve not in rekeyed)
    cut = {c: cycling.cut(c, ends) for c in others if c.keyframe_points and not c.modifiers}
    return rekeyed, cut, added_curves(subject, motion, {a: new[a] for a in new if a not in targets})


def _marked_motion(motion: Motion, channel: int, poses: Array) -> Array:
    """As `marked`, with a key at each of the motion's times."""
    dense = keys.straight(np.column_stack([motion.times, motion.values[channel]]))
    dense["type"] = keys.GENERATED
    frames = poses["co"][:, 0]
    is_t_pose = frames < motion.times[0] - SAME_FRAME
    dense["type"][motion.rows(frames[~is_t_pose] - SAME_FRAME)] = poses["type"][~is_t_pose]
    for start, end in motion.holds.get(channel, ()):
        dense["interpolation"][(motion.times >= start) & (motion.times < end)] = keys.CONSTANT
    return np.concatenate([keys.straight(poses["co"][is_t_pose]), dense])


def _spanning(fitted: Array, ends: Array) -> Array:
    """The keys, with a still curve's only one held from end to end."""
    if len(fitted) > 1 or ends[0] == ends[1]:
        return fitted
    coefficients = np.zeros((2, 3, 1))
    coefficients[:, 1] = fitted["co"][0, 1]
    return np.asarray(keys.hermite(Curves(ends, coefficients))[0])


def _extrapolating(source: bpy.types.FCurve, fitted: Array, maps: Array) -> Array:
    """Point the outer handles along the source's linear extrapolation.

    `maps` is the channel's entry in `_unwrappings`.
    """
    for index, field, step in ((0, "handle_left", -1), (-1, "handle_right", 1)):
        end = fitted["co"][index, 0]
        rise = (source.evaluate(end + step) - source.evaluate(end)) * maps[index, 0]
        fitted[field][index] = fitted["co"][index] + (step, rise)
        fitted["handle_left_type"][index] = fitted["handle_right_type"][index] = keys.FREE
    return fitted


def _unwrappings(
    motion: Motion,
    ends: Array,
    new: dict[Any, Array],
    outer: dict[Any, bpy.types.FCurve],
) -> dict[Any, Array]:
    """For each channel, a (2, 2) factor and offset for the keys before and after the range.

    They bring the rotations outside to the same sign and turn as those inside, so that no join
    spins.
    """
    maps = {channel_id: np.array([[1.0, 0.0], [1.0, 0.0]]) for channel_id in new}
    for joint, mode in enumerate(motion.rig.modes):
        channel_ids = [
            (joint, ROTATION.start + i) for i in range(3 if rotations.is_euler(mode) else 4)
        ]
        if motion.rig.literal[joint] or not all(channel_id in new for channel_id in channel_ids):
            continue
        inside, outside = np.zeros((2, 4, 2))
        for i, channel_id in enumerate(channel_ids):
            inside[i] = new[channel_id]["co"][[0, -1], 1]
            outside[i] = [outer[channel_id].evaluate(time) for time in ends]
        twin_factors = rotations.twin(mode, outside + 1) - rotations.twin(mode, outside)
        factors = np.where(rotations.twin_is_nearer(mode, outside, inside), twin_factors.round(), 1)
        offsets = rotations.nearest(mode, outside, inside) - factors * outside
        for i, channel_id in enumerate(channel_ids):
            maps[channel_id] = np.stack([factors[i], offsets[i]], 1)
    return maps
