"""Forward kinematics, and products with its Jacobian J for least squares.

Takes poses, and gives world transforms. `gradient` is Jᵀr and `inertia` is diag(JᵀJ). Both are sums
over subtrees, as in rigid-body dynamics, so J itself is never built.

Time is the last axis of every array, so each step is a few long, contiguous numpy loops. Transforms
are indexed [joint, column, row, time], and the world is measured in rig sizes. In shapes, J is the
number of joints.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ..math import rotations
from ..math.rotations import TINY, norm
from ..steps import Array, Steps, by_frames
from .motion import Motion
from .rig import LOCATION, NUMBER, ROTATION, SCALE, Rig

AXES, HEAD = slice(0, 3), 3  # the columns of a transform
EVEN = 1e-4  # scales that differ by less than this share are the same on all axes
FLAT = 1e-3  # the least scale that is divided by


@dataclass(frozen=True)
class Posed:
    """A rig in T poses."""

    pose: Array  # (11, J, T)
    local: Array  # (J, 4, 3, T), each joint's own location, rotation and scale
    space: Array  # (J, 4, 3, T), the world transform that those apply in
    world: Array  # (J, 4, 3, T)


def placed(world: Array, places: Array) -> Array:
    """(n, 3, T): where (n, 4, 3, T) transforms put (n, 3) places in their own spaces."""
    turned = np.einsum("jc,jcit->jit", places.astype(world.dtype), world[:, AXES])
    return np.asarray(turned + world[:, HEAD])


def observed(motion: Motion, world: Array) -> Posed:
    """The motion's poses, with the world transforms that an evaluator found for them."""
    axes = with_unit_axes(world)
    local = np.einsum("jkit,jcit->jckt", axes[motion.rig.parents, AXES], axes)
    local[0] = axes[0]
    return Posed(motion.pose(motion.values), local, world, world)


def with_unit_axes(transforms: Array) -> Array:
    unit = transforms.copy()
    unit[:, AXES] /= norm(transforms[:, AXES], 2)[:, :, None] + TINY
    return unit


def world_of(motion: Motion, joint: int, stage: str) -> Steps[Array]:
    """(4, 3, T): one joint's world transform, from its ancestors alone."""
    joints = np.flatnonzero(motion.rig.subtree[:, joint])
    chain = motion.branch(joints, np.flatnonzero(np.isin(motion.joints, joints)))
    kinematics = Kinematics(chain.rig)
    return by_frames(
        lambda rows: kinematics.of(chain.during(rows)).world[-1],
        len(chain.times),
        len(joints),
        stage,
    )


def heads_and_tails(world: Array, tails: Array) -> Array:
    """(J, 2, 3, T): both ends of each joint in the world."""
    return np.stack([world[:, HEAD], placed(world, tails)], 1)


def ends_in_steps(world: Array, tails: Array, stage: str) -> Steps[Array]:
    """`heads_and_tails` of a long take."""
    return by_frames(
        lambda rows: heads_and_tails(world[..., rows], tails), world.shape[-1], len(world), stage
    )


