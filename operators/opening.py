"""The buttons that read a motion file, and that give its figure a height."""

from pathlib import Path

import bpy
from bpy.app.translations import pgettext_rpt
from bpy.props import EnumProperty, FloatProperty, StringProperty
from bpy_extras.io_utils import ImportHelper

from ..core.errors import KeyposeError
from ..scene.requirements import require_scipy
from ..state import status
from ..state.clips import focus
from . import framing
from .messages import translate

PERSON = 1.75  # metres


class MotionFileProperties:
    filter_glob: StringProperty(default="*.bvh;*.fbx;*.glb;*.gltf", options={"HIDDEN"})
    up: EnumProperty(
        name="BVH Up Axis",
        description="The axis that points up in a BVH file",
        items=[(axis, axis, "Points up in the file") for axis in ("X", "Y", "Z", "-X", "-Y", "-Z")],
        default="Y",
    )
    encoding: StringProperty(
        name="BVH Encoding",
        description="The text encoding of a BVH file, such as shift_jis, gbk or cp1252",
        default="utf-8",
    )


class KEYPOSE_OT_open_motion(MotionFileProperties, ImportHelper, bpy.types.Operator):
    bl_idname = "keypose.open_motion"
    bl_label = "Open Motion File"
    bl_description = "Add a BVH, FBX or glTF file to the scene, with the curves that it describes"
    bl_options = {"UNDO"}

    height: FloatProperty(
        name="Height in Metres",
        description="Scale the figure to stand this many metres tall. Zero keeps the file's size",
        min=0,
        soft_max=3,
        options={"SKIP_SAVE"},
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        path, before = Path(bpy.path.abspath(self.filepath)), set(context.scene.objects)
        try:
            require_scipy()
            from ..scene import files
            from ..scene.importers.readers import Dialect

            status.stop_all()
            notes = files.add(path, Dialect(self.up, self.encoding), self.height)
        except KeyposeError as error:
            text = pgettext_rpt('Cannot open "{}". {}').format(
                path.name, translate(error.message, self)
            )
            self.report({"ERROR"}, text)
            return {"CANCELLED"}
        for note in notes:
            self.report({"WARNING"}, translate(note, self))
        framing.frame(set(context.scene.objects) - before)
        return {"FINISHED"}


class KEYPOSE_OT_set_height(bpy.types.Operator):
    bl_idname = "keypose.set_height"
    bl_label = "Scale to a Person's Size"
    bl_description = "Scale the figure, with its meshes and props, to a height. No key changes"
    bl_options = {"REGISTER", "UNDO"}

    height: FloatProperty(
        name="Height in Metres",
        description="How many metres tall the figure stands",
        default=PERSON,
        min=0,
        soft_min=0.1,
        soft_max=3,
        options={"SKIP_SAVE"},
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        obj = focus(context)
        return bool(obj and obj.type == "ARMATURE" and obj.mode != "EDIT")

    def execute(self, context: bpy.types.Context) -> set[str]:
        require_scipy()
        from ..scene import scaling
        from ..scene.export.parts import parts

        status.stop_all()
        obj = focus(context)
        scaling.set_height(obj, self.height)
        framing.frame(parts(obj))
        return {"FINISHED"}
