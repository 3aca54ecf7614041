"""A clip as a `Motion`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from ..core.errors import KeyposeError
from ..core.model.motion import MAX_FRAMES, SAME_FRAME, Motion
from ..core.model.rig import ROTATION
from ..core.options import Options
from ..core.steps import Array, Steps
from . import keys, rigs
from .actions import Clip, is_selected

MAX_VALUE = 1e9  # no pose means more, and single precision would soon overflow
STEP_KEYS = 1_000_000


def channels(obj: bpy.types.Object, clip: Clip) -> dict[Any, bpy.types.FCurve]:
    """The curves that pose the rig, by joint and component."""
    places = {}
    for joint, owner in enumerate(rigs.owners(obj)):
        prefix = f'pose.bones["{bpy.utils.escape_identifier(owner.name)}"].' if joint else ""
        for name, first in rigs.properties(owner):
            places[prefix + name] = joint, first, len(getattr(owner, name))
    found = {}
    for curve in clip.curves:
        joint, first, size = places.get(clip.path_of(curve), (0, 0, 0))
        muted = curve.mute or (curve.group and curve.group.mute)
        if curve.array_index < size and not muted and not curve.is_empty:
            found[joint, first + curve.array_index] = curve
    return dict(sorted(found.items()))


def read(obj: bpy.types.Object, clip: Clip, options: Options) -> Steps[Motion]:
    """The part of the clip that the options ask for."""
    rig, curves = rigs.read_rig(obj), channels(obj, clip)
    if not curves:
        raise KeyposeError(f'"{clip.action.name}" has no curves that move "{obj.name}"')
    key_times, known = yield from _key_times(clip)
    times, is_sample = _times(key_times, options)
    values = np.empty((len(curves), len(times)), np.float32)
    for row, curve in enumerate(curves.values()):
        values[row] = keys.sample(curve, times, known.pop(curve, None))
        if _step_ends(row, len(times)):
            yield "Reading the action"

    joints, components = np.array(list(curves)).T
    _check_values(values, [rig.names[joint] for joint in joints], times)
    free = np.array([_can_rekey(curve, key_times) for curve in curves.values()])
    if options.selected_only:
        free &= np.array([False] + [is_selected(bone) for bone in rigs.owners(obj)[1:]])[joints]
    if not free.any():
        raise KeyposeError(
            "No selected bone has curves to extract from"
            if options.selected_only
            else f'Every curve of "{clip.action.name}" is locked or has a modifier'
        )
    literal = rig.literal.copy()
    for (joint, component), curve in curves.items():
        literal[joint] |= ROTATION.start <= component < ROTATION.stop and _runs_on(curve)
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
        key_times=key_times,
        fps=render.fps / render.fps_base,
    )
    _check_values(np.abs(motion.pose(values[:, :1])).max(0), rig.names, times)
    return motion


def timeline(clip: Clip, options: Options) -> Steps[tuple[Array, Array]]:
    """The times and `is_sample` of a motion, whatever the curves animate."""
    return _times((yield from _key_times(clip))[0], options)


def with_rest_from(obj: bpy.types.Object, motion: Motion, base: Clip) -> Motion | None:
    """The motion with the channels that get no new keys as `base` plays them, if that differs."""
    curves, values = channels(obj, base), motion.values.copy()
    for row in np.flatnonzero(~motion.free):
        if curve := curves.get(motion.ids[row]):
            values[row] = keys.sample(curve, motion.times)
    return None if np.array_equal(values, motion.values) else replace(motion, values=values)


def _step_ends(curve: int, frames: int) -> bool:
    return (curve + 1) % max(STEP_KEYS // frames, 1) == 0


def _check_values(values: Array, names: list[str], times: Array) -> None:
    """Refuse the earliest value that cannot be played, among (names, times)."""
    if not -MAX_VALUE < values.min() <= values.max() < MAX_VALUE:
        column, row = np.argwhere(~(np.abs(values.T) < MAX_VALUE))[0]
        fault = "too large" if np.isfinite(values[row, column]) else "not finite"
        raise KeyposeError(
            f'"{names[row]}" has a value that is {fault} at frame {times[column]:.10g}'
        )


def _label(curve: bpy.types.FCurve) -> str:
    return str(curve.group.name if curve.group else curve.data_path)


def _keyed(clip: Clip) -> Iterator[bpy.types.FCurve]:
    return (curve for curve in clip.curves if keys.points(curve))


def _key_times(clip: Clip) -> Steps[tuple[Array, dict[bpy.types.FCurve, Array]]]:
    """Every key time of any curve, once, and each curve's `positions`, which are slow to read."""
    ends = [(keys.points(c)[i].co.x, c) for c in _keyed(clip) for i in (0, -1)]
    if not ends:
        raise KeyposeError(f'"{clip.action.name}" has no keys')
    frames = np.array([frame for frame, _ in ends])
    if not np.ptp(frames) < MAX_FRAMES:
        frame, curve = ends[np.argmax(np.abs(frames - np.median(frames)))]
        raise KeyposeError(
            f'"{_label(curve)}" has a key at frame {frame:.10g}, so the action is longer than '
            f"the limit of {MAX_FRAMES:,} frames"
        )
    found = previous = np.empty(0, np.float32)
    known = {}
    for number, curve in enumerate(_keyed(clip)):
        known[curve] = keys.positions(curve)
        frames = known[curve][:, 0]
        if not np.array_equal(frames, previous):
            if not np.isfinite(frames).all():
                raise KeyposeError(f'"{_label(curve)}" has a key whose frame is not finite')
            found, previous = np.union1d(found, frames), frames
            if len(found) > MAX_FRAMES:
                raise KeyposeError(f"The action has more samples than the limit of {MAX_FRAMES:,}")
        if _step_ends(number, len(frames)):
            yield "Reading the action"
    return _distinct(found.astype(float)), known


