"""Taking up the panel's offer to clean a capture."""

import bpy

from ..core.options import OPTIONS, names_in
from .base import OnSubject
from .extract import extract_again

SWITCHES = [name for name in names_in("CLEAN_UP") if OPTIONS[name].default is False]


class KEYPOSE_OT_clean_up(OnSubject):
    bl_idname = "keypose.clean_up"
    bl_label = "Clean Up"
    bl_description = "Switch this on under Clean Up, and extract again"
    bl_options = {"INTERNAL"}

    option: bpy.props.EnumProperty(
        items=[(name, OPTIONS[name].label, OPTIONS[name].description) for name in SWITCHES],
        options={"HIDDEN", "SKIP_SAVE"},
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        setattr(context.scene.keypose, self.option, True)
        extract_again(context)
        return {"FINISHED"}
