"""Plays a whole action asset on a character. Blender's pose library applies one frame of it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy

from ...core.errors import KeyposeError
from ...core.messages import Message, Term
from .. import files, results, subjects
from ..actions import Clip, Clips, clips, held_by, playing, stack, stored_clip
from ..actions.slots import bone_of
from ..export.parts import parts
from ..reducing import root_bone
from ..store import layers, records, upgrading
from ..store.adopting import ASSET
from . import marking

ROTATIONS = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}


def apply_from(obj: bpy.types.Object, path: str, name: str) -> list[Message]:
    """Append the action with its source and its detail, and apply it. Returns warnings."""
    if Path(path).resolve() == Path(bpy.data.filepath).resolve() and name in bpy.data.actions:
        return apply(obj, bpy.data.actions[name])
    with _appended(path, name) as (action, blocks):
        if earlier := _untouched_copy(action):
            asset = _record(action)
            if not asset.get("partners"):
                bpy.data.batch_remove(blocks)
                blocks.clear()
                return _apply(obj, earlier, asset)
        warnings = _apply(obj, action, _record(action))
        for block in blocks:
            marking.unmark(block)  # or the browser would show it in this file too
        _note_as_untouched(action)
    return warnings


def apply(obj: bpy.types.Object, action: bpy.types.Action) -> list[Message]:
    """Make it the active action. The one that was there stays in the file. Returns warnings."""
    return _apply(obj, action, _record(action))


def _apply(obj: bpy.types.Object, action: bpy.types.Action, asset: dict[str, Any]) -> list[Message]:
    """Every check comes before the first change."""
    wanted = _clips_for(obj, action, asset)
    for block, clip in wanted.items():
        _check(block, clip)
    block, clip = next(iter(wanted.items()))
    needs_root = _needs_root(block, clip)
    warnings = _missing_bones(block, clip, needs_root)
    modes = _rotation_modes(block, clip, asset)
    is_first_animation = not files.is_animated(bpy.context.scene)

    if needs_root:
        with playing.active(block, results.source_of(clip)):  # which shows where the ground is
            root_bone.add(block)
        modes = _rotation_modes(block, clip, asset)
    for bone, mode in modes.items():
        bone.rotation_mode = mode
    for player, played in wanted.items():
        _play(player, played)
    scene = bpy.context.scene
    scene_fps = scene.render.fps / scene.render.fps_base
    fps = asset.get("fps", scene_fps)
    if is_first_animation:
        files.fit_scene(fps, subjects.of(obj))
    elif not math.isclose(fps, scene_fps, rel_tol=1e-4):
        text = "The clip has {} frames a second and the scene {}, so its speed differs"
        warnings.append(Message(text, f"{fps:.5g}", f"{scene_fps:.5g}"))
    return warnings


def _record(action: bpy.types.Action) -> dict[str, Any]:
    """Empty for an asset that batch did not make."""
    stored = action[ASSET].to_dict() if ASSET in action else {}
    if stored.get("version", 0) > marking.VERSION:
        raise KeyposeError('"{}" was made by a newer Keypose: update it', action.name)
    return stored


@contextmanager
def _appended(path: str, name: str) -> Iterator[tuple[bpy.types.Action, set[bpy.types.ID]]]:
    """Yields the action, and all that came with it. An error takes them out of the file again."""
    before = set(bpy.data.user_map())
    try:
        with bpy.data.libraries.load(path) as (offered, taken):
            taken.actions = [name] if name in offered.actions else []
    except (OSError, ValueError):
        raise KeyposeError('Cannot read "{}": refresh the asset library', path) from None
    blocks = set(bpy.data.user_map()) - before
    try:
        if not taken.actions:
            raise KeyposeError('Cannot read "{}": refresh the asset library', name)
        upgrading.stamp_earlier_results()
        yield taken.actions[0], blocks
    except KeyposeError:
        bpy.data.batch_remove(blocks)
        raise


def _untouched_copy(action: bpy.types.Action) -> bpy.types.Action | None:
    """The same result, if it was applied before and has not been edited since."""

    def identity(result: Clip) -> tuple[str, str]:
        return results.record_of(result)["shape"], results.record_of(result)["report"]

    if not (new := _results_in(action)) or any(map(results.is_reshaped, new)):
        return None
    for other in bpy.data.actions:
        old = [] if other == action or other.library else _results_in(other)
        if [*map(identity, old)] == [*map(identity, new)] and not any(map(results.is_edited, old)):
            return other
    return None


def _results_in(action: bpy.types.Action) -> list[Clip]:
    return list(filter(results.is_result, records.results_in(action)))


def _note_as_untouched(action: bpy.types.Action) -> None:
    """Appending numbers a name that is taken, and a library's tags are no edit of this copy."""
    for result in _results_in(action):
        if results.record_of(result)["fingerprint"] and not results.is_reshaped(result):
            results.amend(result, fingerprint=records.whole(result))


