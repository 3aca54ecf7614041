"""Writes the glTF and FBX drafts of one input, in a worker."""

from dataclasses import replace
from typing import Any

from ..core.steps import finish
from ..scene.actions import Clips
from ..scene.split.all_actions import all_actions_of
from ..scene.subjects.subject import Subject
from .extracting import sources_of
from .settings import Settings


def export(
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

        export_clips = {"glb": gltf.export_clips, "fbx": fbx.export_clips}[name]
        steps = export_clips(
            pairs,
            drafts[f".{name}"],
            options,
            interpolation=settings.interpolation,
            loop_suffix=exporting.loop_suffix,
            frame_rate=exporting.frame_rate,
            title=title,
            is_shared=settings.combined,
            needs_root=settings.rooted,
        )
        for entry, report in zip(entries, finish(steps)[: len(entries)], strict=True):
            entry[name] = report.as_dict()


def _left_over(extracted: list[tuple[Subject, Clips]]) -> list[tuple[Subject, Clips]]:
    """The extracted armatures' actions that got no result, such as one that cannot loop."""
    done = sources_of(clips for _, clips in extracted)
    armatures = dict.fromkeys(subject.obj for subject, _ in extracted if subject.is_skeleton)
    pairs = (pair for obj in armatures for pair in all_actions_of(obj))
    return [(subject, clips) for subject, clips in pairs if not done & sources_of([clips])]
