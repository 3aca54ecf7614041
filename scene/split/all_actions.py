"""All of an object's actions as an export takes them, with a split take as its clips."""

from dataclasses import replace

import bpy

from .. import results, subjects
from ..actions import Clip, Clips, held_by, playing
from ..export.partners import playing_along
from ..store import cuts, inventory, pairing
from ..subjects.armature import Armature
from ..subjects.subject import Subject
from .clips import cut_with
from .takes import companions


def all_actions_of(obj: bpy.types.Object) -> list[tuple[Subject, Clips]]:
    """Each action as its results, or else as it is. The one that plays comes first."""
    subject = Armature(obj, (obj,)) if obj.type == "ARMATURE" else subjects.lead(obj)
    current = _whole(_playing([subject]))
    takes = {tuple(take.items()): take for take in map(_whole, inventory.takes_for(subject))}
    pairs: list[tuple[Subject, Clips]] = []
    for take in takes.values():
        block, source = next(iter(take.items()))
        others = _playing(companions(obj)) if take == current else playing_along(subject, take)
        pieces = [cut_with(cut, take | _whole(others)) for cut in cuts.of(source)]
        versions = _results_of(block, source) or ([] if pieces else [source])
        partners = {other: _shown(other, clip) for other, clip in take.items()}
        unsplit = (partners | {block: version} for version in versions)
        pairs += ((replace(subject, blocks=tuple(take)), clips) for clips in (*unsplit, *pieces))
    return pairs


def _playing(members: list[Subject]) -> Clips:
    blocks = (block for subject in members for block in subject.blocks)
    return {block: clip for block in blocks if (clip := playing.current(block))}


def _whole(clips: Clips) -> Clips:
    return {block: cuts.whole(results.source_of(clip)) for block, clip in clips.items()}


def _shown(block: bpy.types.ID, source: Clip) -> Clip:
    return next(iter(_results_of(block, source)), source)


def _results_of(block: bpy.types.ID, source: Clip) -> list[Clip]:
    """Those that the block holds, or else the latest, and those that the user has renamed."""
    candidates = pairing.results_among(bpy.data.actions, source)
    held = [clip for clip in map(held_by, playing.holders(block)) if clip in candidates]
    renamed = [clip for clip in candidates if results.SUFFIX not in clip.action.name]
    latest = None if held else pairing.counterpart(source, block)
    return list(dict.fromkeys(filter(None, [latest, *held, *renamed])))
