"""Applies the user's edits to a source, which gives the motion that a new fit aims at.

`retimed` resamples the source through the time map. `changed` adds each edit as a displacement
(motion warping): a difference for plain channels, and a relative rotation for rotations.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from ..math import rotations
from ..math.time_map import TimeMap
from ..model import keyed
from ..model.edits import Change, Edits
from ..model.keyed import UNMOVED
from ..model.motion import SAME_FRAME, Motion, snapped
from ..model.rig import NUMBER
from ..model.unwrap import in_between, unwrapped
from ..steps import Array

APART = 4 * SAME_FRAME  # Blender merges keys that are half this far apart


def retimed(source: Motion, edits: Edits, start: float | None, end: float | None) -> Motion:
    """The source in the result's time, from `start` to `end`. Its first and last pose extend."""
    times, is_sample = _timeline(source, edits, start, end)
    maps = [edits.channel_times.get(channel, edits.times) for channel in source.ids]
    values = np.empty((len(maps), len(times)), source.values.dtype)
    holds: dict[int, Array] = {}
    for time in {id(time): time for time in maps}.values():
        rows = [row for row, row_time in enumerate(maps) if row_time is time]
        shown, held = _shown(source, time, times)
        values[rows] = shown[rows]
        holds |= {row: held[row] for row in held.keys() & rows}
    key_times = source.key_times
    return replace(
        source,
        times=times,
        is_sample=is_sample,
        values=values,
        holds=holds,
        key_times=None if key_times is None else np.unique(edits.times.to_result(key_times)),
    )


def _timeline(
    source: Motion, edits: Edits, start: float | None, end: float | None
) -> tuple[Array, Array]:
    """The result's times, and which of them are samples."""
    moved = snapped(edits.times.to_result(source.times))
    first, last = edits.span if edits.span[0] < edits.span[1] else (moved.min(), moved.max())
    first = first if start is None else min(max(first, start), last)
    last = last if end is None else max(min(last, end), first)
    whole = np.arange(np.ceil(first), last)
    shifts = moved - source.times
    in_step = np.abs(shifts - shifts.round()) < SAME_FRAME
    # A whole frame that lay between the source's samples, and was only shifted, is still no sample.
    is_between = np.isin(whole, moved[~source.is_sample & in_step])
    shifted, warped = moved[source.is_sample & in_step], moved[source.is_sample & ~in_step]
    warped = np.sort(warped)
    samples = np.unique(np.concatenate([shifted, whole[~is_between], [first, last], edits.frames]))
    samples = samples[np.diff(samples, prepend=-np.inf) > SAME_FRAME]
    # Samples that land between frames count too, where Blender could key them apart from the rest.
    is_apart = samples.searchsorted(warped - APART) == samples.searchsorted(warped + APART)
    samples = np.union1d(samples, warped[is_apart & (np.diff(warped, prepend=-np.inf) > APART)])
    samples = samples[(samples >= first) & (samples <= last)]
    times = np.union1d(samples, whole)
    return times, np.isin(times, samples)


def _shown(source: Motion, time: TimeMap, times: Array) -> tuple[Array, dict[int, Array]]:
    """The source's values at the result's times, and its spans of constant keys there."""
    frames = time.to_source(times).clip(*source.times[[0, -1]])
    rows = source.rows(frames + SAME_FRAME) - 1
    values = source.values[:, rows]
    if (off := frames - source.times[rows] > SAME_FRAME).any():
        values[:, off] = in_between(source, frames[off])
    holds = {}
    for row, spans in source.holds.items():
        if time.is_warp:
            shown = time.to_result(spans)
        else:
            shown = np.reshape(
                sorted(part for span in spans for part in time.spans(*span)), (-1, 2)
            )
        holds[row] = times[times.searchsorted(shown - SAME_FRAME).clip(max=len(times) - 1)]
        inside = spans[:, 0].searchsorted(frames, "right") > spans[:, 1].searchsorted(
            frames, "right"
        )
        values[row, inside] = source.values[row, rows[inside]]
    return values, holds


def changed(motion: Motion, edits: Edits) -> Motion:
    """A motion that is in the result's time already, with the user's changes added."""
    values, frames = motion.values.copy(), motion.times
    rows = {channel: row for row, channel in enumerate(motion.ids)}
    turning = _turning(motion)
    for change in edits.changes:
        additive = {rows[channel] for channel in change.after.keys if channel in rows}
        for mode, joint, components in turning:
            if additive.issuperset(components.tolist()) and not motion.rig.literal[joint]:
                additive -= set(components.tolist())
                reached, before, after = _played(
                    change, [motion.ids[row] for row in components], frames
                )
                values[components, reached] = _turned(
                    mode, values[components, reached], before, after
                )
                for rows_across, played in _bridges(change, edits, motion, components):
                    across = values[components, rows_across]
                    values[components, rows_across] = _turned_across(
                        mode, across, played, frames[rows_across]
                    )
        for row in additive:
            reached, before, after = _played(change, [motion.ids[row]], frames)
            values[row, reached] += (after - before)[0]
            for rows_across, played in _bridges(change, edits, motion, np.array([row])):
                detail = values[row, rows_across] - played
                values[row, rows_across] = played + _blended(detail, frames[rows_across])
    holds = {row: _held(spans, motion, values[row]) for row, spans in motion.holds.items()}
    holds = {row: spans for row, spans in holds.items() if len(spans)}
    return unwrapped(replace(motion, values=values, holds=holds))


