"""The buttons that write a file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
from bpy.app.translations import pgettext_rpt
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy_extras.io_utils import ExportHelper

from ..core.errors import KeyposeError
from ..core.exporting import EXPORTING
from ..state.clips import clip_of, focus, obstacle, source_of
from .base import Task, Work
from .extract import tell_notes, worth_telling
from .messages import translate
from .properties import as_options, as_property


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
        from ..scene.export.names import clean_name
        from ..scene.store import cuts
        from ..state import splits

        source = source_of(obj).action
        name = splits.name_of(clip_of(obj)) if cuts.record(source) else source.name
        return clean_name(name, obj.name)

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
    all_actions: as_property("all_actions", options_from=EXPORTING)
    loop_suffix: as_property("loop_suffix", options_from=EXPORTING, options=set())
    frame_rate: as_property("frame_rate", options_from=EXPORTING, options=set())

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        """All Actions needs none of an armature's actions to be playing."""
        obj = focus(context)
        return bool(obj and obj.type == "ARMATURE" and bpy.data.actions) or super().poll(context)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if obstacle(focus(context)):
            self.all_actions = True
        return super().invoke(context, event)

    def draw(self, _context: bpy.types.Context) -> None:
        """Blender's own layout cuts the labels off."""
        self.layout.label(text="Interpolation")
        self.layout.row().prop(self, "interpolation", expand=True)
        for name in ("deform_only", "all_clips", *EXPORTING):
            self.layout.prop(self, name)
        if not self.frame_rate:
            self.layout.label(text="Zero keeps the scene's rate", icon="INFO")

    def stem(self, obj: bpy.types.Object) -> str:
        from ..scene.export.names import clean_name
        from ..scene.store import cuts

        if self.all_actions:
            return str(obj.name)
        if self.all_clips:
            return clean_name(cuts.whole(source_of(obj)).action.name, obj.name)
        return super().stem(obj)

    def write(self, file_format: Any, obj: bpy.types.Object) -> Work:
        from ..scene.split import clips
        from ..scene.split.all_actions import all_actions_of

        if not self.all_actions and (reason := obstacle(obj)):
            raise KeyposeError(reason)
        panel = bpy.context.scene.keypose
        # One clip's Clean Up is not meant for the character's other actions.
        options = as_options(panel.shared_values()) if self.all_actions else panel.options_for(obj)
        names = "deform_only", "interpolation", "loop_suffix", "frame_rate"
        settings = {name: getattr(self, name) for name in names}
        if not (self.all_clips or self.all_actions):
            report = yield from file_format.export(obj, self.path, options, **settings)
            text = pgettext_rpt('Saved "{}", worst error {} %')
            tell_notes(self, report, text.format(self.path.name, f"{report.worst_error:.2f}"))
            return
        pairs = all_actions_of(obj) if self.all_actions else clips.all_of(obj)
        options = replace(options, pins=(), contacts="")  # these refer to one action's frames
        reports = yield from file_format.export_clips(pairs, self.path, options, **settings)
        for (_, result_clips), report in zip(pairs, reports, strict=True):
            name = next(iter(result_clips.values())).action.name
            for note in worth_telling(report):
                self.report({"WARNING"}, f"{name}: {translate(note, self)}")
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
            ("LINEAR", "Linear", "The smallest file, with keys that every player can read"),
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
                "Keys only where each curve needs them, which every player can read",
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
