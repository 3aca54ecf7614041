"""Choosing one of the cycles that the panel offers."""

import bpy

from .base import OnSubject
from .extract import extract_again
from .properties import as_property


class KEYPOSE_OT_use_cycle(OnSubject):
    bl_idname = "keypose.use_cycle"
    bl_label = "Use Cycle"
    bl_description = "Switch Loop on with this cycle, and extract again"
    bl_options = {"INTERNAL"}

    cycle: as_property("cycle")

    def execute(self, context: bpy.types.Context) -> set[str]:
        context.scene.keypose.loop, context.scene.keypose.cycle = True, self.cycle
        try:
            extract_again(context)
        except RuntimeError as error:  # without a window, the refusal comes back here
            return self.refuse(str(error).strip().removeprefix("Error: "))
        return {"FINISHED"}
