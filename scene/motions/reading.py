"""Samples a subject's F-Curves into a `Motion`, and refuses values that cannot be played."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.model.motion import MAX_FRAMES, SAME_FRAME, Motion, snapped
from ...core.model.rig import NUMBER, ROTATION
from ...core.options import Options
from ...core.steps import Array, Steps
from ..actions import arcs, keys
from ..actions.slots import Clip, Clips
from ..subjects.subject import Subject

MAX_VALUE = 1e9  # no pose means more, and single precision would soon overflow
STEP_KEYS = 200_000  # how many keys are read between two yields
STRAY_DISTANCE = 1000  # frames: stray keys lie at least this far from the others
STRAY_SHARE = 0.1  # of all keys: the most that can be strays at either end


class NothingToReduceError(KeyposeError):
    """The subject has no curves to fit. Among several subjects, it is skipped."""


def read(subject: Subject, clips: Clips, options: Options, strays: bool = True) -> Steps[Motion]:
    """Sample the range that the options ask for. Without `strays`, leave far-off keys out."""
    rig, channels = subject.rig(clips), subject.channels(clips)
    action = next(iter(clips.values())).action.name
    if not channels:
        raise NothingToReduceError('"{}" has no curves that move "{}"', action, subject.obj.name)
    curves = {place: channel.curve for place, channel in channels.items()}
    key_times, positions = yield from _key_times(list(clips.values()))
    if not strays and (options.frame_start, options.frame_end) == (None, None):
        first, last = _without_strays(key_times)
        options = replace(options, frame_start=first, frame_end=last)
    times, is_sample = _times(key_times, options)
    values = np.empty((len(curves), len(times)), np.float32)
    holds = {}
    for row, curve in enumerate(curves.values()):
        coordinates = positions.pop(curve, None)
        values[row] = keys.sample(curve, times, coordinates)
        if coordinates is not None and len(spans := keys.holds(curve, coordinates[:, 0])):
            holds[row] = key_times[
                np.searchsorted(key_times, spans - SAME_FRAME).clip(max=len(key_times) - 1)
            ]
        if _should_yield(row, len(times)):
            yield "Reading the action"

    joints, components = np.array([(c.joint, c.component) for c in channels.values()]).T
    free = np.array([_can_rekey(curve, key_times) for curve in curves.values()])
    names = [rig.names[joint] for joint in joints]
    missing = _fill_gaps(values, free, names, times, options)
    _check_values(values, names, times)
    number_rows, channel_list = (
        np.flatnonzero(components == NUMBER).tolist(),
        list(channels.values()),
    )
    free[[row for row in number_rows if _is_switch(channel_list[row].curve)]] = False
    if options.selected_only:
        free &= np.array(list(map(subject.is_selected, subject.owners())))[joints]
    if not free.any() and options.selected_only:
        raise NothingToReduceError("No selected bone has curves to extract from")
    if not free.any():
        raise NothingToReduceError('Every curve of "{}" is locked or has a modifier', action)
    numbers = (
        subject.numbers([channel_list[row] for row in number_rows], values[number_rows], rig.size)
        if number_rows
        else []
    )
    literal = rig.literal.copy()
    for *_, curve, joint, component in channel_list:
        literal[joint] |= ROTATION.start <= component < ROTATION.stop and _repeats_with_offset(
            curve
        )
    render = bpy.context.scene.render
    motion = Motion(
        replace(rig, literal=literal),
        times,
        is_sample,
        joints,
        components,
        values,
        free,
        ids=tuple(curves),
        numbers=dict(zip(number_rows, numbers, strict=True)),
        holds={row: spans for row, spans in holds.items() if free[row]},
        missing=missing,
        key_times=key_times,
        fps=render.fps / render.fps_base,
    )
    _check_values(np.abs(motion.pose(values[:, :1])).max(0), rig.names, times)
    return motion


def timeline(clips: Iterable[Clip], options: Options) -> Steps[tuple[Array, Array]]:
    """The times and `is_sample` of a motion, whatever the curves animate."""
    return _times((yield from _key_times(list(clips)))[0], options)


def stray_keys(motion: Motion) -> list[float]:
    """The frames of the furthest keys that were left out of a whole clip."""
    ends = [] if motion.key_times is None else motion.key_times[[0, -1]].tolist()
    first, last = motion.times[0] - STRAY_DISTANCE, motion.times[-1] + STRAY_DISTANCE
    return [end for end in ends if not first <= end <= last]


def check_range(span: tuple[float, float], options: Options) -> tuple[float, float]:
    """The part of a clip's span that the options ask for."""
    first, last = span
    start = first if options.frame_start is None else max(options.frame_start, first)
    end = last if options.frame_end is None else min(options.frame_end, last)
    if start > end:
        raise NothingToReduceError("The range misses the action's frames, {} to {}", first, last)
    return start, end


def with_rest_from(subject: Subject, motion: Motion, base: Clips) -> Motion | None:
    """The motion with the channels that get no new keys as `base` plays them, if that differs."""
    channels, values = subject.channels(base), motion.values.copy()
    for row in np.flatnonzero(~motion.free):
        if channel := channels.get(motion.ids[row]):
            values[row] = keys.sample(channel.curve, motion.times)
    return None if np.array_equal(values, motion.values) else replace(motion, values=values)


