"""Finds where a take holds a calibration pose: at its start, at its end, or between activities."""

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ..filters.t_pose import USUAL_STEPS, starts_with_t_pose
from ..math.peaks import runs
from ..math.rotations import norm
from ..model.motion import Motion
from ..steps import Array
from .movement import true_rate

# Seconds for which the pose is held at least. Within a take, a dance may pause in such a pose.
HELD_AT_AN_END, HELD_WITHIN = 0.25, 1.0
WAVERING = 0.03  # rig sizes a second, since outstretched arms are never quite still
SETTLING = 0.5  # seconds before and after the hold, in which the arms are nearly in place
LOOK_AHEAD = 2.0  # seconds that show how fast the take usually moves


def held_calibrations(samples: Motion, poses: Array, path: Array, posing: Array) -> Array:
    """(T,): which samples belong to a calibration, given what `poses_of` gives."""
    is_held = np.zeros(len(poses), bool)
    first = int(starts_with_t_pose(samples))
    is_held[:first] = True
    if not posing[first:].any():
        return is_held
    rate = samples.rate * true_rate(samples.times, poses, samples.fps) / samples.fps
    places, posing = np.hstack([poses, path])[first:], posing[first:]
    is_held[first:] = _holds(places, posing, rate, HELD_WITHIN)
    is_held[first : first + _lead_in(places, posing, rate)] = True
    is_held[len(poses) - _lead_in(places[::-1], posing[::-1], rate) :] = True
    for start, stop in runs(~is_held):  # a twitch does not end a calibration
        if start > 0 and stop < len(poses) and stop - start < HELD_AT_AN_END * rate:
            is_held[start:stop] = True
    return is_held


def _holds(places: Array, posing: Array, rate: float, seconds: float) -> Array:
    """(T,): where the body poses and keeps still for so long, and where it settles into that."""
    is_held, reach = np.zeros(len(places), bool), max(round(seconds * rate / 2), 1)
    width, margin = 2 * reach + 1, reach + round(SETTLING * rate)
    for start, stop in runs(posing):
        if stop - start >= width:
            run = places[start:stop]
            ranges = maximum_filter1d(run, width, 0) - minimum_filter1d(run, width, 0)
            is_still = norm(ranges[reach:-reach], 1) < WAVERING * seconds**0.5
            is_held[start:stop] = maximum_filter1d(np.pad(is_still, reach), 2 * margin + 1)
    return is_held


def _lead_in(places: Array, posing: Array, rate: float) -> int:
    """How many samples at the start hold a calibration pose, or rush from one into the take."""
    posed = int(np.argmin(np.append(posing, False)))
    is_held = _holds(places[:posed], posing[:posed], rate, HELD_AT_AN_END)
    held = int(np.argmin(np.append(is_held, False)))
    if posed in (0, len(places)) or posed - held > HELD_AT_AN_END * rate:
        return held
    distances = norm(np.diff(places[: posed + round(LOOK_AHEAD * rate)], axis=0), 1)[posed - 1 :]
    is_rushing = distances > USUAL_STEPS * np.median(distances)
    return posed + int(np.argmin(is_rushing)) - 1 if is_rushing[0] else held
