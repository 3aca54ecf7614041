"""The nodes, skins, meshes and materials, as Blender's own exporter writes them."""

from functools import partial

import bpy

from ...core.errors import KeyposeError
from ...formats.glb import GlbDocument
from .. import fixed_model
from ..export.model import written
from ..export.parts import is_skinned, parts


def export_model(objects: list[bpy.types.Object], deform_only: bool) -> GlbDocument:
    """The objects with all that they move, in their rest poses and no animation."""
    if "io_scene_gltf2" not in bpy.context.preferences.addons:
        raise KeyposeError('Enable the add-on "{} format" in the preferences first', "glTF 2.0")
    wanted = {part for obj in objects for part in parts(obj) if not _is_faceless(part)}
    exporter = partial(
        bpy.ops.export_scene.gltf,
        export_format="GLB",
        export_animations=False,
        export_cameras=True,
        export_current_frame=True,
        export_rest_position_armature=True,
        export_def_bones=deform_only,
    )
    write = partial(written, wanted, "glTF", ".glb", exporter)
    document = GlbDocument(fixed_model.once(("glTF", deform_only), wanted, write))
    document.tree["scenes"][0]["name"] = bpy.context.scene.name
    for obj in objects:
        if obj.name not in document.objects():  # the exporter passes over lights and lattices
            document.add_empty(obj.name)
    return document


def _is_faceless(part: bpy.types.Object) -> bool:
    """A skinned mesh without faces, on which the exporter fails."""
    return is_skinned(part) and not part.data.polygons


def left_out(obj: bpy.types.Object) -> list[str]:
    """The names of the object's meshes that cannot be exported."""
    return sorted(part.name for part in parts(obj) if _is_faceless(part))
