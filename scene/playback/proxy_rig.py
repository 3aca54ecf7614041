"""Copies of an armature that last for one step, without all that a bone's pose does not need.

Nothing follows a copy, so posing it never makes Blender deform the user's meshes.
"""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy

from ..actions.staging import go_to, stage
from ..subjects import inputs


class ProxyRig:
    def __init__(self, obj: bpy.types.Object, spare: Collection[str], time: float) -> None:
        """The copies have no action, and lack the spare bones."""
        self._obj, self._spare = obj, spare
        self._bendy = [] if inputs.reads_curves(obj) else _bendy(obj)
        self._settled: dict[int, set[str]] = {}  # by driver, the settings that it reads
        with self.made(()) as (copy, scene):
            depsgraph = go_to(scene, time)
            # By way of another object, which would follow the real rig and not the trial.
            self.follow_original = obj.evaluated_get(depsgraph).is_evaluated
            settled = dict(_settled(copy, copy.evaluated_get(depsgraph)))
        self._settled = settled

    @contextmanager
    def made(self, changing: Collection[str]) -> Iterator[tuple[bpy.types.Object, bpy.types.Scene]]:
        """A copy on its stage. `changing` are the paths that will be animated."""
        obj = self._obj
        with ExitStack() as undo:
            data = obj.data.copy()
            undo.callback(bpy.data.armatures.remove, data)
            copy = obj.copy()
            undo.callback(bpy.data.objects.remove, copy)
            copy.data = data
            for number, curve in enumerate(inputs.drivers(copy)):
                if number in self._settled and self._settled[number].isdisjoint(changing):
                    copy.animation_data.drivers.remove(curve)
            _straighten(data, self._bendy)
            _detach(copy, {obj: copy, obj.data: data})
            scene = undo.enter_context(stage([copy]))
            if self._spare:
                _remove_bones(copy, scene, self._spare)
            yield copy, scene


def value_at(obj: bpy.types.Object, path: str, index: int) -> Any:
    """None for the curve of something that is not there."""
    try:
        value = obj.path_resolve(path)
        return value if isinstance(value, int | float | str) else value[index]
    except (ValueError, IndexError, TypeError):
        return None


def _settled(obj: bpy.types.Object, played: bpy.types.Object) -> Iterator[tuple[int, set[str]]]:
    """The drivers that only read the rig's custom properties, and have set their value already."""
    curves = inputs.drivers(obj)
    driven = {curve.data_path for curve in curves}
    for number, curve in enumerate(curves):
        place, paths = (curve.data_path, curve.array_index), inputs.settings_read(curve, obj)
        is_alone = paths is not None and driven.isdisjoint(paths)
        if paths and is_alone and value_at(obj, *place) == value_at(played, *place):
            yield number, paths


def _bendy(obj: bpy.types.Object) -> list[str]:
    return [bone.name for bone in obj.data.bones if bone.bbone_segments > 1]


def _straighten(data: bpy.types.Armature, names: list[str]) -> None:
    for name in names:
        data.bones[name].bbone_segments = 1
    for curve in inputs.drivers(data) if names else ():
        if curve.data_path.rpartition(".")[2].startswith("bbone_"):
            data.animation_data.drivers.remove(curve)


def _detach(copy: bpy.types.Object, copies: dict[bpy.types.ID, bpy.types.ID]) -> None:
    played = copy.animation_data or copy.animation_data_create()
    played.use_tweak_mode = played.use_nla = False
    played.action, played.action_influence, played.action_blend_type = None, 1, "REPLACE"
    for curve in inputs.drivers(copy, copy.data):
        for target in (each for variable in curve.driver.variables for each in variable.targets):
            if target.id in copies:
                target.id = copies[target.id]
    for bone in copy.pose.bones:
        if bone.custom_shape:
            bone.custom_shape = None


def _remove_bones(obj: bpy.types.Object, scene: bpy.types.Scene, names: Collection[str]) -> None:
    """Only Edit Mode can, and a library override has none."""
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
