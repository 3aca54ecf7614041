"""The source in a result's time, and with the user's changes."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from ..math import rotations
from ..model import keyed
from ..model.edits import Change, Edits
from ..model.keyed import UNMOVED
from ..model.motion import SAME_FRAME, Motion, snapped
from ..model.rig import NUMBER
from ..model.unwrap import in_between, unwrapped
from ..steps import Array

APART = 4 * SAME_FRAME  # Blender merges keys that are half this far apart


def retimed(source: Motion, edits: Edits, start: float | None, end: float | None) -> Motion:
    """The source in the result's time, from one frame to another. Its ends hold."""
    moved = snapped(edits.times.to_result(source.times))
    first, last = min(moved[0], edits.span[0]), max(moved[-1], edits.span[1])
    first = first if start is None else min(max(first, start), last)
    last = last if end is None else max(min(last, end), first)
    whole = np.arange(np.ceil(first), last)
    shifts = moved - source.times
    in_step = np.abs(shifts - shifts.round()) < SAME_FRAME
    # A whole frame that lay between the source's samples, and was only shifted, is still no sample.
    is_between = np.isin(whole, moved[~source.is_sample & in_step])
    shifted, warped = moved[source.is_sample & in_step], moved[source.is_sample & ~in_step]
    samples = np.unique(np.concatenate([shifted, whole[~is_between], [first, last], edits.frames]))
    samples = samples[np.diff(samples, prepend=-np.inf) > SAME_FRAME]
    # Samples that land between frames count too, where Blender could key them apart from the rest.
    is_apart = samples.searchsorted(warped - APART) == samples.searchsorted(warped + APART)
    samples = np.union1d(samples, warped[is_apart & (np.diff(warped, prepend=-np.inf) > APART)])
    samples = samples[(samples >= first) & (samples <= last)]
    times = np.union1d(samples, whole)

    frames = edits.times.to_source(times).clip(*source.times[[0, -1]])
    rows = source.rows(frames + SAME_FRAME) - 1
    values = source.values[:, rows]
    if (off := frames - source.times[rows] > SAME_FRAME).any():
        values[:, off] = in_between(source, frames[off])
    steps = {}
    for row, spans in source.steps.items():
        steps[row] = times[
            times.searchsorted(edits.times.to_result(spans) - SAME_FRAME).clip(max=len(times) - 1)
        ]
        inside = spans[:, 0].searchsorted(frames, "right") > spans[:, 1].searchsorted(
            frames, "right"
        )
        values[row, inside] = source.values[row, rows[inside]]
    own_keys = source.key_times
    return replace(
        source,
        times=times,
        is_sample=np.isin(times, samples),
        values=values,
        steps=steps,
        key_times=None if own_keys is None else edits.times.to_result(own_keys),
    )


def changed(motion: Motion, edits: Edits) -> Motion:
    """A motion in the result's time, with the user's changes."""
    values, frames = motion.values.copy(), edits.times.to_source(motion.times)
    rows = {channel: row for row, channel in enumerate(motion.ids)}
    turning = [
        (mode, joint, own[own >= 0])
        for mode, joints, channels in motion.rotations()
        for joint, own in zip(joints, channels.T, strict=True)
        if (own >= 0).sum() == (3 if rotations.is_euler(mode) else 4)
    ]
    for change in edits.changes:
        plain = {rows[each] for each in change.after.keys if each in rows}
        for mode, joint, own in turning:
            if plain.issuperset(own.tolist()) and not motion.rig.literal[joint]:
                plain -= set(own.tolist())
                some, before, after = _played(change, [motion.ids[row] for row in own], frames)
                values[own, some] = _turned(mode, values[own, some], before, after)
        for row in plain:
            some, before, after = _played(change, [motion.ids[row]], frames)
            values[row, some] += (after - before)[0]
    steps = {row: _held(spans, motion, values[row]) for row, spans in motion.steps.items()}
    steps = {row: spans for row, spans in steps.items() if len(spans)}
    return unwrapped(replace(motion, values=values, steps=steps))


def with_own_curves(motion: Motion, edits: Edits) -> Motion:
    """With the curves that play as the user left them, and without those that no longer play."""
    rows = {channel: row for row, channel in enumerate(motion.ids)}
    # A plain number that the source lacks has no limit, and moves nothing that we measure.
    ids = [each for each, (_, kind) in edits.places.items() if each in rows or kind != NUMBER]
    values = np.empty((len(ids), len(motion.times)), np.float32)
    for row, each in enumerate(ids):
        own = edits.own.get(each) if each not in rows or motion.free[rows[each]] else None
        values[row] = motion.values[rows[each]] if own is None else keyed.played(own, motion.times)
    joints, components = np.array([edits.places[each] for each in ids]).T
    old = {new: rows[each] for new, each in enumerate(ids) if each in rows}
    free = np.array([each not in edits.own and motion.free[rows[each]] for each in ids])
    return replace(
        motion,
        joints=joints,
        components=components,
        values=values,
        free=free,
        ids=tuple(ids),
        numbers={new: motion.numbers[row] for new, row in old.items() if row in motion.numbers},
        steps={n: motion.steps[row] for n, row in old.items() if row in motion.steps and free[n]},
    )


def _played(change: Change, channels: list[Hashable], frames: Array) -> tuple[slice, Array, Array]:
    """The frames that the change reaches, and the channels' values there before and after it."""
    ends = np.array([change.reach(channel) for channel in channels])
    some = slice(frames.searchsorted(ends.min()), frames.searchsorted(ends.max(), "right"))
    before, after = (
        np.array([take.played(channel, frames[some]) for channel in channels])
        for take in (change.before, change.after)
    )
    return some, before, after


def _turned(mode: str, values: Array, before: Array, after: Array) -> Array:
    """The values, turned as the edit turned `before`. Whole turns that it added are kept."""
    padded = [
        np.pad(each, ((0, 4 - len(each)), (0, 0))) for each in (values.astype(float), before, after)
    ]
    source, old, new = (rotations.to_quaternion(mode, each) for each in padded)
    turned = rotations.multiply(source, rotations.multiply(rotations.conjugate(old), new))
    found = rotations.from_quaternion(mode, turned, padded[0] + padded[2] - padded[1])
    return np.where((before == after).all(0), values, found[: len(values)])


def _held(spans: Array, motion: Motion, values: Array) -> Array:
    """The steps over which the values still hold."""
    moves = np.cumsum(np.abs(np.diff(values, prepend=values[0])) > UNMOVED)
    first, stop = motion.rows(spans).T
    return spans[(stop > first) & (moves[first] == moves[stop - 1])]
