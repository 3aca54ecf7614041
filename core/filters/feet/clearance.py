"""Keeps a swinging foot above the floor, when an edit has lowered the body.

The floor under a step is the lower of its two contacts, or the source's own path where that dips.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...body.anatomy import anatomy
from ...body.chains import Chain
from ...body.ground import ground_of, legs, points_of
from ...body.ik import EffectorTarget, end_of
from ...math.rotations import conjugate, multiply, rotated
from ...model.kinematics import heads_and_tails
from ...model.motion import Motion
from ...model.rest import rest_world
from ...model.rig import Rig
from ...steps import Array
from .gaps import STEP, Gaps


@dataclass(frozen=True)
class Floor:
    """What one foot must stay above."""

    rig: Rig
    chain: Chain
    up: Array  # (3,)
    heights: Array  # (T,): minus infinity outside the steps

    def depths(self, world: Array) -> Array:
        """(T,): how far the foot is below the floor."""
        return self._depths(_points(self.rig, self.chain, world))

    def lifted(self, target: EffectorTarget, world: Array) -> tuple[EffectorTarget, Array]:
        """The target, raised until the foot of `world` clears the floor there, and by how much."""
        place, orientation = end_of(self.chain, self.rig, world)
        turn = multiply(target.orientation, conjugate(orientation))
        points = [rotated(turn, point - place) for point in _points(self.rig, self.chain, world)]
        lift = self._depths(np.array(points) + target.place)
        return replace(target, place=target.place + self.up[:, None] * lift), lift

    def _depths(self, points: Array) -> Array:
        return np.asarray((self.heights - (self.up @ points).min(0)).clip(0))


def floor_under(chain: Chain, source: Motion, world: Array, gaps: Gaps) -> Floor | None:
    """The floor under a limb's steps in the source's `world` poses. An arm has none."""
    rig = source.rig
    ends = heads_and_tails(world, rig.tails)
    body = anatomy(rig, heads_and_tails(rest_world(rig), rig.tails)[..., 0])
    points = points_of(rig, chain.end, ends)
    if not len(points) or all(chain.end != leg.end for leg in legs(rig, body, ends)):
        return None
    up = ground_of(source, body, ends).axes[2]
    lowest = (up @ points).min(0)
    heights = np.minimum(lowest, lowest[gaps.edges].min(0))
    is_step = (gaps.away.min(0) > 0) & (gaps.length <= STEP)
    return Floor(rig, chain, up, np.where(is_step, heights, -np.inf))


def _points(rig: Rig, chain: Chain, world: Array) -> Array:
    return points_of(rig, chain.end, heads_and_tails(world, rig.tails))
