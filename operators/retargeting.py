"""Retarget, Bake and Extract, and the corrections of a bone map."""

from collections.abc import Iterator
from typing import Any

import bpy
from bpy.props import StringProperty

from ..core.errors import KeyposeError
from ..core.options import Options
from ..core.retargeting import RETARGETING, Retargeting
from ..scene.actions import Clip
from ..scene.requirements import require_scipy
from ..state import bone_maps, cache, casting
from ..state.casting import Cast
from ..state.clips import clip_of, obstacle, source_of
from . import clip_settings
from .base import Task, Work
from .extract import tell
from .properties import OptionProperties, as_options, as_property, values_of

IK_CHOICES = RETARGETING["ik"].identifiers


def _role(role: str, label: str, description: str) -> Any:
    def get(_settings: Any) -> str:
        rig = getattr(casting.cast(bpy.context), role)
        return rig.name if rig else ""

    def set_(_settings: Any, name: str) -> None:
        context = bpy.context
        before, rig = casting.cast(context), context.scene.objects.get(name)
        rig = rig if rig and rig.type == "ARMATURE" else None
        # Picking the armature that has the other role swaps the two.
        pair = Cast(*before[::-1]) if rig and rig in before else before
        casting.choose(
            context, (before if rig == getattr(before, role) else pair)._replace(**{role: rig})
        )

    def names(_settings: Any, context: bpy.types.Context, _text: str) -> list[str]:
        return [rig.name for rig in casting.armatures(context.scene)]

    return StringProperty(
        name=label,
        description=description,
        options=set(),
        get=get,
        set=set_,
        search=names,
        search_options={"SORT"},
    )


def _ik(_settings: Any) -> int:
    from ..scene.retargeting import stored_map

    character = casting.cast(bpy.context).character
    return IK_CHOICES.index((character and stored_map.ik(character)) or Retargeting().ik)


def _set_ik(_settings: Any, choice: int) -> None:
    from ..scene.retargeting import stored_map

    if (character := casting.cast(bpy.context).character) and not character.library:
        stored_map.set_ik(character, IK_CHOICES[choice])


class KeyposeRetargeting(bpy.types.PropertyGroup):
    """The panel's fields. They store nothing themselves."""

    capture: _role("capture", "Capture", "The armature that has the motion")
    character: _role("character", "Character", "The armature that is to move like the capture")
    ik: as_property("ik", options_from=RETARGETING, get=_ik, set=_set_ik)


def _name_property(label: str, description: str) -> Any:
    return StringProperty(name=label, description=description, options={"HIDDEN", "SKIP_SAVE"})


def _named(name: str) -> bpy.types.Object:
    """An override has the name of the object that it overrides, so the scene's come first."""
    if obj := bpy.context.scene.objects.get(name) or bpy.data.objects.get(name):
        return obj
    raise KeyposeError('There is no object "{}"', name)


def keep_settings(source: Clip, options: Options) -> None:
    """Store the clean-up and loop that a new clip was made with."""
    names = clip_settings.DEFAULTS.keys() - clip_settings.RANGE.keys()
    values = {name: getattr(options, name) for name in names}
    if any(value != clip_settings.DEFAULTS[name] for name, value in values.items()):
        clip_settings.write(bpy.context.scene.keypose, source, values)


class OnCharacter(Task):
    """Work on an armature that need not have an action yet."""

    character: _name_property("Character", "The armature to work on. By default, the active one")

    @classmethod
    def poll(cls, _context: bpy.types.Context) -> bool:
        return True

    def rigs(self) -> list[bpy.types.Object]:
        """The character, and then any capture."""
        rig = _named(self.character) if self.character else casting.active_rig(bpy.context)
        if rig is None:
            raise KeyposeError("Select an armature")
        return [rig]

    def watched(self, _context: bpy.types.Context) -> tuple[bpy.types.ID, ...]:
        return tuple(block for rig in self.rigs() for block in (rig, rig.data) if block)

    def hand_over(self, character: bpy.types.Object, options: Options) -> None:
        """Have the panel and its slider go on with the new clip, and with its settings."""
        context = bpy.context
        keep_settings(source_of(character), options)
        layer = context.view_layer
        if character not in layer.objects[:] or layer.objects.active == character:
            return
        if context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
        for obj in layer.objects.selected[:]:
            obj.select_set(False)
        character.select_set(True)
        layer.objects.active = character


class OnPair(OnCharacter):
    capture: _name_property("Capture", "The armature that has the motion")

    def rigs(self) -> list[bpy.types.Object]:
        if not self.capture:
            raise KeyposeError("Choose a capture and a character")
        return [*super().rigs(), _named(self.capture)]


