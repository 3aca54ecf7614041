"""The nodes, skins, meshes and materials, as Blender's own exporter writes them."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import bpy

from ...core.errors import KeyposeError
from ...formats.glb import Document
from .. import files, playing, unkeyed
from ..subjects.tails import measured_bones


def export_model(armatures: list[bpy.types.Object], deform_only: bool) -> Document:
    """The armatures in their rest poses with all that they move, and no animation."""
    if "io_scene_gltf2" not in bpy.context.preferences.addons:
        raise KeyposeError('Enable the add-on "glTF 2.0 format" in the preferences first')
    wanted = {part for obj in armatures for part in _parts(obj) if not _is_bare(part)}
    with unkeyed.all_kept(), ExitStack() as undo:
        for obj in armatures:
            # To the exporter, the bones that must stay have to look as if they deform.
            holding = {part.parent_bone for part in wanted if part.parent == obj}
            for bone in measured_bones(obj) + [b for b in obj.data.bones if b.name in holding]:
                undo.enter_context(playing.changed(bone, use_deform=True))
        # The exporter finds an object only if it is in the scene with all its ancestors.
        ancestors = {above for part in wanted for above in _ancestors(part)}
        _collection(undo, ancestors)
        for obj in wanted | ancestors:  # a disabled object has no place in the world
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


def _parts(armature: bpy.types.Object) -> set[bpy.types.Object]:
    """The armature, the meshes that it deforms, and the objects that it carries."""
    found = {armature}
    for obj in (obj for scene in armature.users_scene for obj in scene.objects):
        deformers = [modifier.object for modifier in obj.modifiers if modifier.type == "ARMATURE"]
        carriers = [above for above in _ancestors(obj) if above.type == "ARMATURE"]
        if obj.type != "ARMATURE" and armature in (deformers or carriers[:1]):
            found.add(obj)
    return found - {bone.custom_shape for bone in armature.pose.bones}


def _is_bare(part: bpy.types.Object) -> bool:
    """A skinned mesh without faces, on which the exporter fails."""
    skinned = part.type == "MESH" and any(each.type == "ARMATURE" for each in part.modifiers)
    return skinned and not part.data.polygons


def left_out(armature: bpy.types.Object) -> list[str]:
    return sorted(part.name for part in _parts(armature) if _is_bare(part))


def left_still(armature: bpy.types.Object) -> list[str]:
    """The names of the parts that have animation of their own, which the file does not get."""

    def is_animated(owner: bpy.types.ID | None) -> bool:
        data = owner and owner.animation_data
        return bool(data and (data.action or data.drivers or data.nla_tracks))

    return sorted(
        part.name
        for part in _parts(armature) - {armature}
        if is_animated(part) or is_animated(getattr(part.data, "shape_keys", None))
    )


def _ancestors(obj: bpy.types.Object) -> Iterator[bpy.types.Object]:
    while obj := obj.parent:
        yield obj


def _collection(undo: ExitStack, objects: set[bpy.types.Object]) -> bpy.types.Collection:
    """A collection in the scene for the time being, which spares the user's selection."""
    collection = bpy.data.collections.new("Keypose")
    undo.callback(bpy.data.collections.remove, collection)
    for obj in objects:
        collection.objects.link(obj)
    bpy.context.scene.collection.children.link(collection)
    return collection
