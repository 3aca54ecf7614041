"""The result that a pose tool works on: its curves, what they play, and how to undo a change.

A row is a channel's index in the result's `Motion`. Under Layers, the result's curves hold the
poses and a second action holds the detail.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.math.time_map import TimeMap, Timing
from ...core.model.edits import Change, Snapshot
from ...core.model.motion import Motion
from ...core.model.rig import Rig
from ...core.steps import Array
from .. import results
from ..actions import keys, unkeyed
from ..store import following, history, layers, pairing, timing
from ..subjects.subject import Channels, Subject
from . import ranges
from .groups import NEAR, Group, grouped


class EditedResult:
    """A subject's result, with the channels of its whole body or of its selected bones.

    A tool writes keys inside `changing`. It then calls `confirm` to keep them, or `restore` to
    take them back. The detail layer is only restored if the result was opened as `reversible`.
    """

    def __init__(
        self, subject: Subject, selected_only: bool = False, reversible: bool = False
    ) -> None:
        self.subject = subject
        self.clips = ranges.editable(self.subject)
        self.clip = next(iter(self.clips.values()))
        self.channels = self.subject.channels(self.clips)
        self.curves = [channel.curve for channel in self.channels.values()]
        self.selected_only = selected_only
        chosen = [not selected_only or self.subject.is_selected(o) for o in self.subject.owners()]
        # By row: the curves that the tool may change.
        self.free = {
            row: channel.curve
            for row, channel in enumerate(self.channels.values())
            if chosen[channel.joint] and ranges.is_free(channel.curve)
        }
        if not self.free:
            raise KeyposeError(
                "No selected bone has curves to edit" if selected_only else "Every curve is locked"
            )
        end_frames = [
            key.co.x for c in self.curves for key in (keys.points(c)[0], keys.points(c)[-1])
        ]
        self.start, self.end = min(end_frames), max(end_frames)
        self.is_layered, self._reversible = bool(layers.details(self.clips)), reversible
        self.undo = ExitStack()  # takes back the changes so far, between the steps of a drag
        self._companions: dict[tuple[bpy.types.ID, ...], EditedResult] = {}
        # The keys and the user's edits as they were before the first approximation.
        self._before: dict[bpy.types.ID, tuple[Snapshot, list[Change]]] = {}
        self._is_approximated = False
        self._timing: dict[bpy.types.ID, Timing] = {}  # as it was then, too
        self._warp = Timing()  # what the tool has done to it

    @cached_property
    def posed(self) -> dict[int, bpy.types.FCurve]:
        """By row: the free curves that were reduced to key poses, and not copied as they were."""
        dense = {block: results.passed_through(clip) for block, clip in self.clips.items()}
        channels = list(self.channels.values())
        return {
            row: curve
            for row, curve in self.free.items()
            if (curve.data_path, curve.array_index) not in dense[channels[row].block]
        }

    @cached_property
    def others(self) -> list[bpy.types.FCurve]:
        """The curves that are not fitted but must be retimed too, such as switches."""
        every = (curve for clip in self.clips.values() for curve in clip.curves)
        fitted = set(self.curves)
        return [
            c for c in every if not self.selected_only and c not in fitted and ranges.is_free(c)
        ]

    def companion(self, subject: Subject) -> "EditedResult":
        """Another subject's result, whose changes are taken back with this one's."""
        blocks = tuple(subject.blocks)
        if blocks not in self._companions:
            self._companions[blocks] = EditedResult(subject, reversible=self._reversible)
        self.undo.callback(self._companions[blocks].restore)
        return self._companions[blocks]

    def check(self, frame: float, inner: bool = False) -> None:
        """Refuse a frame outside the action, or with `inner` also its first and last frame."""
        if not self.start - NEAR < frame < self.end + NEAR:
            raise KeyposeError(
                "Frame {} is outside the action, {} to {}", frame, self.start, self.end
            )
        if inner and not self.start + NEAR < frame < self.end - NEAR:
            raise KeyposeError("The first and the last pose stay where they are")

    def samples(self, groups: list[Group]) -> Array:
        """The frames that the groups span, plus any subframes on which the detail has keys."""
        frames = np.concatenate([group.frames[[0, -1]] for group in groups])
        start, end = frames.min(), frames.max()
        times = ranges.frames_of(start, end)
        if densest := max(self._detail, key=lambda c: len(c.keyframe_points), default=None):
            keyed = ranges.keys_in(densest, ranges.span(densest, start, end))["co"][:, 0]
            times = ranges.with_keys(times, keyed)
        return times

    @cached_property
    def _detail(self) -> list[bpy.types.FCurve]:
        clips = layers.details(self.clips).values()
        return [curve for clip in clips for curve in clip.curves if curve.keyframe_points]

    def poses(self, times: Array) -> Motion:
        """The motion that the result's curves play, without the detail layer."""
        values = ranges.sample(self.curves, times)
        return ranges.motion_of(self.subject, self._rig, self.channels, times, values)

    @cached_property
    def _rig(self) -> Rig:
        """Read once for all steps of a drag, since that goes through the whole skin."""
        return self.subject.rig(self.clips)

    def motion(self, times: Array) -> Motion:
        """What the result plays, with its full detail layer if it has one."""
        return layers.summed(self.subject, self.poses(times), self.clips)

    @contextmanager
    def changing(
        self, groups: list[Group], goal: Motion | None = None, approximates: bool = False
    ) -> Iterator[None]:
        """The context in which a tool writes the groups' keys. It records how to undo that.

        Under Layers, the detail is rewritten afterwards so that poses plus detail play `goal`.
        `approximates` says that the tool only refits the same motion with other keys, so the
        difference must not count as an edit by the user.
        """
        if any((group.old["type"] == keys.GENERATED).any() for group in groups):
            raise KeyposeError("A Mark result keeps every key. Switch Mark off, and extract again")
        if approximates:
            self._before = self._before or self._keys_and_edits()
            self._timing = self._timing or {b: timing.read(c) for b, c in self.clips.items()}
            self._is_approximated = True
        goal = goal if self.is_layered else None
        changed = list(groups)
        if goal and self._reversible:
            start, end = goal.times[0] - 1, goal.times[-1] + 1
            changed += grouped((-1, c, ranges.span(c, start, end, 1)) for c in self._detail)
        for group in changed:
            self.undo.callback(group.restore, [len(c.keyframe_points) for c in group.curves])
        with self._shown():
            yield
            if goal:
                layers.rewrite(self.subject, goal, self.clips)

    def only(self, rows: Iterable[int], motion: Motion) -> Motion:
        """The motion with only these rows free, so that a fit leaves the other channels alone."""
        return replace(motion, free=np.isin(np.arange(len(motion.free)), list(rows)))

    def restore(self) -> None:
        """Take back all changes so far."""
        with self._shown():
            self.undo.close()
        self._is_approximated, self._warp = False, Timing()

    def confirm(self) -> None:
        """Keep the changes. After an approximation, the new keys become the baseline for edits.

        That reads all keys, so a drag calls it only at its end.
        """
        if self._is_approximated:
            for block, (snapshot, edits) in self._before.items():
                clip = pairing.as_named(block, self.clips[block])
                history.rebase(block, clip, snapshot, edits, self._timing[block], self._warp)
        for clip in self.clips.values():
            timing.stamp_new_keys(clip)
            following.note(clip, is_new=self._is_approximated)
        self._before, self._timing, self._is_approximated, self._warp = {}, {}, False, Timing()
        for companion in self._companions.values():
            companion.confirm()

    def _keys_and_edits(self) -> dict[bpy.types.ID, tuple[Snapshot, list[Change]]]:
        clips = {block: pairing.as_named(block, clip) for block, clip in self.clips.items()}
        return {
            b: (history.snapshot_of(clip), history.changes(b, clip)) for b, clip in clips.items()
        }

    @contextmanager
    def _shown(self) -> Iterator[None]:
        """Wraps a change to the keys: Blender shows it, and unkeyed poses are kept."""
        with unkeyed.kept():
            yield
            for clip in self.clips.values():  # a tool brings the detail and the followers itself
                following.note(clip)
            for clip in (*self.clips.values(), *layers.details(self.clips).values()):
                clip.action.update_tag()

    def unedited(self, motion: Motion, rows: Array) -> Array:
        """The motion's values, with these channels as they were before the user posed them."""
        timed = timing.read(self.clip)
        values, channels = motion.values.copy(), list(self.channels.items())
        for row in rows.tolist():
            place, (block, path, curve, *_) = channels[row]
            snapshot = self._extracted.get(block)
            source_frames = timed.of(timing.owner_of(path)).to_source(motion.times)
            if (path, curve.array_index) in self._resting[block]:
                values[row] = self._resting[block][path, curve.array_index]
            elif snapshot and (path, curve.array_index) in snapshot.keys:
                values[row] = snapshot.played((path, curve.array_index), source_frames)
            elif place in self._source:
                values[row] = ranges.sample([self._source[place].curve], source_frames)[0]
            else:  # the user has keyed it since, and its first key tells where it rested
                values[row] = curve.evaluate(self.start)
        return values

    @cached_property
    def _resting(self) -> dict[bpy.types.ID, dict[tuple[str, int], float]]:
        return {block: history.resting(block, clip) for block, clip in self.clips.items()}

    @cached_property
    def _source(self) -> Channels:
        sources = {b: pairing.as_named(b, results.source_of(c)) for b, c in self.clips.items()}
        return self.subject.channels(sources)

    @cached_property
    def _extracted(self) -> dict[bpy.types.ID, Snapshot | None]:
        """The keys as extracted. Layers are left out if they play the source exactly."""
        return {
            block: history.extracted(block, clip)
            for block, clip in self.clips.items()
            if not self.is_layered or results.is_altered(clip)
        }

    def nearest_pose(self, frame: float) -> float:
        """The nearest frame with a key, be it a main pose or one limb's breakdown."""
        spans = ((row, c, ranges.span(c, frame, frame, 1)) for row, c in self.posed.items())
        poses = np.unique([key for group in grouped(spans) for key in group.frames])
        return float(min(poses, key=lambda pose: abs(pose - frame), default=frame))

    def note_retiming(self, time: TimeMap) -> None:
        """Say by which warp the keys were moved. Their stamps only tell it from key to key."""
        self._warp = self._warp.then(Timing(time))

    def key_poses(self, groups: list[Group]) -> Array:
        """The groups' key frames, without the breakdowns that only some parts have."""
        minor = results.part_frames(self.clip)
        return np.unique(
            [f for g in groups for f in g.frames[g.is_main | ~np.isin(g.frames, minor)]]
        )

    def note_part_frames(self, removed: Array, added: Array) -> None:
        """Update the frames on which only some parts have a breakdown."""
        for clip in self.clips.values():
            earlier = results.part_frames(clip)
            self.undo.callback(results.set_part_frames, clip, earlier)
            results.set_part_frames(clip, np.union1d(np.setdiff1d(earlier, removed), added))
