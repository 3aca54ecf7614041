"""What a tolerance of 1 % promises. Lengths are in rig sizes, and angles in radians."""

from math import radians
from typing import Any

import numpy as np

PERCENT = 0.01
SIDE_POINT = 0.02  # how far the two points that reveal twist lie from the head
PLANTED_SHARE = 0.5  # of the tolerance, for planted heads and tails
BETWEEN_SAMPLES = 2  # times the tolerance, half-way from one sample to the next
TURN = radians(6)  # of a bone, in the world and in its parent's space
DETAIL_SHARE = 0.2  # of its own range, for each channel of a small part and each shape key
FINEST_TURN, FINEST_DISTANCE = radians(2), 0.001  # that share is never less than these
STILL, STILL_SECONDS = 0.0005, 0.25  # a head or tail that stays within this, this long, is still
STILL_SHARE = 0.1  # of the tolerance, for those
LOCKED_SHARE = 0.033  # and for a point that Lock Feet holds, which can stray to either side
RELOCKED_SHARE = 0.012  # and in the file of a locked result, which has strayed already
AIM = radians(0.3)  # of a camera
IDLE_SHARE = 0.15  # the tolerance is at most this share of the motion, so that idles still breathe
ROUNDING = 5e-6  # a channel that moves the body less than this holds rounding noise
PRECISION = 8e-7  # Blender places a point to within this share of its distance from the origin


def still_limit(tolerance: float, wander: Any = STILL / PERCENT) -> Any:
    """In percent: how far a still point may stray from the source.

    The promise is about the place that it holds, and the source's own `wander` from there uses
    some of it. A twentieth is kept in reserve, since that place is only known roughly.
    """
    return np.maximum(0.95 * STILL_SHARE * tolerance - wander, 0.95 * STILL_SHARE * tolerance / 2)
