"""A skeleton as a stick figure in a few poses, with the measures that detection takes of it."""

import numpy as np

from ...math.rotations import TINY, norm
from ...model.kinematics import heads_and_tails
from ...model.rest import rest_world
from ...model.rig import Rig
from ...steps import Array
from .hints import hints
from .roles import Chain

POSES = 24  # of a capture: enough to see its joints bend
SAME_PLACE = 1e-3
Joints = int | Array


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / (norm(vectors, -1)[..., None] + TINY))


def cosine(first: Array, second: Array) -> Array:
    """The mean over the poses, for (..., T, 3) vectors."""
    return np.asarray((unit(first) * unit(second)).sum(-1).mean(-1))


class StickFigure:
    """Lengths are in rig sizes. Tails may be made up, so little depends on them."""

    def __init__(self, rig: Rig, world: Array | None = None) -> None:
        world = rest_world(rig) if world is None else world
        poses = np.unique(np.linspace(0, world.shape[-1] - 1, POSES).astype(int))
        ends = heads_and_tails(world[..., poses].astype(float), rig.tails)
        self.heads, self.tails = ends.transpose(1, 0, 3, 2)  # (J, T, 3)
        self.parents, self.deforms = rig.parents, rig.measured
        self.subtree = rig.subtree > 0
        named = hints(rig)
        self.parts = np.array([hint.part for hint in named])
        self.sides = np.array([hint.side for hint in named])
        self.is_bone = (rig.parents >= 0) & ~rig.is_external
        # The bones that may be part of the body, or lead to one.
        is_extra = np.isin(self.parts, ("accessory", "helper", "marker"))
        self.in_body = self.subtree @ (self.is_bone & rig.measured & ~is_extra)
        self.branches = np.bincount(rig.parents[1:], self.in_body[1:], len(rig))

        links = self.distance(np.arange(len(rig)), rig.parents) * (rig.parents > 0)
        self.depth = links @ self.subtree  # the way along the bones from the root
        self.level = (links > SAME_PLACE) @ rig.subtree  # the bones on that way that have a length
        below = np.where(self.subtree & self.in_body, self.depth, 0)
        self.reach = (below.max(1) - self.depth).clip(0)  # the way on to the furthest joint

    def distance(self, first: Joints, second: Joints) -> Array:
        return np.asarray(np.median(norm(self.heads[first] - self.heads[second], -1), -1))

    def along(self, joint: Joints, start: Joints, stop: Joints) -> tuple[Array, Array]:
        """How far a joint is along a segment, and how far off it, in shares of its length."""
        segment, offset = (
            self.heads[stop] - self.heads[start],
            self.heads[joint] - self.heads[start],
        )
        length = norm(segment, -1) + TINY
        share = (offset * segment).sum(-1) / length**2
        return share.mean(-1), (norm(offset - share[..., None] * segment, -1) / length).mean(-1)

    def children(self, joint: int) -> list[int]:
        """Those that may be part of the body."""
        return [int(child) for child in np.flatnonzero((self.parents == joint) & self.in_body)]

    def path(self, ancestor: int, joint: int) -> Chain:
        """The joints below `ancestor`, down to `joint`. Empty if it hangs elsewhere."""
        on_path = self.subtree[ancestor] & self.subtree[:, joint]
        return tuple(map(int, np.flatnonzero(on_path)[1:]))

    def fork(self, *joints: int) -> int:
        """The lowest common ancestor."""
        return int(np.flatnonzero(self.subtree[:, joints].all(1))[-1])
