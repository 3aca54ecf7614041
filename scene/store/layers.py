"""A result's two layers: reading their sum, and writing the detail that gives a wanted sum."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np
from mathutils import Quaternion

from ...core.edit.detail import Mix
from ...core.model.motion import SAME_FRAME, Motion
from ...core.steps import Array, Steps, finish
from .. import results
from ..actions import Clip, Clips, copying, keys, playing, stack
from ..actions.slots import bone_of
from ..actions.stack import detail_of
from ..subjects.subject import CUSTOM, Subject
from . import fading, records

FEW = 0.05  # of a curve's keys: fewer are quicker one by one than all in bulk
FAINT = 0.01  # the sine of a half angle, below which float32 visibly rounds its cosine
ROUNDING = 2e-7  # of single precision, near 1


@dataclass(frozen=True)
class Property:
    """The curves of one animated property in both layers, by their index."""

    poses: dict[int, bpy.types.FCurve]
    detail: dict[int, bpy.types.FCurve]
    mix: Mix

    def posed(self, times: Array) -> Array:
        """(components, T): what the poses layer plays."""
        return self._values(self.poses, times)

    def with_detail(self, posed: Array, times: Array, faded: bool) -> Array:
        with nullcontext() if faded else fading.suspended(self.detail.values()):
            return self.mix.sum(self.as_played(posed), self._values(self.detail, times))

    def as_played(self, posed: Array) -> Array:
        """The poses as Combine plays them. It reads angles from W, which rounds small ones."""
        if self.mix.kind != "QUATERNION" or self.mix.above:
            return posed
        sines, played = np.linalg.norm(posed[1:], axis=0), posed.copy()
        faint = (sines > 0) & (sines < FAINT)
        cosines = np.clip([Quaternion(q).normalized().w for q in posed.T[faint].tolist()], -1, 1)
        played[0, faint] = cosines
        played[1:, faint] *= np.sqrt(1 - cosines**2) / sines[faint]
        return played

    def key_times(self) -> Array:
        """The frames of both layers' keys, and the whole frames between them."""
        curves = (*self.poses.values(), *self.detail.values())
        times = np.unique(np.concatenate([keys.positions(curve)[:, 0] for curve in curves]))
        return np.union1d(times, np.arange(np.ceil(times[0]), times[-1]))

    def is_bare(self) -> bool:
        """Whether the detail changes nothing."""
        neutral = self.mix.neutral.astype(np.float32)
        return all((keys.positions(c)[:, 1] == neutral[i]).all() for i, c in self.detail.items())

    def _values(self, curves: dict[int, bpy.types.FCurve], times: Array) -> Array:
        values = self.mix.neutral.repeat(len(times), 1)
        for index, curve in curves.items():
            values[index] = keys.sample(curve, times)
        return values


def details(clips: Clips) -> Clips:
    """The detail layers of those clips that have one."""
    return {block: detail for block, clip in clips.items() if (detail := detail_of(clip))}


def properties(block: bpy.types.ID, poses: Clip) -> dict[str, Property]:
    """The properties that have a curve in the detail layer, by data path."""
    detail = detail_of(poses)
    if detail is None:
        return {}
    posed, layered = _by_path(poses), {}
    for path, curves in _by_path(replace(detail, renames=poses.renames)).items():
        if mix := mix_of(block, path, stack.is_above(detail)):
            layers = (posed.get(path, {}), curves)
            size = len(mix.neutral)
            first, second = ({i: c for i, c in layer.items() if i < size} for layer in layers)
            layered[path] = Property(first, second, mix)
    return layered


def summed(
    subject: Subject, posed: Motion, clips: Clips | None = None, faded: bool = False
) -> Motion:
    """The motion of the poses alone, with their detail: all of it, or as the slider has `faded` it.

    A result without layers comes back as it is.
    """
    values = posed.values.copy()
    for _, _, layered, rows in _in_motion(subject, posed, clips or subject.clips()):
        components = layered.mix.neutral.repeat(len(posed.times), 1)
        components[list(rows)] = values[list(rows.values())]
        values[list(rows.values())] = layered.with_detail(components, posed.times, faded)[
            list(rows)
        ]
    return replace(posed, values=values)


