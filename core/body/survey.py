"""The source in world space: where its points go, and when they are planted or still.

A point is planted or still while a sliding window of its path fits in a small box. These fixed
definitions say where `model/promise.py` tightens the tolerance on single heads and tails.
`contacts.py` instead estimates when a whole limb rests, even if it slides or rides a treadmill.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ..math.rotations import TINY, norm
from ..model.kinematics import HEAD, heads_and_tails, placed
from ..model.motion import Motion
from ..model.promise import SIDE_POINT, STILL, STILL_SECONDS
from ..model.rig import Rig
from ..steps import Array, Steps, chunks

STAGE = "Following the bones"

# A planted point is within 5 % of the rig's size of the floor, in a box with a diagonal of 1 %.
# Both are slightly wider here, so that rounding never misses one.
NEAR_FLOOR, PLANTED_BOX = 0.0502, 0.01004
STILL_BOX = 2 * STILL  # the diagonal of the box that a still point stays in
PLANTED_SAMPLES = 6  # a planted point stays in its box for this many samples


@dataclass(frozen=True)
class Survey:
    planted: Array  # (J, 2, T), heads and tails
    still: Array  # the same for those that do not move at all
    wander: Array  # (J, 2, T): how far a still one is from the place that it holds
    travel: float  # the largest range of any point along an axis
    extent: float  # the furthest that any gets from the origin, along an axis


def survey(world: Callable[[slice], Array], samples: Motion) -> Steps[tuple[Survey, Array]]:
    """The survey, and the (J, 2, 3, T) paths of the heads and tails.

    `world` gives the transforms on some of the frames.
    """
    rig, frames = samples.rig, len(samples.times)
    ends = np.empty((len(rig), 2, 3, frames), np.float32)
    planted, corners = np.zeros((len(rig), 2, frames), bool), []
    for chunk in chunks(frames, len(rig)):
        transforms = world(chunk)
        ends[..., chunk] = heads_and_tails(transforms, rig.tails)
        points = _seen_points(transforms, ends[..., chunk], rig)
        corners += [points.min(-1), points.max(-1)]
        yield STAGE
    for chunk in chunks(frames, len(rig)) if rig.measured.any() else ():
        margin = min(chunk.start, PLANTED_SAMPLES)
        mask = planted_points(
            ends[rig.measured, ..., chunk.start - margin : chunk.stop + PLANTED_SAMPLES]
        )
        planted[rig.measured, :, chunk] = mask[..., margin : margin + chunk.stop - chunk.start]
        yield STAGE
    travel, extent = np.ptp(corners, axis=0).max(initial=0), np.abs(corners).max(initial=0)
    still, wander = yield from _still(ends, samples)
    return Survey(planted, still, wander, float(travel), float(extent)), ends


def _seen_points(world: Array, ends: Array, rig: Rig) -> Array:
    """(n, 3, T): each measured bone's head, tail and two side points, and then the skin's."""
    bones = world[rig.measured]
    sides = bones[:, 0:3:2] * (SIDE_POINT / (norm(bones[:, 0:3:2], 2)[:, :, None] + TINY))
    bone_points = np.concatenate([ends[rig.measured], sides + bones[:, HEAD, None]], 1)
    skin = placed(world[rig.skin.joints], rig.skin.places)
    return np.concatenate([bone_points.reshape(-1, *skin.shape[1:]), skin])


def planted_points(ends: Array) -> Array:
    """(M, 2, T): which of the (M, 2, 3, T) heads and tails stay put near the lowest of them."""
    height = ends[:, :, 2]
    low = height <= height.min((0, 1)) + NEAR_FLOOR
    is_ever_low = low.any(-1)
    fits, _ = _boxes(ends[is_ever_low], PLANTED_SAMPLES, PLANTED_BOX)
    low[is_ever_low] &= _max_over_windows(fits, PLANTED_SAMPLES)
    return low


def _still(ends: Array, samples: Motion) -> Steps[tuple[Array, Array]]:
    """(J, 2, T): the heads and tails that stay in a tiny box for long enough, and their wander.

    A sample lies in many such boxes. Its wander is an upper bound on its distance to their centres.
    """
    still, frames = np.zeros(ends[:, :, 0].shape, bool), len(samples.times)
    wander = np.zeros(still.shape, np.float32)
    width = max(int(STILL_SECONDS * samples.rate + 1e-6), 3)
    for joint in np.flatnonzero(samples.rig.measured) if frames >= width else ():
        paths = ends[joint]
        if (norm(paths[..., width - 1 :] - paths[..., : frames - width + 1], 1) < STILL_BOX).any():
            fits, centres = _boxes(paths, width, STILL_BOX)
            still[joint] = _max_over_windows(fits, width)
            above = _max_over_windows(np.where(fits[:, None], centres, -np.inf), width) - paths
            below = _max_over_windows(np.where(fits[:, None], -centres, -np.inf), width) + paths
            wander[joint] = norm(np.maximum(above, below).clip(0), 1)
        yield STAGE
    return still, wander


def _boxes(paths: Array, width: int, diagonal: float) -> tuple[Array, Array]:
    """Whether the window from each sample of (n, 3, T) paths fits in a box, and its centre."""
    high = maximum_filter1d(paths, width, origin=-(width // 2))
    low = minimum_filter1d(paths, width, origin=-(width // 2))
    is_whole = np.arange(paths.shape[-1]) + width <= paths.shape[-1]
    return (norm(high - low, 1) < diagonal) & is_whole, (high + low) / 2


def _max_over_windows(values: Array, width: int) -> Array:
    """For each sample, the largest value among the windows that contain it."""
    return np.asarray(maximum_filter1d(values, width, origin=(width - 1) // 2, mode="nearest"))
