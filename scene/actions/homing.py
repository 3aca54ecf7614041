"""Puts a root back home when its result stops playing, however the action was changed.

Blender leaves a property at the value that its curve last gave it, so every other action would play
from wherever the playhead had left the root. Importing this does not load numpy.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import bpy

from . import Clip, added_channels, edit_fields, held_by, stack
from .added_channels import Values

DIGITS = 4  # exporters put a pose back through its matrix, which changes the last digits

Rounded = tuple[float, ...]


@dataclass
class Watch:
    """The channels that results have added on one object."""

    clips: list[tuple[int, int, int]] = field(default_factory=list)  # see `_identity`
    home: Values = field(default_factory=dict)
    travelling: set[tuple[str, int]] = field(default_factory=set)  # those that a result plays now
    keyed: set[tuple[str, int]] = field(default_factory=set)  # those that any clip plays now
    # By path: the values that results have played. Any other value was set by the user.
    played: dict[str, set[Rounded]] = field(default_factory=lambda: defaultdict(set))


_watches: dict[int, Watch] = {}  # by the object's session_uid
_known: set[int] = set()  # the objects that were there at the last update


@bpy.app.handlers.persistent
def before_update(scene: bpy.types.Scene, *_: Any) -> None:
    for obj in _watched(scene):
        settle(obj)


@bpy.app.handlers.persistent
def after_update(scene: bpy.types.Scene, *_: Any) -> None:
    for obj in _watched(scene):
        _note_played(obj)
    _known.update(obj.session_uid for obj in scene.objects)


@bpy.app.handlers.persistent
def before_saving(*_: Any) -> None:
    """A script may change the action and save, with no update in between."""
    for obj in bpy.data.objects:
        if obj.session_uid in _watches:
            settle(obj)


@bpy.app.handlers.persistent
def start_afresh(*_: Any) -> None:
    """After loading or undoing: notes what plays, and changes nothing."""
    _watches.clear()
    _known.clear()
    for obj in filter(_has_added_channels, bpy.data.objects):
        settle(obj)
    _known.update(obj.session_uid for obj in bpy.data.objects)


def settle(obj: bpy.types.Object) -> None:
    """Sends home what a result has left behind, and takes the user's own values as the new home."""
    watch = _watches.setdefault(obj.session_uid, Watch())
    travelled, was_keyed = watch.travelling, watch.keyed
    _note_clips(obj, watch)
    if obj.session_uid not in _known:  # loaded, appended or duplicated in mid-travel
        _note_played(obj)
        return
    unkeyed = {at: home for at, home in watch.home.items() if at not in was_keyed & watch.keyed}
    left_behind, moved = {}, {}
    for place, value in added_channels.read(obj, unkeyed).items():
        if value == watch.home[place]:
            continue
        vector = _rounded(obj, place[0])
        # Clearing a transform is the user's doing, even if a result has passed through there.
        is_cleared = not (any(vector[-3:]) or place in travelled | watch.travelling)
        if vector in watch.played[place[0]] and not is_cleared:
            left_behind[place] = watch.home[place]
        elif place in travelled or place not in was_keyed:
            moved[place] = value
    added_channels.restore(obj, left_behind)
    if moved and not obj.library:
        watch.home |= moved
        added_channels.note_moved(obj, moved)


def _watched(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    # A render changes frames from a thread of its own, and a stage is not the user's scene.
    if bpy.app.is_job_running("RENDER") or scene != bpy.context.scene:
        return []
    return [obj for obj in scene.objects if obj.session_uid in _watches or _has_added_channels(obj)]


def _has_added_channels(obj: bpy.types.Object) -> bool:
    return any(edit_fields.get(clip.action, "rest") for clip in _playing(obj))


def _playing(obj: bpy.types.Object) -> list[Clip]:
    """The clips whose channels Blender sets. It resets those of a muted strip, so that counts."""
    if not (data := obj.animation_data):
        return []
    tracks = data.nla_tracks[:] if data.use_nla else []
    solo = [track for track in tracks if track.is_solo]
    heard = solo or [track for track in tracks if not track.mute]
    strips = [strip for track in heard for strip in track.strips]
    return list(filter(None, map(held_by, strips if solo else [data, *strips])))


def _channels(clips: Iterable[Clip]) -> set[tuple[str, int]]:
    return {(curve.data_path, curve.array_index) for clip in clips for curve in clip.curves}


def _identity(clip: Clip) -> tuple[int, int, int]:
    """Changes with the clip, and when a curve is added or deleted."""
    return clip.action.session_uid, clip.slot, len(clip.curves)


def _note_clips(obj: bpy.types.Object, watch: Watch) -> None:
    clips = _playing(obj)
    identities = list(map(_identity, clips))
    # A renamed bone changes the paths of its curves.
    if identities == watch.clips and len(added_channels.read(obj, watch.home)) == len(watch.home):
        return
    rest: Values = {}
    for clip in clips:
        rest |= added_channels.rest_values(obj, clip)
    watch.clips = identities
    watch.home = {at: watch.home[at] for at in added_channels.read(obj, watch.home)} | rest
    watch.keyed = _channels(clips)
    in_details = _channels(clip for clip in clips if stack.is_detail(clip.action))
    watch.travelling = (watch.keyed & rest.keys()) | (in_details & watch.home.keys())


def _note_played(obj: bpy.types.Object) -> None:
    if watch := _watches.get(obj.session_uid):
        places = added_channels.read(obj, dict.fromkeys(watch.travelling, 0))
        for path in {path for path, _ in places}:
            watch.played[path].add(_rounded(obj, path))


def _rounded(obj: bpy.types.Object, path: str) -> Rounded:
    return tuple(round(value, DIGITS) for value in obj.path_resolve(path))
