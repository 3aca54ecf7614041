"""A limiter: a clean clip has little to gain from smoothing, so it may move only a little.

Takes tracks, their smoothed (4, G, T) values and a distance in rig sizes. Gives values between the
two, by a gain that eases in and out.
"""

import numpy as np
from scipy.ndimage import minimum_filter1d, uniform_filter1d

from ...math.rotations import TINY, norm
from ...model.kinematics import Kinematics, heads_and_tails
from ...steps import Array, Steps, chunks
from .tracks import Tracks

EASE, ROUNDS = 5, 3  # samples over which the smoothing fades, and tries


def limited(tracks: Tracks, smooth: Array, distance: float) -> Steps[Array]:
    """The smooth values, drawn back wherever they move a point further than the distance."""
    rig, change = tracks.motion.rig, smooth - tracks.values
    kinematics, below = Kinematics(rig), rig.subtree[tracks.joints] * rig.seen > 0
    change *= _gain(norm(change) * tracks.sensitivities[:, None], distance)
    for _ in range(ROUNDS):
        distances = np.empty((len(rig), change.shape[-1]))
        for chunk in chunks(change.shape[-1], len(rig)):
            moved = tracks.as_motion(tracks.values[..., chunk] + change[..., chunk], chunk)
            before, after = (
                heads_and_tails(kinematics.of(motion).world, rig.tails)
                for motion in (tracks.motion.during(chunk), moved)
            )
            distances[:, chunk] = norm(after - before, 2).max(1)
            yield "Smoothing"
        if (distances[rig.seen] <= distance).all():
            break
        change *= _gain(
            np.array([distances[joints].max(0, initial=0) for joints in below]), distance
        )
    return tracks.values + change


def _gain(distances: Array, distance: float) -> Array:
    gains = np.minimum(distance / (distances + TINY), 1)
    return np.asarray(uniform_filter1d(minimum_filter1d(gains, EASE), EASE))