def _should_yield(curve: int, frames: int) -> bool:
    return (curve + 1) % max(STEP_KEYS // frames, 1) == 0


def _fill_gaps(
    values: Array, free: Array, names: list[str], times: Array, options: Options
) -> dict[int, Array]:
    """Replace each NaN in place by the last valid value. Returns their frames by channel."""
    gaps = np.isnan(values)
    rows = np.flatnonzero(free & gaps.any(1) & ~gaps.all(1)).tolist()
    if rows and not options.denoise:
        row = min(rows, key=lambda row: gaps[row].argmax())
        raise KeyposeError(
            '"{}" has a value that is not finite at frame {}: Noisy Capture fills it',
            names[row],
            float(times[gaps[row].argmax()]),
        )
    for row in rows:
        valid = np.flatnonzero(~gaps[row])
        values[row] = values[row, valid[np.maximum(np.cumsum(~gaps[row]) - 1, 0)]]
    return {row: times[gaps[row]] for row in rows}


def _check_values(values: Array, names: list[str], times: Array) -> None:
    """Refuse the earliest value that cannot be played, among (names, times)."""
    if not -MAX_VALUE < values.min() <= values.max() < MAX_VALUE:
        column, row = np.argwhere(~(np.abs(values.T) < MAX_VALUE))[0]
        place = names[row], float(times[column])
        if np.isfinite(values[row, column]):
            raise KeyposeError('"{}" has a value that is too large at frame {}', *place)
        raise KeyposeError('"{}" has a value that is not finite at frame {}', *place)


def _label(curve: bpy.types.FCurve) -> str:
    return str(curve.group.name if curve.group else curve.data_path)


def _keyed(clips: list[Clip]) -> Iterator[bpy.types.FCurve]:
    return (curve for clip in clips for curve in clip.curves if keys.points(curve))


def _key_times(clips: list[Clip]) -> Steps[tuple[Array, dict[bpy.types.FCurve, Array]]]:
    """Every key time of any curve, once, and each curve's `positions`, which are slow to read."""
    curves = list(_keyed(clips))
    ends = [(keys.points(c)[i].co.x, c) for c in curves for i in (0, -1)]
    if not ends:
        raise KeyposeError('"{}" has no keys', clips[0].action.name)
    frames = np.array([frame for frame, _ in ends])
    if not np.ptp(frames) < MAX_FRAMES:
        frame, curve = ends[np.argmax(np.abs(frames - np.median(frames)))]
        raise KeyposeError(
            '"{}" has a key at frame {}, so the action is longer than the limit of {} frames',
            _label(curve),
            frame,
            f"{MAX_FRAMES:,}",
        )
    key_times = previous = np.empty(0, np.float32)
    positions = {}
    for number, curve in enumerate(curves):
        positions[curve] = keys.positions(curve)
        frames = positions[curve][:, 0]
        if frames.tobytes() != previous.tobytes():
            if not np.isfinite(frames).all():
                raise KeyposeError('"{}" has a key whose frame is not finite', _label(curve))
            key_times, previous = np.union1d(key_times, frames), frames
            if len(key_times) > MAX_FRAMES:
                raise KeyposeError(
                    "The action has more samples than the limit of {}", f"{MAX_FRAMES:,}"
                )
        if _should_yield(number, len(frames)):
            yield "Reading the action"
    return _distinct(key_times.astype(float)), positions


def _distinct(times: Array) -> Array:
    times = np.unique(snapped(times))
    return times[np.diff(times, prepend=-np.inf) > SAME_FRAME]


def _without_strays(key_times: Array) -> tuple[float, float]:
    """The span of the keys, without a few far ones at either end. Those can stay as they are."""
    margin = int(STRAY_SHARE * len(key_times))
    central = key_times[margin : len(key_times) - margin]
    gaps = np.flatnonzero(np.diff(key_times) > max(STRAY_DISTANCE, np.ptp(central)))
    first = max(key_times[gaps[gaps < margin] + 1], default=key_times[0])
    last = min(key_times[gaps[gaps >= margin + len(central) - 1]], default=key_times[-1])
    return float(first), float(last)


def _times(key_times: Array, options: Options) -> tuple[Array, Array]:
    """The samples and whole frames in the range, and which of them are samples."""
    first, last = key_times[[0, -1]]
    start, end = check_range((first, last), options)
    # Pins belong to the whole clip, so those outside a partial range are ignored, not refused.
    for pin in options.pins:
        if not first - SAME_FRAME <= pin <= last + SAME_FRAME:
            raise KeyposeError(
                "The pin at frame {} is outside the action, {} to {}", pin, first, last
            )
    whole = np.arange(np.ceil(start), np.floor(end) + 1)
    in_gap = np.diff(key_times, append=last)[np.searchsorted(key_times, whole, "right") - 1] > 1.001
    samples = _distinct(np.concatenate([key_times, whole[in_gap], [start, end], options.pins]))
    samples = samples[(samples >= start - SAME_FRAME) & (samples <= end + SAME_FRAME)]
    times = np.union1d(samples, whole)
    return times, np.isin(times, samples)


def _can_rekey(curve: bpy.types.FCurve, key_times: Array) -> bool:
    """Locked curves are left alone, and so are those whose modifiers would play differently."""
    if keys.is_locked(curve) or not keys.points(curve):
        return False
    if not curve.modifiers:
        return True
    spans_clip = np.allclose(curve.range(), key_times[[0, -1]], rtol=0, atol=SAME_FRAME)
    return spans_clip and arcs.only_repeats(curve)


def _is_switch(curve: bpy.types.FCurve) -> bool:
    """Whether it has only constant keys, like an IK/FK switch, and so must not be smoothed."""
    held = keys.get(curve, "interpolation")[:-1] == keys.CONSTANT
    return bool(len(held) and held.all() and np.diff(keys.get(curve, "co")[:, 0]).max() > 1.5)


def _repeats_with_offset(curve: bpy.types.FCurve) -> bool:
    """Whether each cycle adds to the last, so that normalising its rotation would change it."""
    cycles = (modifier for modifier in curve.modifiers if modifier.type == "CYCLES")
    return any("REPEAT_OFFSET" in (cycle.mode_before, cycle.mode_after) for cycle in cycles)
