"""The button that reads a motion file."""

from pathlib import Path

import bpy
from bpy.app.translations import pgettext_rpt
from bpy.props import EnumProperty, StringProperty
from bpy_extras.io_utils import ImportHelper

from ..core.errors import KeyposeError
from ..scene.requirements import require_scipy
from ..state import status
from .messages import translate


class KEYPOSE_OT_open_motion(ImportHelper, bpy.types.Operator):
    bl_idname = "keypose.open_motion"
    bl_label = "Open Motion File"
    bl_description = "Add a BVH, FBX or glTF file to the scene, with the curves that it describes"
    bl_options = {"UNDO"}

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

    def execute(self, _context: bpy.types.Context) -> set[str]:
        path = Path(bpy.path.abspath(self.filepath))
        try:
            require_scipy()
            from ..scene import files
            from ..scene.importers.readers import Dialect

            status.stop_all()
            notes = files.add(path, Dialect(self.up, self.encoding))
        except KeyposeError as error:
            text = pgettext_rpt('Cannot open "{}". {}').format(path.name, translate(error.message))
            self.report({"ERROR"}, text)
            return {"CANCELLED"}
        for note in notes:
            self.report({"WARNING"}, translate(note))
        return {"FINISHED"}
