"""A long take: the clips that are split together, and the markers that say where."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, Self

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.math.time_map import TimeMap
from ...core.model.motion import Motion
from ...core.options import Options
from ...core.spans import parse_spans, spans_text
from ...core.splitting import Splitting
from ...core.steps import Steps
from ...core.summary.activities import CALIBRATION, Activity, activities, calibrations
from .. import results, subjects
from ..actions import Clip, Clips, keys, playing
from ..export.parts import props
from ..motions import reading
from ..playback.evaluator import BlenderEvaluator
from ..store import cuts, keeping, layers, pairing
from ..subjects.subject import Subject
from . import spans
from .spans import Span

SLACK = 0.25  # seconds by which a marker may miss the end of a calibration pose


def family(obj: bpy.types.Object) -> list[Subject]:
    """The object's first subject, and the shape keys, lenses and props that play along with it."""
    others = (subject for subject in companions(obj) if not subject.obstacle())
    return subjects.distinct([subjects.lead(obj), *others])


def companions(obj: bpy.types.Object) -> list[Subject]:
    """All the subjects of the object and of its props, whether they play a clip now or not."""
    carried = props(obj) if obj.type == "ARMATURE" else []
    others = (subject for prop in carried for subject in subjects.of(prop))
    return subjects.distinct([*subjects.with_companions(obj), *others])


def options_at(
    options: Options, convert: Callable[[float], Any], start: float = -np.inf, end: float = np.inf
) -> Options:
    """The options with only the pins and contacts from `start` to `end`, at converted frames."""
    contacts = {
        bone: [
            (float(convert(max(first, start))), float(convert(min(last, end))))
            for first, last in bone_spans
            if first <= end and last >= start
        ]
        for bone, bone_spans in parse_spans(options.contacts).items()
    }
    pins = tuple(float(convert(pin)) for pin in options.pins if start <= pin <= end)
    return replace(options, pins=pins, contacts=spans_text(contacts) if contacts else "")


