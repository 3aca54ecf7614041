"""Taking up the panel's offers to clean a capture.

Each has its own operator, since a button that moves up under the mouse would keep the
properties of the one before it.
"""

from typing import Any

from .extract import Offer


class KEYPOSE_OT_remove_noise(Offer):
    bl_idname = "keypose.remove_noise"
    bl_label = "Remove the Noise"
    bl_description = "Switch this on under Clean Up, and extract again"

    def changes(self) -> dict[str, Any]:
        return {"denoise": True}


class KEYPOSE_OT_lock_feet(Offer):
    bl_idname = "keypose.lock_feet"
    bl_label = "Lock the Feet"
    bl_description = KEYPOSE_OT_remove_noise.bl_description

    def changes(self) -> dict[str, Any]:
        return {"lock_feet": True}
