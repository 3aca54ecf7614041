"""One pass over the source in world space."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from . import measure
from .steps import Array, Steps, chunks


@dataclass(frozen=True)
class Survey:
    planted: Array  # (M, 2, T), for the measured bones' heads and tails
    travel: float  # the furthest that any point gets from anywhere else that it has been
    extent: float  # the furthest that any gets from the origin, along an axis


def survey(
    points: Callable[[slice], Array], frames: int, measured: Array, chosen: Array, skip: int
) -> Steps[tuple[Survey, Array]]:
    """The survey, and the (P, 3, T) paths of the chosen joints' tails.

    `points` gives the (J, 4, 3, n) points of some frames. The first `skip` don't count as travel.
    """
    planted, extremes, tails = [], [], np.empty((len(chosen), 3, frames), np.float32)
    for part in chunks(frames, len(measured)):
        margin = min(part.start, measure.RUN)
        found = points(slice(part.start - margin, part.stop + measure.RUN))
        own = slice(margin, margin + part.stop - part.start)
        planted.append(measure.planted(found[measured, :2])[..., own])
        tails[..., part] = found[chosen, 1, :, own]
        moved = found[..., 0 if part.start else skip :]
        extremes += [moved.min(-1)[measured], moved.max(-1)[measured]]
        yield "Following the bones"
    travel, extent = float(np.ptp(extremes, axis=0).max()), float(np.abs(extremes).max())
    return Survey(np.concatenate(planted, -1), travel, extent), tails