def with_user_curves(motion: Motion, edits: Edits) -> Motion:
    """The motion, plus the curves that the user added or locked, less those that they deleted."""
    rows = {channel: row for row, channel in enumerate(motion.ids)}
    # A plain number that the source lacks is left out: it has no limit to be measured against.
    ids = [
        channel for channel, (_, kind) in edits.places.items() if channel in rows or kind != NUMBER
    ]
    values = np.empty((len(ids), len(motion.times)), np.float32)
    for row, channel in enumerate(ids):
        keys = (
            edits.user_curves.get(channel)
            if channel not in rows or motion.free[rows[channel]]
            else None
        )
        values[row] = (
            motion.values[rows[channel]] if keys is None else keyed.played(keys, motion.times)
        )
    joints, components = np.array([edits.places[channel] for channel in ids]).T
    old = {new: rows[channel] for new, channel in enumerate(ids) if channel in rows}
    free = np.array(
        [channel not in edits.user_curves and motion.free[rows[channel]] for channel in ids]
    )
    return replace(
        motion,
        joints=joints,
        components=components,
        values=values,
        free=free,
        ids=tuple(ids),
        numbers={new: motion.numbers[row] for new, row in old.items() if row in motion.numbers},
        holds={
            new: motion.holds[row] for new, row in old.items() if row in motion.holds and free[new]
        },
    )


def _played(change: Change, channels: list[Hashable], frames: Array) -> tuple[slice, Array, Array]:
    """The frames that the change reaches, and the channels' values there before and after it."""
    ends = np.array([change.reach(channel) for channel in channels])
    reached = slice(frames.searchsorted(ends.min()), frames.searchsorted(ends.max(), "right"))
    before, after = (
        np.array([keyed.played(snapshot.keys[channel], frames[reached]) for channel in channels])
        for snapshot in (change.before, change.after)
    )
    return reached, before, after


def bridged(source: Motion, played: Motion, channels: Array, bridges: Array) -> Motion:
    """The retimed source, with some channels led into pasted poses as `played` leads them."""
    values, times = source.values.copy(), source.times
    for start, end in bridges:
        rows = slice(*times.searchsorted([start - SAME_FRAME, end + SAME_FRAME]))
        if len(frames := times[rows]) > 2:
            shown, keyed_values = source.values[:, rows], played.values[:, rows]
            across = keyed_values + _blended(shown - keyed_values, frames)
            for mode, _, parts in _turning(source):
                across[parts] = _turned_across(mode, shown[parts], keyed_values[parts], frames)
            values[channels, rows] = across[channels]
    return replace(source, values=values)


def _turning(motion: Motion) -> list[tuple[str, int, Array]]:
    """The mode, the joint and the channels of each rotation that has all its components."""
    return [
        (mode, joint, components[components >= 0])
        for mode, joints, channels in motion.rotations()
        for joint, components in zip(joints, channels.T, strict=True)
        if (components >= 0).sum() == (3 if rotations.is_euler(mode) else 4)
    ]


def _bridges(
    change: Change, edits: Edits, motion: Motion, channels: Array
) -> Iterator[tuple[slice, Array]]:
    """The rows of each way into pasted poses that the change leads along, and its keys' values.

    What the keys miss of the source differs at the two ends. Unless it is blended, it pops halfway.
    """
    if not change.is_timing:
        return
    ids = [motion.ids[channel] for channel in channels]
    for start, end in edits.channel_times.get(ids[0], edits.times).bridges():
        rows = slice(*motion.times.searchsorted([start - SAME_FRAME, end + SAME_FRAME]))
        before, after = (
            np.array([keyed.played(snapshot.keys[channel], motion.times[rows]) for channel in ids])
            for snapshot in (change.before, change.after)
        )
        if after.shape[1] > 2 and np.abs(after - before).max() > UNMOVED:
            yield rows, after


def _blended(values: Array, frames: Array) -> Array:
    """Straight lines from each row's first value to its last."""
    share = (frames - frames[0]) / (frames[-1] - frames[0])
    return np.asarray(values[:, :1] * (1 - share) + values[:, -1:] * share)


def _turned_across(mode: str, values: Array, played: Array, frames: Array) -> Array:
    """The played rotations, with a blend of how `values` differ from them at both ends."""
    padded = [np.pad(part.astype(float), ((0, 4 - len(part)), (0, 0))) for part in (values, played)]
    wanted, posed = (rotations.to_quaternion(mode, part) for part in padded)
    detail = rotations.multiply(wanted, rotations.conjugate(posed))
    detail = _blended(np.where(detail[0] < 0, -detail, detail), frames)
    turned = rotations.multiply(detail / np.linalg.norm(detail, axis=0), posed)
    return np.asarray(rotations.from_quaternion(mode, turned, padded[0])[: len(values)])


def _turned(mode: str, values: Array, before: Array, after: Array) -> Array:
    """The rotations, turned as `before` was to give `after`. Added full turns are kept."""
    padded = [
        np.pad(array, ((0, 4 - len(array)), (0, 0)))
        for array in (values.astype(float), before, after)
    ]
    source, old, new = (rotations.to_quaternion(mode, array) for array in padded)
    turned = rotations.multiply(source, rotations.multiply(rotations.conjugate(old), new))
    components = rotations.from_quaternion(mode, turned, padded[0] + padded[2] - padded[1])
    return np.where((before == after).all(0), values, components[: len(values)])


def _held(spans: Array, motion: Motion, values: Array) -> Array:
    """Those (n, 2) spans of constant keys over which the values are still constant."""
    moves = np.cumsum(np.abs(np.diff(values, prepend=values[0])) > UNMOVED)
    first, stop = motion.rows(spans).T
    return spans[(stop > first) & (moves[first] == moves[stop - 1])]