def rewrite(subject: Subject, wanted: Motion, clips: Clips | None = None) -> None:
    """Over the motion's times, make its free channels the sum of the poses and the full detail."""
    finish(rewriting(subject, wanted, clips or subject.clips()))


def rewriting(subject: Subject, wanted: Motion, clips: Clips) -> Steps[None]:
    """`rewrite` in steps, for clips that nothing plays yet."""
    times = wanted.times
    for block, path, layered, rows in _in_motion(subject, wanted, clips):
        if not wanted.free[list(rows.values())].any():
            continue
        posed = layered.posed(times)
        goal = posed.copy()
        if layered.mix.kind == "QUATERNION":  # the NLA drops the values of parts without a curve
            goal[:] = np.array(block.path_resolve(path))[:, None]
        goal[list(rows)] = wanted.values[list(rows.values())]
        detail = layered.mix.detail(layered.as_played(posed), goal)
        idle = (np.abs(detail - layered.mix.neutral) < ROUNDING).all(0)
        detail = np.where(idle, layered.mix.neutral, detail)
        for index, curve in layered.detail.items():
            if layered.mix.kind == "QUATERNION" or (index in rows and wanted.free[rows[index]]):
                _write(curve, times, detail[index], wanted.holds.get(rows.get(index, -1)))
                yield keys.WRITING
    for block, detail_clip in details(clips).items():
        detail_clip.action.update_tag()
        if not playing.strip_of(block):
            for _, strip in stack.places(block.animation_data, clips[block]):
                stack.span(strip, detail_clip)


def add_detail(block: bpy.types.ID, poses: Clip, earlier: Clip | None) -> None:
    """Give new poses a copy of the detail of earlier ones, or else one that changes nothing."""
    above = playing.strip_of(block) is not None
    if earlier and detail_of(earlier):
        copy = copied(earlier)
        poses.action[stack.DETAIL] = copy.action[stack.DETAIL]
        try:
            turn(block, copy, above)
        finally:
            bpy.data.actions.remove(copy.action)
        return
    detail = copying.rekeyed(poses, dict.fromkeys(poses.curves, np.zeros(0, keys.KEY)))
    for name in list(detail.action.keys()):
        del detail.action[name]
    detail.action[stack.ABOVE] = above
    poses.action[stack.DETAIL] = detail.action
    for curve in detail.curves[:]:
        detail.curves.remove(curve)
    for group in detail.bag.groups:
        group.lock = group.mute = False
    ends = np.unique(poses.action.curve_frame_range)
    # A pose curve without a detail curve would add to the user's tracks instead of replacing them.
    for path, curves in _by_path(poses).items():
        if mix := mix_of(block, path, False):
            for index in range(len(mix.neutral)):
                if index in curves or mix.kind == "QUATERNION":
                    curve = detail.curves.new(path, index=index)
                    keys.write(
                        curve,
                        keys.straight(np.stack(np.broadcast_arrays(ends, mix.neutral[index]), 1)),
                    )
                    _copy_group_and_cycles(
                        curves.get(index) or next(iter(curves.values())), curve, detail
                    )


def copied(poses: Clip) -> Clip:
    """Both layers as new, local actions."""
    copy = poses.copy()
    if detail := detail_of(poses):
        copy.action[stack.DETAIL] = replace(detail, renames=poses.renames).copy().action
    return copy


def cover(block: bpy.types.ID, poses: Clip, curves: list[bpy.types.FCurve], times: Array) -> None:
    """Give those of the poses' curves that have no detail yet one that changes nothing."""
    detail = detail_of(poses)
    for posed in curves:
        path, index = posed.data_path, posed.array_index
        if detail and not detail.curves.find(path, index=index):
            neutral = np.ravel(_default(block, path))[index]
            places = np.array([(times[0], neutral), (times[-1], neutral)])
            keys.write(detail.curves.new(path, index=index), keys.straight(places))


