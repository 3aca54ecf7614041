"""Choosing one of the cycles that the panel offers."""

from typing import Any

from .extract import Offer
from .properties import as_property


class KEYPOSE_OT_use_cycle(Offer):
    bl_idname = "keypose.use_cycle"
    bl_label = "Use Cycle"
    bl_description = "Switch Loop on with this cycle, and extract again"

    cycle: as_property("cycle")

    def changes(self) -> dict[str, Any]:
        return {"loop": True, "cycle": self.cycle}
