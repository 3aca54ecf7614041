"""The shape keys of one object, measured by the vertices that they move."""

import re
from typing import Any, Self

import bpy
import numpy as np

from ...core.math.rotations import norm
from ...core.model.motion import Number
from ...core.model.promise import PERCENT
from ...core.model.rig import Rig
from ...core.steps import Array
from ..actions import Clips
from . import joints
from .subject import Channel, Subject, animated

VALUE = re.compile(r'key_blocks\[(?:"(?:[^"\\]|\\.)*"|\d+)\]\.value', re.DOTALL)
RANGE_SHARE = 0.2  # how far a key may stray, of its own range
UNSEEN = 0.001  # of the size: no key is held tighter than what moves a vertex this far
CHARACTER_SHARE = 0.25  # caps the size at this share of the rig's, whose errors add to these
OVERSHOOT = 2  # how much faster than straight lines absolute keys may move a vertex


class ShapeKeys(Subject):
    rank = 3

    @classmethod
    def find(cls, obj: bpy.types.Object) -> Self | None:
        blocks = animated(getattr(obj.data, "shape_keys", None))
        return cls(obj, blocks) if blocks else None

    def size(self, _clips: Clips) -> float:
        extent = float(np.ptp(self._places(self.blocks[0].reference_key), axis=0).max())
        armature = joints.armature_of(self.obj)
        if armature and armature.data.bones:
            return min(extent, CHARACTER_SHARE * joints.rig_size(armature))
        return extent

    def rig(self, clips: Clips) -> Rig:
        """One joint that stands still, since moving the object changes no shape's error."""
        return joints.rig(
            self.owners(),
            np.array([-1]),
            np.eye(4)[None],
            [True],
            self.size(clips),
            predicted=np.ones(1, bool),
        )

    def number_owner(self, block: bpy.types.ID, path: str) -> Any:
        if not block.use_relative:
            return self.obj if path == "eval_time" else None
        key = joints.owner_of(block, path) if VALUE.fullmatch(path) else None
        driven = block.animation_data.drivers.find(path)
        plays = key and not key.mute and not (driven and not driven.mute)
        return self.obj if plays else None

    def numbers(self, channels: list[Channel], values: Array, size: float) -> list[Number]:
        """Each channel's error limit, and the vertex offsets that a unit of it causes."""
        block = self.blocks[0]
        if not block.use_relative:
            return [self._evaluation_time(size) for _ in channels]
        shape_keys = [joints.owner_of(block, channel.path) for channel in channels]
        shapes = np.array([self._shape(key) for key in shape_keys], np.float32) / np.float32(size)
        shapes = shapes[:, shapes.any((0, 2))]
        driver_paths = {
            target.data_path
            for _, target in joints.driver_inputs()
            if target.id in {block, self.obj, self.obj.data}
        }
        numbers = []
        for key, channel, key_values, shape in zip(
            shape_keys, channels, values, shapes, strict=True
        ):
            span = float(np.ptp(key_values.clip(key.slider_min, key.slider_max))) or 1
            furthest = float(norm(shape, 1).max(initial=0))
            limit = max(RANGE_SHARE * span, UNSEEN / furthest if furthest else 0)
            # A key that feeds a driver moves more than its own vertices.
            if any(path.endswith(channel.path) for path in driver_paths):
                limit = PERCENT * span
            numbers.append(Number(key.name, limit, shape if len(shape) else None))
        return numbers

    def _evaluation_time(self, size: float) -> Number:
        shape_keys = self.blocks[0].key_blocks
        distances = norm(np.diff([self._places(key) for key in shape_keys], axis=0), 2).max(
            1, initial=0
        )
        spans = np.abs(np.diff([key.frame for key in shape_keys]))
        speed = (distances[spans > 0] / spans[spans > 0]).max(initial=0) * OVERSHOOT
        return Number("eval_time", float(PERCENT * size / speed) if speed else 1)

    def _shape(self, key: bpy.types.ShapeKey) -> Array:
        """(V, 3): the key's offsets from its relative key, weighted by its vertex group."""
        moves = self._places(key) - self._places(key.relative_key)
        group = self.obj.vertex_groups.get(key.vertex_group)
        if group and self.obj.type == "MESH":
            for vertex in np.flatnonzero(moves.any(1)).tolist():
                groups = self.obj.data.vertices[vertex].groups
                moves[vertex] *= sum(g.weight for g in groups if g.group == group.index)
        return np.asarray(moves)

    def _places(self, key: bpy.types.ShapeKey) -> Array:
        """(V, 3), in world units."""
        places = np.zeros((max(len(key.data), 1), 3), np.float32)
        key.data.foreach_get("co", places[: len(key.data)].ravel())
        return np.asarray(places * joints.scale(self.obj))
