"""Blender's glTF exporter writes each action alone, so it is handed the layers merged.

The exporter tells nobody when it fails. So each swap is noted as plain data, and whatever comes
first takes it back: the exporter's hook, a timer, saving, or one of our own calls.
Importing this does not load numpy.
"""

from dataclasses import dataclass
from typing import Any

import bpy

from ..actions import Clip, clips, hand_to, held_by, playing, stack, unkeyed


@dataclass(frozen=True)
class Swap:
    """Blocks and actions go by their `session_uid`, since they may be gone by the time it ends."""

    block: int
    poses: int
    slot: int
    merged: int
    shape: str  # of the merged action
    blend_type: str | None  # of the active action, if the poses were that
    mutes: dict[str, tuple[bool, bool]]  # of the detail's tracks and strips, by the strip's name


_swaps: list[Swap] = []


def merge_all() -> None:
    restore()
    if not bpy.app.timers.is_registered(restore):
        bpy.app.timers.register(restore)
    for block in [block for block in unkeyed.animatable() if not block.library]:
        if any(stack.detail_of(held_by(holder)) for holder in playing.holders(block)):
            with playing.untweaked(block):
                for holder in playing.holders(block):
                    _merge(block, holder)


def _merge(block: bpy.types.ID, holder: Any) -> None:
    from .. import results
    from ..store import layers, records

    data, poses = block.animation_data, held_by(holder)
    if not (poses and stack.detail_of(poses)):
        return
    merged = layers.merged(block, poses)
    merged.action.pop(records.PROPERTY, None)
    merged.action.name = poses.action.name.replace(results.POSES, results.SUFFIX)
    is_active = holder == data
    places = stack.under(data) if is_active else stack.places(data, poses)
    _swaps.append(
        Swap(
            block.session_uid,
            poses.action.session_uid,
            poses.slot,
            merged.action.session_uid,
            _shape(merged.action),
            data.action_blend_type if is_active else None,
            {strip.name: (track.mute, strip.mute) for track, strip in places},
        )
    )
    if is_active:
        data.action_blend_type = stack.blend_type(data)
    for _, strip in places:
        strip.mute = True
    hand_to(holder, merged)


@bpy.app.handlers.persistent
def restore(*_: object) -> None:
    if not _swaps:
        return
    blocks = {block.session_uid: block for block in unkeyed.animatable() if block.animation_data}
    actions = {action.session_uid: action for action in bpy.data.actions}
    while _swaps:
        swap = _swaps.pop()
        merged, poses = actions.get(swap.merged), actions.get(swap.poses)
        # A script may have gone on to key the merged action, which is then the user's.
        if not (merged and poses) or _shape(merged) != swap.shape:
            continue
        if block := blocks.get(swap.block):
            _unmerge(block, swap, merged, Clip(poses, swap.slot))
        if merged.users == merged.use_fake_user:
            bpy.data.actions.remove(merged)


def _unmerge(block: bpy.types.ID, swap: Swap, merged: bpy.types.Action, poses: Clip) -> None:
    data = block.animation_data
    with playing.untweaked(block):
        for holder in playing.holders(block):
            if holder.action == merged:
                hand_to(holder, poses)
                data.action_blend_type = swap.blend_type or data.action_blend_type
        for track, strip in stack.places(data, poses):
            track.mute, strip.mute = swap.mutes.get(strip.name, (track.mute, strip.mute))


def _shape(action: bpy.types.Action) -> str:
    from ..store import fingerprint

    return fingerprint.of([curve for clip in clips(action, None) for curve in clip.curves])


class Extension:
    def gather_gltf_hook(self, _scene: int, _scenes: Any, animations: Any, _settings: Any) -> None:
        """Leave out the single layers, which the exporter finds among the file's actions."""
        swapped = {swap.poses for swap in _swaps}
        poses = [action for action in bpy.data.actions if action.session_uid in swapped]
        halves = {layer.name for action in poses for layer in (action, action[stack.DETAIL])}
        animations[:] = [animation for animation in animations if animation.name not in halves]
        restore()  # all is read, and what is left is writing files, which may well fail
