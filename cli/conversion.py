"""One input, from its file to the drafts of its results. This is the part that needs a Blender."""

from contextlib import nullcontext
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import bpy

from ..core.errors import KeyposeError
from ..core.measure.report import Report
from ..core.steps import finish
from ..formats import drawing
from ..scene import actions, extraction, files, pictures, playing, results, storyboard
from ..scene.actions import Clip
from .settings import Settings

MOST_STRIPS = 100  # in one PNG


def convert(path: str, drafts: dict[str, str], settings: Settings) -> dict[str, Any]:
    """What the report says of the file's actions. One that fails is left as it was."""
    notes = files.load(path, settings.bvh)
    animations, failures = files.animations(), files.broken_links()
    if not animations and not failures:
        raise KeyposeError(
            "No armature has an action" if files.armatures() else "It has no armature"
        )
    done, strips, extracted = [], [], []
    for obj, clip in animations:
        names = {"source": results.source_of(clip).action.name, "armature": obj.name}
        try:
            result, report = _extract(obj, clip, settings)
        except KeyposeError as error:
            where = '"{source}" on "{armature}": '.format(**names) if len(animations) > 1 else ""
            failures.append(f"{where}{error}")
            continue
        extracted.append((obj, result))
        strips.append(storyboard.draw(obj, result))
        more = {"notes": [*notes, *report.notes], "storyboard": drawing.svg(strips[-1])}
        done.append({"name": result.action.name, **names, **report.as_dict(), **more})
    if not done:
        raise KeyposeError("; ".join(failures))

    files.save(drafts[".blend"])
    Path(drafts[".png"]).write_bytes(pictures.png(strips[:MOST_STRIPS]))
    if settings.format == "glb":
        from ..scene import gltf

        exported = finish(gltf.export_clips(extracted, drafts[".glb"], settings.options))
        for entry, report in zip(done, exported, strict=True):
            entry["glb"] = report.as_dict()
    render = bpy.context.scene.render
    return {"actions": done, "failures": failures, "fps": round(render.fps / render.fps_base, 3)}


def _extract(obj: bpy.types.Object, clip: Clip, settings: Settings) -> tuple[Clip, Report]:
    """The result takes the clip's place wherever the armature had it."""
    if obj.library and (reason := playing.obstacle(obj)):
        raise KeyposeError(reason)
    if settings.bones:
        _select(obj, settings.bones)
    holders = [place for place in files.holders(obj) if actions.held_by(place) == clip]
    strips = [place for place in holders if place != obj.animation_data]
    with nullcontext() if clip == playing.current(obj) else playing.solo(obj, clip):
        report = finish(extraction.extract(obj, settings.options))
        result = playing.current(obj)
    assert result is not None
    with playing.active(obj, result):  # which leaves tweak mode, where strips are locked
        for strip in strips:
            actions.hand_to(strip, result)
    return result, report


def _select(obj: bpy.types.Object, wanted: tuple[str, ...]) -> None:
    names, chosen = obj.pose.bones.keys(), set()
    for word in wanted:
        found = [word] if word in names else [name for name in names if fnmatchcase(name, word)]
        if not found:
            raise KeyposeError(f'"{obj.name}" has no bone "{word}"')
        chosen.update(found)
    for bone in obj.pose.bones:
        actions.set_selected(bone, bone.name in chosen)
