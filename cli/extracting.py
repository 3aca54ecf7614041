"""Extracts the clips of the open file, in a worker."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import bpy

from ..core.errors import KeyposeError
from ..core.model.report import Report
from ..core.steps import finish
from ..scene import actions, extraction, results
from ..scene.actions import Clip, Clips, playing, stack
from ..scene.split import spans
from ..scene.store import characters, cuts, inventory, layers
from ..scene.subjects import inputs
from ..scene.subjects.subject import Subject
from . import splitting
from .settings import Settings


@dataclass(frozen=True)
class Outcome:
    """One extracted clip."""

    subject: Subject
    results: Clips
    report: Report
    fields: dict[str, Any]  # what its entry in the report says of where it came from

    @property
    def result(self) -> Clip:
        return next(iter(self.results.values()))


def extract_all(settings: Settings) -> tuple[list[Outcome], list[str]]:
    """The outcomes and the failures. An action that fails is left alone."""
    animations, failures = inventory.takes(), failures_of_file()
    if settings.bones:
        animations = [take for take in animations if take[0].is_skeleton]
    if not animations and not failures:
        raise KeyposeError(
            "No armature has an action"
            if inventory.armatures() or settings.bones
            else "Nothing in it is animated"
        )
    outcomes = []
    handled: set[tuple[bpy.types.ID, Clip]] = set()  # split or looped along with an armature
    scene = bpy.context.scene
    has_user_markers = bool(spans.cutting(scene))
    for subject, clips in animations:
        obj, source = subject.obj, results.source_of(next(iter(clips.values())))
        if handled >= sources_of([clips]):
            continue
        names = {"source": source.action.name, "armature": obj.name}
        try:
            _prepare(subject, clips, settings)
            if settings.split and subject.is_skeleton and not cuts.record(source.action):
                take = splitting.take_of(subject, clips, settings)
                # Markers that an earlier action's split added must not cut this one.
                owns_markers = clips == subject.clips() and (
                    has_user_markers or not spans.cutting(scene)
                )
                for piece in splitting.split(take, settings, scene if owns_markers else None):
                    fields = names | {"clip": splitting.entry(piece)}
                    outcomes.append(Outcome(subject, piece.results, piece.report, fields))
                handled |= sources_of(member_clips for _, member_clips in take.members)
            else:
                result_clips, report = _extract(subject, clips, settings)
                outcomes.append(Outcome(subject, result_clips, report, names))
                if subject.is_skeleton and result_clips == subject.clips():
                    looped_along = characters.on_same_course(subject)
                    handled |= sources_of(other.clips() for other in looped_along)
        except KeyposeError as error:
            where = '"{source}" on "{armature}": '.format(**names) if len(animations) > 1 else ""
            failures.append(f"{where}{error}")
    return outcomes, failures


def failures_of_file() -> list[str]:
    """The motion in the open file that cannot be reached."""
    unfitting = (f'"{name}" fits no armature: none has its bones' for name in inventory.unfitting())
    return [*inventory.broken_links(), *unfitting]


def notes_on_file() -> list[str]:
    """What in the open file is left out of the work."""
    notes = [f'"{name}" is left as it is: nothing plays it' for name in inventory.unassigned()]
    return notes + [
        f'"{name}" has drivers that need Python: they did not run' for name in _scripted()
    ]


def sources_of(clip_sets: Iterable[Clips]) -> set[tuple[bpy.types.ID, Clip]]:
    pairs = (pair for clips in clip_sets for pair in clips.items())
    return {(block, results.source_of(clip)) for block, clip in pairs}


def _scripted() -> list[str]:
    """The names of the objects with drivers that need Python."""
    objects = (obj for obj in bpy.data.objects if obj.users_scene)
    return [o.name for o in objects if any(map(inputs.runs_python, inputs.drivers(o, o.data)))]


def _prepare(subject: Subject, clips: Clips, settings: Settings) -> None:
    """Refuses linked data that cannot be changed, and selects the bones that were asked for."""
    for block in clips:
        if block.library and (reason := playing.obstacle(block)):
            raise KeyposeError(reason)
    if settings.bones:
        select(subject.obj, settings.bones)


def _extract(subject: Subject, clips: Clips, settings: Settings) -> tuple[Clips, Report]:
    """Extracts the clips, and puts each result into the NLA strips that played its source."""
    strips = {
        block: [
            p
            for p in playing.holders(block)
            if actions.held_by(p) == clip and p != block.animation_data
        ]
        for block, clip in clips.items()
    }
    request = extraction.Request(subject, settings.options, alone=clips != subject.clips())
    with ExitStack() as undo:
        for block, clip in clips.items():
            if clip != playing.current(block):
                undo.enter_context(playing.solo(block, clip, with_detail=False))
                data = block.animation_data
                undo.enter_context(playing.changed(data, use_nla=True))
                undo.callback(playing.put, block, data, None)
        [report] = finish(extraction.extract_all([request]))
        result_clips = subject.clips()
    for block, result in result_clips.items():
        data = block.animation_data
        if stack.detail_of(result) and actions.held_by(data) == result and stack.under(data):
            continue  # one detail layer cannot lie both under the action and over a strip
        for strip in strips[block]:
            if stack.detail_of(result) and stack.obstacle(data, strip):
                continue
            layers.turn(block, result, above=True)
            playing.put(block, strip, result)
    return result_clips, report


def select(obj: bpy.types.Object, patterns: tuple[str, ...]) -> None:
    names, chosen = obj.pose.bones.keys(), set()
    for word in patterns:
        matches = [word] if word in names else [name for name in names if fnmatchcase(name, word)]
        if not matches:
            raise KeyposeError(f'"{obj.name}" has no bone "{word}"')
        chosen.update(matches)
    for bone in obj.pose.bones:
        actions.set_selected(bone, bone.name in chosen)
