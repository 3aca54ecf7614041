"""The clips of props and shape keys that play together with a subject's."""

import bpy

from .. import results
from ..actions import Clip, Clips, held_by, playing, stack
from ..subjects.shape_keys import ShapeKeys
from ..subjects.subject import Subject
from .parts import parts, props

UNNAMED_TRACKS = ("NlaTrack", "[Action Stash]")  # Blender's own names, which say nothing


def playing_along(subject: Subject, given: Clips) -> Clips:
    """The clips of props and shape keys belong to the clip that plays with them."""
    now = {block: results.source_of(clip) for block, clip in subject.clips().items()}
    is_current = all(now.get(block) == results.source_of(clip) for block, clip in given.items())
    if isinstance(subject, ShapeKeys):
        return {}
    blocks = props(subject.obj) if subject.is_skeleton else []
    for part in sorted(parts(subject.obj), key=lambda part: part.name):
        blocks.append(
            part.data if part.type == "CAMERA" else getattr(part.data, "shape_keys", None)
        )
    found = {
        block: _partner(block, given, is_current)
        for block in blocks
        if block and block.animation_data and block not in given
    }
    return {block: clip for block, clip in found.items() if clip and clip.curves}


def _partner(block: bpy.types.ID, given: Clips, is_current: bool) -> Clip | None:
    """The block's clip that plays with the given ones: now, or by its action or its NLA track."""
    current = playing.current(block) if is_current else None
    if current and not playing.strip_of(block):
        return current
    wanted = {label for own, clip in given.items() for label in _labels(own, clip)}
    held = (held_by(place) for place in playing.holders(block) if not stack.is_detail(place.action))
    return next((clip for clip in held if clip and wanted & _labels(block, clip)), current)


def _labels(block: bpy.types.ID, clip: Clip) -> set[object]:
    """A clip's source action, and its places in the NLA tracks that the user has named."""
    source, data = results.source_of(clip), block.animation_data
    found: set[object] = {source.action}
    for track in data.nla_tracks if data else ():
        for place, held in enumerate(map(held_by, track.strips)):
            if (
                held
                and results.source_of(held) == source
                and not track.name.startswith(UNNAMED_TRACKS)
            ):
                found.add((track.name, place))
    return found
