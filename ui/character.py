"""The character's box: picking a capture, Retarget and the bone map. And the offer to bake."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..operators.messages import CONTEXT, translate
from ..operators.retargeting import panel_values
from ..scene.actions import playing
from ..state import bone_maps, casting
from ..state.casting import Cast
from .text import paragraph


class KeyposeFolds(bpy.types.PropertyGroup):
    show_bone_map: bpy.props.BoolProperty(
        name="Bone Map", description="Show which bone moves which, to correct it"
    )
    show_other_bones: bpy.props.BoolProperty(
        name="Other Bones", description="Show the capture's bones that move nothing"
    )


def offer_bake(layout: bpy.types.UILayout, context: bpy.types.Context) -> bool:
    """Whether the active rig follows something animated, and so got the offer."""
    rig = casting.active_rig(context)
    if not (rig and rig.pose and bpy.data.actions):
        return False
    from ..scene.retargeting import baking

    ties = baking.ties(rig)
    # A rig with keys of its own that follows a prop or an IK target is extracted as it is.
    if not (any(tie.captures for tie in ties) or (ties and not playing.holders(rig))):
        return False
    box = layout.box().column()
    paragraph(box, pgettext_iface('"{}" is moved by constraints').format(rig.name), "CONSTRAINT")
    button = box.operator("keypose.bake", icon="ACTION")
    _set(button, panel_values(context, Cast(None, rig)) | {"character": rig.name})
    return True


def draw(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    """Drawn once the scene has a character, or two armatures."""
    rig, has_pair = _chosen(context), len(casting.armatures(context.scene)) > 1
    if not (rig or has_pair):
        return
    box = layout.box()
    if has_pair:
        _pair(box, context)
    elif rig and waiting(context):
        hint = pgettext_iface('"{}" plays nothing yet').format(rig.name)
        paragraph(box, hint, "ARMATURE_DATA")
    elif rig:
        box.label(text=rig.name, icon="ARMATURE_DATA", translate=False)
    if rig:
        from ..scene.retargeting import stored_map

        button = box.operator("keypose.retarget_files", icon="FILE_FOLDER")
        wishes = {"character": rig.name, "ik": stored_map.ik(rig) or "LEGS"}
        _set(button, panel_values(context, Cast(None, rig)) | wishes)
    capture, rig = casting.cast(context) if has_pair else Cast(None, None)
    if capture and rig and _disclosure(box, "show_bone_map"):
        if any(bone.constraints for bone in rig.pose.bones):  # only a control rig has IK
            box.label(text="IK Limbs")
            box.prop(context.scene.keypose_retargeting, "ik", text="")
        bone_map(box, capture, rig)


def waiting(context: bpy.types.Context) -> bool:
    """Whether there is a character, and it plays nothing."""
    rig = _chosen(context)
    return bool(rig and not playing.holders(rig))


def _chosen(context: bpy.types.Context) -> bpy.types.Object | None:
    """The armature that a capture file would go onto."""
    rigs, active = casting.armatures(context.scene), casting.active_rig(context)
    if len(rigs) > 1 and (cast_character := casting.cast(context).character):
        return cast_character
    rig = rigs[0] if len(rigs) == 1 else active
    return rig if rig and casting.is_character(rig, context.scene) else None


def _pair(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    settings, pair = context.scene.keypose_retargeting, casting.cast(context)
    column = layout.column(align=True)
    for role, label in (("capture", "Capture"), ("character", "Character")):
        row = column.split(factor=0.36, align=True)
        row.label(text=label, text_ctxt=CONTEXT)
        row.prop(settings, role, text="")
    row = layout.row(align=True)
    row.enabled, row.scale_y = all(pair), 1.2
    button = row.operator("keypose.retarget", icon="OUTLINER_OB_ARMATURE")
    capture, rig = pair
    if capture and rig:
        names = {"capture": capture.name, "character": rig.name}
        _set(button, panel_values(context, pair) | names | {"ik": settings.ik})


def _disclosure(layout: bpy.types.UILayout, name: str) -> bool:
    """A row that folds what follows it. Returns whether that is open."""
    folds = bpy.context.window_manager.keypose_folds
    is_open = getattr(folds, name)
    row = layout.row()
    row.alignment = "LEFT"
    row.prop(folds, name, icon="DOWNARROW_HLT" if is_open else "RIGHTARROW", emboss=False)
    return bool(is_open)


def bone_map(
    layout: bpy.types.UILayout, capture: bpy.types.Object, character: bpy.types.Object
) -> None:
    from ..scene.retargeting import stored_map

    shown = bone_maps.shown(capture, character)
    if shown is None:
        button = layout.operator("keypose.find_bone_map", icon="BONE_DATA")
        button.capture, button.character = capture.name, character.name
        return
    if shown.problem:
        paragraph(layout, translate(shown.problem), "ERROR")
    corrected = stored_map.corrections(capture, character)
    if corrected:
        layout.operator("keypose.reset_bone_map", icon="LOOP_BACK")
    targets = {pair.capture: pair.character for pair in shown.pairs if pair.capture} | corrected
    _rows(layout, targets, corrected)
    others = {bone.name: "" for bone in capture.data.bones if bone.name not in targets}
    if others and _disclosure(layout, "show_other_bones"):
        _rows(layout, others, corrected)


def _rows(layout: bpy.types.UILayout, targets: dict[str, str], corrected: dict[str, str]) -> None:
    column = layout.column(align=True)
    for source, target in targets.items():
        row = column.split(align=True)
        row.label(text=_short(source), translate=False)
        text, is_users = _short(target) or "-", source in corrected
        button = row.operator("keypose.pair_bone", text=text, translate=False, depress=is_users)
        button.source, button.target = source, target


def _short(bone: str) -> str:
    """Without a namespace, which would fill the row."""
    return bone.rpartition(":")[2] or bone


def _set(button: bpy.types.OperatorProperties, values: dict[str, Any]) -> None:
    for name, value in values.items():
        setattr(button, name, value)