@dataclass(frozen=True)
class LongTake:
    """The clips of an object and its companions, which are all cut at the same frames."""

    members: list[tuple[Subject, Clips]]  # all frames are in the first member's time
    options: Options
    shown: TimeMap  # from those frames to the ones that the timeline shows

    @classmethod
    def of(cls, obj: bpy.types.Object, options: Options) -> Self:
        """What plays on the object: its source, or its result if that has edits to keep."""
        members: list[tuple[Subject, Clips]] = []
        shown = None
        for subject in family(obj):
            current = subject.clips()
            for clip in current.values():
                results.check(clip)
                if whole := cuts.take_of(results.source_of(clip)):
                    why = '"{}" is a clip already: show the whole take, "{}"'
                    raise KeyposeError(why, clip.action.name, whole.action.name)
            clips = {
                block: pairing.as_named(block, results.source_of(clip))
                for block, clip in current.items()
            }
            time_map = results.time_map(next(iter(current.values())))
            kept = keeping.wanted(subject, options)
            if kept and (
                kept.edits.changes
                or kept.edits.user_curves
                or kept.edits.times
                or kept.edits.channel_times
            ):
                if layers.details(kept.clips):
                    raise KeyposeError("Flatten the layers first, or switch off Keep Edits")
                options = options if members else options_at(options, time_map.to_result)
                clips, time_map = kept.clips, TimeMap()
            members.append((subject, clips))
            shown = time_map if shown is None else shown
        return cls(members, options, shown or TimeMap())

    @property
    def block(self) -> bpy.types.ID:
        return next(iter(self.members[0][1]))

    @property
    def clip(self) -> Clip:
        return self.members[0][1][self.block]

    @property
    def ends(self) -> tuple[float, float]:
        """The first and last frame that the options ask for."""
        clips = self.members[0][1].values()
        ranges = [curve.range() for clip in clips for curve in clip.curves if keys.points(curve)]
        if not ranges:
            raise KeyposeError('"{}" has no keys', self.clip.action.name)
        first, last = np.round([np.min(ranges), np.max(ranges)], 2).tolist()
        return reading.check_range((first, last), self.options)

    def activities(self, splitting: Splitting) -> Steps[list[Activity]]:
        """Segments the first member's motion into activities."""
        with ExitStack() as undo:
            motion, evaluator = yield from self._read(undo)
            return (yield from activities(motion, splitting, evaluator))

    def without_calibrations(self, marked: Sequence[Span]) -> Steps[tuple[list[Span], list[Span]]]:
        """The spans to make clips of, and the calibration poses that are left out.

        A span is left out only if its name and its motion both say so, and others remain.
        """
        first = self.ends[0]
        suspects = [span for span in marked if span.name.endswith(CALIBRATION)]
        if marked[0].start > first:  # a single frame, which is never a clip
            suspects.insert(0, Span(CALIBRATION, first, marked[0].start - 1))
        if not suspects:
            return list(marked), []
        with ExitStack() as undo:
            motion, evaluator = yield from self._read(undo)
            starts, ends = (yield from calibrations(motion, evaluator)).T
        left_out = []
        for span in suspects:
            slack = min(SLACK * motion.fps, (span.end - span.start) / 2)
            if ((starts <= span.start + slack) & (ends >= span.end - slack)).any():
                left_out.append(span)
        kept = [span for span in marked if span not in left_out]
        return (kept, left_out) if kept else (list(marked), [])

    def _read(self, undo: ExitStack) -> Steps[tuple[Motion, BlenderEvaluator | None]]:
        """The first member's motion, and what plays it if our kinematics cannot."""
        subject, clips = self.members[0]
        clips = {block: layers.as_source(block, clip, undo) for block, clip in clips.items()}
        options = replace(self.options, pins=(), selected_only=False)
        motion = yield from reading.read(subject, clips, options)
        is_predicted = motion.rig.predicted.all()
        return motion, None if is_predicted else BlenderEvaluator(subject, clips, clips, motion)

    def mark(self, scene: bpy.types.Scene, starts: list[tuple[float, str]]) -> None:
        """Put a marker where each named stretch begins on the timeline."""
        first, last = self.ends
        stops = [*(start - 1 for start, _ in starts[1:]), last]
        marks = [
            (round(min(self._in_scene(start), self._in_scene(stop))), name)
            for (start, name), stop in zip(starts, stops, strict=True)
        ]
        spans.place(scene, marks, (self._in_scene(first), self._in_scene(last)))

    def marked(self, scene: bpy.types.Scene) -> list[Span]:
        """The spans between the scene's markers; none if no marker lies within the take."""
        first, last = self.ends
        low, high = sorted(map(self._in_scene, (first, last)))
        marks = [(marker.frame, marker.name) for marker in spans.cutting(scene)]
        if not any(low - 1 < frame < high for frame, _ in marks):
            return []
        name = results.source_of(self.clip).action.name
        scene_spans = spans.between(marks, low, high, name)
        if self._in_scene(last) < self._in_scene(first):  # a reversed strip
            scene_spans = [Span(span.name, span.end, span.start) for span in reversed(scene_spans)]
        starts = [max(round(self._in_action(span.start)), first) for span in scene_spans]
        if scene_spans and abs(self._in_action(scene_spans[0].start) - first) < 0.5:
            starts[0] = first
        named = zip(starts, (span.name for span in scene_spans), strict=True)
        return spans.between(named, starts[0], last, name) if scene_spans else []

    def _in_scene(self, frame: float) -> float:
        """The timeline's frame for a frame of the take. `_in_action` is the inverse."""
        return float(playing.scene_frames(self.block, self.shown.to_result(frame)))

    def _in_action(self, frame: float) -> float:
        return float(self.shown.to_source(playing.action_frames(self.block, frame)))