def _copy_group_and_cycles(posed: bpy.types.FCurve, curve: bpy.types.FCurve, detail: Clip) -> None:
    if posed.group:
        groups, name = detail.bag.groups, posed.group.name
        curve.group = groups.get(name) or groups.new(name)
    for modifier in posed.modifiers:
        if modifier.type == "CYCLES":
            copying.copy_modifier(modifier, curve.modifiers.new("CYCLES"))


def _in_motion(
    subject: Subject, motion: Motion, clips: Clips
) -> Iterator[tuple[bpy.types.ID, str, Property, dict[int, int]]]:
    """Each layered property, with the motion's row for each of its indices."""
    layered = {block: properties(block, clips[block]) for block in details(clips)}
    channels = subject.channels(clips) if layered else {}
    rows: dict[tuple[bpy.types.ID, str], dict[int, int]] = defaultdict(dict)
    for row, name in enumerate(motion.ids):
        if channel := channels.get(name):
            rows[channel.block, channel.path][channel.curve.array_index] = row
    for (block, path), by_index in rows.items():
        if layers := layered.get(block, {}).get(path):
            yield block, path, layers, by_index


def _by_path(clip: Clip) -> dict[str, dict[int, bpy.types.FCurve]]:
    by_path: dict[str, dict[int, bpy.types.FCurve]] = defaultdict(dict)
    for curve in clip.curves:
        if not (curve.mute or (curve.group and curve.group.mute) or curve.is_empty):
            by_path[clip.path_of(curve)][curve.array_index] = curve
    return by_path


def mix_of(block: bpy.types.ID, path: str, above: bool) -> Mix | None:
    """How the property's layers combine. None if the property no longer exists."""
    try:
        neutral = np.array(_default(block, path), float).reshape(-1, 1)
    except (ValueError, KeyError, TypeError):
        return None
    name = path.rpartition(".")[2]
    if name == "rotation_quaternion":
        return Mix("QUATERNION", neutral, above)
    if name == "rotation_axis_angle":  # the NLA counts from zeros here, not from the default
        return Mix("ADD", np.zeros((4, 1)))
    return Mix("MULTIPLY" if name == "scale" else "ADD", neutral)


def _default(block: bpy.types.ID, path: str) -> Any:
    value = block.path_resolve(path)
    if custom := CUSTOM.fullmatch(path):
        owner = block.path_resolve(custom[1]) if custom[1] else block
        about = owner.id_properties_ui(bpy.utils.unescape_identifier(custom[2])).as_dict()
        return np.resize(about.get("default", 0), np.shape(value))
    prefix, _, name = path.rpartition(".")
    declared = (block.path_resolve(prefix) if prefix else block).bl_rna.properties[name]
    if declared.type == "ENUM":
        return declared.enum_items[declared.default].value
    return declared.default_array[:] if declared.is_array else declared.default


def _write(curve: bpy.types.FCurve, times: Array, values: Array, holds: Array | None) -> None:
    """Replace the keys over these times, in place where they lie on them already."""
    points = curve.keyframe_points
    if len(points) <= 2 and all(np.all(values.astype(np.float32) == key.co.y) for key in points):
        return
    if len(times) < FEW * len(points) and holds is None:
        first = bisect_left(points, times[0] - SAME_FRAME, key=lambda key: key.co.x)
        in_range = [points[row] for row in range(first, min(first + len(times), len(points)))]
        if len(in_range) == len(times) and np.allclose(
            [k.co.x for k in in_range], times, 0, SAME_FRAME
        ):
            for key, value in zip(in_range, values.tolist(), strict=True):
                key.co.y = value
            return
    new = keys.straight(np.column_stack([times, values]))
    if holds is not None:
        _make_constant(new, holds)
    old = keys.read(curve)
    frames = old["co"][:, 0]
    before, after = old[frames < times[0] - SAME_FRAME], old[frames > times[-1] + SAME_FRAME]
    # Across a gap in the old keys, the change would reach beyond its range.
    if len(before) and before["co"][-1, 0] < times[0] - 1 - SAME_FRAME:
        before = np.append(before, _key_at(old, times[0] - 1))
    if len(after) and after["co"][0, 0] > times[-1] + 1 + SAME_FRAME:
        after = np.append(_key_at(old, times[-1] + 1), after)
    points.clear()
    keys.write(curve, np.concatenate([before, new, after]))


