"""Plateaus: the stretches over which a planted control has flat curves."""

import numpy as np

from ..math.peaks import runs
from ..model.motion import Motion
from ..model.rig import LOCATION
from ..steps import Array

FLAT, FLAT_SECONDS = 0.0002, 0.2  # a planted control stays within so many rig sizes for so long


def plateaus(motion: Motion, moving: Array, sensitivities: Array) -> Array:
    """(n, 3): an index into `moving`, and the first and last row of a stretch where it is flat.

    A control is planted where its whole location rests. Its rotation counts where that rests too.
    `sensitivities` are rig sizes per unit of each of the motion's channels.
    """
    components, joints = motion.components[moving], motion.joints[moving]
    is_location = components < LOCATION.stop
    stretches = []
    for joint in np.unique(joints[is_location]):
        if not _is_control(motion, joint):
            continue
        location = np.flatnonzero((joints == joint) & is_location)
        rotation = np.flatnonzero((joints == joint) & motion.is_rotation[moving])
        path, turn = (
            motion.values[moving[indices]] * sensitivities[moving[indices], None]
            for indices in (location, rotation)
        )
        if np.ptp(path, axis=1).max() <= FLAT:
            continue
        turns = len(rotation) > 0 and np.ptp(turn, axis=1).max() > FLAT
        for first, last in _rests(path, motion.times, motion.fps):
            stretches += [(index, first, last) for index in location]
            rows = slice(first, last + 1)
            for start, end in (
                _rests(turn[:, rows], motion.times[rows], motion.fps) if turns else ()
            ):
                stretches += [(index, first + start, first + end) for index in rotation]
    return np.array(sorted(stretches), int).reshape(-1, 3)


def _is_control(motion: Motion, joint: int) -> bool:
    """Whether it is an object, or a bone of a rig with constraints, and its location counts."""
    rig = motion.rig
    is_object = joint == 0 or rig.is_external[joint]
    return bool(is_object or not (rig.predicted.all() or rig.connected[joint]))


def _rests(path: Array, times: Array, fps: float) -> list[tuple[int, int]]:
    """The first and last rows of the stretches over which an (n, T) path stays within `FLAT`."""
    steps = np.linalg.norm(np.diff(path), axis=0)
    pending, rests = runs(steps <= FLAT).tolist(), []
    while pending:
        first, last = pending.pop()
        if times[last] - times[first] < FLAT_SECONDS * fps - 1e-6:
            continue
        # Grow the stretch from the slowest step, so that an ease in or out does not shift it.
        slowest = np.flatnonzero(steps[first:last] == steps[first:last].min())
        seed = first + int(slowest[len(slowest) // 2])
        away = np.linalg.norm(path[:, first : last + 1] - path[:, [seed]], axis=0)
        # Try an exact standstill first, since its ends are the animator's keys.
        for limit in (FLAT / 1000, FLAT / 2):
            near = first + runs(away <= limit)
            start, stop = near[near[:, 0] <= seed][-1].tolist()
            if times[stop - 1] - times[start] >= FLAT_SECONDS * fps - 1e-6:
                rests.append((start, stop - 1))
                break
        pending += [(first, max(start - 1, first)), (min(stop, last), last)]
    return rests
