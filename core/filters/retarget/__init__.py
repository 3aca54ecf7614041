"""Retargeting: a capture's motion on a character's plain skeleton.

Both bodies get anatomical frames (`segments`, `soles`), and the character's are turned to the
capture's (`matching`). It travels by the length of its legs, and `grounding` keeps the contacts.
"""

from dataclasses import replace

import numpy as np

from ...body.body import Body
from ...body.ground import STAIR
from ...body.humanoid import Humanoid
from ...model.motion import Motion
from ...model.rig import Rig
from ...steps import Array, Steps
from ..t_pose import starts_with_t_pose
from .figure import Figure
from .flips import without_flips
from .frames import Z
from .grounding import STAGE, calibration, grounded, standing
from .matching import matched_frames, with_shared_twist
from .posing import as_motion, posed
from .puppet import Pose, Posture, Puppet
from .segments import Frames, segment_frames, with_true_wrists
from .soles import captured_foot, rest_floor
from .supports import Support, down_samples, supports_of
from .twins import twin_turns

FEWEST_SAMPLES = 3  # to tell a contact


def retargeted(
    capture: Body,
    capture_world: Array,
    capture_roles: Humanoid,
    skeleton: Rig,
    skeleton_roles: Humanoid,
) -> Steps[Motion]:
    """The capture on the skeleton, given the (J, 4, 3, T) world transforms on its samples."""
    samples, character = capture.samples, Figure.of(skeleton, skeleton_roles)
    source = Figure.of(samples.rig, capture_roles, capture.ground.axes @ capture_world)
    yield STAGE
    # A calibration pose stands anywhere, so it has no say in the floor and the contacts.
    start = int(starts_with_t_pose(samples))
    take = slice(start, None)
    are_down = down_samples(capture, capture_roles.legs + capture_roles.arms)
    are_down[:, :start] = False
    turns = twin_turns(source, character)
    if turns is None:
        source = without_flips(with_true_wrists(source), samples.rate, start)
        # Pinned hips must rise and fall for the feet to stay on the floor.
        source = replace(source, heads=source.heads + Z * capture.ground.travel[2])
    frames = segment_frames(source)
    for leg, is_down in zip(capture_roles.legs, are_down, strict=False):
        frames |= captured_foot(source, leg, frames[leg.lower], is_down)
    supports, floor = supports_of(source.during(take), _during(frames, take), are_down[:, take])
    yield STAGE

    # The two objects' origins correspond, and so do the two floors.
    scale, origin = character.leg_length / source.leg_length, source.heads[0, :, :1].copy()
    if turns is None or abs(floor - origin[2, 0]) > STAIR:
        origin[2] = floor
    home = np.vstack([character.heads[0, :2], [rest_floor(character)]])
    middle = home + scale * (source.middle(capture_roles.legs) - origin)
    if turns is None:
        puppet = Puppet.of(character)
        pose = Pose(Posture(puppet, matched_frames(source, frames, character)), middle)
        pose = yield from _grounded_take(
            pose, [support.scaled(scale) for support in supports], samples, start
        )
        turns, middle = with_shared_twist(character, pose.frames, puppet.resting), pose.middle
        yield STAGE
    return as_motion(posed(character, turns, middle), sorted(turns), samples)


def _grounded_take(pose: Pose, supports: list[Support], samples: Motion, start: int) -> Steps[Pose]:
    """The pose with its contacts kept. A sample before `start` is a calibration pose."""
    take = slice(start, None)
    if len(samples.times[take]) < FEWEST_SAMPLES:
        return standing(pose)
    if not start:
        return (yield from grounded(pose, supports, samples))
    opening = calibration(pose.during(slice(start)))
    pose = yield from grounded(pose.during(take), supports, samples.during(take))
    frames = {
        joint: np.hstack([opening.frames[joint], series]) for joint, series in pose.frames.items()
    }
    return Pose(Posture(pose.puppet, frames), np.hstack([opening.middle, pose.middle]))


def _during(frames: Frames, rows: slice) -> Frames:
    return {joint: series[:, rows] for joint, series in frames.items()}
