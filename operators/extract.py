"""The main operator."""

from importlib.util import find_spec

import bpy

from ..core.errors import KeyposeError
from ..scene import playing
from .properties import OptionProperties, as_options, values_of


class KEYPOSE_OT_extract(OptionProperties, bpy.types.Operator):
    bl_idname = "keypose.extract"
    bl_label = "Extract Keyframes"
    bl_description = "Turn the armature's dense action into a new one with a few key poses"
    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if reason := playing.obstacle(context.object):
            cls.poll_message_set(reason)
        return not reason

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            if not find_spec("scipy"):
                raise KeyposeError("scipy is missing: run python3 tools/test.py to set it up")
            from ..core.steps import finish
            from ..scene.extraction import extract

            report = finish(extract(context.object, as_options(values_of(self.properties))))
        except KeyposeError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        for note in report.notes:
            self.report({"WARNING"}, note)
        return {"FINISHED"}