class KEYPOSE_OT_retarget(OptionProperties, OnPair):
    bl_idname = "keypose.retarget"
    bl_label = "Retarget"
    bl_description = "Put the capture's motion on the character, as a new action with few key poses"

    ik: as_property("ik", options_from=RETARGETING)
    bone_map: as_property("bone_map", options_from=RETARGETING)

    def work(self, _obj: bpy.types.Object) -> Work:
        from ..scene.retargeting import flow

        (character, capture), options = self.rigs(), as_options(values_of(self.properties))
        wishes = Retargeting(self.ik, self.bone_map)
        tell(self, (yield from flow.retarget(capture, character, wishes, options)))
        self.hand_over(character, options)
        casting.choose(bpy.context, Cast(capture, character))


class KEYPOSE_OT_bake(OptionProperties, OnCharacter):
    bl_idname = "keypose.bake"
    bl_label = "Bake and Extract"
    bl_description = "Turn what the constraints make this rig do into key poses, and disable them"

    def work(self, _obj: bpy.types.Object) -> Work:
        from ..scene.retargeting import flow

        (rig,), options = self.rigs(), as_options(values_of(self.properties))
        tell(self, (yield from flow.bake(rig, options)))
        self.hand_over(rig, options)


class KEYPOSE_OT_find_bone_map(OnPair):
    bl_idname = "keypose.find_bone_map"
    bl_label = "Show the Bone Map"
    bl_description = "Find which of the capture's bones moves which of the character's"
    bl_options = {"INTERNAL"}

    def work(self, _obj: bpy.types.Object) -> Work:
        character, capture = self.rigs()
        return bone_maps.find(capture, character)


def _correct(context: bpy.types.Context, changes: dict[str, str] | None) -> set[str]:
    """Add to the corrections of the panel's pair, or with None drop them all."""
    from ..core.steps import finish
    from ..scene.retargeting import stored_map

    require_scipy()
    capture, character = casting.cast(context)
    if not (capture and character):
        raise KeyposeError("Choose a capture and a character")
    pairs = {}
    if changes:
        taken = set(changes.values()) - {""}  # a bone follows one bone only
        earlier = stored_map.corrections(capture, character).items()
        pairs = {source: target for source, target in earlier if target not in taken} | changes
    stored_map.set_corrections(capture, character, pairs)
    with cache.unwatched():
        finish(bone_maps.find(capture, character))
    return {"FINISHED"}


def _character_bones(_operator: Any, context: bpy.types.Context, _text: str) -> Iterator[str]:
    from ..scene.retargeting.kinds import character_of

    if character := casting.cast(context).character:
        yield from character_of(character).skeleton().names[1:]


class KEYPOSE_OT_pair_bone(bpy.types.Operator):
    bl_idname = "keypose.pair_bone"
    bl_label = "Pair Bone"
    bl_description = "Choose the character's bone that this bone of the capture moves"
    bl_options = {"INTERNAL", "UNDO"}

    source: _name_property("Capture", "The capture's bone")
    target: StringProperty(
        name="Character",
        description="The character's bone. Leave it empty for none",
        options={"SKIP_SAVE"},
        search=_character_bones,
        search_options=set(),
    )

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        return set(
            context.window_manager.invoke_props_dialog(self, title=self.source, translate=False)
        )

    def execute(self, context: bpy.types.Context) -> set[str]:
        for rig, name in zip(casting.cast(context), (self.source, self.target), strict=True):
            if rig and name and name not in rig.data.bones:
                raise KeyposeError('"{}" has no bone "{}"', rig.name, name)
        return _correct(context, {self.source: self.target})


class KEYPOSE_OT_reset_bone_map(bpy.types.Operator):
    bl_idname = "keypose.reset_bone_map"
    bl_label = "Reset the Bone Map"
    bl_description = "Forget your corrections for this capture's skeleton"
    bl_options = {"INTERNAL", "UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        return _correct(context, None)


def panel_values(context: bpy.types.Context, pair: Cast) -> dict[str, Any]:
    """The arguments that the panel's settings stand for.

    The clean-up and loop are the character's if it is active and shows this capture already.
    Otherwise they are the capture's. The range is always the capture's.
    """
    from ..scene import results
    from ..scene.actions import playing
    from ..scene.retargeting import captures, sources

    settings, (capture, character) = context.scene.keypose, pair
    values = settings.shared_values() | {"selected_only": False}
    if not (capture and character) or obstacle(capture):
        return values
    of_clip = clip_settings.read(settings, source_of(capture))
    shows_it = sources.origin_of(playing.current(character))[1:] == captures.names_of(capture)
    if shows_it and casting.active_rig(context) == character and not obstacle(character):
        shown = clip_settings.read(settings, source_of(character))
        of_clip = shown | {name: of_clip[name] for name in clip_settings.RANGE}
    elif results.is_result(clip := clip_of(capture)) and results.is_altered(clip):
        of_clip |= {"denoise": False, "cycle": 0}  # it is cleaned, and cut to its cycle, already
    if not of_clip.pop("use_range"):
        del of_clip["frame_start"], of_clip["frame_end"]
    return values | of_clip
