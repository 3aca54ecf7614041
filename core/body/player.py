"""Players: functions that turn a motion's poses into world transforms.

Forward kinematics is enough for a plain skeleton. A rig with constraints needs an evaluator.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..model.evaluator import Evaluator, dense
from ..model.kinematics import Kinematics
from ..model.motion import Motion
from ..steps import Array

Player = Callable[[Motion], Array]  # gives the (J, 4, 3, T) world transforms


def forward_kinematics(motion: Motion) -> Array:
    return Kinematics(motion.rig).of(motion).world


def player(evaluator: Evaluator | None, source: Motion) -> Player:
    """Plays with the evaluator if there is one, and else with forward kinematics."""
    return partial(_evaluated, evaluator, len(source.values)) if evaluator else forward_kinematics


def distinct_times(times: Array) -> Array:
    """Times at which poses can be keyed. If some share a time, all are put a frame apart."""
    return times[0] + np.arange(len(times)) if (np.diff(times) <= 0).any() else times


def _evaluated(evaluator: Evaluator, channel_count: int, motion: Motion) -> Array:
    """Plays only the first channels, since the source has no curves for those added later."""
    motion = replace(motion, times=distinct_times(motion.times))
    return evaluator([dense(motion, np.arange(channel_count))], motion.times)
