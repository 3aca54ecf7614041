"""Making layered results export correctly through Blender's own glTF exporter.

It writes each action separately, so each pair of layers is swapped for one merged action while it
runs. No hook is called if it fails. So the swaps are recorded as plain data, and undone by
whichever comes first: the exporter's hook, a timer, saving, or one of our own operators.

Importing this module does not load numpy.
"""

from dataclasses import dataclass
from typing import Any

import bpy

from ..actions import Clip, clips, hand_to, held_by, playing, stack, unkeyed


@dataclass(frozen=True)
class Swap:
    """One merge. It holds `session_uid`s, since blocks and actions may be deleted meanwhile."""

    block: int
    poses: int
    slot: int
    merged: int
    fingerprint: str  # of the merged action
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
    records.forget(merged.action)
    merged.action.name = poses.action.name.replace(results.POSES, results.SUFFIX)
    is_active = holder == data
    places = stack.under(data) if is_active else stack.places(data, poses)
    _swaps.append(
        Swap(
            block.session_uid,
            poses.action.session_uid,
            poses.slot,
            merged.action.session_uid,
            _fingerprint(merged.action),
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
        if not (merged and poses) or _fingerprint(merged) != swap.fingerprint:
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


def _fingerprint(action: bpy.types.Action) -> str:
    from ..store import fingerprint

    return fingerprint.of([curve for clip in clips(action, None) for curve in clip.curves])


class Extension:
    def gather_gltf_hook(self, _scene: int, _scenes: Any, animations: Any, _settings: Any) -> None:
        """Leave out the single layers, which the exporter finds among the file's actions."""
        swapped = {swap.poses for swap in _swaps}
        poses = [action for action in bpy.data.actions if action.session_uid in swapped]
        layer_names = {layer.name for action in poses for layer in (action, action[stack.DETAIL])}
        animations[:] = [animation for animation in animations if animation.name not in layer_names]
        restore()  # now, since the actions have been read and writing the files may fail
