"""The gaps between a limb's contacts, across which Lock Feet and Hold Contacts blend offsets.

A mask of the planted rows goes in. Each row's neighbouring contacts come out, with the weights of a
smoothstep cross-fade between them. Times are in seconds.
"""

from dataclasses import dataclass

import numpy as np

from ...math.rotations import TINY
from ...steps import Array
from ..spread import smoothstep

STEP = 1.0  # across a shorter gap, one contact's offset blends into the next one's
NEVER = 1e9  # the time to a contact that does not exist; unlike infinity, it can be weighted by 0


@dataclass(frozen=True)
class Gaps:
    edges: Array  # (2, T): the last planted row up to each row, and the first from it on
    away: Array  # (2, T): the time to those rows, or about `NEVER`
    length: Array  # (T,): of the gap that each row is in, within the clip

    @property
    def is_enclosed(self) -> Array:
        """(T,): whether a row has a contact on both sides."""
        return np.asarray(self.away.max(0) < NEVER / 2)

    def cross_fade(self, ease: float = 0) -> Array:
        """(2, T): the weights of the offsets at the edges.

        A step that the clip's start or end cuts short keeps the offset of its one contact. In a gap
        longer than `STEP`, each offset fades out over `ease` instead.
        """
        share = smoothstep(self.away[0] / self.away.sum(0).clip(TINY))
        blending = np.array([1 - share, share]) * (self.away < NEVER / 2)
        fading = smoothstep(1 - self.away / max(ease, TINY))
        return np.where(self.length <= STEP, blending, fading)


def gaps_between(planted: Array, seconds: Array, loops: bool = False) -> Gaps:
    """The gaps in a (T,) mask with at least one planted row. In a loop, one spans the seam."""
    rows = np.flatnonzero(planted)
    lap = np.ptp(seconds) if loops else NEVER
    times = np.r_[seconds[rows[-1]] - lap, seconds[rows], seconds[rows[0]] + lap]
    planted_so_far = np.cumsum(planted)
    neighbours = np.array([planted_so_far, planted_so_far + ~planted])
    start, end = times[neighbours] if loops else times[neighbours].clip(*seconds[[0, -1]])
    length = end - start + TINY  # so that rounding never decides about a gap of exactly `STEP`
    away = np.abs(times[neighbours] - seconds)
    return Gaps(np.r_[rows[-1], rows, rows[0]][neighbours], away, length)
