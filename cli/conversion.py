"""One input, from its file to the drafts of its results. This is the part that needs a Blender."""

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
from ..scene.store import characters, cuts, layers
from ..scene.subjects import inputs
from ..scene.subjects.subject import Subject
from . import digests, splitting
from .settings import Settings

MOST_STRIPS = 100  # in one PNG


def convert(path: str, drafts: dict[str, str], settings: Settings) -> dict[str, Any]:
    """What the report says of the file's actions. One that fails is left as it was."""
    notes = files.load(path, settings.bvh)
    libraries = digests.of_libraries(Path(path), files.libraries())
    animations, failures = files.takes(), files.broken_links()
    failures += [f'"{name}" fits no armature: none has its bones' for name in files.unfitting()]
    notes += [f'"{name}" is left as it is: nothing plays it' for name in files.unassigned()]
    notes += [f'"{name}" has drivers that need Python: they did not run' for name in _scripted()]
    if settings.bones:
        animations = [take for take in animations if take[0].is_skeleton]
    if not animations and not failures:
        raise KeyposeError(
            "No armature has an action"
            if files.armatures() or settings.bones
            else "Nothing in it is animated"
        )
    done, strips, extracted, exported = [], [], [], []
    cut: set[tuple[bpy.types.ID, Clip]] = set()  # or looped, along with an armature's action
    scene = bpy.context.scene
    marked = scene if spans.cutting(scene) else None
    for subject, clips in animations:
        obj, source = subject.obj, results.source_of(next(iter(clips.values())))
        if cut.issuperset((block, results.source_of(clip)) for block, clip in clips.items()):
            continue
        names = {"source": source.action.name, "armature": obj.name}
        try:
            _prepare(subject, clips, settings)
            if settings.split and subject.is_skeleton and not cuts.record(source.action):
                take = splitting.take_of(subject, clips, settings)
                # The markers that one action gets are not for the next.
                owns_markers = clips == subject.clips() and (marked or not spans.cutting(scene))
                pieces = splitting.split(take, settings, scene if owns_markers else None)
                made = [(p.results, p.report, {"clip": splitting.entry(p)}) for p in pieces]
                cut |= {
                    (b, results.source_of(c)) for _, own in take.members for b, c in own.items()
                }
            else:
                made = [(*_extract(subject, clips, settings), {})]
                if subject.is_skeleton and made[0][0] == subject.clips():
                    joined = (other.clips() for other in characters.on_same_course(subject))
                    cut |= {(b, results.source_of(c)) for own in joined for b, c in own.items()}
        except KeyposeError as error:
            where = '"{source}" on "{armature}": '.format(**names) if len(animations) > 1 else ""
            failures.append(f"{where}{error}")
            continue
        for found, report, span in made:
            result = next(iter(found.values()))
            if subject.is_skeleton:
                picture = storyboard.draw(obj, result)
            else:
                picture = graph.draw(subject, found)
            strips.append(picture)
            more = {"notes": [*notes, *report.notes], "storyboard": drawing.svg(picture)}
            done.append({"name": result.action.name, **names, **span, **report.as_dict(), **more})
            if can_store(subject):
                extracted.append((subject, found))
                exported.append(done[-1])
    if not done:
        raise KeyposeError("; ".join(failures))

    files.save(drafts[".blend"])
    Path(drafts[".png"]).write_bytes(png.png(strips[:MOST_STRIPS]))
    for name in settings.exports:
        from ..scene import fbx, gltf

        export = {"glb": gltf.export_clips, "fbx": fbx.export_clips}[name]
        draft, options = drafts[f".{name}"], settings.options
        if settings.split:  # these name frames of the takes, and the clips' results have them
            options = replace(options, pins=(), contacts="")
        steps = export(extracted, draft, options, interpolation=settings.interpolation)
        for entry, report in zip(exported, finish(steps), strict=True):
            entry[name] = report.as_dict()
    render = bpy.context.scene.render
    fps = round(render.fps / render.fps_base, 3)
    return {"actions": done, "failures": failures, "fps": fps, "libraries": libraries}


def _scripted() -> list[str]:
    objects = (obj for obj in bpy.data.objects if obj.users_scene)
    return [o.name for o in objects if any(map(inputs.runs_python, inputs.drivers(o, o.data)))]


def _prepare(subject: Subject, clips: Clips, settings: Settings) -> None:
    for block in clips:
        if block.library and (reason := playing.obstacle(block)):
            raise KeyposeError(reason)
    if settings.bones:
        _select(subject.obj, settings.bones)


def _extract(subject: Subject, clips: Clips, settings: Settings) -> tuple[Clips, Report]:
    """Each result takes its clip's place wherever the block had it."""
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
        found = subject.clips()
    for block, result in found.items():
        data = block.animation_data
        if stack.detail_of(result) and actions.held_by(data) == result and stack.under(data):
            continue  # one detail layer cannot lie both under the action and over a strip
        for strip in strips[block]:
            if stack.detail_of(result) and stack.obstacle(data, strip):
                continue
            layers.turn(block, result, above=True)
            playing.put(block, strip, result)
    return found, report


def _select(obj: bpy.types.Object, wanted: tuple[str, ...]) -> None:
    names, chosen = obj.pose.bones.keys(), set()
    for word in wanted:
        found = [word] if word in names else [name for name in names if fnmatchcase(name, word)]
        if not found:
            raise KeyposeError(f'"{obj.name}" has no bone "{word}"')
        chosen.update(found)
    for bone in obj.pose.bones:
        actions.set_selected(bone, bone.name in chosen)