def _distinct(times: Array) -> Array:
    whole = np.round(times)
    times = np.unique(np.where(np.abs(times - whole) <= SAME_FRAME, whole, times))
    return times[np.diff(times, prepend=-np.inf) > SAME_FRAME]


def _times(key_times: Array, options: Options) -> tuple[Array, Array]:
    """The samples and whole frames in the range, and which of them are samples."""
    first, last = key_times[[0, -1]]
    start = first if options.frame_start is None else max(options.frame_start, first)
    end = last if options.frame_end is None else min(options.frame_end, last)
    if start > end:
        raise KeyposeError(f"The range misses the action's frames, {first:.10g} to {last:.10g}")
    # Pins belong to the whole clip, so those outside a partial range simply wait their turn.
    for pin in options.pins:
        if not first - SAME_FRAME <= pin <= last + SAME_FRAME:
            raise KeyposeError(
                f"The pin at frame {pin:.10g} is outside the action, {first:.10g} to {last:.10g}"
            )
    whole = np.arange(np.ceil(start), np.floor(end) + 1)
    in_gap = np.diff(key_times, append=last)[np.searchsorted(key_times, whole, "right") - 1] > 1.001
    samples = _distinct(np.concatenate([key_times, whole[in_gap], [start, end], options.pins]))
    samples = samples[(samples >= start - SAME_FRAME) & (samples <= end + SAME_FRAME)]
    times = np.union1d(samples, whole)
    return times, np.isin(times, samples)


def _can_rekey(curve: bpy.types.FCurve, key_times: Array) -> bool:
    """Locked curves are left alone, and so are those whose modifiers would play differently."""
    if curve.lock or (curve.group and curve.group.lock) or not keys.points(curve):
        return False
    if not curve.modifiers:
        return True
    spans_clip = np.allclose(curve.range(), key_times[[0, -1]], rtol=0, atol=SAME_FRAME)
    return spans_clip and all(modifier.type == "CYCLES" for modifier in curve.modifiers)


def _runs_on(curve: bpy.types.FCurve) -> bool:
    """Whether the curve's end values are carried further, which respelling would upset."""
    cycles = (modifier for modifier in curve.modifiers if modifier.type == "CYCLES")
    return any("REPEAT_OFFSET" in (cycle.mode_before, cycle.mode_after) for cycle in cycles)
