"""Touch-downs and lift-offs, which animators like to pin."""

import numpy as np

from ..steps import Array
from . import Analysis

FLICKER = 2  # samples


def contact_frames(analysis: Analysis) -> Array:
    """The whole frames on which a limb's contact with the floor begins or ends."""
    rig, times = analysis.motion.rig, analysis.samples.times
    planted = analysis.survey.planted[:, 0] | analysis.survey.planted[:, 1]
    # A foot is all that hangs from the first bone of its chain to be planted.
    joints = np.flatnonzero(planted.any(1))
    below = rig.subtree[np.ix_(joints, joints)]
    frames = []
    for down in below[below.sum(0) == 1] @ planted[joints] > 0:
        changes = np.flatnonzero(np.diff(down)) + 1
        gaps = np.diff(changes, prepend=-len(times), append=2 * len(times))
        changes = changes[(gaps[:-1] > FLICKER) | (gaps[1:] > FLICKER)]
        frames += list(times[changes - ~down[changes]])
    return np.unique(np.clip(np.round(frames), np.ceil(times[0]), np.floor(times[-1])))
