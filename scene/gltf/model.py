"""The nodes, skins, meshes and materials, as Blender's own exporter writes them."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import bpy

from ...core.errors import KeyposeError
from ...formats.glb import Document
from .. import files, playing, unkeyed
from ..export.parts import ancestors, is_skinned, parts
from ..subjects.tails import measured_bones


def export_model(objects: list[bpy.types.Object], deform_only: bool) -> Document:
    """The objects with all that they move, in their rest poses and no animation."""
    if "io_scene_gltf2" not in bpy.context.preferences.addons:
        raise KeyposeError('Enable the add-on "glTF 2.0 format" in the preferences first')
    wanted = {part for obj in objects for part in parts(obj) if not _is_bare(part)}
    with unkeyed.all_kept(), ExitStack() as undo:
        for obj in (part for part in wanted if part.type == "ARMATURE"):
            # To the exporter, the bones that must stay have to look as if they deform.
            holding = {part.parent_bone for part in wanted if part.parent == obj}
            for bone in measured_bones(obj) + [b for b in obj.data.bones if b.name in holding]:
                undo.enter_context(playing.changed(bone, use_deform=True))
        # The exporter finds an object only if it is in the scene with all its ancestors.
        above_them = {above for part in wanted for above in ancestors(part)}
        _collection(undo, above_them)
        for obj in wanted | above_them:  # a disabled object has no place in the world
            undo.enter_context(playing.changed(obj, hide_viewport=False))
        collection = _collection(undo, wanted)
        path = Path(undo.enter_context(TemporaryDirectory()), "model.glb")
        files.retie_context()
        # With no active object, the exporter leaves the mode alone.
        undo.enter_context(bpy.context.temp_override(active_object=None))
        try:
            bpy.ops.export_scene.gltf(
                filepath=str(path),
                export_format="GLB",
                collection=collection.name,
                export_animations=False,
                export_cameras=True,
                export_current_frame=True,
                export_rest_position_armature=True,
                export_def_bones=deform_only,
            )
        except RuntimeError as error:
            cause = str(error).partition("\nLocation:")[0].strip().splitlines()[-1]
            raise KeyposeError("Blender's glTF exporter failed: {}", cause) from error
        document = Document.parse(path.read_bytes())
    document.tree["scenes"][0]["name"] = bpy.context.scene.name
    return document


def _is_bare(part: bpy.types.Object) -> bool:
    """A skinned mesh without faces, on which the exporter fails."""
    return is_skinned(part) and not part.data.polygons


def left_out(obj: bpy.types.Object) -> list[str]:
    return sorted(part.name for part in parts(obj) if _is_bare(part))


def _collection(undo: ExitStack, objects: set[bpy.types.Object]) -> bpy.types.Collection:
    """A collection in the scene for the time being, which spares the user's selection."""
    collection = bpy.data.collections.new("Keypose")
    undo.callback(bpy.data.collections.remove, collection)
    for obj in objects:
        collection.objects.link(obj)
    bpy.context.scene.collection.children.link(collection)
    return collection
