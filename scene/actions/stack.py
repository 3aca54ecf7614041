"""The NLA strip that plays a result's detail layer together with its poses.

If the poses are the active action, that is set to Combine, over a detail strip that blends as the
source did. If the poses are in a strip, a Combine strip with the detail goes above it, since
Blender cannot add a track at the bottom.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy

from ...core.messages import Message
from .slots import SLOTTED, Clip, hand_to, held_by

DETAIL = "_keypose_detail"  # on the poses' action: the detail's action
ABOVE = "_keypose_above"  # on the detail's action: whether it lies over the poses
NAME = "keypose_detail"  # of the track, and of the modifiers that fade the curves
LAPS = 10  # a loop's detail strip grows by this many at a time
# The end is set twice, since Blender clamps the start and the end to each other.
TIMING = ("action_frame_end", "action_frame_start", "action_frame_end", "scale", "repeat")


def detail_of(poses: Clip | None) -> Clip | None:
    action = poses and poses.action.get(DETAIL)
    if not action:
        return None
    return Clip(action, action.slots[0].handle if SLOTTED and action.slots else 0)


def is_detail(action: bpy.types.Action | None) -> bool:
    return action is not None and ABOVE in action


def is_above(detail: Clip) -> bool:
    return bool(detail.action[ABOVE])


def places(data: bpy.types.AnimData, poses: Clip | None) -> list[tuple[Any, Any]]:
    """The tracks and strips that play the detail of these poses."""
    detail = detail_of(poses)
    strips = ((track, strip) for track in data.nla_tracks for strip in track.strips)
    return [(track, strip) for track, strip in strips if detail and strip.action == detail.action]


def under(data: bpy.types.AnimData) -> list[tuple[Any, Any]]:
    """The `places` that belong to the active action, and not to a strip with the same poses."""
    return [place for place in places(data, held_by(data)) if not place[1].action[ABOVE]]


def is_laid(data: bpy.types.AnimData, strip: bpy.types.NlaStrip | None) -> bool:
    """Whether the detail is there for the poses in this strip, or else in the active action."""
    if strip is None:
        return bool(under(data)) and data.action_blend_type == "COMBINE"
    return any(_has_timing_of(detail, strip) for _, detail in places(data, held_by(strip)))


def _has_timing_of(detail: bpy.types.NlaStrip, poses: bpy.types.NlaStrip) -> bool:
    names = (*TIMING, "use_reverse", "frame_start")
    return all(abs(getattr(detail, name) - getattr(poses, name)) < 1e-3 for name in names)


def keep_in_step(
    detail: bpy.types.NlaStrip, track: bpy.types.NlaTrack, poses: bpy.types.NlaStrip
) -> None:
    """Give the detail strip the timing of the poses' strip. Only values that differ are set."""
    if not _has_timing_of(detail, poses):
        for name in (*TIMING, "use_reverse"):
            setattr(detail, name, getattr(poses, name))
        detail.frame_start_ui = poses.frame_start
    extrapolation = poses.extrapolation if len(track.strips) == 1 else "NOTHING"
    for name, value in (("extrapolation", extrapolation), ("mute", poses.mute or track.mute)):
        if getattr(detail, name) != value:
            setattr(detail, name, value)


def blend_type(data: bpy.types.AnimData) -> str:
    """How the active action, with its detail if it has any, blends with the user's tracks."""
    below = under(data)
    return str(below[0][1].blend_type if below else data.action_blend_type)


def obstacle(data: bpy.types.AnimData, strip: bpy.types.NlaStrip | None) -> Message | None:
    """Why two layers could not play like the one in the strip, or else in the active action."""
    if strip:
        fades = strip.blend_in or strip.blend_out or strip.use_animated_influence
        blend = strip.blend_type
    else:
        fades, blend = data.action_influence != 1, blend_type(data)
    if fades or blend not in {"REPLACE", "COMBINE"}:
        return Message("Layers need Replace or Combine blending, at full influence")
    if strip and strip.use_animated_time:
        return Message("Layers cannot follow a strip's animated time")
    tracks = data.nla_tracks
    would_enable_others = not data.use_nla and any(
        track.strips and not track.mute for track in tracks
    )
    if would_enable_others or any(track.is_solo for track in tracks):
        return Message("Layers need the NLA switched on, with no solo track")
    return None


