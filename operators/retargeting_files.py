"""The button that makes an action of the character from each of several motion files."""

from pathlib import Path

import bpy
from bpy.app.translations import pgettext_rpt
from bpy.props import CollectionProperty, StringProperty

from ..core.errors import KeyposeError
from ..core.retargeting import RETARGETING, Retargeting
from ..scene.actions import clips
from .base import Task, Work
from .extract import level_of, worth_telling
from .messages import translate
from .opening import MotionFileProperties
from .properties import OptionProperties, as_options, as_property, values_of
from .retargeting import OnCharacter, keep_settings

SHOWN = ("denoise", "lock_feet", "loop", "root_motion")  # beside the file dialog


class KEYPOSE_OT_retarget_files(MotionFileProperties, OptionProperties, OnCharacter):
    bl_idname = "keypose.retarget_files"
    bl_label = "Pick a Capture File"
    bl_description = "Pick BVH, FBX or glTF files. Each becomes an action of the character"

    directory: StringProperty(subtype="DIR_PATH", options={"HIDDEN"})
    files: CollectionProperty(
        type=bpy.types.OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE"}
    )
    ik: as_property("ik", options_from=RETARGETING)
    bone_map: as_property("bone_map", options_from=RETARGETING)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.character = self.rigs()[0].name
        if self.files:
            return Task.invoke(self, context, event)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        if self.options.is_invoke and not bpy.app.background:
            return Task.invoke(self, context, None)
        return Task.execute(self, context)

    def draw(self, _context: bpy.types.Context) -> None:
        for name in (*SHOWN, "ik", "up", "encoding"):
            row = self.layout.column(align=True)
            if isinstance(getattr(self, name), bool):
                row.prop(self, name)
            else:
                row.label(text=self.properties.bl_rna.properties[name].name)
                row.prop(self, name, text="")

    def work(self, _obj: bpy.types.Object) -> Work:
        from ..scene import files, onto, subjects
        from ..scene.importers.readers import Dialect

        folder = Path(bpy.path.abspath(self.directory))
        if not (paths := [folder / file.name for file in self.files if file.name]):
            raise KeyposeError("Choose one or more motion files")
        (character,), options = self.rigs(), as_options(values_of(self.properties))
        wishes, dialect = Retargeting(self.ik, self.bone_map), Dialect(self.up, self.encoding)
        is_first_animation = not files.is_animated(bpy.context.scene)
        landed = yield from onto.retarget_files(paths, character, wishes, options, dialect)
        for path, note in landed.notes:
            self.report({"WARNING"}, f"{path.name}: {translate(note, self)}")
        for name, report in landed.reports.items():
            keep_settings(clips(bpy.data.actions[name, None])[0], options)
            for note in worth_telling(report):
                self.report(level_of(note), f"{name}: {translate(note, self)}")
        failures = [f"{path.name}: {translate(cause, self)}" for path, cause in landed.failures]
        if not landed.reports:
            raise KeyposeError("{}", "\n".join(failures))
        for failure in failures:
            self.report({"WARNING"}, failure)
        summary = pgettext_rpt('New actions of "{}": {}').format(
            character.name, len(landed.reports)
        )
        if failures:  # the status bar shows only the last report
            self.report(
                {"WARNING"}, pgettext_rpt("{}. Left out: {}").format(summary, "; ".join(failures))
            )
        else:
            self.report({"INFO"}, summary)
        if is_first_animation:
            files.fit_range(subjects.of(character))
        self.hand_over(character, options)
