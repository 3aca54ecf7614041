"""A motion at another frame rate, with a sample on each whole frame."""

from dataclasses import replace

import numpy as np

from ..math.rotations import continuous, from_quaternion, slerp, to_quaternion
from ..model.motion import Motion
from ..steps import Array
from .t_pose import starts_with_t_pose


def whole_frames(motion: Motion, fps: float) -> Array:
    """The frames that the motion fills at this rate. Its length is kept within half a frame."""
    first, last = motion.times[[0, -1]]
    ratio, anchor = fps / motion.fps, min(round(first), 1)  # clips start on frame 0 or 1
    steps = max(round((last - first) * ratio), int(last > first))
    return anchor + round((first - anchor) * ratio) + np.arange(steps + 1.0)


def resampled(motion: Motion, fps: float) -> Motion:
    """From its first pose to its last, by linear interpolation, and slerp for rotations."""
    motion = motion.samples
    times, rows = whole_frames(motion, fps), np.arange(len(motion.times))
    instants = np.linspace(motion.times[0], motion.times[-1], len(times))
    places = np.asarray(np.interp(instants, motion.times, rows))
    if starts_with_t_pose(motion):  # the leap out of it is no movement
        places[1:] = places[1:].clip(min=1)
    before, after = np.floor(places).astype(int), np.ceil(places).astype(int)
    share = places - before
    values = motion.values[:, before] * (1 - share) + motion.values[:, after] * share
    for mode, joints, channels in motion.rotations() if share.any() else ():
        rotation = motion.rotation_values(joints, channels, motion.values).astype(float)
        start, end = (to_quaternion(mode, rotation[..., side]) for side in (before, after))
        between = from_quaternion(mode, slerp(start, end, share), rotation[..., before])
        values[channels[channels >= 0]] = continuous(mode, between)[channels >= 0]
    return replace(
        motion,
        times=times,
        is_sample=np.ones(len(times), bool),
        values=values.astype(np.float32),
        ids=tuple(range(len(values))),
        holds={},
        missing={},
        key_times=None,
        spline_keys=None,
        fps=fps,
    )
