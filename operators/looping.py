"""Choosing one of the cycles that the panel offers, and adding a root bone."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface

from ..scene.requirements import require_scipy
from ..state.clips import character_of
from .base import OnSubject
from .extract import Offer
from .properties import as_property


class KEYPOSE_OT_use_cycle(Offer):
    bl_idname = "keypose.use_cycle"
    bl_label = "Use Cycle"
    bl_description = "Switch Loop on with this cycle, and extract again"

    cycle: as_property("cycle")

    def changes(self) -> dict[str, Any]:
        return {"loop": True, "cycle": self.cycle}


class KEYPOSE_OT_add_root_bone(OnSubject):
    bl_idname = "keypose.add_root_bone"
    bl_label = "Add Root Bone"
    bl_description = "Add a bone on the ground that carries the whole rig, to take the root motion"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        """A rig needs no action for this."""
        obj = context.object and character_of(context.object)
        if not (is_armature := bool(obj and obj.type == "ARMATURE")):
            cls.poll_message_set(pgettext_iface("Select an armature"))
        return is_armature

    def execute(self, context: bpy.types.Context) -> set[str]:
        require_scipy()
        from ..scene.reducing import root_bone

        name = root_bone.add(character_of(context.object))
        self.report({"INFO"}, pgettext_iface('Added the bone "{}"').format(name))
        return {"FINISHED"}
