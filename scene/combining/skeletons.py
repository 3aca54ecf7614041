"""Tells whether the actions of one .blend would play the same on the armatures of another."""

from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.steps import Array
from ..actions import playing

SAME = 1e-3  # of a rig's size, or in radians: what the rounding in a file may account for


@dataclass(frozen=True)
class Skeleton:
    """What the actions of a file's armatures are relative to."""

    parents: dict[str, str]  # by bone, in the order of the names
    rotation_modes: tuple[str, ...]
    rest: Array  # (bones, 3, 4), in the armature's space, with the object's scale
    ups: Array  # (bones, 3), the world's up in that space; NaN if the action turns the object
    meshes: int  # how many the file has

    @property
    def size(self) -> float:
        return float(np.ptp(self.rest[..., 3], axis=0).max()) if self.parents else 0

    @property
    def kind(self) -> tuple[object, ...]:
        """The same for most skeletons that match, and seldom for others."""
        return *self.parents.items(), f"{self.size:.3g}"

    def difference(self, other: "Skeleton") -> str:
        """In words. It is empty if there is none that matters."""
        if unshared := sorted({*self.parents.items()} ^ {*other.parents.items()}):
            return f'The bone "{unshared[0][0]}" is not the same'
        limits = SAME * np.array([1, 1, 1, self.size or 1])
        is_tilted = np.abs(self.ups - other.ups) > SAME
        if (np.abs(self.rest - other.rest) > limits).any() or is_tilted.any():
            return "The rest pose or the size is not the same"
        is_same = self.rotation_modes == other.rotation_modes
        return "" if is_same else "The bones' rotation modes are not the same"


def read(path: Path, objects: list[str], actions: list[str]) -> Skeleton:
    """Of the armatures among these objects. The file must have the objects and the actions."""
    with bpy.data.temp_data() as data:
        with data.libraries.load(str(path), link=True) as (stored, loaded):
            missing = ({*objects} - {*stored.objects}) | ({*actions} - {*stored.actions})
            loaded.objects = [name for name in objects if name not in missing]
            meshes = len(stored.meshes)
        if missing:
            raise KeyposeError('{} no longer has "{}"', path.name, min(missing))
        rigs = [obj for obj in loaded.objects if obj.type == "ARMATURE"]
        bones = [
            (obj, obj.pose.bones[name]) for obj in rigs for name in sorted(obj.pose.bones.keys())
        ]
        labels = {
            obj: f" of armature {number}" * (number > 1) for number, obj in enumerate(rigs, 1)
        }
        ups = {obj: _up(obj) for obj in rigs}
        return Skeleton(
            {bone.name + labels[obj]: getattr(bone.parent, "name", "") for obj, bone in bones},
            tuple(bone.rotation_mode for _, bone in bones),
            np.reshape([_rest(obj, bone) for obj, bone in bones], (-1, 3, 4)),
            np.reshape([ups[obj] for obj, _ in bones], (-1, 3)),
            meshes,
        )


def _rest(obj: bpy.types.Object, bone: bpy.types.PoseBone) -> Array:
    rest = np.array(bone.bone.matrix_local)[:3]
    rest[:, 3] *= obj.scale
    return rest


def _up(obj: bpy.types.Object) -> Array:
    clip = playing.current(obj)
    if clip and any(curve.data_path.startswith("rotation_") for curve in clip.curves):
        return np.full(3, np.nan)
    return np.array(obj.matrix_basis.to_3x3().normalized().row[2])
