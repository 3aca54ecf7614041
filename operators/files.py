"""The buttons that write a file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
from bpy.app.translations import pgettext_rpt
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy_extras.io_utils import ExportHelper

from ..state.clips import clip_of, focus, source_of
from .base import Task, Work
from .extract import tell
from .messages import translate


class FileTask(ExportHelper, Task):
    """Asks for a file, named after the clip, and then does its work."""

    bl_options: set[str] = set()

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if not self.properties.is_property_set("filepath", ghost=False):
            name = bpy.path.clean_name(self.stem(focus(context))) + self.filename_ext
            folder = Path(self.properties.filepath or bpy.data.filepath).parent
            self.properties.filepath = str(folder / name)
        return ExportHelper.invoke(self, context, event)

    def execute(self, context: bpy.types.Context) -> set[str]:
        if not Path(self.filepath).name:
            return self.refuse("Choose a file to write")
        if self.options.is_invoke and not bpy.app.background:
            return Task.invoke(self, context, None)
        return Task.execute(self, context)

    def stem(self, obj: bpy.types.Object) -> str:
        from ..scene.store import cuts
        from ..state import splits

        source = source_of(obj).action
        return splits.name_of(clip_of(obj)) if cuts.record(source) else str(source.name)

    @property
    def path(self) -> Path:
        return Path(bpy.path.abspath(self.filepath))


class KEYPOSE_OT_save_storyboard(FileTask):
    bl_idname = "keypose.save_storyboard"
    bl_label = "Save Storyboard"
    bl_description = "Save the key poses as a picture: a strip of figures"

    filename_ext = ".png"
    filter_glob: StringProperty(default="*.png", options={"HIDDEN"})

    def work(self, obj: bpy.types.Object) -> Work:
        from ..scene.pictures import storyboard

        yield "Drawing the storyboard"
        storyboard.save(obj, self.path)
        self.report({"INFO"}, pgettext_rpt('Saved "{}"').format(self.path.name))


class Export(FileTask):
    deform_only: BoolProperty(
        name="Deformation Bones Only", description="Leave out the bones that only control others"
    )
    all_clips: BoolProperty(
        name="All Clips",
        description="Write every clip that the take was split into, each as an animation",
        options={"SKIP_SAVE"},
    )

    def draw(self, _context: bpy.types.Context) -> None:
        """Blender's own layout cuts the labels off."""
        self.layout.label(text="Interpolation")
        self.layout.row().prop(self, "interpolation", expand=True)
        self.layout.prop(self, "deform_only")
        self.layout.prop(self, "all_clips")

    def stem(self, obj: bpy.types.Object) -> str:
        from ..scene.store import cuts

        return str(cuts.whole(source_of(obj)).action.name) if self.all_clips else super().stem(obj)

    def write(self, file_format: Any, obj: bpy.types.Object) -> Work:
        from ..scene.split import clips

        options = bpy.context.scene.keypose.options_for(obj)
        arguments = self.deform_only, self.interpolation
        if not self.all_clips:
            tell(self, (yield from file_format.export(obj, self.path, options, *arguments)))
            return
        pairs = clips.all_of(obj)
        options = replace(options, pins=(), contacts="")  # these refer to one action's frames
        reports = yield from file_format.export_clips(pairs, self.path, options, *arguments)
        for (_, result_clips), report in zip(pairs, reports, strict=True):
            name = next(iter(result_clips.values())).action.name
            for note in report.notes:
                self.report({"WARNING"}, f"{name}: {translate(note)}")
        self.report({"INFO"}, pgettext_rpt("Clips exported: {}").format(len(pairs)))


class KEYPOSE_OT_export_gltf(Export):
    bl_idname = "keypose.export_gltf"
    bl_label = "Export glTF"
    bl_description = "Write a glTF file with few keys, instead of a key on every frame"

    filename_ext = ".glb"
    filter_glob: StringProperty(default="*.glb", options={"HIDDEN"})
    interpolation: EnumProperty(
        name="Interpolation",
        description="The kind of keys in the file",
        items=(
            ("LINEAR", "Linear", "The smallest file, which plays right everywhere"),
            (
                "CUBIC",
                "Cubic",
                (
                    "The key poses with their tangents. three.js, glTFast and UnityGLTF honour "
                    "them; Godot, Unreal, Blender's own importer and optimisers do not"
                ),
            ),
        ),
    )

    def work(self, obj: bpy.types.Object) -> Work:
        from ..scene import gltf

        yield from self.write(gltf.GLTF, obj)


class KEYPOSE_OT_export_fbx(Export):
    bl_idname = "keypose.export_fbx"
    bl_label = "Export FBX"
    bl_description = "Write an FBX file with few keys, instead of a key on every frame"

    filename_ext = ".fbx"
    filter_glob: StringProperty(default="*.fbx", options={"HIDDEN"})
    interpolation: EnumProperty(
        name="Interpolation",
        description="The kind of keys in the file",
        items=(
            (
                "LINEAR",
                "Linear",
                "Keys only where each curve needs them, which plays right everywhere",
            ),
            (
                "CUBIC",
                "Cubic",
                (
                    "The key poses with their tangents, for editing in Maya or MotionBuilder. "
                    "Blender's own importers and three.js drop the tangents"
                ),
            ),
        ),
    )

    def work(self, obj: bpy.types.Object) -> Work:
        from ..scene import fbx

        yield from self.write(fbx.FBX, obj)
