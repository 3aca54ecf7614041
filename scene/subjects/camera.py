"""A camera with its lens, and the hierarchy that it is part of."""

from dataclasses import replace
from typing import Any, Self

import bpy
import numpy as np

from ...core.model.motion import Number
from ...core.model.promise import AIM, PERCENT
from ...core.model.rig import Rig
from ...core.steps import Array
from ..actions import Clips
from .objects import SOLID, Objects, corners, path
from .subject import Channel

# These scale the picture or its blur, so each keeps within a share of its smallest value.
RATIOS = {
    "lens",
    "ortho_scale",
    "sensor_width",
    "sensor_height",
    "dof.focus_distance",
    "dof.aperture_fstop",
}
SHIFTS = {"shift_x", "shift_y"}  # in widths of the picture, which spans about a radian
PLACES = 64  # how many points of the camera's path are searched for the nearest object


class Camera(Objects):
    rank = 1

    @classmethod
    def find(cls, obj: bpy.types.Object) -> Self | None:
        subject = super().find(obj)
        return subject if subject and subject.cameras() else None

    @staticmethod
    def blocks_of(obj: bpy.types.Object) -> tuple[bpy.types.ID, ...]:
        return (obj, obj.data) if obj.type == "CAMERA" else (obj,)

    def cameras(self) -> list[bpy.types.Object]:
        return [obj for obj in self.members if obj.type == "CAMERA"]

    def body_size(self) -> None:
        """None: a camera is not measured by the size of the rig that it films."""

    def own_size(self, clips: Clips) -> float:
        """Capped, so that a position error shifts the picture no more than the aim's limit does."""
        framing = min(self._distance(camera, clips) for camera in self.cameras()) * AIM / PERCENT
        has_solids = any(obj.type in SOLID for obj in self.members)
        return min(
            (super().own_size(clips) if has_solids else self.extent(clips)) or framing, framing
        )

    def rig(self, clips: Clips) -> Rig:
        return replace(super().rig(clips), cameras=tuple(map(self.members.index, self.cameras())))

    def points(self, obj: bpy.types.Object, size: float) -> Array:
        return np.zeros((1, 3)) if obj.type == "CAMERA" else super().points(obj, size)

    def number_owner(self, block: bpy.types.ID, path: str) -> Any:
        if isinstance(block, bpy.types.Camera) and path in RATIOS | SHIFTS:
            return next(camera for camera in self.cameras() if camera.data == block)
        return super().number_owner(block, path)

    def number(self, channel: Channel, values: Array) -> Number:
        if channel.path in RATIOS:
            return Number(
                channel.path, PERCENT * float(values[values > 0].min(initial=values.max()) or 1)
            )
        return (
            Number(channel.path, AIM) if channel.path in SHIFTS else super().number(channel, values)
        )

    def _distance(self, camera: bpy.types.Object, clips: Clips) -> float:
        """The focus distance, or that to the nearest object whose box the camera is outside of."""
        places = path(camera, clips)
        places = places[:: len(places) // PLACES + 1]
        nearest = camera.data.dof.focus_distance or np.inf
        for obj in bpy.context.scene.objects:
            if obj.type in SOLID and not obj.hide_render and obj not in self.members:
                matrix = np.array(obj.matrix_world)
                box = corners(obj) @ matrix[:3, :3].T + matrix[:3, 3]
                gaps = np.linalg.norm(places - places.clip(box.min(0), box.max(0)), axis=1)
                nearest = min(nearest, gaps[gaps > 0].min(initial=np.inf))
        return float(np.clip(nearest, camera.data.clip_start, camera.data.clip_end))
