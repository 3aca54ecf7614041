"""Joints that keep one transform from another joint, their anchor, and so need no evaluator."""

from dataclasses import dataclass

import numpy as np

from ..steps import Array
from .kinematics import AXES

SAME_SHAPE = 2e-4  # as a share of an anchor's squared axes: a little above rounding


@dataclass(frozen=True)
class Riders:
    """World transforms are (T, J, 4, 3) here, as Blender gives them."""

    anchors: Array  # (J,), itself for a joint that rides on none
    offsets: Array  # (J, 4, 4), each joint's transform in its anchor's space
    is_rigid: Array  # (J,), the riders that hold only while their anchor keeps its size and shape
    shapes: Array  # (J, 3, 3), those of the joints when the offsets were taken

    @classmethod
    def of(cls, anchors: Array, is_affine: Array, pose: Array) -> "Riders":
        """From one (J, 4, 3) pose. The (J,) `is_affine` joints follow a change of scale too."""
        last_column = np.broadcast_to(np.eye(4)[:, 3:], (len(pose), 4, 1))
        matrices = np.concatenate([pose, last_column], -1)
        offsets = (matrices @ np.linalg.pinv(matrices)[anchors]).astype(np.float32)
        # A flat anchor shows no offset, and so carries nothing.
        is_flat = np.linalg.matrix_rank(pose[:, AXES]) < 3
        shapes = np.where(is_flat[:, None, None], np.nan, _shapes(pose))
        is_rigid = (~is_affine | is_flat[anchors]) & (anchors != np.arange(len(anchors)))
        return cls(anchors, offsets, is_rigid, shapes)

    def place(self, world: Array, joints: Array) -> None:
        """Fill in these joints' transforms from those of their anchors."""
        world[:, joints] = self.offsets[joints] @ world[:, self.anchors[joints]]

    def deformed(self, world: Array) -> Array:
        """(T, J): the rigid riders whose anchor has changed its size or shape."""
        anchors = np.unique(self.anchors[self.is_rigid])
        shapes, has_changed = self.shapes[anchors], np.zeros(world.shape[:2], bool)
        changes = np.abs(_shapes(world[:, anchors]) - shapes).max((2, 3))
        has_changed[:, anchors] = ~(changes <= SAME_SHAPE * shapes.max((1, 2)))
        return np.asarray(has_changed[:, self.anchors] & self.is_rigid)


def _shapes(world: Array) -> Array:
    """The Gram matrices of the axes, which no rigid motion changes."""
    return np.asarray(world[..., AXES, :] @ world[..., AXES, :].swapaxes(-1, -2))
