"""A humanoid in some poses, told only by where its joints are and how far they have turned.

A turn is a rotation of the world, from the rest pose to a pose. So bone rolls drop out here.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from ...body.humanoid import Humanoid, Limb
from ...math.rotations import conjugate, from_matrix, multiply, norm, rotated, unit
from ...model.kinematics import AXES, HEAD
from ...model.rest import rest_world
from ...model.rig import Rig
from ...steps import Array
from .frames import IDENTITY, Z, angle_between, dot, frame, mean_rotation

UPRIGHT = np.radians(20)  # a body within this angle of an axis stands along it
ASKEW = np.radians(45)  # how far the legs and shoulders of a natural rest pose may be turned
SAME_PLACE = 0.01  # in leg lengths: joints nearer than this give no direction


def orientations(world: Array) -> Array:
    """(4, J, T): the quaternions of (J, 4, 3, T) transforms."""
    axes = np.moveaxis(world[:, AXES], 0, 2)
    return from_matrix(axes.reshape(3, 3, -1)).reshape(4, *axes.shape[2:])


@dataclass(frozen=True)
class Figure:
    rig: Rig
    roles: Humanoid
    rest: Array  # (J, 4, 3, 1), the rest pose's world transforms
    heads: Array  # (J, 3, T)
    turns: Array  # (J, 4, T)

    @classmethod
    def of(cls, rig: Rig, roles: Humanoid, world: Array | None = None) -> "Figure":
        """In the (J, 4, 3, T) poses, or else at rest."""
        rest = rest_world(rig).astype(float)
        world = rest if world is None else world
        turns = multiply(orientations(world), conjugate(orientations(rest)))
        return cls(rig, roles, rest, world[:, HEAD].astype(float), turns.swapaxes(0, 1))

    def during(self, rows: slice) -> "Figure":
        return replace(self, heads=self.heads[..., rows], turns=self.turns[..., rows])

    def shifted(self, shift: Array) -> "Figure":
        return replace(self, heads=self.heads + shift)

    @cached_property
    def at_rest(self) -> "Figure":
        turns = np.tile(IDENTITY, (len(self.rig), 1, 1))
        return replace(self, heads=self.rest[:, HEAD], turns=turns)

    @cached_property
    def leg_length(self) -> float:
        """From hip to ankle. A capture may have its bones' true lengths only in its poses."""
        lengths = [norm(self.links(leg), 1).sum(0) for leg in self.roles.legs]
        return float(np.median(np.mean(lengths, 0)))

    def link(self, start: int, end: int) -> Array:
        return np.asarray(self.heads[end] - self.heads[start])

    def links(self, limb: Limb) -> Array:
        """(2, 3, T): the upper and the lower segment."""
        return np.diff(self.heads[[limb.upper, limb.lower, limb.end]], axis=0)

    def has_length(self, vectors: Array) -> bool:
        return bool(np.median(norm(vectors)) > SAME_PLACE * self.leg_length)

    def metacarpal(self, arm: Limb, finger: tuple[int, ...]) -> int | None:
        """The bone between the hand and a finger, if it starts nearer to the wrist."""
        joint = int(self.rig.parents[finger[0]]) if finger else arm.end
        if self.rig.parents[joint] != arm.end:
            return None
        rest = self.at_rest
        is_at_wrist = norm(rest.link(arm.end, joint)) < norm(rest.link(joint, finger[0]))
        return joint if is_at_wrist[0] else None

    def middle(self, limbs: tuple[Limb, Limb]) -> Array:
        """(3, T): half-way between the hip joints, or between the shoulders."""
        return np.asarray((self.heads[limbs[0].upper] + self.heads[limbs[1].upper]) / 2)

    def left(self, limbs: tuple[Limb, Limb]) -> Array:
        return unit(self.link(limbs[1].upper, limbs[0].upper))

    def usual(self, joint: int, vectors: Array, weights: Array | float = 1) -> Array:
        """(3, 1): the mean direction of vectors as a joint sees them, in the rest pose."""
        seen = rotated(conjugate(self.turns[joint]), vectors)
        return unit((seen * weights).sum(1, keepdims=True))

    def carried(self, joint: int, resting: Array) -> Array:
        """(4, T): a frame of the rest pose, as it turns with a joint."""
        return multiply(self.turns[joint], resting)

    def fitted(self, joint: int, frames: Array, weights: Array | float = 1) -> Array:
        """(4, T): the frame that is fixed to a joint, and is on average nearest to `frames`."""
        resting = mean_rotation(multiply(conjugate(self.turns[joint]), frames), weights)
        return self.carried(joint, resting)

    def nearest_axis(self, direction: Array, within: float) -> Array:
        """The object's axis that a (3, 1) direction is near to, or else the direction itself."""
        axes = unit(np.hstack([*self.rest[0, AXES], *-self.rest[0, AXES]]))
        axis = axes[:, [dot(axes, direction).argmax()]]
        return axis if angle_between(axis, direction)[0] < within else direction

    @cached_property
    def stance(self) -> Array:
        """(4, 1): the frame of the whole body in the rest pose."""
        rest, roles = self.at_rest, self.roles
        ankles = rest.heads[[leg.end for leg in roles.legs]].mean(0)
        up = unit(rest.middle(roles.arms) - ankles)
        up = Z if angle_between(up, Z)[0] < ASKEW else self.nearest_axis(up, UPRIGHT)
        return frame(up, rest.left(roles.legs))

    @cached_property
    def has_natural_rest(self) -> bool:
        """Whether it stands at rest. Some files instead lay every bone along one axis."""
        rest, roles = self.at_rest, self.roles
        torso = rest.middle(roles.arms) - rest.middle(roles.legs)
        angles = [angle_between(rest.link(leg.end, leg.upper), torso) for leg in roles.legs]
        angles.append(angle_between(rest.left(roles.arms), rest.left(roles.legs)))
        return bool(np.max(angles) < ASKEW)

    @cached_property
    def anatomical_parents(self) -> Array:
        """(J,): the parents, with each part of the body hung from the part that it follows."""
        rig, roles = self.rig, self.roles
        chains: list[tuple[int | None, ...]] = [roles.torso + roles.neck_and_head]
        for limb in roles.arms + roles.legs:
            root = roles.torso[-1] if limb in roles.arms else roles.hips
            chains.append((root, limb.girdle, limb.upper, limb.lower, limb.end))
            chains += [(limb.end, *digit) for digit in limb.digits]
        parents = rig.parents.copy()
        for chain in chains:
            for parent, joint in pairwise(joint for joint in chain if joint is not None):
                is_related = rig.subtree[parent, joint] or rig.subtree[joint, parent]
                if not (is_related or rig.connected[joint]):
                    parents[joint] = parent
        return parents

    @cached_property
    def outwards(self) -> list[int]:
        """The bones, each after its anatomical parent."""

        def depth(joint: int) -> int:
            return 1 + depth(self.anatomical_parents[joint]) if joint else 0

        return sorted(range(1, len(self.rig)), key=depth)
