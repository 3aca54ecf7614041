"""Finds the ground: which way is up, and how it moves under a capture that stays in place.

There are three cases. A body that travels has a still ground. A walk in place has a treadmill,
whose velocity is the median of the lowest foot's. A capture with pinned hips, as from video, lacks
its travel, which is integrated from the supporting feet. Lengths are in rig sizes and times in
seconds.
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

BLUR = 0.02  # a Gaussian of this width removes jitter from speeds, but not a sprinter's contact
CALM = 0.02  # the speed that jitter may have after the blur
JITTER_ORDER = 4  # finite differences of this order contain almost only jitter
IN_PLACE = 0.5  # hips that stay within this range do not travel, so the ground may move instead
TREADMILL = 0.05  # the lowest speed that counts as a treadmill
PINNED = 1e-4  # hips that move less were not captured
BEARING = 0.02  # a foot's share of the weight falls by a factor of e for this much height
SWAY = 0.06  # the width of the Gaussian that smooths the travel given to pinned hips
STAIR = 0.04  # contacts that differ less in height are on the same floor
ALONG = np.cos(np.radians(30))  # legs within this angle of an axis lie along it


@dataclass(frozen=True)
class Ground:
    axes: Array  # (3, 3): turns the world so that Z is up. All else here is in that space
    velocity: Array  # (3, 1): the treadmill's, under a walk in place
    travel: Array  # (3, T): the travel that pinned hips lack

    def upright(self, paths: Array) -> Array:
        """(..., 3, T) paths with Z up, and with the travel."""
        return np.asarray(self.axes @ paths + self.travel)

    def belt(self, motion: Motion) -> Array:
        """(3, T): how far the treadmill has moved since the first frame."""
        moves = norm(self.velocity) > TREADMILL
        return np.asarray(moves * self.velocity * (motion.times - motion.times[0]) / motion.fps)


def ground_of(motion: Motion, body: Anatomy, ends: Array) -> Ground:
    """The ground, given the (J, 2, 3, T) paths of the heads and tails."""
    seconds, axes = motion.times / motion.fps, _upright(motion.rig, body, ends)
    velocity, travel = np.zeros((3, 1), np.float32), np.zeros((3, len(seconds)), np.float32)
    hips = axes @ ends[body.hips, 0]
    if len(seconds) < 3 or not body.limbs or np.ptp(hips[:2], axis=1).max() >= IN_PLACE:
        return Ground(axes, velocity, travel)

    def paths(limbs: list[Limb]) -> tuple[Array, Array]:
        points = [points_of(motion.rig, limb.end, ends) for limb in limbs]
        return places_and_velocities(axes @ np.concatenate(points), motion)

    # The belt's velocity is the median of the lowest point's, over the frames where that is low.
    places, velocities = paths(list(body.limbs))
    lowest, heights = places[:, 2].argmin(0), places[:, 2].min(0)
    down = np.flatnonzero(heights <= np.median(heights))
    velocity[:2, 0] = np.median(velocities[lowest[down], :2, down], 0)
    if norm(hips[:2, -1] - hips[:2, 0]) > norm(velocity) * np.ptp(seconds):
        velocity[:] = 0  # the hips travel faster, so this is a short clip whose feet slide
    feet = legs(motion.rig, body, ends)
    if norm(velocity) > TREADMILL or len(feet) != 2 or np.ptp(hips, axis=1).max() > PINNED:
        return Ground(axes, velocity, travel)

    # Pinned hips must travel so that the supporting feet stay in place.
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
    """The measured bones of a hand or foot, with its fingers or toes."""
    return np.flatnonzero((rig.subtree[joint] > 0) & rig.measured)


def places_and_velocities(paths: Array, motion: Motion, blur: float = BLUR) -> tuple[Array, Array]:
    """The paths after a Gaussian blur of so many seconds, and their velocities."""
    smooth = gaussian_filter1d(paths, blur * motion.rate, mode="nearest")
    return smooth, np.gradient(smooth, motion.times / motion.fps, axis=-1)


def jitter_blur(paths: Array, rate: float) -> float:
    """The blur that leaves little of the jitter of (n, 3, T) paths in their speeds."""
    if paths.shape[-1] < 2 * JITTER_ORDER:
        return BLUR
    # For white noise of deviation 1, a quarter of these differences are shorter than 9.2.
    jitter = np.percentile(norm(np.diff(paths, JITTER_ORDER), 1), 25) / 9.2
    # A Gaussian of n samples reduces that noise to a speed of 0.65 / n ** 1.5 for each sample.
    return float(np.clip((0.65 * jitter * rate / CALM) ** (2 / 3) / rate, BLUR, 2 * SWAY))


def legs(rig: Rig, body: Anatomy, ends: Array) -> list[Limb]:
    """The limbs that begin at the hips, without a tail."""
    heads = ends[:, 0, :, 0]
    near = [limb for limb in body.limbs if norm(heads[limb.joints[0]] - heads[body.hips]) < LIMB]
    return paired(rig, near)


def paired(rig: Rig, limbs: Sequence[Limb]) -> list[Limb]:
    """The limbs with a twin of as many bones, which leaves out a neck and a tail."""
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
