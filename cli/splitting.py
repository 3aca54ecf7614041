"""`--split`: a clip for each activity of an action."""

from dataclasses import replace
from typing import Any

import bpy

from ..core.errors import KeyposeError
from ..core.math.time_map import TimeMap
from ..core.steps import finish
from ..scene import results
from ..scene.actions import Clips
from ..scene.export.partners import playing_along
from ..scene.split import clips as split_clips
from ..scene.split import spans
from ..scene.split.takes import LongTake, companions
from ..scene.store import pairing
from ..scene.subjects.subject import Subject
from .settings import Settings

LONGEST_STEM = 32  # bytes of the take's name, so that the label still fits


def take_of(subject: Subject, clips: Clips, settings: Settings) -> LongTake:
    """The take to split: the clips, and the shape keys and props that would export with them."""
    if clips == subject.clips():
        return LongTake.of(subject.obj, settings.options)
    along = playing_along(subject, clips)
    others = ((s, {b: along[b] for b in s.blocks if b in along}) for s in companions(subject.obj))
    members = [(subject, clips), *((replace(s, blocks=tuple(o)), o) for s, o in others if o)]
    sources = [
        (
            member,
            {b: pairing.as_named(b, results.source_of(clip)) for b, clip in member_clips.items()},
        )
        for member, member_clips in members
    ]
    return LongTake(sources, settings.options, TimeMap())


def split(
    take: LongTake, settings: Settings, scene: bpy.types.Scene | None
) -> list[split_clips.PendingClip]:
    """Split at the scene's markers. If it has none, split at the activities and add markers."""
    marked = take.marked(scene) if scene else []
    if not marked:
        name = results.source_of(take.clip).action.name
        activities = finish(take.activities(settings.splitting))
        # Start each name with the take's, since a game mixes clips from many takes.
        stem = name.encode()[:LONGEST_STEM].decode(errors="ignore")
        marks = [(activity.start, f"{stem} {activity.label}") for activity in activities]
        marked = spans.between(marks, *take.ends, name)
        if scene:
            take.mark(scene, marks)
    if not marked:
        raise KeyposeError("A single frame cannot be split")
    # `listing` makes the assets, with pictures of its own.
    return finish(split_clips.split(take, marked, replace(settings.splitting, as_assets=False)))


def entry(piece: split_clips.PendingClip) -> dict[str, Any]:
    """What the report says of a clip's place in its take."""
    start, end = piece.span.frames
    fields = {"name": piece.name, "marker": piece.span.name, "start": start, "end": end}
    left_out = [dict(zip(("start", "end"), pose.frames, strict=True)) for pose in piece.left_out]
    return fields | ({"left_out": left_out} if left_out else {})
