"""Players: functions that turn a motion's poses into world transforms.

Forward kinematics is enough for a plain skeleton. A rig with constraints needs an evaluator.
"""

from dataclasses import replace

import numpy as np

from ..model.evaluator import Evaluator, dense
from ..model.kinematics import Kinematics
from ..model.motion import Motion
from ..steps import Array


def forward_kinematics(motion: Motion) -> Array:
    return Kinematics(motion.rig).of(motion).world


def distinct_times(times: Array) -> Array:
    """Times at which poses can be keyed. If some share a time, all are put a frame apart."""
    return times[0] + np.arange(len(times)) if (np.diff(times) <= 0).any() else times


def _evaluated(evaluator: Evaluator, channel_count: int, motion: Motion) -> Array:
    """Plays only the first channels, since the source has no curves for those added later."""
    motion = replace(motion, times=distinct_times(motion.times))
    return evaluator([dense(motion, np.arange(channel_count))], motion.times)
