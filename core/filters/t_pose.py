"""The T-pose that capture systems put in front of a take.

It is cut off before the analysis and the fit, and put back as one key afterwards.
"""

import numpy as np

from ..body.calibration import angles_from_rest
from ..math.curves import LEFT, Curves, Part
from ..math.rotations import norm
from ..model.kinematics import Kinematics, heads_and_tails
from ..model.motion import Motion

# The samples that show how far the take usually moves from one to the next.
LOOK_AHEAD, FEWEST = 8, 4
LEAP = 0.1  # in rig sizes: the least jump from a T-pose into the take
USUAL_STEPS = 3  # the jump is also at least this many times the usual move
STRAIGHTER = 4  # how much nearer to the rest pose a T-pose is than the next sample


def starts_with_t_pose(motion: Motion) -> bool:
    """Whether the first sample is near the rest pose, and the body leaps from it into the take."""
    opening = motion.during(np.flatnonzero(motion.is_sample)[:LOOK_AHEAD])
    if len(opening.times) < FEWEST:
        return False
    points = heads_and_tails(Kinematics(motion.rig).of(opening).world, motion.rig.tails)
    moves = norm(np.diff(points), 2).max((0, 1))
    if moves[0] < max(LEAP, USUAL_STEPS * np.median(moves[1:])):
        return False
    angles = angles_from_rest(opening.during(slice(2)))
    angles = angles[angles.max(1) > 2e-4]
    return len(angles) > 1 and bool(np.median(angles[:, 0]) < np.median(angles[:, 1]) / STRAIGHTER)


def put_back(t_pose: Motion | None, parts: tuple[Part, ...]) -> tuple[Part, ...]:
    """The parts with a key for the T-pose, and a straight line from there into the take."""
    return tuple(_led_by(t_pose, part) for part in parts) if t_pose else parts


def _led_by(t_pose: Motion, part: Part) -> Part:
    times, coefficients = part.curves.times, part.curves.coefficients
    values = np.hstack([t_pose.values[part.channels], part.curves.at(times[:1])])
    leap = Curves.through(np.append(t_pose.times, times[0]), values)
    coefficients = np.concatenate([leap.coefficients[:1], coefficients])
    coefficients[1, LEFT] = leap.coefficients[1, LEFT]
    constant = part.curves.constant
    constant = None if constant is None else np.concatenate([constant[:1], constant])
    return Part(part.channels, Curves(np.append(t_pose.times, times), coefficients, constant))
