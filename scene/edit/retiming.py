"""Moving a pose in time, and the motion around it with it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core.edit.time_map import TimeMap
from ...core.edit.warp import landed, warp
from ...core.errors import KeyposeError
from ...core.steps import Array
from .. import results
from ..actions import keys
from .groups import NEAR, Group, covering, grouped
from .target import Target


def retime_pose(
    target: Target, frame: float, to: float, falloff: float, pins: Sequence[float] = ()
) -> None:
    """`pins` are in the source's frames."""
    target.check(frame, inner=True)
    start, end = target.room(frame, falloff)
    if not start + NEAR < to < end - NEAR:
        raise KeyposeError(
            "The pose can only go between frames {} and {}, where the falloff ends", start, end
        )
    if abs(to - frame) < NEAR:
        return
    groups = _groups(target, start, end)
    poses = target.key_poses([g for g in groups if g.rows[0] in target.posed])
    if not target.is_layered:
        start, end = _edge(poses, frame, to, start), _edge(poses, frame, to, end)
        groups = [part for group in groups if len((part := group.between(start, end)).frames) > 1]
    posed = [group for group in groups if group.rows[0] in target.posed]
    main = np.intersect1d(poses, [each for g in posed for each in g.frames[g.is_main]])
    pinned = results.time_map(target.clip).to_result(np.array(pins)).round(3)
    time = warp(start, frame, to, end, pinned, np.concatenate([main, poses]))
    settled = TimeMap(np.array([start, frame, end]), np.array([start, to, end]))
    for frames in (pinned, main, poses):
        settled = landed(frames, time, settled)

    goal = None
    if target.is_layered:
        times = target.samples(groups)
        stepped = {row for g in groups if keys.CONSTANT in g.interpolations for row in g.rows}
        warped = replace(target.motion(time.to_source(times)), times=times)
        goal = target.only(target.free.keys() - stepped, warped)
    with target.changing(groups, goal):
        keyed: list[float] = []
        for group in groups:
            cut = group if target.is_layered else _cut(group, start, frame, end)
            is_dense = group.interpolations == {keys.LINEAR}
            landing = time if is_dense else landed(cut.frames, time, settled)
            group.write(cut.retimed(time, landing))
            keyed += [] if is_dense else landing.to_result(cut.frames).tolist()
        moved = settled.to_result(poses).astype(np.float32)
        minor = np.setdiff1d(np.array(keyed, np.float32), moved)
        target.note_part_frames(moved, minor[(minor >= start) & (minor <= end)])
        if not target.selected_only:
            target.note_retiming(time)


def _groups(target: Target, start: float, end: float) -> list[Group]:
    """Curves with poses are never in a group with others."""
    rest = [(row, c) for row, c in target.free.items() if row not in target.posed]
    kinds = list(target.posed.items()), [*rest, *((-1, curve) for curve in target.others)]
    return [
        group
        for kind in kinds
        for group in grouped(
            (row, c, covering(c, start, end)) for row, c in kind if len(c.keyframe_points) > 1
        )
    ]


def _edge(poses: Array, frame: float, to: float, limit: float) -> float:
    """A warp that ends on a key pose leaves all beyond it alone, so it does if there is room."""
    shares = (poses - frame) / (limit - frame)
    needed = max(0.5, 1.5 * (to - frame) / (limit - frame))
    fits = (shares >= needed) & (shares <= 1)
    return float(poses[fits][shares[fits].argmax()]) if fits.any() else limit


def _cut(group: Group, *frames: float) -> Group:
    """A curve needs keys where the warp begins and bends, or the change would reach further."""
    for frame in frames if group.interpolations == {keys.BEZIER} else ():
        if group.frames[0] < frame < group.frames[-1]:
            group = group.cut(frame, keys.BREAKDOWN)
    return group
