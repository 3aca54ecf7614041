"""A spine that is posed by three controls: a torso, and hips and a chest that bend it from a pivot.

Each bone turns from the torso's rotation towards that of its end of the spine by an equal step.
Rotations are (4, T) quaternions that turn the rest pose.
"""

from dataclasses import dataclass

import numpy as np

from ...math.rotations import TINY, cross, exp, multiply, norm, rotated, slerp
from ...steps import Array

ROUNDS = 4  # the problem is nearly linear


@dataclass(frozen=True)
class PivotSpine:
    links: Array  # (N - 1, 3), at rest, from each bone's head to the next one's
    pivot: int  # the first bone above the pivot

    @property
    def _shares(self) -> Array:
        """(N,): how far each bone turns from the torso towards its end."""
        below, above = self.pivot, len(self.links) + 1 - self.pivot
        return np.r_[np.arange(below, 0, -1) / below, np.arange(1, above + 1) / above]

    def turns(self, torso: Array, pelvis: Array, chest: Array) -> list[Array]:
        """The rotation of each bone."""
        return [
            slerp(torso, pelvis if bone < self.pivot else chest, share)
            for bone, share in enumerate(self._shares)
        ]

    def heads(self, turns: list[Array]) -> Array:
        """(N, 3, T): where each bone starts, from the first."""
        links = _turned(turns, self.links)
        return np.cumsum([np.zeros_like(links[0]), *links], 0)

    def torso(self, pelvis: Array, chest: Array, span: Array) -> Array:
        """The torso's rotation that brings the last bone's head nearest to (3, T) `span`.

        Gauss-Newton, from the mean of both ends. The torso so carries the body's turns, and
        neither end ever comes near half a turn from it.
        """
        torso = slerp(pelvis, chest, self.pivot / (len(self.links) + 1))
        levers = self.links * (1 - self._shares[:-1, None])
        if norm(levers.sum(0)) < TINY:
            return torso
        for _ in range(ROUNDS):
            turns = self.turns(torso, pelvis, chest)
            lever = _turned(turns, levers).sum(0)
            step = cross(lever, span - self.heads(turns)[-1]) / norm(lever) ** 2
            torso = multiply(exp(step / 2), torso)
        return torso


def _turned(turns: list[Array], links: Array) -> Array:
    """(N - 1, 3, T): each link, turned by its bone."""
    return np.array([rotated(q, link[:, None]) for q, link in zip(turns[:-1], links, strict=True)])
