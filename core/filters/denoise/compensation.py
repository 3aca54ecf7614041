"""Finds the joints that compensate for a spike, by forward kinematics before and after its repair.

Takes tracks, their mended (4, G, T) values and the (G, T) mask of spikes. Gives a mask of more
samples to mend.
"""

import numpy as np
from scipy.ndimage import binary_dilation

from ...math.rotations import norm
from ...model.kinematics import Kinematics, placed
from ...model.promise import PERCENT
from ...steps import Array, Steps, chunks
from .glitches import interpolated, runs
from .tracks import Tracks

BESIDE = 2  # samples on each side of a spike that show whether a path is smooth
ROUGHER = 1.2  # a repair that multiplies a point's acceleration by this has disturbed it
SLIGHT = 0.25  # of a visible change: a joint that is nearer to its smooth curve had no part in it


def compensating_joints(tracks: Tracks, mended: Array, spikes: Array) -> Steps[Array]:
    """(G, T): the turns that made up for some (G, T) spikes, and must be mended with them.

    As a knee flips, the thigh keeps the foot in place. To mend one alone would throw the foot out.
    """
    rig, mask = tracks.motion.rig, np.zeros_like(spikes)
    kinematics, carries = Kinematics(rig), rig.subtree[tracks.joints] * rig.predicted > 0
    carries &= tracks.is_turn[:, None] & rig.measured
    rows = np.flatnonzero(binary_dilation(spikes.any(0), iterations=BESIDE))
    paths = np.empty((2, len(rig), 3, len(rows)), np.float32)
    for chunk in chunks(len(rows), len(rig)):
        pair = (
            tracks.motion.during(rows[chunk]),
            tracks.as_motion(mended[..., rows[chunk]], rows[chunk]),
        )
        paths[..., chunk] = [placed(kinematics.of(motion).world, rig.tails) for motion in pair]
        yield "Smoothing"
    for track, start, stop in runs(spikes):
        around = slice(*np.searchsorted(rows, (start - BESIDE, stop + BESIDE)))
        points = np.flatnonzero(carries[track])
        before, after = norm(np.diff(paths[:, points, :, around], 2), 2).max(-1, initial=0)
        disturbed = points[after > ROUGHER * before + PERCENT]
        # Take the joints that carry a disturbed point, but none that also carries another limb.
        in_line = (carries & ~carries[track]).sum(1) <= 1
        mask[in_line & carries[:, disturbed].any(1), start:stop] = True
    changes = norm(interpolated(mended, mask | (spikes & mask.any(1, keepdims=True))) - mended)
    return np.asarray(mask & (changes > SLIGHT * tracks.visible[:, None]))
