"""Add Pose, Remove Pose and Move Keys Only, which change the keys and keep the motion.

Under Reduce, adding splits the Bezier segment exactly, and the others refit the neighbouring keys
by least squares. Under Layers the detail takes up the difference. Each tool returns how far the
motion moved, in percent of rig size.
"""

from dataclasses import replace

import numpy as np

from ...core.edit.refit import distance, refit
from ...core.errors import KeyposeError
from ...core.math.warp import half_frames
from ...core.model.motion import Motion
from ..actions import keys
from ..playback.evaluator import BlenderEvaluator
from ..store import edit_state, refits
from . import ranges
from .groups import NEAR, Group, grouped
from .target import EditedResult

NEIGHBOURS = 2  # on each side: one that is refitted, and one that joins the rest of the curve


def add_pose(target: EditedResult, frame: float) -> float:
    target.check(frame)
    moving = {row: c for row, c in target.posed.items() if len(c.keyframe_points) > 1}
    groups = grouped((row, c, ranges.span(c, frame, frame, 1)) for row, c in moving.items())
    keyed = [group.has(frame) for group in groups]
    if all(keyed) and all(group.is_main[_index(group, frame)] for group in groups):
        raise KeyposeError("Frame {} has a pose already", frame)
    if target.is_layered:
        return _rekey(target, [group for group in groups if not group.has(frame)], None, frame)
    with target.changing(groups):
        for group in groups:
            new = group.cut(frame, keys.KEYFRAME).old.copy()
            here = np.abs(new["co"][..., 0] - frame) < NEAR
            new["type"][here & (new["type"] == keys.BREAKDOWN)] = keys.KEYFRAME
            group.write(new)
    return 0


def remove_pose(target: EditedResult, frame: float) -> float:
    return _rekey(target, _groups_around(target, frame, frame), frame, None)


def slide_pose(target: EditedResult, frame: float, to: float) -> float:
    target.check(to)
    groups = _groups_around(target, frame, to)
    if abs(to - frame) < NEAR:
        return 0
    if all(group.has(to) for group in groups):
        raise KeyposeError("Frame {} has a pose already", to)
    return _rekey(target, groups, frame, to)


def _groups_around(target: EditedResult, frame: float, to: float) -> list[Group]:
    """The curves that have a key on the frame, and can do without it."""
    target.check(frame, inner=True)
    spans = []
    for row, curve in target.posed.items():
        on_frame, points = ranges.span(curve, frame, frame), curve.keyframe_points
        if 0 < on_frame.start < on_frame.stop < len(points):
            for margin in range(NEIGHBOURS, 0, -1):
                indices = ranges.span(curve, min(frame, to), max(frame, to), margin)
                if all(key.interpolation != "CONSTANT" for key in points[indices][:-1]):
                    spans.append((row, curve, indices))
                    break
    if not spans:
        raise KeyposeError("Frame {} has no pose, or only steps that the motion needs", frame)
    return grouped(spans)


def _index(group: Group, frame: float) -> int:
    return int(np.abs(group.frames - frame).argmin())


def _rekey(
    target: EditedResult, groups: list[Group], old: float | None, new: float | None
) -> float:
    """Remove the key on frame `old`, or add one on frame `new`, or both, and refit around them."""
    plans = []
    for group in groups:
        times, origins = group.with_frames(*(() if new is None else (new,)))
        exact = group.is_main[origins] | (origins < 0)
        if old is not None:
            gone = _index(group, old)
            stays = origins != gone
            if new is not None:  # the pose takes its type along
                place = np.abs(times - new).argmin()
                if 0 < place < len(times) - 1:
                    origins[place], exact[place] = gone, group.is_main[gone]
            times, origins, exact = times[stays], origins[stays], exact[stays]
        plans.append((group.piece(times, origins, exact), origins))
    if not plans:
        raise KeyposeError("Frame {} has a pose already", new)

    frames = np.concatenate([piece.times for piece, _ in plans])
    times = np.union1d(half_frames(frames.min(), frames.max()), frames)
    if target.is_layered:
        samples = target.samples(groups)
        played = target.motion(np.union1d(samples, frames))
        goal = _with_kept_key_values(played, groups, new)
        rows = [row for group in groups for row in group.rows]
        played = target.only(rows, played.during(played.rows(samples)))
    else:
        earlier_refits = edit_state.read(target.clip).refits
        played = goal = refits.goal_of(earlier_refits, target.poses(times))
    parts = refit(goal, [piece for piece, _ in plans], in_world=not target.is_layered)
    with target.changing(groups, played, approximates=not target.is_layered):
        for group, part, (_, origins) in zip(groups, parts, plans, strict=True):
            group.rekey(part.curves, origins, keys.KEYFRAME)
        if old is not None and new is not None:
            was_minor = not np.isin(old, target.key_poses(groups))
            target.note_part_frames(np.array([new]), np.array([new] if was_minor else []))
    if target.is_layered:
        return 0
    reached = replace(goal, values=ranges.sample(target.curves, times))
    edit_state.amend(target.clip, refits=refits.with_refit(earlier_refits, goal, reached))
    target.undo.callback(edit_state.amend, target.clip, refits=earlier_refits)
    needs_blender = not goal.rig.predicted.all()
    evaluator = BlenderEvaluator(target.subject, target.clips, target.clips, goal)
    return distance(goal, reached, evaluator if needs_blender else None)


def _with_kept_key_values(played: Motion, groups: list[Group], new: float | None) -> Motion:
    """The goal for the poses layer: the motion, but the keys that stay keep their values."""
    goal = played.playing(())
    for group in groups:
        stays = np.isin(group.frames, played.times) & (group.frames != new)
        rows = played.rows(group.frames[stays])
        goal.values[group.rows[:, None], rows] = group.old["co"][:, stays, 1]
    return goal
