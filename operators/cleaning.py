"""The buttons with which the panel offers to clean a capture.

Each is its own operator: when one button disappears and the next moves under the mouse, Blender
would give it the properties of the first.
"""

from typing import Any

from .extract import Offer


class KEYPOSE_OT_remove_noise(Offer):
    bl_idname = "keypose.remove_noise"
    bl_label = "Remove the Noise"
    bl_description = "Switch this on for the clip, and extract again"

    def changes(self) -> dict[str, Any]:
        return {"denoise": True}


class KEYPOSE_OT_lock_feet(Offer):
    bl_idname = "keypose.lock_feet"
    bl_label = "Lock Feet"
    bl_description = KEYPOSE_OT_remove_noise.bl_description

    def changes(self) -> dict[str, Any]:
        return {"lock_feet": True}
