"""Where a block's clip sits: in the active action or in an NLA strip."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy

from ...core.messages import Message
from . import Clip, Clips, added_channels, clips, hand_to, held_by, replaced_values, stack, unkeyed


def obstacle(block: bpy.types.ID) -> Message | None:
    """Why the block cannot be given a result, if there is a reason."""
    if block.library:
        return Message('"{}" is linked: make a library override first', block.name)
    clip = current(block)
    if clip is None:
        return Message("Select one NLA strip, or assign an action")
    if clip.curves:
        return None
    if len(slots := clips(clip.action, block.id_type)) > 1 and clip not in slots:
        return Message("The action has several slots: assign one")
    return missing(clip.action) or Message('The action has no curves for "{}"', block.name)


def no_action(obj: bpy.types.Object | None) -> Message:
    if obj is None:
        return Message("Select something that is animated")
    return Message('"{}" has no action', obj.name)


def missing(block: bpy.types.ID | None) -> Message | None:
    """The error message for linked data that Blender could not find, or None."""
    library = block.library if block and block.is_missing else None
    if block and library:
        return Message('"{}" is missing, with its library "{}"', block.name, library.filepath)
    return None


def holders(block: bpy.types.ID) -> list[bpy.types.AnimData | bpy.types.NlaStrip]:
    """The places where the block has an action: its own first, then its NLA strips."""
    data = block.animation_data
    return [place for place in (data, *_strips(data)) if place.action] if data else []


def current(block: bpy.types.ID) -> Clip | None:
    """The active action's clip, or else that of the strip that `strip_of` chooses."""
    if block.animation_data is None:
        return None
    clip = held_by(strip_of(block) or block.animation_data)
    if clip and not clip.slot and len(fitting := clips(clip.action, block.id_type)) == 1:
        return fitting[0]  # no slot is assigned, and only this one can be meant
    return clip


def strip_of(block: bpy.types.ID) -> bpy.types.NlaStrip | None:
    """The strip that holds the current clip; None if that is the active action.

    Of several strips, it is the only active one, else the only selected one, else the only one
    playing.
    """
    data = block.animation_data
    if data.action and not data.use_tweak_mode:
        return None
    strips = _strips(data)
    if data.use_tweak_mode:
        strips = [strip for strip in strips if strip.action == data.action]
    choices = (
        strips,
        [strip for strip in strips if strip.active],
        [strip for strip in strips if strip.select],
        playing_strips(data),
    )
    return next((choice[0] for choice in choices if len(choice) == 1), None)


def _strips(data: bpy.types.AnimData) -> list[bpy.types.NlaStrip]:
    strips = (strip for track in data.nla_tracks for strip in track.strips)
    return [strip for strip in strips if strip.action and not stack.is_detail(strip.action)]


def playing_strips(data: bpy.types.AnimData) -> list[bpy.types.NlaStrip]:
    tracks = [track for track in data.nla_tracks if data.use_nla and not track.mute]
    strips = (strip for track in tracks for strip in track.strips)
    return [strip for strip in strips if not (strip.mute or stack.is_detail(strip.action))]


def assign(block: bpy.types.ID, clip: Clip) -> None:
    """Put a clip where the current one is, which stays in the file."""
    data = block.animation_data or block.animation_data_create()
    if previous := current(block):
        previous.keep()
    keep_changes(block)
    put(block, strip_of(block) or data, clip)


def keep_changes(block: bpy.types.ID) -> None:
    """Make a library override the user's own, or what is changed on it is lost on reload."""
    if block.override_library:
        block.override_library.is_system_override = False


def put(block: bpy.types.ID, holder: Any, clip: Clip | None) -> None:
    """Give the active action or a strip another clip. Detail layers come and go with theirs."""
    with untweaked(block):
        stack.lift(block.animation_data, holder)
        added_channels.restore(block, added_channels.rest_values(block, held_by(holder)))
        hand_to(holder, clip)
        stack.lay(block.animation_data, holder)


def scene_frames(block: bpy.types.ID, frames: Any) -> Any:
    """Action time to scene time, for a number or an array."""
    scale, offset = _strip_time(block)
    return frames * scale + offset


def action_frames(block: bpy.types.ID, frames: Any) -> Any:
    scale, offset = _strip_time(block)
    return (frames - offset) / scale


def _strip_time(block: bpy.types.ID) -> tuple[float, float]:
    strip = block.animation_data and strip_of(block)
    if not strip:
        return 1, 0
    if strip.use_reverse:
        return -strip.scale, strip.frame_end + strip.scale * strip.action_frame_start
    return strip.scale, strip.frame_start - strip.scale * strip.action_frame_start


@contextmanager
def changed(owner: Any, **values: Any) -> Iterator[None]:
    """Set properties temporarily."""
    with ExitStack() as undo:
        for name, value in values.items():
            if getattr(owner, name) != value:
                undo.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)
        yield


@contextmanager
def untweaked(block: bpy.types.ID) -> Iterator[None]:
    """Leave NLA tweak mode temporarily, since Blender locks the action in it."""
    with ExitStack() as undo:
        if block.animation_data.use_tweak_mode:
            for strip in _strips(block.animation_data):  # leaving would resize those that sync
                undo.enter_context(changed(strip, use_sync_length=False))
            undo.enter_context(changed(block.animation_data, use_tweak_mode=False))
        yield


@contextmanager
def shown(clips: Clips) -> Iterator[None]:
    """Temporarily play each clip in place of its block's current one.

    The user's own scene must not be updated meanwhile.
    """
    with ExitStack() as undo:
        for block, clip in clips.items():
            data = block.animation_data
            holder = strip_of(block) or data
            undo.enter_context(added_channels.at_rest(block, current(block)))
            undo.enter_context(stack.without_detail(data, holder))
            undo.enter_context(untweaked(block))
            undo.callback(hand_to, holder, held_by(holder))
            hand_to(holder, clip)
        yield


def leaves_values_behind(block: bpy.types.ID, clip: Clip) -> bool:
    """Whether the current clip has moved a root or set a switch that `active` must put back."""
    now = current(block)
    added = now != clip and added_channels.rest_values(block, now)
    return bool(added or replaced_values.left_behind(now, clip))


@contextmanager
def active(block: bpy.types.ID, clip: Clip) -> Iterator[None]:
    """Make the clip the active action temporarily, without any detail layer."""
    data = block.animation_data or block.animation_data_create()
    with unkeyed.all_kept((block, clip)), untweaked(block), ExitStack() as undo:
        if clip.renames:
            clip = clip.copy()
            undo.callback(bpy.data.actions.remove, clip.action)
        undo.enter_context(stack.without_detail(data, data))
        for played in (clip, current(block)):
            undo.enter_context(added_channels.at_rest(block, played))
        switches = replaced_values.left_behind(current(block), clip)
        undo.enter_context(replaced_values.put_back(block, switches))
        undo.callback(hand_to, data, held_by(data))
        hand_to(data, clip)
        yield


@contextmanager
def solo(block: bpy.types.ID, clip: Clip, with_detail: bool = True) -> Iterator[None]:
    """Play only this clip and its detail layer, in its own time, temporarily."""
    plain = {"use_nla": False, "action_influence": 1.0, "action_blend_type": "REPLACE"}
    with active(block, clip), changed(block.animation_data, **plain), ExitStack() as undo:
        data = block.animation_data
        for track in data.nla_tracks:
            undo.enter_context(changed(track, mute=True, is_solo=False))
        if with_detail and (detail := stack.detail_of(clip)):
            undo.enter_context(stack.alone(data, held_by(data) or clip, detail))
        yield
