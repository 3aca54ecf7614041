"""Temporary copies of an armature, stripped of all that its bones' poses do not depend on.

No mesh is bound to a copy, so posing it never makes Blender deform the user's meshes.
"""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy

from ..actions.staging import go_to, stage
from ..subjects import inputs


class ProxyRig:
    def __init__(self, obj: bpy.types.Object, removed: Collection[str], time: float) -> None:
        """The copies have no action, and lack the `removed` bones."""
        self._obj, self._removed = obj, removed
        self._bendy = [] if inputs.reads_curves(obj) else _bendy(obj)
        # By driver number, the paths that it reads. It is dropped unless one of them is animated.
        self.settled_drivers: dict[int, set[str]] = {}
        with self.staged(()) as (copy, scene):
            depsgraph = go_to(scene, time)
            # A copy may depend on an object that follows the real rig. Then trials play wrongly.
            self.depends_on_original = obj.evaluated_get(depsgraph).is_evaluated
            constant_drivers = dict(_constant_drivers(copy, copy.evaluated_get(depsgraph)))
        self.settled_drivers = constant_drivers

    @contextmanager
    def staged(
        self, changing: Collection[str], spared: Collection[str] = ()
    ) -> Iterator[tuple[bpy.types.Object, bpy.types.Scene]]:
        """A copy on its stage. `changing` are the paths that will be animated.

        It also lacks the `spared` bones, and their drivers.
        """
        obj, removed = self._obj, {*self._removed, *spared}
        with ExitStack() as undo:
            data = obj.data.copy()
            undo.callback(bpy.data.armatures.remove, data)
            copy = obj.copy()
            undo.callback(bpy.data.objects.remove, copy)
            copy.data = data
            for number, curve in enumerate(inputs.drivers(copy)):
                paths = self.settled_drivers.get(number)
                if paths and paths.isdisjoint(changing):
                    copy.animation_data.drivers.remove(curve)
            for block in (copy, data) if spared else ():
                for curve in inputs.drivers(block):
                    if inputs.bone_in(curve.data_path) in removed:
                        block.animation_data.drivers.remove(curve)
            _straighten(data, self._bendy)
            _detach(copy, {obj: copy, obj.data: data})
            scene = undo.enter_context(stage([copy]))
            if removed:
                _remove_bones(copy, scene, removed)
            yield copy, scene


def value_at(obj: bpy.types.Object, path: str, index: int) -> Any:
    """A property's current value, or None if the path leads nowhere."""
    try:
        value = obj.path_resolve(path)
        return value if isinstance(value, int | float | str) else value[index]
    except (ValueError, IndexError, TypeError):
        return None


def _constant_drivers(
    obj: bpy.types.Object, evaluated: bpy.types.Object
) -> Iterator[tuple[int, set[str]]]:
    """The drivers that only read the rig's custom properties, and have set their value already."""
    curves = inputs.drivers(obj)
    driven = {curve.data_path for curve in curves}
    for number, curve in enumerate(curves):
        place, paths = (curve.data_path, curve.array_index), inputs.settings_read(curve, obj)
        reads_no_driver = paths is not None and driven.isdisjoint(paths)
        if paths and reads_no_driver and value_at(obj, *place) == value_at(evaluated, *place):
            yield number, paths


def _bendy(obj: bpy.types.Object) -> list[str]:
    return [bone.name for bone in obj.data.bones if bone.bbone_segments > 1]


def _straighten(data: bpy.types.Armature, names: list[str]) -> None:
    """Make bendy bones plain ones, which Blender poses faster."""
    for name in names:
        data.bones[name].bbone_segments = 1
    for curve in inputs.drivers(data) if names else ():
        if curve.data_path.rpartition(".")[2].startswith("bbone_"):
            data.animation_data.drivers.remove(curve)


def _detach(copy: bpy.types.Object, copies: dict[bpy.types.ID, bpy.types.ID]) -> None:
    """Clear the copy's animation and bone shapes, and point its drivers at the copies."""
    animation = copy.animation_data or copy.animation_data_create()
    animation.use_tweak_mode = animation.use_nla = False
    animation.action, animation.action_influence, animation.action_blend_type = None, 1, "REPLACE"
    for curve in inputs.drivers(copy, copy.data):
        for variable in curve.driver.variables:
            for target in variable.targets:
                if target.id in copies:
                    target.id = copies[target.id]
    for bone in copy.pose.bones:
        if bone.custom_shape:
            bone.custom_shape = None


def _remove_bones(obj: bpy.types.Object, scene: bpy.types.Scene, names: Collection[str]) -> None:
    """This needs Edit Mode. A library override has none, so it keeps all its bones."""
    layer = scene.view_layers[0]
    layer.objects.active = obj
    with bpy.context.temp_override(scene=scene, view_layer=layer, active_object=obj, object=obj):
        if not bpy.ops.object.mode_set.poll() or obj.data.override_library:
            return
        bpy.ops.object.mode_set(mode="EDIT")
        try:
            bones = obj.data.edit_bones
            for bone in [bone for bone in bones if bone.name in names]:
                bones.remove(bone)
        finally:
            bpy.ops.object.mode_set(mode="OBJECT")
