"""Converts one input file to draft outputs. This is the part of a batch that runs in a worker."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy

from ..core.errors import KeyposeError
from ..core.options import Options
from ..formats import drawing
from ..formats.storyboard import Figure
from ..formats.storyboard import draw as draw_strip
from ..scene import files, fixed_model
from ..scene.actions import watching
from ..scene.export.numbers import can_store
from ..scene.pictures import graph, png, storyboard
from ..scene.reducing import root_bone
from ..scene.store import inventory
from . import digests, exporting, extracting, listing, onto
from .settings import Settings

MOST_STRIPS = 100  # in one PNG


@watching.paused()
def convert(path: str, drafts: dict[str, str], settings: Settings) -> dict[str, Any]:
    """Extract every action, and return the report's fields. An action that fails is left alone.

    `drafts` has the temporary path to write for each suffix.
    """
    notes = files.load(path, settings.bvh, 0 if settings.onto else settings.height)
    notes += extracting.notes_on_file()
    libraries = digests.of_libraries(Path(path), inventory.libraries())
    character = settings.onto, settings.onto_digest, settings.exporting.frame_rate, settings.height
    with fixed_model.expected(character) if settings.onto else nullcontext():
        report = _convert_open(path, drafts, settings, notes)
    return report | {"libraries": libraries}


def _convert_open(
    path: str, drafts: dict[str, str], settings: Settings, notes: list[str]
) -> dict[str, Any]:
    if settings.onto:
        outcomes, failures = onto.land(Path(path), settings)
        # These are in the input's frames, and the results have them already.
        settings = replace(
            settings,
            options=replace(
                settings.options, pins=(), contacts="", frame_start=None, frame_end=None
            ),
        )
    else:
        outcomes, failures = extracting.extract_all(settings)
    if not outcomes:
        raise KeyposeError("; ".join(failures))

    if settings.rooted:  # the clips that have root motion may have given the rig a bone
        for subject in {outcome.subject.obj: outcome.subject for outcome in outcomes}.values():
            with root_bone.added_if_needed(subject, Options(root_motion="EXTRACT")):
                pass

    entries, strips, extracted, exported = [], [], [], []
    pictures: list[Figure | drawing.Drawing] = []
    for outcome in outcomes:
        subject, result, report = outcome.subject, outcome.result, outcome.report
        if subject.is_skeleton:
            pictures.append(figure := storyboard.key_poses(subject.obj, result))
            picture = draw_strip(figure)
        else:
            pictures.append(picture := graph.draw(subject, outcome.results))
        strips.append(picture)
        extras = {"notes": [*notes, *report.notes], "storyboard": drawing.svg(picture)}
        entries.append({"name": result.action.name, **outcome.fields, **report.as_dict(), **extras})
        if can_store(subject):
            extracted.append((subject, outcome.results))
            exported.append(entries[-1])

    with listing.as_assets(outcomes, entries, pictures, Path(path), settings):
        files.save(drafts[".blend"])
    Path(drafts[".png"]).write_bytes(png.png(strips[:MOST_STRIPS]))
    exporting.export(extracted, exported, drafts, settings, Path(path).stem)
    render = bpy.context.scene.render
    fps = round(render.fps / render.fps_base, 3)
    return {"actions": entries, "failures": failures, "fps": fps}
