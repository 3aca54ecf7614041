"""The Retarget button with its two armatures, the offer to bake, and the Bone Map sub-panel."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..operators.messages import translate
from ..operators.retargeting import panel_values
from ..state import bone_maps, casting
from ..state.casting import Cast
from .text import paragraph


def offer_bake(layout: bpy.types.UILayout, context: bpy.types.Context) -> bool:
    """Whether the active rig follows something animated, and so got the offer."""
    rig = casting.active_rig(context)
    if not (rig and rig.pose and bpy.data.actions):
        return False
    from ..scene.actions import playing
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


def retarget(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    """Drawn once the scene has two armatures."""
    if len(casting.armatures(context.scene)) < 2:
        return
    settings, pair = context.scene.keypose_retargeting, casting.cast(context)
    box = layout.box()
    column = box.column(align=True)
    for role, label, icon in (("capture", "From", "ANIM"), ("character", "Onto", "ARMATURE_DATA")):
        row = column.split(factor=0.25, align=True)
        row.label(text=label)
        row.prop(settings, role, text="", icon=icon, placeholder=role.title())
    row = box.row()
    row.enabled, row.scale_y = all(pair), 1.2
    button = row.operator("keypose.retarget", icon="OUTLINER_OB_ARMATURE")
    capture, character = pair
    if capture and character:
        names = {"capture": capture.name, "character": character.name}
        _set(button, panel_values(context, pair) | names | {"ik": settings.ik})
        header, body = layout.panel("keypose_bone_map", default_closed=True)
        header.label(text="Bone Map")
        if body:
            body.prop(settings, "ik")
            bone_map(body, capture, character)


def from_files(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    """Drawn for an active armature that is no bare capture."""
    rig = casting.active_rig(context)
    if not (rig and casting.is_character(rig, context.scene)):
        return
    from ..scene.retargeting import stored_map

    button = layout.operator("keypose.retarget_files", icon="DOCUMENTS")
    _set(button, panel_values(context, Cast(None, rig)) | {"ik": stored_map.ik(rig) or "LEGS"})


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
    if others := {bone.name: "" for bone in capture.data.bones if bone.name not in targets}:
        header, body = layout.panel("keypose_other_bones", default_closed=True)
        header.label(text="Other Bones")
        if body:
            _rows(body, others, corrected)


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