def _key_at(old: Array, time: float) -> Array:
    return keys.straight(np.array([(time, np.interp(time, *old["co"].T))]))


def turn(block: bpy.types.ID, poses: Clip, above: bool) -> None:
    """Rewrite the detail to lie over the poses or under them, so that their sum stays."""
    detail = detail_of(poses)
    if detail is None or stack.is_above(detail) == above:
        return
    for layered in properties(block, poses).values():
        if layered.mix.kind == "QUATERNION":
            times = layered.key_times()
            posed = layered.posed(times)
            turned = replace(layered.mix, above=above).detail(
                posed, layered.with_detail(posed, times, False)
            )
            for index, curve in layered.detail.items():
                _write(curve, times, turned[index], None)
    detail.action[stack.ABOVE] = above


def merged(block: bpy.types.ID, poses: Clip) -> Clip:
    """A new action that plays as both layers do, with dense keys where there is detail."""
    new = {}
    for layered in properties(block, poses).values():
        if layered.poses and not layered.is_bare():
            times = layered.key_times()
            values = layered.with_detail(layered.posed(times), times, True)
            for index, curve in layered.poses.items():
                new[curve] = keys.straight(np.column_stack([times, values[index]]))
                stepping = layered.detail.get(index, curve)
                _make_constant(new[curve], keys.holds(stepping, keys.positions(stepping)[:, 0]))
    return copying.rekeyed(poses, new)


def as_source(block: bpy.types.ID, clip: Clip, undo: ExitStack) -> Clip:
    """The clip, or for layers whose source is gone, their sum as a new source.

    That is a new action, which `undo` removes unless it has become the source of a result.
    """
    if results.is_result(clip) or not detail_of(clip):
        return clip
    whole = merged(block, clip)
    undo.callback(_remove_unused, whole.action)
    records.forget(whole.action)
    whole.action.name = clip.action.name.replace(results.POSES, "")
    return whole


def _remove_unused(action: bpy.types.Action) -> None:
    if not action.users:
        bpy.data.actions.remove(action)


def amounts(poses: Clip, bones: set[str] | None = None) -> list[float]:
    """How much of each detail curve plays, for these bones or for all."""
    detail = detail_of(poses)
    curves = detail.curves if detail else ()
    return [fading.amount(c) for c in curves if bones is None or bone_of(c.data_path) in bones]


def set_amount(block: bpy.types.ID, poses: Clip, share: float, bones: set[str] | None) -> None:
    results.check_local(detail_of(poses))
    for path, layered in properties(block, poses).items():
        if bones is None or bone_of(path) in bones:
            for index, curve in layered.detail.items():
                fading.fade(curve, float(layered.mix.neutral[index, 0]), share)
    if detail := detail_of(poses):
        detail.action.update_tag()


def copy_amounts(block: bpy.types.ID, earlier: Clip, poses: Clip) -> None:
    """Let as much of each property's detail play as over the earlier poses."""
    # Without a source, the earlier poses were read as they played, fading and all.
    before = properties(block, earlier) if results.is_result(earlier) else {}
    for path, layered in properties(block, poses).items():
        for index, curve in layered.detail.items():
            if path in before and (old := before[path].detail.get(index)):
                fading.fade(curve, float(layered.mix.neutral[index, 0]), fading.amount(old))


def _make_constant(points: Array, holds: Array) -> None:
    """Make the keys inside the (n, 2) spans constant."""
    inside = np.searchsorted(holds.ravel(), points["co"][:, 0] + SAME_FRAME) % 2 == 1
    points["interpolation"][inside] = keys.CONSTANT
