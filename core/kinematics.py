"""Where a pose puts the four points of each bone, and how that changes with the pose.

Time is the last axis of every array, so each step is a few long, contiguous numpy loops.
Transforms are indexed [joint, column, row, time], and the world is measured in rig sizes.
"""

from dataclasses import dataclass

import numpy as np

from . import rotations
from .motion import LOCATION, ROTATION, SCALE, Rig
from .steps import Array

SIDE_POINT = 0.02  # how far the two points that reveal twist lie from the head
HEAD, TAIL = 0, 1


def four_points(world: Array, lengths: Array) -> Array:
    """(J, 4, 3, T): head, tail and the two side points, for transforms in rig sizes."""
    points = np.empty_like(world)
    head = points[:, HEAD] = world[:, 3]
    points[:, TAIL] = world[:, 1] * lengths.astype(world.dtype)[:, None, None] + head
    sides = world[:, 0:3:2]
    points[:, 2:] = sides * (SIDE_POINT / _lengths(sides))[:, :, None] + head[:, None]
    return points


def _lengths(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("jpit,jpit->jpt", vectors, vectors) + 1e-20))


def _apply(matrices: Array, stack: Array) -> Array:
    """One constant matrix per joint, applied to axis 1."""
    flat = matrices @ stack.reshape(*stack.shape[:2], -1)
    return np.asarray(flat.reshape(len(stack), -1, *stack.shape[2:]))


@dataclass
class Posed:
    """A rig in T poses."""

    pose: Array  # (10, J, T)
    basis: Array  # (J, 4, 3, T), each joint's own location, rotation and scale
    frame: Array  # (J, 4, 3, T), the world transform that the basis applies in
    world: Array  # (J, 4, 3, T)
    points: Array  # (J, 4, 3, T)


class Kinematics:
    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        offsets = rig.offsets.transpose(0, 2, 1).copy()
        offsets[0, :, :3] /= rig.size
        self._offsets = offsets.astype(np.float32)
        self._loose = ~rig.connected[:, None]
        starts = np.flatnonzero(np.diff(rig.subtree.sum(0))) + 1
        self._levels = [slice(*ends) for ends in zip(starts, [*starts[1:], len(rig)], strict=False)]

    def __call__(self, pose: Array) -> Posed:
        rig = self.rig
        basis = np.empty((len(rig), 4, 3, pose.shape[-1]), np.float32)
        for mode, joints in rig.by_mode.items():
            matrices = np.empty((3, 3, len(joints), pose.shape[-1]), np.float32)
            rotations.to_matrix(mode, pose[ROTATION, joints], matrices)
            basis[joints, :3] = matrices.transpose(2, 0, 1, 3)
        basis[:, :3] *= pose[SCALE].transpose(1, 0, 2)[:, :, None]
        basis[:, 3] = (pose[LOCATION] * self._loose).transpose(1, 0, 2)

        frame, world = np.empty_like(basis), np.empty_like(basis)
        frame[0] = self._offsets[0, :, :3, None]
        for level in (slice(0, 1), *self._levels):
            if level.start:
                frame[level] = _apply(self._offsets[level], world[rig.parents[level]])
            np.einsum("jkit,jckt->jcit", frame[level, :3], basis[level], out=world[level])
            world[level, 3] += frame[level, 3]
        return Posed(pose, basis, frame, world, four_points(world, rig.lengths))

    def gradient(self, posed: Posed, forces: Array) -> Array:
        """(10, J, T): the work that forces on the points do per unit of each component.

        Exact unless a bone hangs from an unevenly scaled one; then it still points downhill.
        """
        arms = posed.points[:, 1:] - posed.points[:, :1]
        heads = posed.points[:, HEAD] - posed.points[-1, HEAD]
        load = np.empty_like(forces)  # three rows of moments about a common origin, and the force
        force = forces.sum(1, out=load[:, 3])
        np.einsum("jpat,jpit->jait", arms, forces[:, 1:], out=load[:, :3])
        load[:, :3] += heads[:, :, None] * force[:, None]
        load = (self.rig.subtree @ load.reshape(len(load), -1)).reshape(load.shape)
        moments = load[:, :3] - heads[:, :, None] * load[:, 3, None]
        torque = np.stack(
            [moments[:, a, b] - moments[:, b, a] for a, b in ((1, 2), (2, 0), (0, 1))], 1
        )

        work = np.empty_like(posed.pose)
        axes = posed.frame[:, :3]
        work[LOCATION] = np.einsum("jcit,jit->cjt", axes, load[:, 3]) * self._loose
        torque = np.einsum("jcit,jit->cjt", axes, torque) * self._turn_scale(axes)
        for mode, joints in self.rig.by_mode.items():
            values = posed.pose[ROTATION, joints]
            work[ROTATION, joints] = rotations.torque_gradient(mode, values, torque[:, joints])
        work[SCALE] = self._stretch(posed, moments, 1)
        return work

    def inertia(self, posed: Posed, masses: Array) -> Array:
        """(10, J, T): the sum of the points' mass times squared speed, per unit of a component."""
        points = posed.points - posed.points[-1, HEAD]
        weighted = points * masses[:, :, None]
        moments = np.einsum("jpat,jpit->jait", weighted, points)
        moments, first, mass = (
            np.tensordot(self.rig.subtree, part, 1)
            for part in (moments, weighted.sum(1), masses.sum(1))
        )
        heads = points[:, HEAD]
        shift = first - heads * mass[:, None] / 2
        moments -= heads[:, :, None] * shift[:, None] + shift[:, :, None] * heads[:, None]
        trace = np.einsum("jaat->jt", moments)

        inertia = np.empty_like(posed.pose)
        axes = posed.frame[:, :3]
        inertia[LOCATION] = np.einsum("jcit,jcit->cjt", axes, axes) * mass * self._loose
        units = axes.transpose(1, 0, 2, 3) * self._turn_scale(axes)[:, :, None]
        for mode, joints in self.rig.by_mode.items():
            values = posed.pose[ROTATION, joints, None]
            turns = rotations.torque_gradient(mode, values, units[:, joints])
            along = np.einsum("cjat,jait->cjit", turns, moments[joints])
            inertia[ROTATION, joints] = (turns * (turns * trace[joints, None] - along)).sum(2)
        inertia[SCALE] = self._stretch(posed, moments, 2)
        return np.maximum(inertia, 0)

    @staticmethod
    def _turn_scale(axes: Array) -> Array:
        """(3, J, T): makes axes unit vectors, reversed in a mirrored frame."""
        first = axes[..., 0].transpose(0, 2, 1)
        handedness = np.sign(np.linalg.det(first))[:, None]
        return np.asarray(handedness / _lengths(axes).transpose(1, 0, 2))

    @staticmethod
    def _stretch(posed: Posed, moments: Array, power: int) -> Array:
        """(3, J, T): the moments along each joint's own axes, per unit of scale."""
        axes = posed.world[:, :3]
        along = np.einsum("jcat,jait,jcit->cjt", axes, moments, axes)
        along /= _lengths(axes).transpose(1, 0, 2) ** 2
        scale = posed.pose[SCALE]
        return np.asarray(along / np.where(np.abs(scale) > 1e-3, scale, 1e-3) ** power)
