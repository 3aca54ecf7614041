"""The main operator."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import bpy
from bpy.app.translations import pgettext_rpt

from ..core.messages import REMARKS, Message, Note
from ..core.options import Options, names_in
from ..core.progress import share
from ..state import analyses
from ..state.clips import subject_of
from .base import Task, Work, scope_property
from .messages import translate
from .properties import (
    OptionProperties,
    applies,
    as_options,
    draw_amount,
    values_of,
)

if TYPE_CHECKING:
    from ..core.model.report import Report


def level_of(note: Note) -> set[str]:
    return {"INFO" if note.code in REMARKS else "WARNING"}


def worth_telling(report: Report) -> list[Note]:
    """The note on layers is left to the Export sub-panel, where it matters."""
    return [note for note in report.notes if note.code != "LAYERS"]


def tell(operator: bpy.types.Operator, report: Report) -> None:
    keyed, worst = len(report.keyed_frames), f"{report.worst_error:.2f}"
    if 0 < len(report.main_poses) < keyed:
        text = pgettext_rpt("{} main poses, {} keyed frames, worst error {} %")
        summary = text.format(len(report.main_poses), keyed, worst)
    elif report.main_poses:
        summary = pgettext_rpt("{} main poses, worst error {} %").format(keyed, worst)
    else:
        summary = pgettext_rpt("{} key poses, worst error {} %").format(keyed, worst)
    if (course := report.course) and course.is_loop:
        operator.report(
            {"INFO"}, translate(Message("Looped frames {} to {}", course.start, course.end))
        )
    tell_notes(operator, report, summary)


def tell_notes(operator: bpy.types.Operator, report: Report, summary: str) -> None:
    """The status bar shows only the last report, so that is a warning or else the summary."""
    notes = worth_telling(report)
    for note in (note for note in notes if note.code in REMARKS):
        operator.report({"INFO"}, translate(note, operator))
    operator.report({"INFO"}, summary)
    for note in (note for note in notes if note.code not in REMARKS):
        operator.report({"WARNING"}, translate(note, operator))


def _extract(
    task: Task, obj: bpy.types.Object, options: Options, selected: bool, per_clip: bool
) -> Work:
    from ..scene import extraction, results
    from ..scene.motions.reading import NothingToReduceError
    from .selection import requests

    shown = obj if selected else bpy.context.object
    first, *others = requests(shown, options, selected, per_clip)
    analysis_share = extraction.STUDY / (1 + len(others))
    # A prop is not analysed alone where it is looped or moved with a rig.
    is_joined = options.stands_alone and any(other.subject.is_skeleton for other in others)
    if first.subject == subject_of(shown) and (first.subject.is_skeleton or not is_joined):
        with suppress(NothingToReduceError):  # the others may have something
            # A script can edit curves without Blender noticing, so it gets a fresh analysis.
            steps = analyses.analyse(shown, options, reuse=task.options.is_invoke)
            first = replace(first, analysis=(yield from share(0, analysis_share, steps)))
    previous = [clip for request in (first, *others) for clip in request.subject.clips().values()]
    replaced = {clip.action.session_uid for clip in previous if results.is_result(clip)}
    for report in (yield from share(analysis_share, 1, extraction.extract_all([first, *others]))):
        tell(task, report)
    now = [clip for request in (first, *others) for clip in request.subject.clips().values()]
    uids = replaced - {clip.action.session_uid for clip in now}
    for kept in (action for action in bpy.data.actions if action.session_uid in uids):
        message = pgettext_rpt('The previous result is kept as "{}"')
        task.report({"INFO"}, message.format(kept.name))


class Offer(Task):
    """Extracts with some settings changed, and stores the changes if it succeeds."""

    bl_options = {"INTERNAL", "UNDO"}

    def changes(self) -> dict[str, Any]:
        raise NotImplementedError

    def work(self, obj: bpy.types.Object) -> Work:
        values = bpy.context.scene.keypose.values_for(obj) | self.changes()
        yield from _extract(self, obj, as_options(values), selected=True, per_clip=True)
        for name, value in self.changes().items():
            setattr(bpy.context.scene.keypose, name, value)


class KEYPOSE_OT_extract(OptionProperties, Task):
    bl_idname = "keypose.extract"
    bl_label = "Extract Keyframes"
    bl_description = "Turn dense animation into a new action with a few key poses"
    bl_options = {"REGISTER", "UNDO"}

    scope: scope_property()
    per_clip: bpy.props.BoolProperty(
        name="Own Settings",
        description="Give each other selected clip its own clean-up, loop and range",
        options={"HIDDEN", "SKIP_SAVE"},
    )

    def work(self, obj: bpy.types.Object) -> Work:
        options = as_options(values_of(self.properties))
        return _extract(self, obj, options, self.scope == "SELECTED", self.per_clip)

    def draw(self, _context: bpy.types.Context) -> None:
        layout = self.layout
        layout.use_property_split = True
        draw_amount(layout, self)
        layout.prop(self, "scope")
        layout.prop(self, "selected_only")
        column = layout.column(align=True)
        for name in ("frame_start", "frame_end"):
            if self.properties.is_property_set(name):
                column.prop(self, name)
        layout.prop(self, "pins")
        layout.separator()
        for group in ("CLEAN_UP", "LOOP", "METHOD", "ADVANCED"):
            for name in names_in(group):
                if applies(self, name):
                    layout.prop(self, name)


class KEYPOSE_OT_analyse(Task):
    bl_idname = "keypose.analyse"
    bl_label = "Chart the Error"
    bl_description = "Chart the error against the number of key poses, without changing the action"
    bl_options = {"INTERNAL"}

    def work(self, obj: bpy.types.Object) -> Work:
        yield from analyses.make_chart(obj, bpy.context.scene.keypose.options_for(obj))
