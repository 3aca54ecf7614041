"""Brings a result's detail, and the rest of its character, into step with its keys.

`follow` does nothing to what is in step already, so it may be called at any time. A follower's keys
are derived from an original, as the detail is, and that is renewed when the follower is edited.
"""

import zlib
from collections.abc import Iterable

import bpy
import numpy as np

from ...core.edit import key_moves
from ...core.edit.key_moves import FRAME
from ...core.model.motion import SAME_FRAME
from ...core.steps import Array
from .. import subjects
from ..actions import Clip, Clips, keys, playing, replaying
from ..subjects.subject import Subject
from . import (
    characters,
    dead_holds,
    detail_following,
    followed,
    pairing,
    records,
    stretched_spans,
    timing,
)

BODY = "body"  # a memo of the keys that time the whole body, as they were last followed
ORIGINAL = "original"  # on a follower: its rig's keys and its own, from before they moved
DERIVED = "derived"  # a checksum of what was last derived from those
LEADER = "leader"  # the `session_uid` of the rig's action, and its keys at that time
SOURCES = "sources"  # by follower: a checksum of its key frames, if it plays its source


def note(result: Clip, is_new: bool = False) -> None:
    """Say that all is in step with the keys as they are now, after a fit or a tool made them."""
    followed.write(result, BODY, None, [_body(result)])
    if is_new:  # the keys have new stamps
        followed.remove(result, dead_holds.HOLDS, ORIGINAL, DERIVED, LEADER)
    detail_following.note(result, is_new)
    stretched_spans.note(result)


def note_sources(block: bpy.types.ID, result: Clip) -> None:
    """Remember where the keys of unextracted followers are, to tell if they move with the rig's."""
    checksums = {_name(s): _frames_checksum(s) for s in _on_sources(block, result)}
    if checksums != _noted_sources(result):
        followed.write(result, SOURCES, checksums)


def left_behind(block: bpy.types.ID, result: Clip) -> list[Subject]:
    """The followers that need a result before they can follow the rig's moved keys."""
    unextracted = _on_sources(block, result)
    if not (unextracted and _is_retimed(_noted_body(result), _body(result))):
        return []
    noted = _noted_sources(result)
    return [
        subject
        for subject in unextracted
        if noted.get(_name(subject)) in (None, _frames_checksum(subject))
    ]


def follow(played: Iterable[tuple[bpy.types.ID, Clip]], is_dragging: bool = False) -> None:
    """Follow what was done to these results. After a drag of Blender's, call it once more.

    Such a drag points into the keys that it moves, so selected keys are left alone meanwhile.
    """
    local = [(block, clip) for block, clip in played if _can_change(clip)]
    # Rigs go first, to see which of their followers were moved with them.
    for block, clip in sorted(local, key=lambda pair: not getattr(pair[0], "pose", None)):
        if not is_dragging:
            dead_holds.follow(clip)
            stretched_spans.follow(clip)
        detail_following.follow(block, clip)
        _follow_body(block, clip, is_dragging)
        if not is_dragging:
            note_sources(block, clip)


def follow_undo(rig: bpy.types.ID, result: Clip) -> None:
    """Bring back the followers that an undo has left on later keys.

    Blender stores a step before the keys are followed, so it takes the followers for unchanged.
    """
    if not (_leads(rig, result) and (followers := _followers(rig))):
        return
    now = _body(result)
    for block, clip in followers.items():
        leader, derived = followed.read(clip, LEADER), followed.read(clip, DERIVED)
        if not (leader and derived and leader.header == result.action.session_uid):
            continue
        [before] = leader.arrays
        is_untouched = derived.header == _checksum(before, map(keys.read, _free_curves(clip)))
        if is_untouched and _is_retimed(before, now):
            _replay(block, clip, (rig, result), before, now)


def _can_change(clip: Clip) -> bool:
    record = None if clip.is_linked else records.read(clip)
    return record is not None and record["version"] <= records.VERSION


def _body(result: Clip) -> Array:
    pairs = timing.body_keys(result).T.astype(np.float32)
    return np.asarray(pairs[np.unique(pairs[:, FRAME], return_index=True)[1]])


def _noted_body(result: Clip) -> Array:
    stored = followed.read(result, BODY)
    return stored.arrays[0] if stored else np.zeros((0, 2), np.float32)


def _is_retimed(before: Array, now: Array) -> bool:
    return min(len(before), len(now)) > 1 and not key_moves.is_same_timing(before, now)


