"""The buttons that switch an option off while its sub-panel is closed.

A checkbox that disappears when pressed makes no undo step, so these are operators. Each option has
its own, for the reason given in `cleaning.py`.
"""

import bpy

from ..core.options import ALTERING


def _operator(name: str) -> type[bpy.types.Operator]:
    class SwitchOff(bpy.types.Operator):
        bl_idname = f"keypose.switch_off_{name}"
        bl_label = "Switch Off"
        bl_description = "Switch this off, from the next extraction on"
        bl_options = {"UNDO", "INTERNAL"}

        def execute(self, context: bpy.types.Context) -> set[str]:
            settings = context.scene.keypose
            setattr(settings, name, settings.bl_rna.properties[name].default)
            return {"FINISHED"}

    return SwitchOff


OPERATORS = {name: _operator(name) for name in (*ALTERING, "use_range", "selected_only")}
