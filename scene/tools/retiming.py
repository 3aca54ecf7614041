"""Retime Pose: a smooth time warp that moves one pose, and the motion within its falloff.

Keys move with the warp and land on whole frames. The warp is added to the result's time map, so
that later fits, pins and contacts follow it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.math.time_map import TimeMap
from ...core.math.warp import landed, warp
from ...core.options import Options
from ...core.steps import Array, finish
from .. import extraction, results
from ..actions import keys, playing
from ..store import characters
from ..subjects.subject import Subject
from .groups import NEAR, Group, covering, grouped
from .target import EditedResult


def retime_pose(
    target: EditedResult, frame: float, to: float, falloff: float, pins: Sequence[float] = ()
) -> list[str]:
    """`pins` are in the source's frames. Returns the objects that could not follow."""
    target.check(frame, inner=True)
    start, end = target.falloff_range(frame, falloff)
    if not start + NEAR < to < end - NEAR:
        raise KeyposeError(
            "The pose can only go between frames {} and {}, where the falloff ends", start, end
        )
    if abs(to - frame) < NEAR:
        return []
    groups = _groups(target, start, end)
    poses = target.key_poses([g for g in groups if g.rows[0] in target.posed])
    if not target.is_layered:
        start, end = _warp_end(poses, frame, to, start), _warp_end(poses, frame, to, end)
        groups = _between(groups, start, end)
    posed = [group for group in groups if group.rows[0] in target.posed]
    main = np.intersect1d(poses, [key for g in posed for key in g.frames[g.is_main]])
    pinned = results.time_map(target.clip).to_result(np.array(pins)).round(3)
    time_warp = warp(start, frame, to, end, pinned, np.concatenate([main, poses]))
    settled = TimeMap(np.array([start, frame, end]), np.array([start, to, end]))
    for frames in (pinned, main, poses):
        settled = landed(frames, time_warp, settled)
    _warp(target, groups, poses, time_warp, settled, (start, frame, end))

    left_behind = []
    for subject in followers(target):
        try:
            _follow(target.companion(subject), target, time_warp, frame)
        except KeyposeError:
            left_behind.append(subject.obj.name)
    return left_behind


def followers(target: EditedResult) -> list[Subject]:
    """The rest of a rig's character, unless some bones are retimed alone."""
    if target.selected_only or not target.subject.is_skeleton:
        return []
    return characters.whole(target.subject.obj, bpy.context.view_layer.objects.selected)[1:]


def extract_followers(target: EditedResult) -> None:
    """Give results to those that still play their sources, which are never changed."""
    report = results.report_of(target.clip)
    options = Options(output="LAYERS" if target.is_layered else "REDUCE", keep_edits=True)
    options = replace(options, tolerance=(report and report.tolerance) or options.tolerance)
    for subject in followers(target):
        if not any(map(results.is_result, subject.clips().values())):
            with suppress(KeyposeError):  # retiming names what it has to leave behind
                finish(extraction.extract_all([extraction.Request(subject, options)]))


def _follow(target: EditedResult, leader: EditedResult, time_warp: TimeMap, frame: float) -> None:
    """Warp another result in step with the leader's, wherever their strips have put them."""

    def in_follower(frames: Array) -> Array:
        in_scene = playing.scene_frames(next(iter(leader.clips)), frames)
        return np.asarray(playing.action_frames(next(iter(target.clips)), in_scene))

    time_warp = TimeMap(
        np.sort(in_follower(time_warp.source)), np.sort(in_follower(time_warp.result))
    )
    bends = np.array([time_warp.source[0], *in_follower(np.array([frame])), time_warp.source[-1]])
    start, frame, end = bends.tolist()
    if not (groups := _between(_groups(target, start, end), start, end)):
        return
    poses = target.key_poses([g for g in groups if g.rows[0] in target.posed])
    settled = landed(poses, time_warp, TimeMap(bends, time_warp.to_result(bends)))
    _warp(target, groups, poses, time_warp, settled, (start, frame, end))


def _warp(
    target: EditedResult,
    groups: list[Group],
    poses: Array,
    time_warp: TimeMap,
    settled: TimeMap,
    bends: Sequence[float],
) -> None:
    """`settled` says where the poses land. `bends` are the warp's start, its pose and its end."""
    start, frame, end = bends
    goal = None
    if target.is_layered:
        times = target.samples(groups)
        stepped = {row for g in groups if keys.CONSTANT in g.interpolations for row in g.rows}
        warped = replace(target.motion(time_warp.to_source(times)), times=times)
        goal = target.only(target.free.keys() - stepped, warped)
    # The time map is the whole body's, so retiming some bones alone is an edit like any other.
    with target.changing(groups, goal, approximates=not target.selected_only):
        keyed: list[float] = []
        for group in groups:
            cut = group if target.is_layered else _cut(group, start, frame, end)
            is_dense = group.interpolations == {keys.LINEAR}
            landing = time_warp if is_dense else landed(cut.frames, time_warp, settled)
            group.write(cut.retimed(time_warp, landing))
            keyed += [] if is_dense else landing.to_result(cut.frames).tolist()
        moved = settled.to_result(poses).astype(np.float32)
        minor = np.setdiff1d(np.array(keyed, np.float32), moved)
        target.note_part_frames(moved, minor[(minor >= start) & (minor <= end)])
        if not target.selected_only:
            target.note_retiming(time_warp)


def _groups(target: EditedResult, start: float, end: float) -> list[Group]:
    """The keys over these frames. Key-posed curves are grouped apart from dense ones."""
    rest = [(row, c) for row, c in target.free.items() if row not in target.posed]
    kinds = list(target.posed.items()), [*rest, *((-1, curve) for curve in target.others)]
    return [
        group
        for kind in kinds
        for group in grouped(
            (row, c, covering(c, start, end)) for row, c in kind if len(c.keyframe_points) > 1
        )
    ]


def _between(groups: list[Group], start: float, end: float) -> list[Group]:
    return [part for group in groups if len((part := group.between(start, end)).frames) > 1]


def _warp_end(poses: Array, frame: float, to: float, limit: float) -> float:
    """Where the warp ends on the side of `limit`: on a key pose if one leaves enough room.

    Ending on a key pose needs no new key, and leaves everything beyond it unchanged.
    """
    shares = (poses - frame) / (limit - frame)
    needed = max(0.5, 1.5 * (to - frame) / (limit - frame))
    fits = (shares >= needed) & (shares <= 1)
    return float(poses[fits][shares[fits].argmax()]) if fits.any() else limit


def _cut(group: Group, *frames: float) -> Group:
    """The group with keys on these frames. Without them the warp would reach beyond its ends."""
    heights = np.stack(
        [group.old[field][..., 1] for field in ("handle_left", "co", "handle_right")]
    )
    moves = np.ptp(heights, axis=(0, 2)).any()
    for frame in frames if moves and group.interpolations == {keys.BEZIER} else ():
        if group.frames[0] < frame < group.frames[-1]:
            group = group.cut(frame, keys.BREAKDOWN)
    return group
