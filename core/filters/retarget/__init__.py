"""Retargeting: a capture's motion on a character's plain skeleton."""

import numpy as np

from ...body.body import Body
from ...body.humanoid import Humanoid
from ...model.motion import Motion
from ...model.rig import Rig
from ...steps import Array, Steps
from .figure import Figure
from .frames import Z
from .matching import matched_frames, with_shared_twist
from .posing import as_motion, posed
from .segments import segment_frames
from .soles import captured_foot, rest_floor, resting_foot, toe_of

STAGE = "Retargeting"


def retargeted(
    capture: Body,
    capture_world: Array,
    capture_roles: Humanoid,
    skeleton: Rig,
    skeleton_roles: Humanoid,
) -> Steps[Motion]:
    """`capture_world` is (J, 4, 3, T), on the capture's samples."""
    source = Figure.of(capture.samples.rig, capture_roles, capture.ground.axes @ capture_world)
    character = Figure.of(skeleton, skeleton_roles)
    captured, resting = segment_frames(source), segment_frames(character)
    for leg in capture_roles.legs:
        captured |= captured_foot(
            source, leg, captured[leg.lower], np.ones(source.heads.shape[-1], bool)
        )[0]
    for leg in skeleton_roles.legs:
        resting |= {
            j: resting_foot(character, leg) for j in (leg.end, toe_of(leg)) if j is not None
        }
    yield STAGE
    turns = with_shared_twist(character, matched_frames(source, captured, character), resting)
    floor = np.median(source.heads[1:, 2].min(0))
    middle = (
        (source.middle(capture_roles.legs) - floor * Z) * character.leg_length / source.leg_length
    )
    return as_motion(
        posed(character, turns, middle + rest_floor(character) * Z), sorted(turns), capture.samples
    )
