"""Playing a plain skeleton: a motion's poses as world transforms.

A rig with constraints needs `model.evaluator.player` instead.
"""

from ..model.kinematics import Kinematics
from ..model.motion import Motion
from ..steps import Array


def forward_kinematics(motion: Motion) -> Array:
    return Kinematics(motion.rig).of(motion).world
