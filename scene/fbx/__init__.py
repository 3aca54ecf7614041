"""Sparse FBX. Blender's exporter writes the model, and the takes are fitted to its nodes."""

from functools import partial

import bpy

from ...core.errors import KeyposeError
from ...formats import fbx_media, unit_scale
from ...formats.fbx import CurveNode, FbxDocument, Timing
from ...formats.fbx_tree import Tree
from ..export.format import Format
from ..export.model import written
from ..export.parts import parts
from ..export.refit import frame_rate
from ..export.takes import Take
from . import textures
from .nodes import animate_nodes, animate_numbers


def _model(objects: list[bpy.types.Object], deform_only: bool) -> FbxDocument:
    """The objects with all that they move, and no animation."""
    if "io_scene_fbx" not in bpy.context.preferences.addons:
        raise KeyposeError('Enable the add-on "{} format" in the preferences first', "FBX")
    exporter = partial(
        bpy.ops.export_scene.fbx,
        bake_anim=False,
        add_leaf_bones=False,
        use_armature_deform_only=deform_only,
        use_mesh_modifiers=False,  # applying them would lose the shape keys
        apply_scale_options="FBX_SCALE_ALL",  # the file states its unit, so no node is scaled
        path_mode="STRIP",  # the images are embedded below
    )
    wanted = {part for obj in objects for part in parts(obj)}
    with textures.wired_directly(wanted):
        tree = Tree(written(wanted, "FBX", ".fbx", exporter))
        fbx_media.embed(tree.root, lambda name: textures.picture(bpy.data.images[name]))
    return FbxDocument(bytes(tree))


def _add(document: FbxDocument, name: str, tracks: list[CurveNode], takes: list[Take]) -> int:
    span = min(take.times[0] for take in takes), max(take.times[-1] for take in takes)
    if takes[0].frame_rate:
        document.set_rate(takes[0].frame_rate)
    timing = Timing(*span, frame_rate(), takes[0].interpolation == "CUBIC")
    return document.add_take(name, tracks, timing)


FBX = Format(
    "FBX",
    _model,
    animate_nodes,
    animate_numbers,
    _add,
    apply_scale=unit_scale.in_fbx,
)
export, export_clips = FBX.export, FBX.export_clips
