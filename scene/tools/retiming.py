"""Retime Pose and Insert Time: smooth time warps that move one pose, or all from one pose on.

Keys move with the warp and land on whole frames. The warp is added to the result's time map, so
that later fits, pins and contacts follow it.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.math.time_map import TimeMap
from ...core.math.warp import STEEPEST, landed, warp
from ...core.model.motion import Motion
from ...core.options import Options
from ...core.steps import Array, finish
from .. import extraction, results
from ..actions import cycling, keys, playing
from ..store import characters
from ..subjects.subject import Subject
from . import ranges, reach, resizing
from .groups import NEAR, Group, covering, grouped
from .target import EditedResult

LONGEST = 10_000  # frames that one step may add, so that a slip of the finger cannot hang Blender


def retime_pose(
    target: EditedResult, frame: float, to: float, falloff: float | None, pins: Sequence[float] = ()
) -> list[str]:
    """Without a falloff it reaches to the main poses on either side.

    `pins` are in the source's frames. Returns the objects that could not follow.
    """
    earliest, latest = retiming_limits(target, frame, falloff)
    if not earliest + NEAR < to < latest - NEAR:
        raise KeyposeError(
            "The pose can only go between frames {} and {}, where the falloff ends",
            earliest,
            latest,
        )
    if abs(to - frame) < NEAR:
        return []
    start, end = reach.within(target, frame, falloff)
    groups = _groups(target, start, end)
    poses = target.key_poses([g for g in groups if g.rows[0] in target.posed])
    # The first and the last pose have a falloff on one side only.
    ends = [limit for limit in (start, end) if abs(limit - frame) > NEAR]
    if not target.is_layered:
        ends = [_warp_end(poses, frame, to, limit) for limit in ends]
    return _retime(target, TimeMap(np.sort([*ends, frame]), np.sort([*ends, to])), pins)


def retiming_limits(
    target: EditedResult, frame: float, falloff: float | None
) -> tuple[float, float]:
    """The frames between which a pose can go. The first and the last may leave the action."""
    target.check(frame)
    if target.end - target.start < NEAR:
        raise KeyposeError("A single pose has no timing to change")
    start, end = reach.within(target, frame, falloff)
    return (
        start if frame > target.start + NEAR else frame - LONGEST,
        end if frame < target.end - NEAR else frame + LONGEST,
    )


def insert_time(
    target: EditedResult, frame: float, frames: float, pins: Sequence[float] = ()
) -> list[str]:
    """From the frame on, all plays as before, but later. The way into it takes the time up."""
    fewest, most = insertion_limits(target, frame)
    if not fewest <= frames <= most:
        raise KeyposeError("Here the time can only change by {} to {} frames", fewest, most)
    if abs(frames) < NEAR:
        return []
    frame, poses = _arrival(target, frame), reach.main_poses(target)
    if frame < target.start + NEAR:  # nothing leads into it, so the whole clip moves
        return _retime(target, TimeMap(poses[:2], poses[:2] + frames), pins)
    # If removing the time would crush the way from the last main pose, earlier ones share in it.
    ways = frame - poses
    has_room = ways + frames >= np.maximum(ways / STEEPEST, 1)
    start = max(poses[has_room & (ways > NEAR)], default=target.start)
    bends = TimeMap(np.array([start, frame]), np.array([start, frame + frames]))
    return _retime(target, bends, pins)


def insertion_limits(target: EditedResult, frame: float) -> tuple[float, float]:
    """The fewest and the most frames that can be inserted. At least one must lead to the pose."""
    earliest, _ = retiming_limits(target, _arrival(target, frame), math.inf)
    return min(math.ceil(earliest + 1 - _arrival(target, frame)), 0), LONGEST


def _arrival(target: EditedResult, frame: float) -> float:
    """A loop reaches its first pose at its end."""
    is_seam = cycling.period(target.clip) and abs(frame - target.start) < NEAR
    return target.end if is_seam else frame


def _retime(target: EditedResult, bends: TimeMap, pins: Sequence[float]) -> list[str]:
    """Warp the character's time smoothly through the bends. Beyond them it is only shifted."""
    start, end = bends.source[[0, -1]].tolist()
    if np.ptp(_shifts(bends)) > NEAR and cycling.period(target.clip):
        _check_whole_loop(target)
    groups = _between(_groups(target, start, end), start, end)
    posed = [group for group in groups if group.rows[0] in target.posed]
    poses = target.key_poses(posed)
    main = np.intersect1d(poses, [key for g in posed for key in g.frames[g.is_main]])
    pinned = results.time_map(target.clip).to_result(np.array(pins)).round(3)
    time_warp, settled = warp(bends, pinned, np.concatenate([main, poses])), bends
    for frames in (pinned, main, poses):
        settled = landed(frames, time_warp, settled)
    _warp(target, groups, poses, time_warp, settled, bends)

    left_behind = []
    for subject in followers(target):
        try:
            _follow(target.companion(subject), target, time_warp, bends)
        except KeyposeError:
            left_behind.append(subject.obj.name)
    if _shifts(bends).any() and not target.selected_only:
        block, ends = next(iter(target.clips)), np.array([target.start, target.end])
        before = np.sort(playing.scene_frames(block, ends))
        resizing.resize(target, time_warp)
        after = np.sort(playing.scene_frames(block, time_warp.to_result(ends)))
        resizing.resize_scene(target, before, after)
    return left_behind


