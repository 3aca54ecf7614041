"""The panel's settings and the pins, as the scene saves them."""

from collections.abc import Iterable
from typing import Any

import bpy
from bl_operators.presets import AddPresetBase
from bpy.app.translations import pgettext_tip
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from ..core.options import OPTIONS, Options, names_in, parse_pins
from ..core.spans import Spans, parse_spans, spans_text
from ..state import status
from ..state.clips import action_frames, source_of
from . import clip_settings, live
from .clip_settings import ActiveClipProperties, KeyposeClipSettings
from .falloff import FalloffSettings
from .messages import CONTEXT
from .migration import UPGRADES
from .properties import as_options, as_property

VERSION = len(UPGRADES) + 1
PRESETS = {
    "Faithful": (0.25, "For close-ups: hard to tell from the source"),
    "Balanced": (1.0, "Plays like the source, with few enough keys to edit"),
    "Loose": (2.5, "For crowds and distant shots"),
    "Blocking": (5.0, "The best main poses and few breakdowns, to animate by hand"),
}


def _redraw(_self: Any, _context: bpy.types.Context) -> None:
    status.redraw("WINDOW", "UI")


def _switch(name: str, description: str, default: bool = False) -> Any:
    return BoolProperty(
        name=name, description=description, default=default, options=set(), update=_redraw
    )


def _output_switch(output: str) -> Any:
    """A checkbox for one choice of Output. It stores nothing itself."""
    label, description = next(rest for name, *rest in OPTIONS["output"].choices if name == output)

    def set_(settings: Any, is_on: bool) -> None:
        if is_on or settings.output == output:
            settings.output = output if is_on else OPTIONS["output"].default

    return BoolProperty(
        name=label,
        translation_context=CONTEXT,
        description=description,
        options=set(),
        get=lambda settings: settings.output == output,
        set=set_,
    )


class SharedProperties:
    """Gives the scene's settings the options that hold for every clip."""


SharedProperties.__annotations__ = {
    name: as_property(name, clamped=True) for name in OPTIONS if name not in clip_settings.DEFAULTS
}


class KeyposePins(bpy.types.PropertyGroup):
    """The pins and contacts of one source clip, in its own time. The scene stores them."""

    action: PointerProperty(type=bpy.types.Action, options={"HIDDEN"})
    slot: IntProperty(options={"HIDDEN"})
    frames: as_property("pins", update=_redraw)
    contacts: as_property("contacts", update=_redraw)
    bones: StringProperty(options={"HIDDEN"})  # as they were named when the contacts were set


class KeyposeSettings(
    ActiveClipProperties, SharedProperties, FalloffSettings, bpy.types.PropertyGroup
):
    version: IntProperty(options={"HIDDEN"})
    tolerance: as_property("tolerance", clamped=True, update=live.slider_moved)
    count: as_property("count", clamped=True, update=live.slider_moved)
    keep_edits: as_property("keep_edits", default=True)
    pins: CollectionProperty(type=KeyposePins, options={"HIDDEN"})
    clips: CollectionProperty(type=KeyposeClipSettings, options={"HIDDEN"})
    use_layers: _output_switch("LAYERS")
    use_mark: _output_switch("MARK")
    use_live: _switch("Live Slider", "Extract again whenever the slider has moved", True)
    show_key_poses: _switch(
        "Shade Unkeyed Frames",
        "Grey out the frames without keys in the dope sheet and the timeline",
        True,
    )
    show_pose_strip: _switch(
        "Pose Strip",
        "Draw the main poses as small figures in the dope sheet. Click one to go to its frame",
        True,
    )
    show_error: _switch("Error Strip", "Show the error along the dope sheet and the timeline", True)
    show_contacts: _switch("Contact Rows", "Show each foot's contacts under the dope sheet", True)
    edit_contacts: _switch(
        "Edit Contacts",
        "Drag, add and delete contacts with the mouse, in the rows under the dope sheet",
    )
    show_ghosts: _switch("Onion Skin", "Draw the key poses around the current frame as skeletons")
    show_source: _switch("Source Ghost", "Draw the source as a skeleton over the result")
    ghost_count: IntProperty(
        name="Each Side",
        description="Number of key poses to draw before and after the current frame",
        default=3,
        min=1,
        soft_max=20,
        max=100,
        options=set(),
        update=_redraw,
    )

    def shared_values(self) -> dict[str, Any]:
        names = SharedProperties.__annotations__.keys() - {"pins", "contacts"}
        return {name: getattr(self, name) for name in names}

    def values_for(self, obj: bpy.types.Object) -> dict[str, Any]:
        """The arguments of `bpy.ops.keypose.extract` that these settings stand for."""
        values = self.shared_values()
        pins = self.pins_for(obj)
        values["pins"] = pins.frames if pins else ""
        values["contacts"] = self.contacts_for(obj)
        return values | self.clip_values_for(obj) | {"per_clip": True}

    def clip_values_for(self, obj: bpy.types.Object) -> dict[str, Any]:
        """The clean-up, loop and range of the object's clip, with frames in its own time."""
        values = clip_settings.read(self, clip_settings.clip_for(obj))
        ends = [action_frames(obj, values.pop(end)) for end in ("frame_start", "frame_end")]
        if values.pop("use_range"):
            backwards = action_frames(obj, 1) < action_frames(obj, 0)
            values["frame_start"], values["frame_end"] = ends[::-1] if backwards else ends
        return values

    def options_for(self, obj: bpy.types.Object) -> Options:
        return as_options(self.values_for(obj))

    def pins_for(self, obj: bpy.types.Object) -> KeyposePins | None:
        pins: KeyposePins | None = clip_settings.entry_for(self.pins, source_of(obj))
        return pins

    def pinned(self, obj: bpy.types.Object) -> tuple[float, ...]:
        pins = self.pins_for(obj)
        return parse_pins(pins.frames if pins else "")

    def add_pins(self, obj: bpy.types.Object) -> KeyposePins:
        pins: KeyposePins = self.pins.add()
        source = source_of(obj)
        pins.action, pins.slot = source.action, source.slot
        return pins

    def set_pinned(self, obj: bpy.types.Object, frames: Iterable[float]) -> None:
        pins = self.pins_for(obj) or self.add_pins(obj)
        pins.frames = ", ".join(f"{frame:.10g}" for frame in sorted(set(frames)))
        self._drop_empty()

    def contacts_for(self, obj: bpy.types.Object) -> str:
        pins = self.pins_for(obj)
        if not (pins and pins.contacts):
            return ""
        from ..scene.actions import naming

        names, spans = naming.since(obj, pins.bones), parse_spans(pins.contacts)
        return spans_text({names.get(name, name): frames for name, frames in spans.items()})

    def set_contacts(self, obj: bpy.types.Object, spans: Spans) -> None:
        from ..scene.actions import naming

        pins = self.pins_for(obj) or self.add_pins(obj)
        pins.contacts = spans_text(spans) if spans else ""
        pins.bones = naming.landmarks(obj) if spans else ""
        self._drop_empty()

    def _drop_empty(self) -> None:
        for index, pins in reversed(list(enumerate(self.pins))):
            if not (pins.action and (pins.frames or pins.contacts)):
                self.pins.remove(index)


