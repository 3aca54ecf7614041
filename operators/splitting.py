"""Finding a take's activities, and making a clip of each."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_rpt

from ..core.errors import KeyposeError
from ..core.options import OPTIONS
from ..core.splitting import SPLITTING, Splitting
from ..state.clips import clip_of, focus
from .base import OnSubject, Task, Work
from .extract import level_of, worth_telling
from .messages import translate
from .properties import OptionProperties, as_options, as_property

FINDING, CUTTING = ("count", "sensitivity"), ("to_origin", "to_start", "as_assets")


def _properties(names: tuple[str, ...], **changes: Any) -> dict[str, Any]:
    return {name: as_property(name, options_from=SPLITTING, **changes) for name in names}


class KeyposeSplitting(bpy.types.PropertyGroup):
    """What the panel's buttons use. Scripts pass their own."""


class FindingProperties:
    """Gives an operator the options for finding activities."""


class CuttingProperties(OptionProperties):
    """Gives an operator the options for making clips."""


KeyposeSplitting.__annotations__ = _properties(FINDING + CUTTING, clamped=True)
FindingProperties.__annotations__ = _properties(FINDING)
CuttingProperties.__annotations__ = _properties(CUTTING)


class KEYPOSE_OT_find_activities(FindingProperties, Task):
    bl_idname = "keypose.find_activities"
    bl_label = "Find Activities"
    bl_description = "Put a timeline marker where each kind of motion begins"
    bl_options = {"REGISTER", "UNDO"}

    def work(self, obj: bpy.types.Object) -> Work:
        from ..scene.split.takes import LongTake

        scene, splitting = bpy.context.scene, Splitting(self.count, self.sensitivity)
        take = LongTake.of(obj, scene.keypose.options_for(obj))
        activities = yield from take.activities(splitting)
        take.mark(scene, [(activity.start, activity.label) for activity in activities])
        self.report({"INFO"}, pgettext_rpt("Activities found: {}").format(len(activities)))


class KEYPOSE_OT_split(CuttingProperties, Task):
    bl_idname = "keypose.split"
    bl_label = "Split at Markers"
    bl_description = "Make an action with key poses of each span between the timeline's markers"
    bl_options = {"REGISTER", "UNDO"}

    def work(self, obj: bpy.types.Object) -> Work:
        from ..scene.split import clips
        from ..scene.split.takes import LongTake

        scene = bpy.context.scene
        given = {n: getattr(self, n) for n in OPTIONS if self.properties.is_property_set(n)}
        take = LongTake.of(obj, as_options(scene.keypose.values_for(obj) | given))
        if not (spans := take.marked(scene)):
            raise KeyposeError("No marker lies within the action")
        splitting = Splitting(**{name: getattr(self, name) for name in CUTTING})
        pieces = yield from clips.split(take, spans, splitting)
        for piece in pieces:
            for note in worth_telling(piece.report):
                self.report(level_of(note), f"{piece.name}: {translate(note, self)}")
        self.report({"INFO"}, pgettext_rpt("Clips made: {}").format(len(pieces)))

    def draw(self, _context: bpy.types.Context) -> None:
        for name in CUTTING:
            self.layout.prop(self, name)


class KEYPOSE_OT_show_clip(OnSubject):
    bl_idname = "keypose.show_clip"
    bl_label = "Show Clip"
    bl_description = "Play this clip, with its shape keys and props"

    name: bpy.props.StringProperty(
        name="Clip",
        description="The clip's name. Without one, the whole take plays",
        options={"SKIP_SAVE"},
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        from ..scene.split import clips
        from ..state import splits

        obj = focus(context)
        cuts = splits.by_name(clip_of(obj))
        if self.name and self.name not in cuts:
            return self.refuse(KeyposeError('The take has no clip "{}"', self.name))
        clips.show(obj, cuts.get(self.name))
        return {"FINISHED"}