class Kinematics:
    def __init__(self, rig: Rig, motion: Motion | None = None) -> None:
        """Given a motion, the parts of the pose that never change in it are computed only once."""
        self.rig = rig
        offsets = rig.offsets.transpose(0, 2, 1).copy()
        offsets[0, :, :3] /= rig.size
        self._offsets = offsets.astype(np.float32)
        self._can_shift = ~rig.connected[:, None]
        starts = [*(np.flatnonzero(np.diff(rig.subtree.sum(0))) + 1), len(rig)]
        self._levels = [(slice(a, b), rig.parents[a:b]) for a, b in pairwise(starts)]

        varies = np.full((NUMBER + 1, len(rig)), motion is None)
        self._resting = np.zeros((len(rig), 4, 3, 1), np.float32)
        # Where no joint ever changes its size or shape: the (J,) lengths of their world axes.
        self.rigid_lengths: Array | None = None
        if motion is not None:
            varies[motion.components, motion.joints] = np.ptp(motion.values, axis=1) > 0
            first = Kinematics(rig).of(motion.during(slice(1)))
            self._resting = first.local
            if not varies[SCALE].any() and _scaled_evenly(first, motion.parent_transform):
                self.rigid_lengths = norm(first.world[:, 0, :, 0], 1)
        turns = np.any(varies[ROTATION.start : SCALE.stop], 0)
        self._turning = {mode: j[turns[j]] for mode, j in rig.by_mode.items() if turns[j].any()}
        self._shifting = np.flatnonzero(varies[LOCATION].any(0))
        self._scaling = bool(varies[SCALE].any())

    def of(self, motion: Motion) -> Posed:
        return self(motion.pose(motion.values), motion.parent_transform)

    def __call__(self, pose: Array, parent_transform: Array | None = None) -> Posed:
        local = self._local(pose)
        space, world = np.empty_like(local), np.empty_like(local)
        space[0] = self._offsets[0, :, :3, None] if parent_transform is None else parent_transform
        flat_space, flat_world = space.reshape(len(local), 4, -1), world.reshape(len(local), 4, -1)
        for level, parents in ((slice(0, 1), None), *self._levels):
            if parents is not None:
                np.matmul(self._offsets[level], flat_world.take(parents, 0), out=flat_space[level])
            np.einsum("jkit,jckt->jcit", space[level, AXES], local[level], out=world[level])
            flat_world[level, HEAD] += flat_space[level, HEAD]
        return Posed(pose, local, space, world)

    def _local(self, pose: Array) -> Array:
        local = self._resting.repeat(pose.shape[-1], -1)
        for mode, joints in self._turning.items():
            matrices = np.empty((3, 3, len(joints), pose.shape[-1]), np.float32)
            rotations.to_matrix(mode, pose[ROTATION, joints], matrices)
            matrices *= pose[SCALE, joints, : None if self._scaling else 1][:, None]
            local[joints, AXES] = matrices.transpose(2, 0, 1, 3)
        shifting = self._shifting
        shifts = pose[LOCATION, shifting] * self._can_shift[shifting]
        local[shifting, HEAD] = shifts.transpose(1, 0, 2)
        return local

    def gradient(self, posed: Posed, forces: Array, torques: Array | float = 0) -> Array:
        """(11, J, T): Jᵀr, the gradient of half the squared residuals r by each component.

        In mechanical terms the residuals are forces, and this is their work per unit of a
        component. `forces` are the gradient by the world transforms, and have their shape. The
        (3, J, T) `torques` are the gradient by each joint's local rotation.

        It is exact unless a joint hangs from an unevenly scaled one, and a descent direction even
        then.
        """
        arms = self._centred(posed.world)
        heads = arms[:, HEAD]
        load = np.empty_like(forces)  # three rows of moments about a common origin, and the force
        np.einsum("jcat,jcit->jait", arms, forces, out=load[:, :3])
        load[:, 3] = forces[:, HEAD]
        load = self._subtree_sums(load)
        moments = load[:, :3] - heads[:, :, None] * load[:, 3, None]
        pairs = (1, 2), (2, 0), (0, 1)
        torque = np.stack([moments[:, a, b] - moments[:, b, a] for a, b in pairs], 1)

        gradient, axes, shifting = np.zeros_like(posed.pose), posed.space[:, AXES], self._shifting
        pushes = np.einsum("jcit,jit->cjt", axes[shifting], load[shifting, 3])
        gradient[LOCATION, shifting] = pushes * self._can_shift[shifting]
        torque = np.einsum("jcit,jit->cjt", axes, torque) * self._to_unit(axes) + torques
        for mode, joints in self._turning.items():
            values = posed.pose[ROTATION, joints]
            gradient[ROTATION, joints] = rotations.torque_gradient(mode, values, torque[:, joints])
        if self._scaling:
            gradient[SCALE] = _along_scale_axes(posed, moments, 1)
        return gradient

    def inertia(self, posed: Posed, masses: Array, spins: Array | float = 0) -> Array:
        """(11, J, T): diag(JᵀJ), the diagonal of the weighted Gauss-Newton matrix.

        With the points' weights as masses, this is the inertia that each component moves. `masses`
        is (J, 4, 4, T): the sum of m p pᵀ over each joint's points p = (x, y, z, 1). The (J, T)
        `spins` are the weights of residuals in a joint's local rotation.
        """
        arms = self._centred(posed.world)
        weighted = np.einsum("jcdt,jdit->jcit", masses, arms)
        moments = self._subtree_sums(np.einsum("jcat,jcit->jait", arms, weighted))
        first, mass = (
            self._subtree_sums(weighted[:, HEAD]),
            self._subtree_sums(masses[:, HEAD, HEAD]),
        )
        heads = arms[:, HEAD]
        shift = first - heads * mass[:, None] / 2  # the parallel axis theorem
        moments -= heads[:, :, None] * shift[:, None] + shift[:, :, None] * heads[:, None]
        trace = np.einsum("jaat->jt", moments) + spins

        inertia = np.zeros_like(posed.pose)
        axes = posed.space[:, AXES]
        inertia[LOCATION] = np.einsum("jcit,jcit->cjt", axes, axes) * mass * self._can_shift
        units = axes.transpose(1, 0, 2, 3) * self._to_unit(axes)[:, :, None]
        for mode, joints in self._turning.items():
            values = posed.pose[ROTATION, joints, None]
            turns = rotations.torque_gradient(mode, values, units[:, joints])
            along = np.einsum("cjat,jait->cjit", turns, moments[joints])
            inertia[ROTATION, joints] = (turns * (turns * trace[joints, None] - along)).sum(2)
        if self._scaling:
            inertia[SCALE] = _along_scale_axes(posed, moments, 2)
        return np.maximum(inertia, 0)

    def velocities(self, posed: Posed, places: tuple[Array, Array]) -> tuple[Array, Array]:
        """Columns of J: the (n, 3, T) angular and linear velocities of joints in the world.

        `places` are n components and their joints. Each velocity is per unit of its component.
        """
        (components, joints), axes = places, posed.space[:, AXES]
        spins, shifts = np.zeros((2, len(joints), *axes.shape[2:]), np.float32)
        shifting = np.flatnonzero((components < LOCATION.stop) & self._can_shift[joints, 0])
        shifts[shifting] = axes[joints[shifting], components[shifting]]
        units = axes.transpose(1, 0, 2, 3) * self._to_unit(axes)[:, :, None]
        turning = (components >= ROTATION.start) & (components < ROTATION.stop)
        for mode, mode_joints in self._turning.items():
            turns = rotations.torque_gradient(
                mode, posed.pose[ROTATION, mode_joints, None], units[:, mode_joints]
            )
            rows = np.flatnonzero(turning & np.isin(joints, mode_joints))
            spins[rows] = turns[
                components[rows] - ROTATION.start, np.searchsorted(mode_joints, joints[rows])
            ]
        return spins, shifts

    @staticmethod
    def _centred(world: Array) -> Array:
        """Moved to an origin on the body, as moments about a far origin would lose precision."""
        centred = world.copy()
        centred[:, HEAD] -= world[-1, HEAD]
        return centred

    @cached_property
    def _subtree(self) -> Any:
        from scipy.sparse import csr_array  # ghosts pose a rig without waiting for scipy

        return csr_array(self.rig.subtree)

    def _subtree_sums(self, values: Array) -> Array:
        """For each joint, the sum over it and all that hang from it."""
        return np.asarray(self._subtree @ values.reshape(len(values), -1)).reshape(values.shape)

    def _to_unit(self, axes: Array) -> Array:
        """(3, J, T or 1): the factors that make axes unit vectors, reversed in a mirrored space."""
        if self.rigid_lengths is not None:
            axes = axes[..., :1]
        handedness = np.sign(np.linalg.det(axes[..., 0]))[:, None]
        return np.asarray(handedness / (norm(axes, 2).transpose(1, 0, 2) + TINY))


def _scaled_evenly(first: Posed, parent_transform: Array | None) -> bool:
    """Whether turning a joint leaves every axis at its length."""
    outer = norm((first.space[0] if parent_transform is None else parent_transform)[AXES], 1)
    scales = np.abs(first.pose[SCALE, :, 0])
    lengths = norm(first.space[:, AXES, :, 0], 2).T
    even = all(np.allclose(sizes, sizes[0], rtol=EVEN, atol=0) for sizes in (scales, lengths))
    return bool(even and scales.all() and np.ptp(outer) < EVEN * outer.max())


def _along_scale_axes(posed: Posed, moments: Array, power: int) -> Array:
    """(3, J, T): the moments along each joint's own axes, per unit of scale."""
    axes = posed.world[:, AXES]
    along = np.einsum("jcat,jait,jcit->cjt", axes, moments, axes)
    along /= (norm(axes, 2).transpose(1, 0, 2) + 1e-10) ** 2
    scale = posed.pose[SCALE]
    return np.asarray(along / np.where(np.abs(scale) > FLAT, scale, FLAT) ** power)
