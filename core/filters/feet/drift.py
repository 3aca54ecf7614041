"""Puts a capture that slowly rises or sinks back on the floor that it starts on."""

from dataclasses import replace

import numpy as np

from ...body.body import find_body
from ...body.floor import LEVEL, floor_drift
from ...body.travel import is_body, travel_of
from ...model.evaluator import Player
from ...model.kinematics import heads_and_tails
from ...model.motion import Motion
from ...model.rig import LOCATION
from ...steps import Steps
from ..carry import shift_joints


def without_drift(motion: Motion, play: Player) -> Steps[Motion]:
    """The motion with the same channels. It is unchanged if no location curves carry the body."""
    if not is_body(motion) or len(motion.samples.times) < 3:
        return motion
    world = play(motion)
    ends = heads_and_tails(world[..., motion.is_sample], motion.rig.tails)
    body = yield from find_body(motion.samples, ends)
    drift = np.interp(motion.times, body.samples.times, floor_drift(body))
    if not drift.any() or body.ground.travel.any():  # pinned hips get their height from the lock
        return motion
    travel = travel_of(motion, world, play)
    locations = motion.joints[motion.free & (motion.components < LOCATION.stop)]
    movable = np.flatnonzero(np.bincount(locations) == LOCATION.stop)
    wanted = travel.places(world, travel.hips)[1] - drift
    for joints in (
        np.intersect1d(travel.movers, movable),
        np.intersect1d(travel.bases, movable)[:1],
    ):
        if len(joints):
            level = replace(motion, values=motion.values.copy())
            shifts = np.tile(np.outer(travel.axes[2], -drift), (len(joints), 1, 1))
            shift_joints(level, world, joints, shifts, play)
            if np.abs(travel.places(play(level), travel.hips)[1] - wanted).max() < LEVEL / 2:
                return level
    return motion
