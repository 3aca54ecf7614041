"""The clips of props and shape keys that play together with a subject's."""

import bpy

from .. import results
from ..actions import Clip, Clips, held_by, playing, stack
from ..subjects.shape_keys import ShapeKeys
from ..subjects.subject import Subject
from .parts import parts, props

UNNAMED_TRACKS = ("NlaTrack", "[Action Stash]")  # Blender's default names pair nothing up


def playing_along(subject: Subject, given: Clips) -> Clips:
    """The clips on the subject's props, shape keys and lenses that go with the given clips."""
    current_sources = {block: results.source_of(clip) for block, clip in subject.clips().items()}
    is_current = all(
        current_sources.get(block) == results.source_of(clip) for block, clip in given.items()
    )
    if isinstance(subject, ShapeKeys):
        return {}
    blocks = props(subject.obj) if subject.is_skeleton else []
    for part in sorted(parts(subject.obj), key=lambda part: part.name):
        blocks.append(
            part.data if part.type == "CAMERA" else getattr(part.data, "shape_keys", None)
        )
    partners = {
        block: _partner(block, given, is_current)
        for block in blocks
        if block and block.animation_data and block not in given
    }
    return {block: clip for block, clip in partners.items() if clip and clip.curves}


def _partner(block: bpy.types.ID, given: Clips, is_current: bool) -> Clip | None:
    """The block's clip that plays now, or that shares an action or NLA track with the given."""
    current = playing.current(block) if is_current else None
    if current and not playing.strip_of(block):
        return current
    labels = {label for owner, clip in given.items() for label in _labels(owner, clip)}
    held = (
        held_by(holder) for holder in playing.holders(block) if not stack.is_detail(holder.action)
    )
    return next((clip for clip in held if clip and labels & _labels(block, clip)), current)


def _labels(block: bpy.types.ID, clip: Clip) -> set[object]:
    """What pairs clips up: the source action, and positions in NLA tracks that the user named."""
    source, data = results.source_of(clip), block.animation_data
    labels: set[object] = {source.action}
    for track in data.nla_tracks if data else ():
        for position, held in enumerate(map(held_by, track.strips)):
            if (
                held
                and results.source_of(held) == source
                and not track.name.startswith(UNNAMED_TRACKS)
            ):
                labels.add((track.name, position))
    return labels