def _shifts(bends: TimeMap) -> Array:
    """How far the frames before the warp move, and those after it."""
    return np.asarray((bends.result - bends.source)[[0, -1]])


def _check_whole_loop(target: EditedResult) -> None:
    """Curves that kept the old length would drift further from the rest with every lap."""
    staying = set(target.curves) - set(target.free.values())
    if any(len(curve.keyframe_points) > 1 and curve.modifiers for curve in staying):
        raise KeyposeError("A loop changes its length as a whole: use all bones, and unlock them")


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


def _follow(target: EditedResult, leader: EditedResult, time_warp: TimeMap, bends: TimeMap) -> None:
    """Warp another result in step with the leader's, wherever their strips have put them."""

    def in_follower(frames: Array) -> Array:
        in_scene = playing.scene_frames(next(iter(leader.clips)), frames)
        return np.sort(playing.action_frames(next(iter(target.clips)), in_scene))

    time_warp, bends = (
        TimeMap(in_follower(times.source), in_follower(times.result))
        for times in (time_warp, bends)
    )
    start, end = bends.source[[0, -1]].tolist()
    groups = _between(_groups(target, start, end), start, end)
    if groups or _shifts(bends).any():
        poses = target.key_poses([g for g in groups if g.rows[0] in target.posed])
        _warp(target, groups, poses, time_warp, landed(poses, time_warp, bends), bends)
    if _shifts(bends).any():
        resizing.resize(target, time_warp)


def _warp(
    target: EditedResult,
    groups: list[Group],
    poses: Array,
    time_warp: TimeMap,
    settled: TimeMap,
    bends: TimeMap,
) -> None:
    """`settled` says where the poses land. `bends` are the points that the warp was made from."""
    resizes = bool(_shifts(bends).any())
    goal = _warped_motion(target, groups, time_warp) if target.is_layered and groups else None
    # The time map is the whole body's, so retiming some bones alone is an edit like any other.
    approximates = not target.selected_only
    if resizes and target.is_layered:
        with target.changing([], approximates=approximates):
            resizing.carry_detail(target, time_warp)
    with target.changing(groups, goal, approximates):
        is_cut = resizes or not target.is_layered
        cuts = [_cut(group, *bends.source) if is_cut else group for group in groups]
        keyed: list[float] = []
        retimed = []
        for group, cut in zip(groups, cuts, strict=True):
            is_dense = group.interpolations == {keys.LINEAR}
            landing = time_warp if is_dense else landed(cut.frames, time_warp, settled)
            retimed.append(cut.retimed(time_warp, landing))
            keyed += [] if is_dense else landing.to_result(cut.frames).tolist()
            group.write(cut.old)  # new keys go in while all are still in order
        if resizes:
            resizing.carry_keys(target, cuts, time_warp)
        for cut, new in zip(cuts, retimed, strict=True):
            cut.write(new)
        _note_part_frames(target, settled.to_result(poses), np.array(keyed), bends)
        if not target.selected_only:
            target.note_retiming(time_warp)


def _warped_motion(target: EditedResult, groups: list[Group], time_warp: TimeMap) -> Motion:
    """What both layers must play over the groups' frames once they are warped."""
    samples, (head, tail) = target.samples(groups), _shifts(time_warp)
    first, last = time_warp.to_result(samples[[0, -1]])
    early, late = samples + head, samples + tail
    end = time_warp.result[-1]
    shifted = np.append(early[early < min(end, last)], late[late >= end])
    times = ranges.with_keys(ranges.frames_of(first, last), shifted[shifted >= first])
    stepped = {row for g in groups if keys.CONSTANT in g.interpolations for row in g.rows}
    warped = replace(target.motion(time_warp.to_source(times)), times=times)
    return target.only(target.free.keys() - stepped, warped)


def _note_part_frames(target: EditedResult, poses: Array, keyed: Array, bends: TimeMap) -> None:
    """`poses` and `keyed` are where the warp has put the key poses, and all of its keys."""
    earlier, poses = results.part_frames(target.clip), poses.astype(np.float32)
    beyond = earlier[(earlier < bends.source[0]) | (earlier > bends.source[-1])]
    minor = np.setdiff1d(keyed.astype(np.float32), poses)
    minor = minor[(minor >= bends.result[0]) & (minor <= bends.result[-1])]
    removed = poses if target.selected_only else np.append(poses, beyond)
    target.note_part_frames(removed, np.append(minor, bends.to_result(beyond).astype(np.float32)))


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
    # A step needs no cut, and an easing cannot take one.
    can_be_cut = max(group.interpolations) in {keys.LINEAR, keys.BEZIER}
    for frame in frames if moves and can_be_cut else ():
        if group.frames[0] < frame < group.frames[-1]:
            group = group.cut(frame, keys.BREAKDOWN)
    return group
