"""What one run of the operator reduces, and with which options."""

from dataclasses import replace

import bpy

from ..core.options import Options
from ..scene import playing, results, subjects
from ..scene.extraction import Request
from ..scene.subjects.subject import Subject
from ..state.clips import action_frames, obstacle, scene_frames, subject_of


def requests(obj: bpy.types.Object, options: Options, selected: bool) -> list[Request]:
    """The options are those of the object's first subject, which comes first.

    Its range holds for all, in scene time. Other selected objects have pins of their own.
    """
    lead, found = subject_of(obj), {}
    pins = scene_frames_of(obj, options.pins)
    others = bpy.context.view_layer.objects.selected if selected else ()
    for each in (obj, *others):
        for subject in subjects.with_companions(each) if selected else subjects.of(each):
            if subject.clips() and subject not in found:
                own = each != obj and not obstacle(each)
                stored = bpy.context.scene.keypose.pinned(each) if own else ()
                found[subject] = pins if each == obj else scene_frames_of(each, stored)
    rest = subjects.distinct([lead, *found])[1:]
    return [Request(lead, options), *(Request(s, _for(s, obj, options, found[s])) for s in rest)]


def scene_frames_of(obj: bpy.types.Object, frames: tuple[float, ...]) -> list[float]:
    return [scene_frames(obj, frame) for frame in frames]


def _for(subject: Subject, obj: bpy.types.Object, options: Options, pins: list[float]) -> Options:
    clips = subject.clips()
    block = next(iter(clips))
    start, end = (
        None if frame is None else playing.action_frames(block, scene_frames(obj, frame))
        for frame in (options.frame_start, options.frame_end)
    )
    if (playing.action_frames(block, 1) < playing.action_frames(block, 0)) != (
        action_frames(obj, 1) < action_frames(obj, 0)
    ):
        start, end = end, start
    sources = map(results.source_of, clips.values())
    ends = [frame for source in sources for curve in source.curves for frame in curve.range()]
    own = sorted(playing.action_frames(block, pin) for pin in pins)
    inside = tuple(pin for pin in own if min(ends) <= pin <= max(ends))
    is_other = subject.is_skeleton and subject.obj != obj
    contacts = bpy.context.scene.keypose.contacts_for(subject.obj) if is_other else ""
    return replace(options, frame_start=start, frame_end=end, pins=inside, contacts=contacts)
