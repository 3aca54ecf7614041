"""The Asset Browser's entry that applies a whole clip."""

import bpy
from bpy.props import StringProperty

from ..core.errors import KeyposeError
from ..scene.requirements import require_scipy
from ..state import status
from .messages import translate


def chosen_action(context: bpy.types.Context) -> bpy.types.AssetRepresentation | None:
    """The active asset of the browser or the shelf, if it is an action."""
    asset = getattr(context, "asset", None)
    return asset if asset and asset.id_type == "ACTION" else None


class KEYPOSE_OT_apply_clip(bpy.types.Operator):
    bl_idname = "keypose.apply_clip"
    bl_label = "Apply Clip"
    bl_description = "Play the whole clip on the active character, ready to edit"
    bl_options = {"UNDO"}

    filepath: StringProperty(
        name="File",
        description="The .blend that has the clip. Without one, the active asset is applied",
        subtype="FILE_PATH",
        options={"SKIP_SAVE"},
    )
    name: StringProperty(name="Clip", description="The clip's name", options={"SKIP_SAVE"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        obj = context.view_layer.objects.active
        if obj is None:
            cls.poll_message_set(translate("Select an armature"))
        elif obj.mode == "EDIT":
            cls.poll_message_set(translate("Leave Edit Mode first"))
        return obj is not None and obj.mode != "EDIT"

    def execute(self, context: bpy.types.Context) -> set[str]:
        require_scipy()
        from ..scene.assets import applying

        status.stop_all()
        obj = context.view_layer.objects.active
        if self.filepath:
            warnings = applying.apply_from(obj, bpy.path.abspath(self.filepath), self.name)
        elif not (asset := chosen_action(context)):
            raise KeyposeError("Select a clip in the Asset Browser")
        elif asset.local_id:
            warnings = applying.apply(obj, asset.local_id)
        else:
            warnings = applying.apply_from(obj, asset.full_library_path, asset.name)
        for warning in warnings:
            self.report({"WARNING"}, translate(warning))
        return {"FINISHED"}
