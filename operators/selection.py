"""What one run of the operator reduces, and with which options."""

from dataclasses import replace

import bpy

from ..core.options import Options
from ..scene import results, subjects
from ..scene.actions import playing
from ..scene.actions.slots import key_range
from ..scene.extraction import Request
from ..scene.subjects.subject import Subject
from ..state.clips import action_frames, character_of, obstacle, scene_frames, subject_of
from .properties import typed


def requests(
    obj: bpy.types.Object, options: Options, selected: bool, per_clip: bool
) -> list[Request]:
    """One request for each subject. `options` are those of the object's first subject.

    Its range holds for all, in scene time. Other selected objects have pins of their own. With
    `per_clip`, other characters also have their own clean-up, loop and range.
    """
    lead, pins_of = subject_of(obj), {}
    pins = scene_frames_of(obj, options.pins)
    others = list(bpy.context.view_layer.objects.selected) if selected else []
    if per_clip:  # a prop's cycle and travel are found on its character
        characters = (character_of(other) for other in (obj, *others) if not obstacle(other))
        others += [other for other in characters if _of_clip(other, options).stands_alone]
    for other in (obj, *others):
        for subject in subjects.with_companions(other) if selected else subjects.of(other):
            if subject.clips() and subject not in pins_of:
                has_own_pins = other != obj and not obstacle(other)
                stored = bpy.context.scene.keypose.pinned(other) if has_own_pins else ()
                pins_of[subject] = pins if other == obj else scene_frames_of(other, stored)
    asked = [Request(lead, options)]
    for subject in subjects.distinct([lead, *pins_of])[1:]:
        character = character_of(subject.obj)
        if per_clip and not obstacle(character) and character != character_of(obj):
            subject_options = _options_for(
                subject, character, _of_clip(character, options), pins_of[subject]
            )
        else:
            subject_options = _options_for(subject, obj, options, pins_of[subject])
        asked.append(Request(subject, subject_options))
    # Props come after their character, over whose frames they loop.
    return sorted(asked, key=lambda request: _is_prop(request.subject.obj))


def _is_prop(obj: bpy.types.Object) -> bool:
    return character_of(obj) != obj


def _of_clip(obj: bpy.types.Object, options: Options) -> Options:
    """With the clean-up, loop and range of the object's clip."""
    whole = replace(options, frame_start=None, frame_end=None)
    return replace(whole, **typed(bpy.context.scene.keypose.clip_values_for(obj)))


def scene_frames_of(obj: bpy.types.Object, frames: tuple[float, ...]) -> list[float]:
    return [scene_frames(obj, frame) for frame in frames]


def _options_for(
    subject: Subject, obj: bpy.types.Object, options: Options, pins: list[float]
) -> Options:
    """The options of `obj`, with the range and the pins converted to the subject's own time."""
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
    first, last = key_range(map(results.source_of, clips.values()))
    action_pins = sorted(playing.action_frames(block, pin) for pin in pins)
    inside = tuple(pin for pin in action_pins if first <= pin <= last)
    is_other = subject.is_skeleton and subject.obj != obj
    contacts = bpy.context.scene.keypose.contacts_for(subject.obj) if is_other else ""
    return replace(options, frame_start=start, frame_end=end, pins=inside, contacts=contacts)
