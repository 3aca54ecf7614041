"""One input, from its file to the drafts of its results. This is the part that needs a Blender."""

from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import bpy

from ..core.errors import KeyposeError
from ..core.measure.report import Report
from ..core.steps import finish
from ..formats import drawing
from ..scene import actions, extraction, files, graph, pictures, playing, results, storyboard
from ..scene.actions import Clips, stack
from ..scene.edit import layers
from ..scene.export.numbers import can_store
from ..scene.subjects.subject import Subject
from .settings import Settings

MOST_STRIPS = 100  # in one PNG


def convert(path: str, drafts: dict[str, str], settings: Settings) -> dict[str, Any]:
    """What the report says of the file's actions. One that fails is left as it was."""
    notes = files.load(path, settings.bvh)
    animations, failures = files.takes(), files.broken_links()
    if settings.bones:
        animations = [take for take in animations if take[0].is_skeleton]
    if not animations and not failures:
        raise KeyposeError(
            "No armature has an action"
            if files.armatures() or settings.bones
            else "Nothing in it is animated"
        )
    done, strips, extracted, exported = [], [], [], []
    for subject, clips in animations:
        obj, clip = subject.obj, next(iter(clips.values()))
        names = {"source": results.source_of(clip).action.name, "armature": obj.name}
        try:
            found, report = _extract(subject, clips, settings)
        except KeyposeError as error:
            where = '"{source}" on "{armature}": '.format(**names) if len(animations) > 1 else ""
            failures.append(f"{where}{error}")
            continue
        result = next(iter(found.values()))
        if subject.is_skeleton:
            picture = storyboard.draw(obj, result)
        else:
            picture = graph.draw(subject, found)
        strips.append(picture)
        more = {"notes": [*notes, *report.notes], "storyboard": drawing.svg(picture)}
        done.append({"name": result.action.name, **names, **report.as_dict(), **more})
        if can_store(subject):
            extracted.append((subject, found))
            exported.append(done[-1])
    if not done:
        raise KeyposeError("; ".join(failures))

    files.save(drafts[".blend"])
    Path(drafts[".png"]).write_bytes(pictures.png(strips[:MOST_STRIPS]))
    for name in settings.exports:
        from ..scene import fbx, gltf

        export = {"glb": gltf.export_clips, "fbx": fbx.export_clips}[name]
        draft, options = drafts[f".{name}"], settings.options
        steps = export(extracted, draft, options, interpolation=settings.interpolation)
        for entry, report in zip(exported, finish(steps), strict=True):
            entry[name] = report.as_dict()
    render = bpy.context.scene.render
    return {"actions": done, "failures": failures, "fps": round(render.fps / render.fps_base, 3)}


def _extract(subject: Subject, clips: Clips, settings: Settings) -> tuple[Clips, Report]:
    """Each result takes its clip's place wherever the block had it."""
    for block in clips:
        if block.library and (reason := playing.obstacle(block)):
            raise KeyposeError(reason)
    if settings.bones:
        _select(subject.obj, settings.bones)
    strips = {
        block: [
            p
            for p in playing.holders(block)
            if actions.held_by(p) == clip and p != block.animation_data
        ]
        for block, clip in clips.items()
    }
    with ExitStack() as undo:
        for block, clip in clips.items():
            if clip != playing.current(block):
                undo.enter_context(playing.solo(block, clip, with_detail=False))
                data = block.animation_data
                undo.enter_context(playing.changed(data, use_nla=True))
                undo.callback(stack.lift, data, data)
        [report] = finish(extraction.extract_all([extraction.Request(subject, settings.options)]))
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