def _slider(name: str) -> Any:
    option = KeyposeSettings.__annotations__[name]
    access = {
        "get": lambda _: getattr(bpy.context.scene.keypose, name),
        "set": lambda _, value: setattr(bpy.context.scene.keypose, name, value),
        "update": live.slider_touched,
    }
    return option.function(**{**option.keywords, **access})


class KeyposeSliders(bpy.types.PropertyGroup):
    """Mirrors the scene's tolerance and count on the window manager, which is outside undo.

    Dragging a scene property would add an undo step before that of the fit.
    """

    tolerance: _slider("tolerance")
    count: _slider("count")


@bpy.app.handlers.persistent
def upgrade(*_: Any) -> None:
    """Bring stored settings to today's format, and stamp new ones with its version."""
    for scene in bpy.data.scenes:
        if scene.is_property_set("keypose") and not scene.library:
            settings = scene.keypose
            while settings.version in UPGRADES:
                UPGRADES[settings.version](settings)
                settings.version += 1
            settings.version = settings.version or VERSION


class KEYPOSE_OT_use_preset(bpy.types.Operator):
    bl_idname = "keypose.use_preset"
    bl_label = "Use Preset"
    bl_description = "Set the tolerance for a kind of work"
    bl_options = {"UNDO", "INTERNAL"}

    preset: EnumProperty(
        name="Preset",
        description="The kind of work",
        items=[(name.upper(), name, about) for name, (_, about) in PRESETS.items()],
    )

    @classmethod
    def description(cls, _context: bpy.types.Context, properties: Any) -> str:
        return pgettext_tip(PRESETS[properties.preset.title()][1])

    def execute(self, context: bpy.types.Context) -> set[str]:
        settings = context.scene.keypose
        settings.method, settings.target = "PLAYBACK", "TOLERANCE"
        settings.tolerance = PRESETS[self.preset.title()][0]
        return {"FINISHED"}


class KEYPOSE_OT_add_preset(AddPresetBase, bpy.types.Operator):
    bl_idname = "keypose.add_preset"
    bl_label = "Add Preset"
    bl_description = "Add or remove a preset of your own"

    preset_menu = "KEYPOSE_PT_presets"
    preset_subdir = "keypose"
    preset_values = [
        f"bpy.context.scene.keypose.{name}"
        for name in OPTIONS
        if name not in (*names_in("CLIP"), "cycle")
    ]


class KEYPOSE_OT_use_preview_range(bpy.types.Operator):
    bl_idname = "keypose.use_preview_range"
    bl_label = "Use Preview Range"
    bl_description = "Extract from the frames of the scene's preview range"
    bl_options = {"UNDO", "INTERNAL"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Set a preview range first, with P in the timeline")
        return context.scene.use_preview_range

    def execute(self, context: bpy.types.Context) -> set[str]:
        scene, settings = context.scene, context.scene.keypose
        settings.use_range = True
        settings.frame_start = scene.frame_preview_start
        settings.frame_end = scene.frame_preview_end
        return {"FINISHED"}


class KEYPOSE_OT_use_knee(bpy.types.Operator):
    bl_idname = "keypose.use_knee"
    bl_label = "Use the Knee"
    bl_description = "Take the count beyond which more key poses gain little: the chart's large dot"
    bl_options = {"UNDO", "INTERNAL"}

    count: as_property("count")

    def execute(self, context: bpy.types.Context) -> set[str]:
        context.scene.keypose.target, context.scene.keypose.count = "COUNT", self.count
        return {"FINISHED"}
