"""Converts one input file to draft outputs. This is the part of a batch that runs in a worker."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import bpy

from ..core.errors import KeyposeError
from ..core.model.report import Report
from ..core.steps import finish
from ..formats import drawing
from ..scene import actions, extraction, files, results
from ..scene.actions import Clip, Clips, playing, stack
from ..scene.export.numbers import can_store
from ..scene.pictures import graph, png, storyboard
from ..scene.split import spans
from ..scene.split.all_actions import all_actions_of
from ..scene.store import characters, cuts, inventory, layers
from ..scene.subjects import inputs
from ..scene.subjects.subject import Subject
from . import digests, splitting
from .settings import Settings

MOST_STRIPS = 100  # in one PNG


def convert(path: str, drafts: dict[str, str], settings: Settings) -> dict[str, Any]:
    """Extract every action, and return the report's fields. An action that fails is left alone.

    `drafts` has the temporary path to write for each suffix.
    """
    notes = files.load(path, settings.bvh, settings.height)
    libraries = digests.of_libraries(Path(path), inventory.libraries())
    animations, failures = inventory.takes(), inventory.broken_links()
    failures += [f'"{name}" fits no armature: none has its bones' for name in inventory.unfitting()]
    notes += [f'"{name}" is left as it is: nothing plays it' for name in inventory.unassigned()]
    notes += [f'"{name}" has drivers that need Python: they did not run' for name in _scripted()]
    if settings.bones:
        animations = [take for take in animations if take[0].is_skeleton]
    if not animations and not failures:
        raise KeyposeError(
            "No armature has an action"
            if inventory.armatures() or settings.bones
            else "Nothing in it is animated"
        )
    entries, strips, extracted, exported = [], [], [], []
    handled: set[tuple[bpy.types.ID, Clip]] = set()  # split or looped along with an armature
    scene = bpy.context.scene
    has_user_markers = bool(spans.cutting(scene))
    for subject, clips in animations:
        obj, source = subject.obj, results.source_of(next(iter(clips.values())))
        if handled >= _sources([clips]):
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
                pieces = splitting.split(take, settings, scene if owns_markers else None)
                outcomes = [(p.results, p.report, {"clip": splitting.entry(p)}) for p in pieces]
                handled |= _sources(member_clips for _, member_clips in take.members)
            else:
                result_clips, report = _extract(subject, clips, settings)
                outcomes = [(result_clips, report, {})]
                if subject.is_skeleton and result_clips == subject.clips():
                    looped_along = characters.on_same_course(subject)
                    handled |= _sources(other.clips() for other in looped_along)
        except KeyposeError as error:
            where = '"{source}" on "{armature}": '.format(**names) if len(animations) > 1 else ""
            failures.append(f"{where}{error}")
            continue
        for result_clips, report, clip_fields in outcomes:
            result = next(iter(result_clips.values()))
            if subject.is_skeleton:
                picture = storyboard.draw(obj, result)
            else:
                picture = graph.draw(subject, result_clips)
            strips.append(picture)
            extras = {"notes": [*notes, *report.notes], "storyboard": drawing.svg(picture)}
            entries.append(
                {"name": result.action.name, **names, **clip_fields, **report.as_dict(), **extras}
            )
            if can_store(subject):
                extracted.append((subject, result_clips))
                exported.append(entries[-1])
    if not entries:
        raise KeyposeError("; ".join(failures))

    files.save(drafts[".blend"])
    Path(drafts[".png"]).write_bytes(png.png(strips[:MOST_STRIPS]))
    _export(extracted, exported, drafts, settings, Path(path).stem)
    render = bpy.context.scene.render
    fps = round(render.fps / render.fps_base, 3)
    return {"actions": entries, "failures": failures, "fps": fps, "libraries": libraries}


def _sources(clip_sets: Iterable[Clips]) -> set[tuple[bpy.types.ID, Clip]]:
    pairs = (pair for clips in clip_sets for pair in clips.items())
    return {(block, results.source_of(clip)) for block, clip in pairs}


def _export(
    extracted: list[tuple[Subject, Clips]],
    entries: list[dict[str, Any]],
    drafts: dict[str, str],
    settings: Settings,
    title: str,
) -> None:
    """Write the glTF and FBX drafts, and add their figures to each clip's entry in the report."""
    options, exporting = settings.options, settings.exporting
    pairs = [*extracted, *(_left_over(extracted) if exporting.all_actions else ())]
    if settings.split:  # these refer to the takes' frames, and are already in the results
        options = replace(options, pins=(), contacts="")
    for name in settings.exports:
        from ..scene import fbx, gltf

        export = {"glb": gltf.export_clips, "fbx": fbx.export_clips}[name]
        steps = export(
            pairs,
            drafts[f".{name}"],
            options,
            interpolation=settings.interpolation,
            loop_suffix=exporting.loop_suffix,
            frame_rate=exporting.frame_rate,
            title=title,
        )
        for entry, report in zip(entries, finish(steps)[: len(entries)], strict=True):
            entry[name] = report.as_dict()


def _left_over(extracted: list[tuple[Subject, Clips]]) -> list[tuple[Subject, Clips]]:
    """The extracted armatures' actions that got no result, such as one that cannot loop."""
    done = _sources(clips for _, clips in extracted)
    armatures = dict.fromkeys(subject.obj for subject, _ in extracted if subject.is_skeleton)
    pairs = (pair for obj in armatures for pair in all_actions_of(obj))
    return [(subject, clips) for subject, clips in pairs if not done & _sources([clips])]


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
        _select(subject.obj, settings.bones)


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


def _select(obj: bpy.types.Object, patterns: tuple[str, ...]) -> None:
    names, chosen = obj.pose.bones.keys(), set()
    for word in patterns:
        matches = [word] if word in names else [name for name in names if fnmatchcase(name, word)]
        if not matches:
            raise KeyposeError(f'"{obj.name}" has no bone "{word}"')
        chosen.update(matches)
    for bone in obj.pose.bones:
        actions.set_selected(bone, bone.name in chosen)