def lay(data: bpy.types.AnimData, holder: Any) -> None:
    """Add the strip for the detail layer of the holder's poses, if they have one."""
    detail = detail_of(held_by(holder))
    if detail is None:
        return
    poses_track = next((track for track in data.nla_tracks if holder in track.strips[:]), None)
    _, strip = _add(data, detail, poses_track)
    if poses_track:
        strip.blend_type = "COMBINE"
        keep_in_step(strip, poses_track, holder)
        return
    span(strip, detail)
    strip.extrapolation, data.use_nla = data.action_extrapolation, True
    strip.blend_type, data.action_blend_type = data.action_blend_type, "COMBINE"


def lift(data: bpy.types.AnimData, holder: Any) -> None:
    """Undo `lay`. Of several strips with these poses, the others keep their detail."""
    details = under(data) if holder == data else places(data, held_by(holder))
    if holder != data:
        details = sorted(details, key=lambda place: abs(place[1].frame_start - holder.frame_start))
    for track, strip in details[:1]:
        if not strip.action[ABOVE]:
            setattr(
                holder, "action_blend_type" if holder == data else "blend_type", strip.blend_type
            )
        track.strips.remove(strip)
        if not track.strips:
            data.nla_tracks.remove(track)


def repeats(detail: Clip) -> bool:
    return any(modifier.type == "CYCLES" for curve in detail.curves for modifier in curve.modifiers)


def frames_to_play(detail: Clip) -> tuple[float, float]:
    """The detail's range. If it repeats, that covers every scene's range and current frame.

    An endless strip would be simpler, but Blender's FBX exporter bakes every frame of each strip.
    """
    first, last = detail.action.curve_frame_range
    if first == last or not repeats(detail):
        return first, last
    frames = [first, last]
    for scene in bpy.data.scenes:
        frames += [scene.frame_start, scene.frame_end, scene.frame_current]
        if scene.use_preview_range:
            frames += [scene.frame_preview_start, scene.frame_preview_end]
    step = LAPS * (last - first)
    # One frame more on each side, for motion blur.
    steps_before = math.ceil((first - min(frames) + 1) / step)
    steps_after = math.ceil((max(frames) + 1 - last) / step)
    return math.floor(first - steps_before * step), math.ceil(last + steps_after * step)


def span(strip: bpy.types.NlaStrip, detail: Clip) -> None:
    """Make the strip play all of the detail, in the action's own time."""
    first, last = frames_to_play(detail)
    strip.action_frame_end = max(last, strip.action_frame_end)
    strip.action_frame_start, strip.action_frame_end = first, max(last, first + 1)
    strip.frame_start_ui = first


@contextmanager
def alone(data: bpy.types.AnimData, poses: Clip, detail: Clip) -> Iterator[None]:
    """With the poses active and all tracks muted, play both layers temporarily."""
    lower, upper = (poses, detail) if is_above(detail) else (detail, poses)
    before = held_by(data), data.action_blend_type, data.use_nla
    track, strip = _add(data, lower, None)
    try:
        span(strip, lower)
        hand_to(data, upper)
        data.action_blend_type, data.use_nla = "COMBINE", True
        yield
    finally:
        data.nla_tracks.remove(track)
        hand_to(data, before[0])
        data.action_blend_type, data.use_nla = before[1:]


def _add(data: bpy.types.AnimData, clip: Clip, below: Any) -> tuple[Any, Any]:
    """Add a strip in a new track, above the track `below` or else on top."""
    tracks, active = data.nla_tracks, data.nla_tracks.active
    track = tracks.new(prev=below)
    strip = track.strips.new(clip.action.name, 0, clip.action)
    hand_to(strip, clip)
    track.name, track.select, strip.select, strip.use_sync_length = NAME, False, False, False
    if active:
        tracks.active = active
    return track, strip


@contextmanager
def without_detail(data: bpy.types.AnimData, holder: Any) -> Iterator[None]:
    """Silence the detail of the holder's poses temporarily."""
    details = under(data) if holder == data else places(data, held_by(holder))
    # A muted strip would still reset its channels to zero, so its track is muted too.
    silenced = [strip for _, strip in details] + [t for t, _ in details if len(t.strips) == 1]
    blend, mutes = data.action_blend_type, [strip_or_track.mute for strip_or_track in silenced]
    try:
        if holder == data:
            data.action_blend_type = blend_type(data)
        for strip_or_track in silenced:
            strip_or_track.mute = True
        yield
    finally:
        data.action_blend_type = blend
        for strip_or_track, mute in zip(silenced, mutes, strict=True):
            strip_or_track.mute = mute
