"""Puts a capture that slowly rises or sinks back on the floor that it starts on."""

from dataclasses import replace

import numpy as np

from ...body.body import find_body
from ...body.floor import LEVEL, floor_drift
from ...body.ik import STAGE
from ...body.travel import is_body, travel_of
from ...model.evaluator import Player, in_steps
from ...model.kinematics import ends_in_steps
from ...model.motion import Motion
from ...model.rig import LOCATION
from ...steps import Steps
from ..carry import shift_joints


def without_drift(motion: Motion, play: Player) -> Steps[Motion]:
    """The motion with the same channels. It is unchanged if no location curves carry the body."""
    if not is_body(motion) or len(motion.samples.times) < 3:
        return motion
    world = yield from in_steps(play, motion, STAGE)
    ends = yield from ends_in_steps(world, motion.rig.tails, STAGE)
    sampled = ends if motion.is_sample.all() else ends[..., motion.is_sample]
    body = yield from find_body(motion.samples, sampled)
    yield STAGE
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
            levelled = yield from in_steps(play, level, STAGE)
            if np.abs(travel.places(levelled, travel.hips)[1] - wanted).max() < LEVEL / 2:
                return level
    return motion
