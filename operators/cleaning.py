"""Taking up the panel's offer to clean a capture."""

import bpy

from ..core.options import OPTIONS, names_in
from ..state.clips import focus
from .base import OnSubject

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
        settings = context.scene.keypose
        setattr(settings, self.option, True)
        way = "EXEC_DEFAULT" if bpy.app.background else "INVOKE_DEFAULT"
        bpy.ops.keypose.extract(way, True, scope="SELECTED", **settings.values_for(focus(context)))
        return {"FINISHED"}
