"""The nodes, skins, meshes and materials, as one of Blender's own exporters writes them."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import bpy

from ...core.errors import KeyposeError
from .. import files
from ..actions import playing, unkeyed
from ..subjects.tails import measured_bones
from .meshes import as_shown
from .parts import ancestors, holding_bone


def written(
    wanted: set[bpy.types.Object], kind: str, suffix: str, exporter: Callable[..., object]
) -> bytes:
    """The file that an exporter's operator makes of just these objects."""
    with unkeyed.all_kept(), ExitStack() as undo:
        for obj in (part for part in wanted if part.type == "ARMATURE"):
            # The exporter may drop bones that do not deform, so mark those that must stay.
            holding = {holding_bone(part, obj) for part in wanted}
            for bone in measured_bones(obj) + [
                bone for bone in obj.data.bones if bone.name in holding
            ]:
                undo.enter_context(playing.changed(bone, use_deform=True))
        # The exporter finds an object only if it is in the scene with all its ancestors.
        all_ancestors = {ancestor for part in wanted for ancestor in ancestors(part)}
        _collection(undo, all_ancestors)
        for obj in wanted | all_ancestors:  # Blender does not evaluate a disabled object
            undo.enter_context(playing.changed(obj, hide_viewport=False))
        for obj in wanted:
            undo.enter_context(as_shown(obj))
        collection = _collection(undo, wanted)
        path = Path(undo.enter_context(TemporaryDirectory()), f"model{suffix}")
        files.retie_context()
        # With no active object, the exporter leaves the mode alone.
        undo.enter_context(bpy.context.temp_override(active_object=None))
        try:
            exporter(filepath=str(path), collection=collection.name)
        except RuntimeError as error:
            cause = str(error).partition("\nLocation:")[0].strip().splitlines()[-1]
            raise KeyposeError("Blender's {} exporter failed: {}", kind, cause) from error
        return path.read_bytes()


def _collection(undo: ExitStack, objects: set[bpy.types.Object]) -> bpy.types.Collection:
    """A temporary collection in the scene. Exporting it leaves the user's selection alone."""
    collection = bpy.data.collections.new("Keypose")
    undo.callback(bpy.data.collections.remove, collection)
    for obj in objects:
        collection.objects.link(obj)
    bpy.context.scene.collection.children.link(collection)
    return collection
