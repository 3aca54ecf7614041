"""Which way is up, and how the ground moves under a capture that goes nowhere.

Lengths are in rig sizes and times in seconds.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..math.rotations import TINY, norm
from ..model.kinematics import heads_and_tails
from ..model.motion import Motion
from ..model.rest import rest_world
from ..model.rig import Rig
from ..steps import Array
from .anatomy import LIMB, Anatomy, Limb

BLUR = 0.02  # takes the jitter out of speeds, and leaves a sprinter's contact
CALM = 0.02  # the speed that jitter may have after the blur
JITTER_ORDER = 4  # differences of this order hold little but jitter
IN_PLACE = 0.5  # hips that stay within this go nowhere, so the ground may move instead
TREADMILL = 0.05  # the slowest ground that moves
STEADY = 0.7  # the share of the time that the lowest foot goes the way of such a ground
PINNED = 1e-4  # hips that move less were not captured
BEARING = 0.02  # a foot this much higher than the other bears a third as much
SWAY = 0.06  # such hips get no quicker moves than this
STAIR = 0.04  # contacts that differ less in height are on the same floor
ALONG = np.cos(np.radians(30))


@dataclass(frozen=True)
class Ground:
    axes: Array  # (3, 3): turns the world so that Z is up. All else here is in that space
    velocity: Array  # (3, 1), under a walk in place
    travel: Array  # (3, T), that the hips lack

    def upright(self, paths: Array) -> Array:
        """(..., 3, T) paths with Z up, and with the travel."""
        return np.asarray(self.axes @ paths + self.travel)

    def belt(self, motion: Motion) -> Array:
        """(3, T): how far it has moved under a walk in place."""
        moves = norm(self.velocity) > TREADMILL
        return np.asarray(moves * self.velocity * (motion.times - motion.times[0]) / motion.fps)


def ground_of(motion: Motion, body: Anatomy, ends: Array) -> Ground:
    """For the (J, 2, 3, T) paths of the heads and tails."""
    seconds, axes = motion.times / motion.fps, _upright(motion.rig, body, ends)
    velocity, travel = np.zeros((3, 1), np.float32), np.zeros((3, len(seconds)), np.float32)
    hips = axes @ ends[body.hips, 0]
    if len(seconds) < 3 or not body.limbs or np.ptp(hips[:2], axis=1).max() >= IN_PLACE:
        return Ground(axes, velocity, travel)

    def paths(limbs: list[Limb]) -> tuple[Array, Array]:
        points = [points_of(motion.rig, limb.end, ends) for limb in limbs]
        return places_and_velocities(axes @ np.concatenate(points), motion)

    # The ground moves back as the lowest point mostly does.
    places, velocities = paths(list(body.limbs))
    lowest, heights = places[:, 2].argmin(0), places[:, 2].min(0)
    down = np.flatnonzero(heights <= np.median(heights))
    riding = velocities[lowest[down], :2, down]
    velocity[:2, 0] = np.median(riding, 0)
    if norm(hips[:2, -1] - hips[:2, 0]) > norm(velocity) * np.ptp(seconds):
        velocity[:] = 0  # the hips outrun it, so this is a short clip whose feet slide
    is_belt = norm(velocity) > TREADMILL and (riding @ velocity[:2] > 0).mean() > STEADY
    feet = legs(motion.rig, body, ends)
    if is_belt or len(feet) != 2 or np.ptp(hips, axis=1).max() > PINNED:
        return Ground(axes, velocity, travel)

    # Hips that are pinned in space go wherever the feet that bear them stay put.
    places, velocities = paths(feet)
    heights = places[:, 2].min(0)
    weights = np.exp((heights - places[:, 2]) / BEARING)[:, None]
    travel[:] = -np.cumsum((weights * velocities).sum(0) / weights.sum(0) * np.gradient(seconds), 1)
    travel[2] = np.median(heights) - heights
    travel[:2] -= travel[:2].mean(1, keepdims=True)
    travel = gaussian_filter1d(travel, SWAY * motion.rate, mode="nearest")
    return Ground(axes, 0 * velocity, travel)


def points_of(rig: Rig, joint: int, ends: Array) -> Array:
    """(n, 3, T): the heads and tails of a hand or foot."""
    return np.asarray(ends[bones_of(rig, joint)].reshape(-1, *ends.shape[2:]))


def bones_of(rig: Rig, joint: int) -> Array:
    return np.flatnonzero((rig.subtree[joint] > 0) & rig.measured)


def places_and_velocities(paths: Array, motion: Motion, blur: float = BLUR) -> tuple[Array, Array]:
    """Places and velocities, without their jitter."""
    smooth = gaussian_filter1d(paths, blur * motion.rate, mode="nearest")
    return smooth, np.gradient(smooth, motion.times / motion.fps, axis=-1)


def jitter_blur(paths: Array, rate: float) -> float:
    """The blur that leaves little of the jitter of (n, 3, T) paths in their speeds."""
    if paths.shape[-1] < 2 * JITTER_ORDER:
        return BLUR
    # For white noise of deviation 1, a quarter of these differences are shorter than 9.2.
    jitter = np.percentile(norm(np.diff(paths, JITTER_ORDER), 1), 25) / 9.2
    # And a Gaussian of n samples leaves a speed of 0.65 / n ** 1.5 a sample.
    return float(np.clip((0.65 * jitter * rate / CALM) ** (2 / 3) / rate, BLUR, 2 * SWAY))


def legs(rig: Rig, body: Anatomy, ends: Array) -> list[Limb]:
    """The limbs that begin at the hips, without a tail."""
    heads = ends[:, 0, :, 0]
    near = [limb for limb in body.limbs if norm(heads[limb.joints[0]] - heads[body.hips]) < LIMB]
    return paired(rig, near)


def paired(rig: Rig, limbs: Sequence[Limb]) -> list[Limb]:
    """Those that have a twin, as a neck and a tail have not."""
    depths = [rig.subtree[limb.joints, limb.end].sum() for limb in limbs]
    return [limb for limb, depth in zip(limbs, depths, strict=True) if depths.count(depth) > 1]


def _upright(rig: Rig, body: Anatomy, ends: Array) -> Array:
    """Z is up, unless the legs lie along another axis both at rest and as they move."""
    axes = np.eye(3, dtype=np.float32)
    if len(feet := [limb.end for limb in legs(rig, body, ends)]) == 2:
        rest = heads_and_tails(rest_world(rig), rig.tails)
        ups = np.array([(e[body.hips, 0] - e[feet, 0]).mean((0, 2)) for e in (rest, ends)])
        ups /= norm(ups, 1)[:, None] + TINY
        for up in (*axes[:2], *-axes[:2]):
            if (ups @ up > ALONG).all():
                return np.array([np.cross(axes[2], up), axes[2], up])
    return axes
