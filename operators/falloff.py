"""The falloff of the tools whose change fades out, as the panel and the operators hold it."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_iface
from bpy.props import BoolProperty, FloatProperty

from . import dragging


def falloff_property(**keywords: Any) -> Any:
    return FloatProperty(
        name="Falloff",
        description="Over how many frames on each side the change fades out",
        default=15,
        min=1,
        soft_max=240,
        step=100,
        precision=0,
        **keywords,
    )


def to_main_poses_property(**keywords: Any) -> Any:
    return BoolProperty(
        name="Fade to Main Poses",
        description="Fade the change out towards the main poses on either side",
        **keywords,
    )


def _use_falloff(owner: Any, _context: bpy.types.Context) -> None:
    """Whoever changes the falloff means it to count."""
    owner.to_main_poses = False


class FalloffSettings:
    """The scene's settings, which a click or a shortcut uses. Scripts pass their own."""

    falloff: falloff_property(options=set(), update=_use_falloff)
    to_main_poses: to_main_poses_property(default=True, options=set())


class Fading:
    """An operator with a falloff."""

    falloff: falloff_property(options={"SKIP_SAVE"})
    to_main_poses: to_main_poses_property(options={"SKIP_SAVE"})

    def reach(self) -> float | None:
        """The falloff in frames, or None for the main poses on either side."""
        return None if self.to_main_poses else float(self.falloff)

    def use_panel_falloff(self: Any, context: bpy.types.Context) -> None:
        settings, is_set = context.scene.keypose, self.properties.is_property_set
        if not is_set("falloff"):
            self.falloff = settings.falloff
            if not is_set("to_main_poses"):
                self.to_main_poses = settings.to_main_poses

    def resize(self, event: bpy.types.Event, reached: float) -> None:
        """Follow the wheel. `reached` is how many frames away the further main pose lies."""
        self.falloff = dragging.resized(round(self.reach() or reached), event)
        self.to_main_poses, self._is_resized = False, True

    def keep_falloff(self, context: bpy.types.Context) -> None:
        """A falloff that was set with the wheel stays for the next edit."""
        if getattr(self, "_is_resized", False):
            context.scene.keypose.falloff = self.falloff

    def falloff_hint(self) -> str:
        now = pgettext_iface("Fade to Main Poses") if self.to_main_poses else f"{self.falloff:g}"
        return str(pgettext_iface("Wheel to change the falloff, now {}").format(now))