def _follow_body(block: bpy.types.ID, result: Clip, is_dragging: bool) -> None:
    before, now = _noted_body(result), _body(result)
    is_rig = bool(getattr(block, "pose", None))
    if np.array_equal(before, now) or (is_dragging and not is_rig):
        return
    if _is_retimed(before, now):
        followers = _followers(block) if _leads(block, result) else {}
        if is_dragging and (
            any(map(_has_selected_keys, followers.values())) or _on_sources(block, result)
        ):
            return
        for follower, clip in followers.items():
            if not _is_retimed(_noted_body(clip), _body(clip)):  # else the user has moved it too
                _replay(follower, clip, (block, result), before, now)
        _follow_range(result.action, before, now)
    followed.write(result, BODY, None, [now])


def _leads(block: bpy.types.ID, result: Clip) -> bool:
    is_rig = bool(getattr(block, "pose", None))
    return is_rig and playing.current(block) == result and _can_change(result)


def _on_sources(block: bpy.types.ID, result: Clip) -> list[Subject]:
    """The rest of a rig's character that moves, and has no result, not even one set aside."""
    others = characters.whole(block)[1:] if _leads(block, result) and subjects.of(block) else []
    return [subject for subject in others if not subject.obstacle() and _is_unextracted(subject)]


def _is_unextracted(subject: Subject) -> bool:
    clips = [pairing.shown_or_aside(block, clip) for block, clip in subject.clips().items()]
    moves = any(len(curve.keyframe_points) > 1 for clip in clips for curve in clip.curves)
    return moves and not any(map(records.read, clips))


def _noted_sources(result: Clip) -> dict[str, int]:
    stored = followed.read(result, SOURCES)
    return dict(stored.header) if stored else {}


def _name(subject: Subject) -> str:
    """A mesh and its shape keys are two subjects of one object."""
    return f"{subject.blocks[0].id_type} {subject.blocks[0].name_full}"


def _frames_checksum(subject: Subject) -> int:
    curves = (curve for clip in subject.clips().values() for curve in clip.curves)
    return zlib.crc32(np.unique(np.concatenate([keys.get(c, "co")[:, 0] for c in curves])).data)


def _followers(rig: bpy.types.Object) -> Clips:
    others = characters.whole(rig)[1:] if subjects.of(rig) else []
    clips = (pair for subject in others for pair in subject.clips().items())
    return {block: clip for block, clip in clips if _can_change(clip)}


def _has_selected_keys(clip: Clip) -> bool:
    for curve in clip.curves:
        for field in ("select_control_point", "select_left_handle", "select_right_handle"):
            are_selected = np.zeros(len(curve.keyframe_points), bool)
            curve.keyframe_points.foreach_get(field, are_selected)
            if are_selected.any():
                return True
    return False


def _follow_range(action: bpy.types.Action, before: Array, now: Array) -> None:
    """A manual frame range that lay on the outer poses stays on them, as a loop's must."""
    ends = before[[0, -1], FRAME]
    if action.use_frame_range and np.allclose(action.frame_range, ends, 0, SAME_FRAME):
        action.frame_range = now[[0, -1], FRAME].tolist()


def _replay(
    block: bpy.types.ID, clip: Clip, leader: tuple[bpy.types.ID, Clip], before: Array, now: Array
) -> None:
    """Retime a follower as its rig's keys were, from `before` to `now`."""
    (rig, result), curves = leader, _free_curves(clip)
    tables = [keys.read(curve) for curve in curves]
    original, derived = followed.read(clip, ORIGINAL), followed.read(clip, DERIVED)
    if not (original and derived and derived.header == _checksum(before, tables)):
        numbers = [table.view(np.float32).reshape(len(table), -1) for table in tables]
        original = followed.Memo(None, [before, *numbers])
        followed.write(clip, ORIGINAL, *original)

    def in_follower(body: Array) -> Array:
        frames = playing.action_frames(block, playing.scene_frames(rig, body[:, FRAME]))
        return np.column_stack([frames, body[:, 1]])[frames.argsort()]

    first, *originals = original.arrays
    moves = key_moves.between(in_follower(first), in_follower(now)).at_bends()
    for curve, old, stored in zip(curves, tables, originals, strict=True):
        new = replaying.replayed(stored.ravel().view(keys.KEY), moves)
        if new.tobytes() != old.tobytes():
            curve.keyframe_points.clear()
            keys.write(curve, new)
    followed.write(clip, DERIVED, _checksum(now, map(keys.read, curves)))
    followed.write(clip, LEADER, result.action.session_uid, [now])
    followed.write(clip, BODY, None, [_body(clip)])
    stretched_spans.note(clip)
    _follow_range(clip.action, in_follower(before), in_follower(now))
    clip.action.update_tag()
    detail_following.follow(block, clip)


def _free_curves(clip: Clip) -> list[bpy.types.FCurve]:
    return [curve for curve in clip.curves if curve.keyframe_points and not keys.is_locked(curve)]


def _checksum(body: Array, tables: Iterable[Array]) -> int:
    return zlib.crc32(b"".join(table.tobytes() for table in (body, *tables)))
