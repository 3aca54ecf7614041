"""Where a pose puts the four points of each bone, and how that changes with the pose.

Time is the last axis of every array, so each step is a few long, contiguous numpy loops.
Transforms are indexed [joint, column, row, time], and the world is measured in rig sizes.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from . import rotations
from .motion import LOCATION, ROTATION, SCALE, Motion, Rig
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


@dataclass
class Posed:
    """A rig in T poses."""

    pose: Array  # (10, J, T)
    frame: Array  # (J, 4, 3, T), the world transform that each joint's own values apply in
    world: Array  # (J, 4, 3, T)
    points: Array  # (J, 4, 3, T)


class Kinematics:
    def __init__(self, rig: Rig, motion: Motion | None = None) -> None:
        """Given a motion, what stays the same throughout it is worked out once, here."""
        self.rig = rig
        offsets = rig.offsets.transpose(0, 2, 1).copy()
        offsets[0, :, :3] /= rig.size
        self._offsets = offsets.astype(np.float32)
        self._loose = ~rig.connected[:, None]
        starts = [*(np.flatnonzero(np.diff(rig.subtree.sum(0))) + 1), len(rig)]
        self._levels = [(slice(a, b), rig.parents[a:b]) for a, b in pairwise(starts)]

        self._turning, self._shifting = rig.by_mode, np.arange(len(rig))
        self._scaling, self._resting = True, np.zeros((len(rig), 4, 3, 1), np.float32)
        self._rigid: tuple[Array, Array] | None = None
        if motion is not None:
            self._settle(motion)

    def _settle(self, motion: Motion) -> None:
        varies = np.zeros(self.rig.still.shape, bool)
        varies[motion.components, motion.joints] = np.ptp(motion.values, axis=1) > 0
        first = self(motion.pose(motion.values[:, :1]))
        self._resting, turns = self._basis(first.pose), varies[ROTATION.start :].sum(0) > 0
        self._turning = {m: j[turns[j]] for m, j in self.rig.by_mode.items() if turns[j].any()}
        self._shifting, self._scaling = (
            np.flatnonzero(varies[LOCATION].any(0)),
            bool(varies[SCALE].any()),
        )
        # Even scales that never change keep every axis at its length.
        sizes = _lengths(first.world[:, :3])[..., 0]
        stretches = np.vstack(
            [np.abs(first.pose[SCALE, :, 0].T), _lengths(first.frame[:1, :3])[..., 0]]
        )
        if not self._scaling and np.allclose(stretches, stretches[:, :1], rtol=1e-4, atol=0):
            placing = np.zeros((len(sizes), 4, 4), np.float32)
            placing[..., 3], placing[:, TAIL, 1] = 1, self.rig.lengths
            placing[:, 2, 0], placing[:, 3, 2] = SIDE_POINT / sizes[:, ::2].T
            self._rigid = placing, self._turn_scale(first.frame[:, :3])

    def _basis(self, pose: Array) -> Array:
        """(J, 4, 3, T): each joint's own location, rotation and scale."""
        basis = self._resting.repeat(pose.shape[-1], -1)
        for mode, joints in self._turning.items():
            matrices = np.empty((3, 3, len(joints), pose.shape[-1]), np.float32)
            rotations.to_matrix(mode, pose[ROTATION, joints], matrices)
            matrices *= pose[SCALE, joints, : None if self._scaling else 1][:, None]
            basis[joints, :3] = matrices.transpose(2, 0, 1, 3)
        shifting = self._shifting
        basis[shifting, 3] = (pose[LOCATION, shifting] * self._loose[shifting]).transpose(1, 0, 2)
        return basis

    def __call__(self, pose: Array) -> Posed:
        basis = self._basis(pose)
        frame, world = np.empty_like(basis), np.empty_like(basis)
        frame[0] = self._offsets[0, :, :3, None]
        flat_frame, flat_world = frame.reshape(len(basis), 4, -1), world.reshape(len(basis), 4, -1)
        for level, parents in ((slice(0, 1), None), *self._levels):
            if parents is not None:
                np.matmul(self._offsets[level], flat_world.take(parents, 0), out=flat_frame[level])
            np.einsum("jkit,jckt->jcit", frame[level, :3], basis[level], out=world[level])
            flat_world[level, 3] += flat_frame[level, 3]
        if self._rigid:
            return Posed(pose, frame, world, (self._rigid[0] @ flat_world).reshape(world.shape))
        return Posed(pose, frame, world, four_points(world, self.rig.lengths))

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
        load = self._carried(load)
        moments = load[:, :3] - heads[:, :, None] * load[:, 3, None]
        torque = np.stack(
            [moments[:, a, b] - moments[:, b, a] for a, b in ((1, 2), (2, 0), (0, 1))], 1
        )

        work, axes, shifting = np.zeros_like(posed.pose), posed.frame[:, :3], self._shifting
        pushes = np.einsum("jcit,jit->cjt", axes[shifting], load[shifting, 3])
        work[LOCATION, shifting] = pushes * self._loose[shifting]
        torque = np.einsum("jcit,jit->cjt", axes, torque) * self._turn_scale(axes)
        for mode, joints in self._turning.items():
            values = posed.pose[ROTATION, joints]
            work[ROTATION, joints] = rotations.torque_gradient(mode, values, torque[:, joints])
        if self._scaling:
            work[SCALE] = self._stretch(posed, moments, 1)
        return work

    def inertia(self, posed: Posed, masses: Array) -> Array:
        """(10, J, T): the sum of the points' mass times squared speed, per unit of a component."""
        points = posed.points - posed.points[-1, HEAD]
        weighted = points * masses[:, :, None]
        moments = np.einsum("jpat,jpit->jait", weighted, points)
        moments, first, mass = (
            self._carried(part) for part in (moments, weighted.sum(1), masses.sum(1))
        )
        heads = points[:, HEAD]
        shift = first - heads * mass[:, None] / 2
        moments -= heads[:, :, None] * shift[:, None] + shift[:, :, None] * heads[:, None]
        trace = np.einsum("jaat->jt", moments)

        inertia = np.zeros_like(posed.pose)
        axes = posed.frame[:, :3]
        inertia[LOCATION] = np.einsum("jcit,jcit->cjt", axes, axes) * mass * self._loose
        units = axes.transpose(1, 0, 2, 3) * self._turn_scale(axes)[:, :, None]
        for mode, joints in self._turning.items():
            values = posed.pose[ROTATION, joints, None]
            turns = rotations.torque_gradient(mode, values, units[:, joints])
            along = np.einsum("cjat,jait->cjit", turns, moments[joints])
            inertia[ROTATION, joints] = (turns * (turns * trace[joints, None] - along)).sum(2)
        if self._scaling:
            inertia[SCALE] = self._stretch(posed, moments, 2)
        return np.maximum(inertia, 0)

    @cached_property
    def _subtree(self) -> Any:
        from scipy.sparse import csr_array  # ghosts pose a rig without waiting for scipy

        return csr_array(self.rig.subtree)

    def _carried(self, own: Array) -> Array:
        """For each joint, the sum over it and all that hang from it."""
        return np.asarray(self._subtree @ own.reshape(len(own), -1)).reshape(own.shape)

    def _turn_scale(self, axes: Array) -> Array:
        """(3, J, T): makes axes unit vectors, reversed in a mirrored frame."""
        if self._rigid:
            return self._rigid[1]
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