def _clips_for(obj: bpy.types.Object, action: bpy.types.Action, asset: dict[str, Any]) -> Clips:
    """The asset's clip, then those of the lens, shape keys and props that the character has too."""
    own_blocks = _blocks_of(obj)
    lead = next((b for b in own_blocks if b.id_type == asset.get("type", "OBJECT")), None)
    clip = stored_clip(action, asset.get("slot", 0))
    if lead is None or clip not in clips(action, lead.id_type) or not clip.curves:
        raise KeyposeError('The action has no curves for "{}"', obj.name)
    wanted = {lead: clip}
    carried = {(b.id_type, b.name): b for part in parts(obj) for b in _blocks_of(part)}
    carried = {(o.id_type, o.name): o for o in bpy.context.scene.objects} | carried
    by_type = {block.id_type: block for block in own_blocks[1:]}
    for partner in asset.get("partners", ()):
        block = by_type.get(partner["type"]) or carried.get((partner["type"], partner["name"]))
        if block and not block.library and (held := partner.get("action", action)):
            wanted.setdefault(block, stored_clip(held, partner["slot"]))
    return wanted


def _blocks_of(obj: bpy.types.Object) -> list[bpy.types.ID]:
    inner = obj.data if obj.type == "CAMERA" else getattr(obj.data, "shape_keys", None)
    return [obj, inner] if inner else [obj]


def _check(block: bpy.types.ID, clip: Clip) -> None:
    results.check(clip)
    if block.library:
        raise KeyposeError('"{}" is linked: make a library override first', block.name)
    data = block.animation_data
    if data and data.use_tweak_mode:
        raise KeyposeError('Leave the NLA\'s tweak mode on "{}" first', block.name)
    if data and stack.detail_of(clip) and (reason := stack.obstacle(data, None)):
        raise KeyposeError(reason)


def _bones_of(block: bpy.types.ID) -> Any:
    if isinstance(block, bpy.types.Key):
        return block.key_blocks
    return block.pose.bones if getattr(block, "pose", None) else {}


def _keyed_bones(clip: Clip) -> set[str]:
    return set(filter(None, (bone_of(curve.data_path) for curve in clip.curves)))


def _needs_root(block: bpy.types.ID, clip: Clip) -> bool:
    """Whether the clip's travel is on a root bone that Keypose added in the library's file."""
    lacking = _keyed_bones(clip).difference(_bones_of(block).keys())
    return (
        lacking == {root_bone.NAME} and block.id_type == "OBJECT" and not root_bone.obstacle(block)
    )


def _missing_bones(block: bpy.types.ID, clip: Clip, needs_root: bool) -> list[Message]:
    """A warning if some are missing. If most are, the clip is for another skeleton."""
    keyed = _keyed_bones(clip)
    lacking = sorted(keyed.difference(_bones_of(block).keys()))
    if not lacking or needs_root:
        return []
    if len(lacking) > len(keyed) / 2:
        text = 'The clip is for another skeleton than "{}": make the library for this character'
        raise KeyposeError(text, block.name)
    return [
        Message(
            '"{}" lacks {} of the clip\'s bones, such as "{}"', block.name, len(lacking), lacking[0]
        )
    ]


def _rotation_modes(block: bpy.types.ID, clip: Clip, asset: dict[str, Any]) -> dict[Any, str]:
    """The bones whose rotation mode must change for the clip to play, each with its new mode."""
    bones, keyed = _bones_of(block), _keyed_bones(clip)
    stored = {entry["bone"]: entry["mode"] for entry in asset.get("rotation_modes", ())}
    modes = {
        bones[name]: mode
        for name, mode in stored.items()
        if name in keyed and name in bones and bones[name].rotation_mode != mode
    }
    held = filter(None, map(held_by, playing.holders(block)))
    paths = {curve.data_path for other in held for curve in other.curves}
    for bone, mode in modes.items():
        if bone.path_from_id(ROTATIONS.get(bone.rotation_mode, "rotation_euler")) in paths:
            text = 'The clip needs the rotation mode {} on "{}", which other actions would not play'
            label = bone.bl_rna.properties["rotation_mode"].enum_items[mode].name
            raise KeyposeError(text, Term(label, mode), bone.name)
    return modes


def _play(block: bpy.types.ID, clip: Clip) -> None:
    data = block.animation_data or block.animation_data_create()
    if previous := held_by(data):
        previous.keep()
    playing.keep_changes(block)
    layers.turn(block, clip, above=False)
    playing.put(block, data, clip)
    clip.keep()
    if results.is_result(clip):
        results.source_of(clip).keep()
