"""The main operator."""

from __future__ import annotations

from typing import TYPE_CHECKING

import bpy
from bpy.app.translations import pgettext_rpt

from ..state import analyses
from ..state.clips import clip_of, source_of
from .base import Job, Work
from .messages import translate
from .properties import OptionProperties, as_options, draw_amount, draw_method, values_of

if TYPE_CHECKING:
    from ..core.measure.report import Report


def tell(operator: bpy.types.Operator, report: Report) -> None:
    summary = pgettext_rpt("{} key poses, worst error {} %")
    operator.report({"INFO"}, summary.format(len(report.key_frames), f"{report.worst_error:.2f}"))
    for note in report.notes:
        operator.report({"WARNING"}, translate(note))


class KEYPOSE_OT_extract(OptionProperties, Job):
    bl_idname = "keypose.extract"
    bl_label = "Extract Keyframes"
    bl_description = "Turn the armature's dense action into a new one with a few key poses"
    bl_options = {"REGISTER", "UNDO"}

    def work(self, obj: bpy.types.Object) -> Work:
        from ..scene.extraction import extract

        options = as_options(values_of(self.properties))
        # A script can edit curves without Blender noticing, so it gets a fresh analysis.
        analysis = yield from analyses.analyse(obj, options, reuse=self.options.is_invoke)
        previous = clip_of(obj)
        replaced = previous.action.session_uid if previous != source_of(obj) else None
        tell(self, (yield from extract(obj, options, analysis)))
        for kept in (action for action in bpy.data.actions if action.session_uid == replaced):
            message = pgettext_rpt('The previous result is kept as "{}"')
            self.report({"INFO"}, message.format(kept.name))

    def draw(self, _context: bpy.types.Context) -> None:
        layout = self.layout
        layout.use_property_split = True
        draw_amount(layout, self)
        layout.prop(self, "selected_only")
        column = layout.column(align=True)
        for name in ("frame_start", "frame_end"):
            if self.properties.is_property_set(name):
                column.prop(self, name)
        layout.prop(self, "pins")
        layout.separator()
        draw_method(layout, self)


class KEYPOSE_OT_analyse(Job):
    bl_idname = "keypose.analyse"
    bl_label = "Analyze"
    bl_description = "Chart the error against the number of key poses, without changing the action"
    bl_options = {"INTERNAL"}

    def work(self, obj: bpy.types.Object) -> Work:
        yield from analyses.make_chart(obj, bpy.context.scene.keypose.options_for(obj))
