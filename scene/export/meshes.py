"""Baking modifiers and shape key masks into a temporary mesh, since files cannot store them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import bpy
import numpy as np

from ...core.steps import Array
from ..actions import playing, staging

# The modifiers that generate geometry. The others deform it by the pose, and are not baked.
GENERATING = {
    "ARRAY",
    "BEVEL",
    "BOOLEAN",
    "DECIMATE",
    "EDGE_SPLIT",
    "MASK",
    "MIRROR",
    "SCREW",
    "SOLIDIFY",
    "SUBSURF",
    "TRIANGULATE",
    "WELD",
    "WIREFRAME",
}


@contextmanager
def as_shown(obj: bpy.types.Object) -> Iterator[None]:
    """Give the object a baked mesh for the time being, if it needs one."""
    with ExitStack() as undo:
        if _needs_baking(obj):
            mesh = _baked(obj, with_modifiers=True) or _baked(obj, with_modifiers=False)
            undo.callback(bpy.data.meshes.remove, mesh)
            undo.callback(setattr, obj, "active_shape_key_index", obj.active_shape_key_index)
            undo.enter_context(playing.changed(obj, data=mesh))
        yield


def _needs_baking(obj: bpy.types.Object) -> bool:
    if obj.type != "MESH" or obj.mode == "EDIT":
        return False
    keys = obj.data.shape_keys
    if keys and not keys.use_relative:
        return False
    shapes = keys.key_blocks[1:] if keys else ()
    is_masked = any(key.vertex_group or key.relative_key != keys.reference_key for key in shapes)
    return is_masked or any(map(_generates, obj.modifiers))


def _generates(modifier: bpy.types.Modifier) -> bool:
    return bool(modifier.type in GENERATING and modifier.show_viewport)


def _baked(obj: bpy.types.Object, with_modifiers: bool) -> bpy.types.Mesh | None:
    """A new mesh, or None if the modifiers give the shape keys different vertex counts."""
    with ExitStack() as undo:
        copy = obj.copy()
        copy.data = obj.data.copy()
        undo.callback(bpy.data.batch_remove, [copy, copy.data])
        copy.show_only_shape_key = False
        for modifier in copy.modifiers:
            modifier.show_viewport = with_modifiers and _generates(modifier)
        keys = copy.data.shape_keys.key_blocks[:] if copy.data.shape_keys else []
        if keys:
            copy.data.shape_keys.animation_data_clear()
        for key in keys:
            key.slider_min, key.slider_max, key.value = -1, 1, 0
        scene = undo.enter_context(staging.stage([copy]))

        def shown() -> bpy.types.Object:
            return copy.evaluated_get(staging.go_to(scene, bpy.context.scene.frame_current))

        shapes = []
        for key in keys:
            with playing.changed(key, value=1):
                shapes.append(_coordinates(shown().data))
        if len({len(shape) for shape in shapes}) > 1:
            return None
        mesh = bpy.data.meshes.new_from_object(
            shown(), preserve_all_data_layers=True, depsgraph=scene.view_layers[0].depsgraph
        )
        mesh.name, copy.data = f"{obj.data.name}.baked", mesh
        originals = obj.data.shape_keys.key_blocks if keys else ()
        for original, shape in zip(originals, shapes, strict=True):
            key = copy.shape_key_add(name=original.name, from_mix=False)
            key.data.foreach_set("co", shape)
            key.slider_min, key.slider_max = original.slider_min, original.slider_max
            key.value, key.mute = original.value, original.mute
        return mesh


def _coordinates(mesh: bpy.types.Mesh) -> Array:
    coordinates = np.empty(3 * len(mesh.vertices), np.float32)
    mesh.vertices.foreach_get("co", coordinates)
    return coordinates
