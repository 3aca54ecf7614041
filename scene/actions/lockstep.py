"""Handlers that keep a detail layer's NLA strip in step with its poses and with the scene."""

from collections.abc import Iterator

import bpy

from . import stack
from .slots import held_by

WAITING = "(waiting) "  # prefixes the name of a strip that Keypose muted, and not the user
Block = bpy.types.Object | bpy.types.Camera | bpy.types.Key


def all_blocks() -> tuple[bpy.types.ID, ...]:
    return (*bpy.data.objects, *bpy.data.cameras, *bpy.data.shape_keys)


def edited_blocks(depsgraph: bpy.types.Depsgraph) -> Iterator[bpy.types.ID]:
    return (update.id.original for update in depsgraph.updates if isinstance(update.id, Block))


def is_settled(block: bpy.types.ID) -> bool:
    """Whether its strips may be changed now. During a drag, Blender wraps them in meta strips."""
    data = block.animation_data
    if not data or block.library or data.use_tweak_mode:
        return False
    return not any(strip.type == "META" for track in data.nla_tracks for strip in track.strips)


@bpy.app.handlers.persistent
def follow_edits(_scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    # A longer scene needs more laps of every loop.
    may_be_longer = depsgraph.id_type_updated("SCENE") and any(
        map(stack.is_detail, bpy.data.actions)
    )
    for block in all_blocks() if may_be_longer else list(edited_blocks(depsgraph)):
        _follow(block)


@bpy.app.handlers.persistent
def follow_pending(*_: object) -> None:
    """Scripts and exporters change the frame with no update after their edits.

    A render job changes frames from a thread of its own, and all edits were followed before it.
    """
    if not bpy.app.is_job_running("RENDER") and any(map(stack.is_detail, bpy.data.actions)):
        for block in all_blocks():
            _follow(block)


def _follow(block: bpy.types.ID) -> None:
    data = block.animation_data
    if not (data and data.nla_tracks) or block.library or data.use_tweak_mode:
        return
    tracks = [track for track in data.nla_tracks if not track.mute or _may_wake(data, track)]
    strips = [strip for track in tracks for strip in track.strips]
    if details := [strip for strip in strips if stack.is_detail(strip.action)]:
        if data.action:
            _follow_action(data, strips)
            # Blender resets a muted strip's channels to zero, and so would displace the object.
            for track in tracks:
                if track.mute != _is_waiting(track):
                    track.mute = _is_waiting(track)
        if is_settled(block):
            _follow_strips(data, details)


def _is_waiting(track: bpy.types.NlaTrack) -> bool:
    return bool(track.strips) and all(strip.name.startswith(WAITING) for strip in track.strips)


def _may_wake(data: bpy.types.AnimData, track: bpy.types.NlaTrack) -> bool:
    """Whether Keypose muted the track, and no other track plays its detail meanwhile."""
    if not (data.use_nla and _is_waiting(track)):
        return False
    others = (strip for other in data.nla_tracks if not other.mute for strip in other.strips)
    return all(strip.action != track.strips[0].action for strip in others)


def _follow_action(data: bpy.types.AnimData, strips: list[bpy.types.NlaStrip]) -> None:
    """Mute a detail strip while its poses are not assigned, and unmute it when they return."""
    active = data.action.get(stack.DETAIL)
    wanted = {active, *(strip.action.get(stack.DETAIL) for strip in strips if strip.action)}
    for strip in strips:
        if not stack.is_detail(strip.action) or strip.action[stack.ABOVE]:
            continue
        name = strip.name.removeprefix(WAITING)
        if strip.action in wanted and name != strip.name:
            strip.name, strip.mute = name, False
            if strip.action == active:
                data.action_blend_type = "COMBINE"
        elif strip.action not in wanted and not strip.mute:
            strip.name, strip.mute = WAITING + name, True
            if not active and data.action_blend_type == "COMBINE":
                data.action_blend_type = strip.blend_type


def _follow_strips(data: bpy.types.AnimData, details: list[bpy.types.NlaStrip]) -> None:
    """Strips of the same poses are paired with their details in the order of the tracks."""
    places = [(track, strip) for track in data.nla_tracks for strip in track.strips if strip.action]
    for action in {strip.action for strip in details}:
        followers = [strip for strip in details if strip.action == action]
        leaders = [place for place in places if place[1].action.get(stack.DETAIL) == action]
        under = [strip for _, strip in stack.under(data) if strip.action == action]
        if under and (detail := stack.detail_of(held_by(data))):
            for strip in filter(_is_retimed, under):  # it followed a strip before
                strip.scale, strip.repeat, strip.use_reverse = 1, 1, False
                stack.span(strip, detail)
            for strip in under if stack.repeats(detail) else ():
                if (strip.action_frame_start, strip.action_frame_end) != stack.frames_to_play(
                    detail
                ):
                    stack.span(strip, detail)
        elif len(leaders) == len(followers):
            for follower, leader in zip(followers, leaders, strict=True):
                stack.keep_in_step(follower, *leader)


def _is_retimed(strip: bpy.types.NlaStrip) -> bool:
    shift = strip.frame_start - strip.action_frame_start
    return bool(max(abs(shift), abs(strip.scale - 1)) > 1e-3 or strip.use_reverse)
